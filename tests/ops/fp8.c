/* fp8.c: making and checking fp8 copies. */
#include "tests/ops/fp8.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

/* With these, normal values of standard deviation 1 range from the subnormal numbers to saturation, or nearly. */
static Fp8Scale scale_for(Fp8Format format)
{
    return fp8_scale_of(format, format == FP8_E4M3 ? 6 : 11);
}

/* Smaller than any case's true maximum, but not zero, so that a kernel that adds to it is caught. */
static const double EARLIER_AMAX = 0x1p-5;

Fp8Output rig_fp8_output(Rig *rig, const char *name, int64_t count, Fp8Format format, bool wanted)
{
    if (!wanted)
        return (Fp8Output){0};
    Fp8Output output = {.scale = scale_for(format), .min_amax = EARLIER_AMAX, .max_amax = EARLIER_AMAX};
    output.values = rig_blank_bytes(rig, name, count);
    output.amax = rig_floats(rig, "amax", 1, 0);
    output.amax->before[0] = EARLIER_AMAX;
    output.copy = (Fp8Copy){output.values->device, rig_bytes(rig, "scale", &output.scale, sizeof output.scale)->device,
                            output.amax->device};
    return output;
}

/* Rounding is monotonic, so the stored value lies between the roundings of the two ends. */
void rig_expect_fp8(Fp8Output *output, int64_t index, Expected expected)
{
    if (!output->values)
        return;
    const Fp8Format format = (Fp8Format)output->scale.format;
    const double tolerance = maybe_rounded(PRECISION_BF16, expected).tolerance, scale = output->scale.scale;
    const double found = fp8_to_float(format, ((const uint8_t *)rig_result(output->values))[index]);
    const double low = fp8_to_float(format, fp8_from_float(format, (float)((expected.value - tolerance) * scale)));
    const double high = fp8_to_float(format, fp8_from_float(format, (float)((expected.value + tolerance) * scale)));
    if (!(low <= found && found <= high))
        fail_msg("the fp8 copy of %s[%" PRId64 "] is %g, not from %g to %g", output->values->name, index, found, low,
                 high);
    output->min_amax = fmax(output->min_amax, fabs(expected.value) - tolerance);
    output->max_amax = fmax(output->max_amax, fabs(expected.value) + tolerance);
}

void rig_expect_amax(Fp8Output *output)
{
    const double low = output->min_amax, high = output->max_amax;
    if (output->values)
        rig_expect(output->amax, 0, (Expected){(low + high) / 2, (high - low) / 2});
}

Output rig_output(Rig *rig, const char *name, int64_t count, Fp8Format format, bool fp8)
{
    Buffer *tensor = rig_blank_tensor(rig, name, count);
    tensor->is_scratch = fp8;
    return (Output){tensor, rig_fp8_output(rig, name, count, format, fp8)};
}

void rig_expect_output(Output *output, int64_t index, Expected expected)
{
    if (output->fp8.values)
        rig_expect_fp8(&output->fp8, index, expected);
    else
        rig_expect(output->tensor, index, expected);
}

Fp8Copy rig_fp8_input(Rig *rig, Buffer *tensor, Fp8Format format)
{
    const Fp8Scale scale = fp8_scale_of(format, 1 + rig_below(rig, 5));
    uint8_t *bytes = memory_allocate(tensor->count, 1);
    for (int64_t i = 0; i < tensor->count; i++) {
        bytes[i] = fp8_from_float(format, (float)tensor->before[i] * scale.scale);
        tensor->before[i] = fp8_to_float(format, bytes[i]) * scale.inverse;
    }
    uint8_t *values = rig_bytes(rig, tensor->name, bytes, tensor->count)->device;
    free(bytes);
    return (Fp8Copy){.values = values, .scale = rig_bytes(rig, "scale", &scale, sizeof scale)->device};
}

void rig_set_operands(Rig *rig, LinearOp *op, Buffer *x, Buffer *weight, bool fp8)
{
    if (!fp8) {
        op->x = device_of(x);
        op->weight = weight->device;
        return;
    }
    if (x)
        op->fp8.x = rig_fp8_input(rig, x, FP8_E4M3);
    const Buffer *copy = &rig->buffers[rig->buffer_count]; /* the next to be made */
    op->fp8.weight = rig_fp8_input(rig, weight, FP8_E4M3);
    const int64_t stride = linear_output_stride(op), size_bytes = op->inputs * stride;
    const int nan_byte = 0x7f;
    uint8_t *transposed = memset(memory_allocate(size_bytes, 1), nan_byte, (size_t)size_bytes);
    for (int64_t i = 0; i < weight->count; i++)
        transposed[i % op->inputs * stride + i / op->inputs] = ((const uint8_t *)copy->bytes)[i];
    op->fp8.transposed_weight = rig_bytes(rig, "transposed weight", transposed, size_bytes)->device;
    free(transposed);
}
