/* self_check.c: before training, the card's tensor-core attention must agree with plain attention, forward and
 * backward. The tests cannot cover every card, driver and compiler, and a wrong gradient would go unnoticed. */
#include <stdlib.h>

#include "kernels/cuda/runtime/state.h"
#include "kernels/rotary.h"
#include "util/half.h"
#include "util/log.h"
#include "util/memory.h"

/* Two blocks, the second one ragged, and a boundary between two examples inside a tile. */
enum { TOKENS = 141, FIRST_EXAMPLE = 43, WINDOW_RADIUS = 70, MAX_ELEMENTS = TOKENS * 64 };
/* Rounding to bf16 leaves the two about 0.3% apart. */
static const double TOLERANCE = 0.02;

typedef struct {
    _Alignas(16) uint16_t y[MAX_ELEMENTS], d_qkv[3 * MAX_ELEMENTS];
    float d_bias[3 * 64], log_sums[TOKENS], scratch[TOKENS];
} Results;

typedef struct {
    _Alignas(16) uint16_t qkv[3 * MAX_ELEMENTS], d_y[MAX_ELEMENTS];
    uint32_t keep_bits[256 * 256 / 32];
    float rotary[MAX_ELEMENTS];
    Span spans[TOKENS];
    BatchHeader header;
    Results flash, plain;
} Trial;

typedef struct {
    int head_size;
    bool rotary, stores_bits;
} Shape;

static void draw(uint16_t *values, int count, Precision precision, RandomStream *stream)
{
    for (int i = 0; i < count; i++) {
        const float value = (float)(4 * random_uniform(stream) - 2);
        values[i] = precision == PRECISION_BF16 ? bf16_from_float(value) : fp16_from_float(value);
    }
}

static void run(Queue *queue, Trial *trial, Results *results, Shape shape, bool flash)
{
    const bool rotary = shape.rotary;
    const AttentionOp op = {.rows = 1,
                            .seq_len = TOKENS,
                            .heads = 1,
                            .head_size = shape.head_size,
                            .qkv = trial->qkv,
                            .spans = trial->spans,
                            .y = results->y,
                            .log_sums = results->log_sums,
                            .dropout = {.threshold = dropout_threshold(0.1), .header = &trial->header},
                            .window_radius = rotary ? WINDOW_RADIUS : 0,
                            .rotary = rotary ? trial->rotary : NULL,
                            .keep_bits = shape.stores_bits ? trial->keep_bits : NULL};
    const AttentionGradients gradients = {
        .d_y = trial->d_y, .d_qkv = results->d_qkv, .scratch = results->scratch, .d_bias = results->d_bias};
    (flash ? launch_flash_attention : launch_plain_attention)(queue, &op);
    (flash ? launch_flash_attention_backward : launch_plain_attention_backward)(queue, &op, &gradients);
}

static double relative_error(const uint16_t *got, const uint16_t *wanted, int count, Precision precision)
{
    float (*const widen)(uint16_t) = precision == PRECISION_BF16 ? bf16_to_float : fp16_to_float;
    double error_squares = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        const double value = widen(wanted[i]), difference = widen(got[i]) - value;
        error_squares += difference * difference;
        squares += value * value;
    }
    return sqrt(error_squares / squares);
}

static double bias_error(const Trial *trial)
{
    double error_squares = 0, squares = 0;
    for (int i = 0; i < COUNT_OF(trial->plain.d_bias); i++) {
        error_squares += pow(trial->flash.d_bias[i] - trial->plain.d_bias[i], 2);
        squares += pow(trial->plain.d_bias[i], 2);
    }
    return sqrt(error_squares / squares);
}

static bool check(Gpu *gpu, Trial *device, Shape shape, Error *error)
{
    Backend *backend = &gpu->backend;
    const int head_size = shape.head_size;
    const Precision precision = backend->precision;
    Trial *host = memory_allocate(1, sizeof *host);
    RandomStream stream = random_stream(0, RANDOM_WEIGHTS, 0, 0);
    draw(host->qkv, COUNT_OF(host->qkv), precision, &stream);
    draw(host->d_y, COUNT_OF(host->d_y), precision, &stream);
    for (int i = 0; i < TOKENS; i++)
        host->spans[i] = i < FIRST_EXAMPLE ? (Span){0, FIRST_EXAMPLE} : (Span){FIRST_EXAMPLE, TOKENS};
    rotary_fill(host->rotary, TOKENS, head_size, 100);

    backend->runtime.upload(backend, device, host, sizeof *host);
    /* Flash attention rotates q and k in place, so it comes second. */
    run(&gpu->queue, device, &device->plain, shape, false);
    run(&gpu->queue, device, &device->flash, shape, true);
    const bool ok = backend->runtime.download(backend, host, device, sizeof *host, error);
    const double forward = relative_error(host->flash.y, host->plain.y, TOKENS * head_size, precision);
    const double backward = relative_error(host->flash.d_qkv, host->plain.d_qkv, 3 * TOKENS * head_size, precision);
    const double bias = bias_error(host);
    free(host);
    if (ok && !(forward <= TOLERANCE && backward <= TOLERANCE && bias <= TOLERANCE)) {
        log_warning("tensor-core attention gives WRONG RESULTS on %s (relative error %.2g forward, %.2g backward, %.2g "
                    "in the bias), so plain "
                    "attention takes over. Training is correct but much slower; please report this with the output of "
                    "`pretrain --version`",
                    backend->name, forward, backward, bias);
        backend->has_faulty_kernel = true;
    }
    return ok;
}

/* Checks both backward paths: reading a saved dropout mask, as in short rows, and regenerating it, as in long ones. */
bool gpu_check_flash_attention(Gpu *gpu, int head_size, bool rotary, Error *error)
{
    Backend *backend = &gpu->backend;
    Trial *device = backend->runtime.allocate(backend, sizeof *device, error);
    const bool ok = device && check(gpu, device, (Shape){head_size, rotary, true}, error) &&
                    (backend->has_faulty_kernel || check(gpu, device, (Shape){head_size, rotary, false}, error));
    backend->runtime.release(backend, device);
    return ok;
}
