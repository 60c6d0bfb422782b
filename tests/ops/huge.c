/* huge.c: logits of more than 2^31 elements, as a long pass over a large vocabulary has. Only their last row has a
 * label.
 */
#include <stdlib.h>

#include "tests/ops/cases.h"
#include "util/half.h"
#include "util/memory.h"

enum { WIDTH = 131072, ROWS = 16386, LABEL = WIDTH - 3, PEAK = 77, PEAK_LOGIT = 12 };

typedef struct {
    _Alignas(16) uint16_t last_row[WIDTH], gathered[WIDTH];
    float d_bias[WIDTH];
    int32_t labels[ROWS], index;
    float one;
    Tally tally;
} Small;

static void run(Backend *backend, uint16_t *logits, Small *device)
{
    backend->ops.cross_entropy(backend, &(CrossEntropyOp){ROWS, WIDTH, WIDTH, logits, device->labels, &device->one,
                                                          &device->one, &device->tally});
    backend->ops.gather(backend, &(GatherOp){1, WIDTH, logits, &device->index, .y = device->gathered});
    backend->ops.linear_backward(backend, &(LinearOp){.rows = ROWS, .inputs = 8, .outputs = WIDTH},
                                 &(LinearGradients){.d_y = logits, .d_bias = device->d_bias});
}

static void check(const Target *target, const void *unused)
{
    (void)unused;
    Backend *backend = target->backend;
    const Runtime *runtime = &backend->runtime;
    Error error = {0};
    Small *host = memory_allocate(1, sizeof *host), *device = runtime->allocate(backend, sizeof *device, &error);
    uint16_t *logits = runtime->allocate(backend, (int64_t)ROWS * sizeof host->last_row, &error);
    if (!logits) {
        runtime->release(backend, device);
        free(host);
        print_message("%s\n", error.message);
        skip();
        return;
    }
    for (int row = 0; row < ROWS; row++)
        host->labels[row] = row == ROWS - 1 ? LABEL : BATCH_SPARE;
    host->last_row[PEAK] = fp16_from_float(PEAK_LOGIT);
    host->index = ROWS - 1;
    host->one = 1;
    runtime->upload(backend, device, host, sizeof *host);
    for (int64_t row = ROWS - 2; row < ROWS; row++)
        runtime->upload(backend, logits + row * WIDTH, host->last_row, sizeof host->last_row);
    run(backend, logits, device);
    assert_succeeds(runtime->download(backend, host, device, sizeof *host, &error), error);
    runtime->release(backend, logits);
    runtime->release(backend, device);

    const double total = exp(PEAK_LOGIT) + WIDTH - 1;
    assert_int_equal(host->tally.count, 1);
    assert_near("loss", host->tally.loss, log(total), 1e-5);
    assert_near("the peak's gradient", fp16_to_float(host->gathered[PEAK]), exp(PEAK_LOGIT) / total, 1e-3);
    assert_near("the label's gradient", fp16_to_float(host->gathered[LABEL]), 1 / total - 1, 1e-3);
    for (int column = 0; column < WIDTH; column++)
        assert_near("d_bias", host->d_bias[column], fp16_to_float(host->gathered[column]), 0);
    free(host);
}

const Case huge_cases[] = {{"logits past 2^31 elements", check, NULL}, {0}};
