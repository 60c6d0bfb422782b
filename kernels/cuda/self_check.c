/* self_check.c: before a card trains, its tensor-core attention must agree with plain attention, forward and backward.
 * The tests cannot reach every card, driver and compiler, and a wrong gradient would not show by itself. */
#include <stdlib.h>

#include "kernels/cuda/state.h"
#include "kernels/rotary.h"
#include "util/half.h"
#include "util/log.h"
#include "util/memory.h"

/* Two blocks, the second one ragged, and two examples that meet inside a tile. */
enum { TOKENS = 141, FIRST_EXAMPLE = 43, REACH = 70, MOST_ELEMENTS = TOKENS * 64 };
/* Rounding to bf16 leaves the two about 0.3% apart. */
static const double TOLERANCE = 0.02;

typedef struct {
    _Alignas(16) uint16_t y[MOST_ELEMENTS], d_qkv[3 * MOST_ELEMENTS];
    float log_sums[TOKENS], scratch[TOKENS];
} Results;

typedef struct {
    _Alignas(16) uint16_t qkv[3 * MOST_ELEMENTS], d_y[MOST_ELEMENTS];
    float rotary[MOST_ELEMENTS];
    Span spans[TOKENS];
    BatchHeader header;
    Results flash, plain;
} Trial;

static void draw(uint16_t *values, int count, Precision precision, RandomStream *stream)
{
    for (int i = 0; i < count; i++) {
        const float value = (float)(4 * random_uniform(stream) - 2);
        values[i] = precision == PRECISION_BF16 ? bf16_from_float(value) : fp16_from_float(value);
    }
}

static void run(Queue *queue, Trial *trial, Results *results, int head_size, bool rotary, bool flash)
{
    const AttentionOp op = {.rows = 1,
                            .seq_len = TOKENS,
                            .heads = 1,
                            .head_size = head_size,
                            .qkv = trial->qkv,
                            .spans = trial->spans,
                            .y = results->y,
                            .log_sums = results->log_sums,
                            .dropout = {.threshold = dropout_threshold(0.1), .header = &trial->header},
                            .reach = rotary ? REACH : 0,
                            .rotary = rotary ? trial->rotary : NULL};
    const AttentionGradients gradients = {.d_y = trial->d_y, .d_qkv = results->d_qkv, .scratch = results->scratch};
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

bool gpu_check_flash_attention(Gpu *gpu, int head_size, bool rotary, Error *error)
{
    _Static_assert(sizeof(Trial) <= QUEUE_SCRATCH_BYTES,
                   "attention uses no scratch memory, so the trial can lie there");
    Backend *backend = &gpu->backend;
    const Precision precision = backend->precision;
    Trial *host = memory_allocate(1, sizeof *host), *device = (Trial *)gpu->queue.scratch;
    RandomStream stream = random_stream(0, RANDOM_WEIGHTS, 0, 0);
    draw(host->qkv, COUNT_OF(host->qkv), precision, &stream);
    draw(host->d_y, COUNT_OF(host->d_y), precision, &stream);
    for (int i = 0; i < TOKENS; i++)
        host->spans[i] = i < FIRST_EXAMPLE ? (Span){0, FIRST_EXAMPLE} : (Span){FIRST_EXAMPLE, TOKENS};
    rotary_fill(host->rotary, TOKENS, head_size, 100);

    backend->runtime.upload(backend, device, host, sizeof *host);
    /* Flash attention rotates q and k in place, so it comes second. */
    run(&gpu->queue, device, &device->plain, head_size, rotary, false);
    run(&gpu->queue, device, &device->flash, head_size, rotary, true);
    const bool ok = backend->runtime.download(backend, host, device, sizeof *host, error);
    const double forward = relative_error(host->flash.y, host->plain.y, TOKENS * head_size, precision);
    const double backward = relative_error(host->flash.d_qkv, host->plain.d_qkv, 3 * TOKENS * head_size, precision);
    free(host);
    if (ok && !(forward <= TOLERANCE && backward <= TOLERANCE)) {
        log_warning(
            "tensor-core attention gives WRONG RESULTS on %s (relative error %.2g forward, %.2g backward), so plain "
            "attention takes over. Training is correct but much slower; please report this with the output of "
            "`pretrain --version`",
            backend->name, forward, backward);
        backend->has_faulty_kernel = true;
    }
    return ok;
}
