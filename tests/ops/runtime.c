/* runtime.c: memory, copies in the order of the queue, and replay. */
#include <stdlib.h>
#include <string.h>

#include "tests/ops/cases.h"
#include "util/memory.h"

static void *allocate(Backend *backend, int64_t size_bytes)
{
    Error error = {0};
    void *memory = backend->runtime.allocate(backend, size_bytes, &error);
    assert_succeeds(memory, error);
    return memory;
}

static void check_memory(const Target *target, const void *shape)
{
    (void)shape;
    enum { LARGE_BYTES = 3 << 20 };
    Backend *backend = target->backend;
    assert_int_equal(backend->precision, target->precision);
    assert_true(strlen(backend->name) > 0);
    uint8_t *small = allocate(backend, 1), *large = allocate(backend, LARGE_BYTES);
    assert_int_equal((uintptr_t)small % 256, 0);
    assert_int_equal((uintptr_t)large % 256, 0);
    backend->runtime.zero(backend, large, LARGE_BYTES);
    backend->runtime.release(backend, small);
    backend->runtime.release(backend, large);
    backend->runtime.release(backend, NULL);
    assert_true(backend->runtime.peak_bytes(backend) >= LARGE_BYTES);
    assert_true(backend->runtime.available_bytes(backend) >= LARGE_BYTES);
}

static void check_refusal(const Target *target, const void *shape)
{
    (void)shape;
    Backend *backend = target->backend;
    Error error = {0};
    assert_null(backend->runtime.allocate(backend, (int64_t)1 << 50, &error));
    assert_int_not_equal(error.kind, ERROR_NONE);
    assert_contains(error.message, "memory");
    assert_succeeds(backend->runtime.wait(backend, &error), error);
    backend->runtime.release(backend, allocate(backend, 256));
}

static void zero_the_middle(Backend *backend, const void *buffer)
{
    backend->runtime.zero(backend, (float *)((const Buffer *)buffer)->device + 4, 1001 * sizeof(float));
}

static void check_zero(const Target *target, const void *shape)
{
    (void)shape;
    Rig *rig = rig_begin(target);
    Buffer *floats = rig_floats(rig, "floats", 1010, 1);
    rig_run(rig, zero_the_middle, floats);
    for (int i = 0; i < floats->count; i++)
        rig_expect(floats, i, (Expected){i >= 4 && i < 1005 ? 0 : floats->before[i], 0});
    rig_end(rig);
}

typedef struct {
    int64_t count, words;
} Uploads;

/* All come from one host buffer, which is overwritten as soon as each call returns. */
static void check_uploads(const Target *target, const void *shape)
{
    const int64_t count = ((const Uploads *)shape)->count, words = ((const Uploads *)shape)->words;
    Backend *backend = target->backend;
    int32_t *device = allocate(backend, count * words * 4), *host = memory_allocate(count * words, 4);
    for (int64_t upload = 0; upload < count; upload++) {
        for (int64_t i = 0; i < words; i++)
            host[i] = (int32_t)(upload * words + i);
        backend->runtime.upload(backend, device + upload * words, host, words * 4);
    }
    memset(host, 0xff, (size_t)words * 4);
    Error error = {0};
    assert_succeeds(backend->runtime.download(backend, host, device, count * words * 4, &error), error);
    for (int64_t i = 0; i < count * words; i++)
        if (host[i] != i)
            fail_msg("word %d is %d", (int)i, host[i]);
    free(host);
    backend->runtime.release(backend, device);
}

static void check_fetches(const Target *target, const void *shape)
{
    (void)shape;
    enum { FETCHES = 3 * OPS_MAX_FETCHES + 1 };
    Backend *backend = target->backend;
    uint8_t *device = allocate(backend, OPS_MAX_FETCH_BYTES), host[OPS_MAX_FETCH_BYTES], expected[OPS_MAX_FETCH_BYTES];
    Error error = {0};
    for (int begun = 0, ended = 0; ended < FETCHES;) {
        if (begun < FETCHES && begun - ended < OPS_MAX_FETCHES) {
            backend->runtime.upload(backend, device, memset(host, begun, sizeof host), sizeof host);
            backend->runtime.fetch_begin(backend, device, OPS_MAX_FETCH_BYTES - begun++);
            continue;
        }
        memset(memset(expected, 0xff, sizeof expected), ended, OPS_MAX_FETCH_BYTES - ended);
        memset(host, 0xff, sizeof host);
        assert_succeeds(backend->runtime.fetch_end(backend, host, OPS_MAX_FETCH_BYTES - ended++, &error), error);
        assert_memory_equal(host, expected, sizeof host);
    }
    backend->runtime.release(backend, device);
}

/* On a back end of its own, since a back end hands out snapshot memory only once. */
static void check_snapshots(const Target *target, const void *shape)
{
    (void)shape;
    enum { SIZE_BYTES = 1 << 16 };
    static uint8_t expected[SIZE_BYTES];
    Error error = {0};
    Backend *backend = target->open(target, true, &error);
    assert_succeeds(backend, error);
    assert_null(backend->runtime.snapshot_memory(backend, (int64_t)1 << 60));
    uint8_t *device = allocate(backend, SIZE_BYTES), *host = backend->runtime.snapshot_memory(backend, SIZE_BYTES);
    assert_non_null(host);
    for (int queue_first = 0; queue_first < 2; queue_first++) {
        backend->runtime.upload(backend, device, memset(expected, 1 + queue_first, SIZE_BYTES), SIZE_BYTES);
        backend->runtime.snapshot_begin(backend, host, device, SIZE_BYTES);
        backend->runtime.snapshot_fence(backend);
        backend->runtime.zero(backend, device, SIZE_BYTES);
        assert_succeeds(!queue_first || backend->runtime.wait(backend, &error), error);
        assert_succeeds(backend->runtime.snapshot_end(backend, &error), error);
        assert_int_equal(memcmp(host, expected, SIZE_BYTES), 0);
    }
    assert_true(backend->runtime.is_idle(backend));
    backend->runtime.release(backend, device);
    backend->runtime.close(backend);
}

typedef struct {
    Backend *backend;
    BatchHeader *header;
    NormOp norm;
    LinearOp linear;
    LinearGradients gradients;
} Recording;

/* Reads the step from device memory, and goes through a kernel, a library matmul and `zero`. */
static void record(void *context)
{
    const Recording *work = context;
    Backend *backend = work->backend;
    backend->ops.norm(backend, &work->norm);
    backend->runtime.zero(backend, work->gradients.d_bias, work->linear.outputs * (int64_t)sizeof(float));
    backend->ops.linear_backward(backend, &work->linear, &work->gradients);
}

static void run_steps(Recording work, bool replayed)
{
    Graph *graph = NULL;
    work.backend->runtime.set_profiling(work.backend, true);
    for (uint32_t step = 1; step <= 4; step++) {
        work.backend->runtime.upload(work.backend, work.header, &(BatchHeader){.step = step}, sizeof(BatchHeader));
        if (replayed)
            work.backend->runtime.replay(work.backend, &graph, record, &work);
        else
            record(&work);
    }
    work.backend->runtime.set_profiling(work.backend, false);
}

static void run_directly(Backend *backend, const void *work)
{
    (void)backend;
    run_steps(*(const Recording *)work, false);
}

static void run_replayed(Backend *backend, const void *work)
{
    (void)backend;
    run_steps(*(const Recording *)work, true);
}

static Rig *run_recording(const Target *target, void (*run)(Backend *backend, const void *work))
{
    enum { ROWS = 9, WIDTH = 24, COUNT = ROWS * WIDTH, WEIGHTS = WIDTH * WIDTH };
    Rig *rig = rig_begin(target);
    Recording work = {.backend = rig->backend};
    work.norm = (NormOp){.rows = ROWS, .width = WIDTH, .epsilon = 1e-5f, .dropout_last = true, .seq_len = ROWS};
    work.norm.dropout = rig_dropout(rig, 0.5);
    work.header = (BatchHeader *)work.norm.dropout.header;
    work.norm.x = rig_tensor(rig, "x", COUNT, 1)->device;
    work.norm.gamma = work.norm.beta = rig_floats(rig, "gamma", WIDTH, 1)->device;
    work.norm.y = rig_blank_tensor(rig, "y", COUNT)->device;
    work.norm.mean = rig_blank_floats(rig, "mean", ROWS)->device;
    work.norm.rstd = rig_blank_floats(rig, "rstd", ROWS)->device;
    work.linear = (LinearOp){.rows = ROWS, .inputs = WIDTH, .outputs = WIDTH, .x = work.norm.x};
    work.linear.weight = rig_tensor(rig, "weight", WEIGHTS, 1)->device;
    work.gradients.d_y = work.norm.y;
    work.gradients.d_weight = rig_floats(rig, "d_weight", WEIGHTS, 1)->device;
    work.gradients.d_bias = rig_blank_floats(rig, "d_bias", WIDTH)->device;
    rig_run(rig, run, &work);
    return rig;
}

static void check_replay(const Target *target, const void *shape)
{
    (void)shape;
    Rig *direct = run_recording(target, run_directly), *replayed = run_recording(target, run_replayed);
    for (int i = 0; i < direct->buffer_count; i++)
        assert_memory_equal(rig_result(&replayed->buffers[i]), rig_result(&direct->buffers[i]),
                            (size_t)direct->buffers[i].size_bytes);
    rig_end(direct);
    rig_end(replayed);
}

const Case runtime_cases[] = {
    {"runtime, memory is aligned and counted", check_memory, NULL},
    {"runtime, a refused allocation does no harm", check_refusal, NULL},
    {"runtime, zero", check_zero, NULL},
    {"runtime, many small uploads", check_uploads, &(Uploads){70, 12}},
    {"runtime, large uploads", check_uploads, &(Uploads){2, (5 << 20) + 4}},
    {"runtime, fetches see the queue as it was", check_fetches, NULL},
    {"runtime, a snapshot sees earlier work and not later", check_snapshots, NULL},
    {"runtime, replay equals running directly", check_replay, NULL},
    {0},
};
