/* fp16_accumulation.c: runs one GEMM on random operands with fp32 and with fp16 accumulation, and compares them. */
#include "device/fp16_accumulation.h"

#include <stdlib.h>
#include <string.h>

#include "util/half.h"
#include "util/log.h"
#include "util/memory.h"

enum { SIDE = 256, DEPTH = 1024 };

/* With this inner dimension, sums that are rounded to nearest are off by about 0.002, and truncated ones by 0.03. */
static const double tolerance = 5e-3;

typedef struct {
    uint16_t operands[2][SIDE * DEPTH];
    uint16_t results[2][SIDE * SIDE]; /* with fp32 sums, and with fp16 sums */
} Sample;

bool fp16_accumulation_is_faster(const Backend *backend)
{
    return backend->is_gpu && strstr(backend->name, "GeForce");
}

static bool multiply_both_ways(Backend *backend, Sample *host, Error *error)
{
    Sample *device = backend->runtime.allocate(backend, sizeof *device, error);
    if (!device)
        return false;
    backend->runtime.upload(backend, device->operands, host->operands, sizeof host->operands);
    for (int i = 0; i < 2; i++)
        backend->ops.linear(backend, &(LinearOp){.rows = SIDE,
                                                 .inputs = DEPTH,
                                                 .outputs = SIDE,
                                                 .x = device->operands[0],
                                                 .weight = device->operands[1],
                                                 .y = device->results[i],
                                                 .fp16_accumulation = i == 1});
    const bool ok = backend->runtime.download(backend, host->results, device->results, sizeof host->results, error);
    backend->runtime.release(backend, device);
    return ok;
}

bool fp16_accumulation_check(Backend *backend, Error *error)
{
    Sample *sample = memory_allocate(1, sizeof *sample);
    RandomStream stream = random_stream(0, RANDOM_WEIGHTS, 0, 0);
    for (int i = 0; i < 2 * SIDE * DEPTH; i++)
        sample->operands[i % 2][i / 2] = fp16_from_float((float)(2 * random_uniform(&stream) - 1));
    const bool ran = multiply_both_ways(backend, sample, error);
    double error_squares = 0, squares = DBL_MIN;
    for (int i = 0; i < SIDE * SIDE; i++) {
        const double exact = fp16_to_float(sample->results[0][i]);
        error_squares += pow(fp16_to_float(sample->results[1][i]) - exact, 2);
        squares += exact * exact;
    }
    free(sample);
    const double relative = sqrt(error_squares / squares);
    if (!ran)
        return false;
    if (!(relative <= tolerance))
        return error_set(error, ERROR_INPUT,
                         "%s rounds fp16 sums too coarsely to train with: a test product is off by %.1e, and the limit "
                         "is %.0e; set fp16_accumulation = false",
                         backend->name, relative, tolerance);
    if (relative == 0)
        log_warning("this cuBLASLt keeps its sums in fp32 on %s, so fp16_accumulation gains no speed", backend->name);
    else
        log_info("fp16 accumulation: a test product is off by %.1e on this card%s", relative,
                 fp16_accumulation_is_faster(backend) ? "" : "; only GeForce cards gain speed from it");
    return true;
}
