/* stream.c: streams, events, launches and graphs.
 *
 * Work runs as late as it may: only when the host waits for it. So a missing wait, or a buffer that the host reuses too
 * soon, gives wrong data every time. */
#include "tests/harness/sim/stream.h"

#include <stdlib.h>
#include <string.h>

#include "util/base.h"
#include "util/memory.h"

enum { DEFAULT_SHARED_BYTES = 48 << 10, MAX_RAISED_KERNELS = 64 };

typedef struct {
    void (*run)(const void *data);
    void *data;
    size_t size_bytes;
} Work;

typedef struct {
    Work *items;
    int64_t count;
} WorkList;

struct SimStream {
    WorkList queue;
    int64_t finished; /* how much of the queue has run */
    cudaGraph_t capture;
};

struct SimEvent {
    cudaStream_t stream;
    int64_t position;
};

struct SimGraph {
    WorkList nodes;
};

struct SimExecutable {
    WorkList nodes;
};

typedef struct {
    SimLaunch launch;
    _Alignas(16) char arguments[];
} QueuedLaunch;

static int open_captures;

/* The kernels that have asked for more than the default of shared memory. */
static struct {
    const void *kernel;
    size_t shared_bytes;
} raised[MAX_RAISED_KERNELS];

static void append(WorkList *list, Work work)
{
    if ((list->count & (list->count - 1)) == 0)
        list->items = memory_resize(list->items, max_i64(2 * list->count, 1), sizeof *list->items);
    work.data = memcpy(memory_allocate((int64_t)work.size_bytes, 1), work.data, work.size_bytes);
    list->items[list->count++] = work;
}

static void free_list(const WorkList *list)
{
    for (int64_t i = 0; i < list->count; i++)
        free(list->items[i].data);
    free(list->items);
}

void sim_enqueue(cudaStream_t stream, void (*run)(const void *data), const void *data, size_t size_bytes)
{
    if (!stream)
        sim_fault("work went to the default stream, which nothing orders with the back end's own");
    append(stream->capture ? &stream->capture->nodes : &stream->queue, (Work){run, (void *)data, size_bytes});
}

void sim_forbid_during_capture(const char *call)
{
    if (open_captures)
        sim_fault("%s came during the capture of a graph", call);
}

static void run_up_to(cudaStream_t stream, int64_t position)
{
    sim_forbid_during_capture("a wait");
    for (; stream->finished < position; stream->finished++) {
        Work *work = &stream->queue.items[stream->finished];
        work->run(work->data);
        free(work->data);
        work->data = NULL;
    }
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    *stream = memory_allocate(1, sizeof **stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    run_up_to(stream, stream->queue.count);
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    sim_forbid_during_capture("cudaStreamQuery");
    return stream->finished < stream->queue.count ? cudaErrorNotReady : cudaSuccess;
}

static void run_wait(const void *data)
{
    const struct SimEvent *event = data;
    if (event->stream)
        run_up_to(event->stream, event->position);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    sim_forbid_during_capture("cudaStreamWaitEvent");
    sim_enqueue(stream, run_wait, event, sizeof *event);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    cudaStreamSynchronize(stream);
    free_list(&stream->queue);
    free(stream);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    *event = memory_allocate(1, sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    sim_forbid_during_capture("cudaEventRecord");
    *event = (struct SimEvent){stream, stream->queue.count};
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    sim_forbid_during_capture("cudaEventQuery");
    return event->stream && event->stream->finished < event->position ? cudaErrorNotReady : cudaSuccess;
}

/* Each piece of queued work takes a millisecond. */
cudaError_t cudaEventElapsedTime(float *elapsed_ms, cudaEvent_t start, cudaEvent_t stop)
{
    *elapsed_ms = (float)(stop->position - start->position);
    return cudaEventQuery(stop);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    if (event->stream)
        run_up_to(event->stream, event->position);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode)
{
    sim_forbid_during_capture("cudaStreamBeginCapture");
    stream->capture = memory_allocate(1, sizeof *stream->capture);
    open_captures++;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    if (!stream->capture)
        sim_fault("a capture ended that had not begun");
    *graph = stream->capture;
    stream->capture = NULL;
    open_captures--;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
{
    if (sim_settings.no_graphs)
        return cudaErrorNotSupported;
    *executable = memory_allocate(1, sizeof **executable);
    for (int64_t i = 0; i < graph->nodes.count; i++)
        append(&(*executable)->nodes, graph->nodes.items[i]);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    sim_forbid_during_capture("cudaGraphLaunch");
    for (int64_t i = 0; i < executable->nodes.count; i++)
        append(&stream->queue, executable->nodes.items[i]);
    sim_counts.graph_launches++;
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    free_list(&graph->nodes);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    free_list(&executable->nodes);
    free(executable);
    return cudaSuccess;
}

/* The kernel's entry, or else a free one. */
static int find_raised(const void *kernel)
{
    for (int i = 0; i < MAX_RAISED_KERNELS; i++)
        if (!raised[i].kernel || raised[i].kernel == kernel)
            return i;
    sim_fault("more kernels have attributes than the harness has room for");
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value)
{
    const int limit_bytes = sim_settings.architecture < 80 ? 64 << 10 : 227 << 10, entry = find_raised(kernel);
    if (value > limit_bytes)
        sim_fault("a kernel asks for %d bytes of shared memory, and sm_%d has %d", value, sim_settings.architecture,
                  limit_bytes);
    raised[entry].kernel = kernel;
    raised[entry].shared_bytes = (size_t)value;
    return cudaSuccess;
}

static bool fits(SimIndex size, SimIndex limit)
{
    return size.x && size.y && size.z && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

static void run_launch(const void *data)
{
    const QueuedLaunch *queued = data;
    sim_run_grid(&queued->launch, queued->arguments);
}

cudaError_t sim_launch(cudaStream_t stream, const SimLaunch *launch, const void *arguments, size_t size_bytes)
{
    const cudaError_t status = (cudaError_t)sim_settings.launch_status;
    sim_settings.launch_status = cudaSuccess;
    if (status != cudaSuccess)
        return status;
    const SimIndex block = launch->block_size;
    if (!fits(launch->grid_size, (SimIndex){INT32_MAX, 65535, 65535}) || !fits(block, (SimIndex){1024, 1024, 64}) ||
        block.x * block.y * block.z > SIM_MAX_BLOCK_THREADS)
        sim_fault("a launch has an empty grid or block, or one past the limits");
    const int entry = find_raised(launch->kernel);
    if (launch->shared_bytes > (raised[entry].kernel ? raised[entry].shared_bytes : DEFAULT_SHARED_BYTES))
        sim_fault("a launch takes %zu bytes of shared memory without asking for so much", launch->shared_bytes);
    QueuedLaunch *queued = memory_allocate((int64_t)(sizeof *queued + size_bytes), 1);
    queued->launch = *launch;
    memcpy(queued->arguments, arguments, size_bytes);
    sim_enqueue(stream, run_launch, queued, sizeof *queued + size_bytes);
    free(queued);
    return cudaSuccess;
}
