/* quantize.c: writing an fp8 copy and its transpose, and finding the next scales. */
#include "tests/ops/cases.h"

typedef struct {
    int64_t rows;
    int32_t width;
    Fp8Format format;
    bool transposed;
} Shape;

static void quantize(Backend *backend, const void *op)
{
    backend->ops.quantize(backend, op);
}

static void check_quantize(const Target *target, const void *given)
{
    const Shape *shape = given;
    const int64_t rows = shape->rows, line = round_up(rows, FP8_WIDTH_MULTIPLE);
    Rig *rig = rig_begin(target);
    const Buffer *x = rig_tensor(rig, "x", rows * shape->width, 4);
    Fp8Output copy = rig_fp8_output(rig, "x", x->count, shape->format, true);
    Buffer *transposed = shape->transposed ? rig_blank_bytes(rig, "transposed", line * shape->width) : NULL;
    rig_run(rig, quantize,
            &(QuantizeOp){rows, shape->width, x->device, shape->format, copy.copy, device_of(transposed)});
    const uint8_t *values = rig_result(copy.values);
    double largest = 0;
    for (int64_t i = 0; i < x->count; i++) {
        assert_int_equal(values[i], fp8_from_float(shape->format, (float)x->before[i] * copy.scale.scale));
        largest = fmax(largest, fabs(x->before[i]));
    }
    rig_expect(copy.amax, 0, (Expected){largest, 0});
    for (int64_t i = 0; transposed && i < line * shape->width; i++)
        assert_int_equal(((const uint8_t *)rig_result(transposed))[i],
                         i % line < rows ? values[i % line * shape->width + i / line] : 0);
    rig_end(rig);
}

static void rescale(Backend *backend, const void *op)
{
    backend->ops.rescale(backend, op);
}

static void check_rescale(const Target *target, const void *unused)
{
    (void)unused;
    enum { EARLIER = 3, RANKS = 2 };
    /* e4m3 puts the maximum between 56 and 112, and e5m2 between 896 and 1,792. */
    static const struct {
        Fp8Format format;
        float maxima[RANKS];
        int exponent;
    } rows[] = {{FP8_E4M3, {1, 0.1f}, 6},
                {FP8_E4M3, {0.1f, 112}, 0},
                {FP8_E4M3, {113, 0}, -1},
                {FP8_E5M2, {0x1p-20, 0x1p-22}, 30},
                {FP8_E5M2, {0, 0}, EARLIER},
                {FP8_E4M3, {1, INFINITY}, EARLIER},
                {FP8_E5M2, {0x1p-126, 0}, FP8_MAX_EXPONENT}};
    enum { COUNT = COUNT_OF(rows) };
    Rig *rig = rig_begin(target);
    Buffer *maxima = rig_floats(rig, "maxima", (int64_t)RANKS * COUNT, 1);
    Fp8Scale earlier[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) {
        earlier[i] = fp8_scale_of(rows[i].format, EARLIER);
        for (int rank = 0; rank < RANKS; rank++)
            maxima->before[rank * COUNT + i] = rows[i].maxima[rank];
    }
    Buffer *scales = rig_bytes(rig, "scales", earlier, sizeof earlier);
    rig_run(rig, rescale, &(RescaleOp){COUNT, RANKS, scales->device, maxima->device});
    const Fp8Scale *found = rig_result(scales);
    for (int i = 0; i < COUNT; i++) {
        assert_near("scale", found[i].scale, ldexp(1, rows[i].exponent), 0);
        assert_near("inverse", found[i].inverse, ldexp(1, -rows[i].exponent), 0);
        assert_int_equal(found[i].format, rows[i].format);
    }
    for (int i = 0; i < maxima->count; i++)
        rig_expect(maxima, i, (Expected){0, 0});
    rig_end(rig);
}

const Case quantize_cases[] = {
    {"quantize to fp8, the smallest", check_quantize, &(Shape){1, 16, FP8_E4M3, true}},
    {"quantize to fp8, a gradient", check_quantize, &(Shape){301, 48, FP8_E5M2, false}},
    {"quantize to fp8, transposed, ragged", check_quantize, &(Shape){147, 272, FP8_E4M3, true}},
    {"rescale fp8", check_rescale, NULL},
    {0},
};
