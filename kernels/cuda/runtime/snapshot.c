/* snapshot.c: copies to pinned memory on a second stream, so that the next step's passes overlap them. */
#include <assert.h>

#include "kernels/cuda/runtime/state.h"
#include "util/memory.h"

static void *snapshot_memory(Backend *backend, int64_t size_bytes)
{
    Gpu *gpu = (Gpu *)backend;
    Snapshots *snapshots = &gpu->snapshots;
    assert(!snapshots->memory);
    if (size_bytes > memory_available_bytes() / 2 || gpu->queue.status != cudaSuccess)
        return NULL;
    if (cudaMallocHost(&snapshots->memory, (size_t)size_bytes) != cudaSuccess) {
        cudaGetLastError();
        return snapshots->memory = NULL;
    }
    (void)GPU_CALL(gpu, cudaStreamCreateWithFlags, &snapshots->stream, cudaStreamNonBlocking);
    (void)GPU_CALL(gpu, cudaEventCreateWithFlags, &snapshots->ready, cudaEventDisableTiming);
    (void)GPU_CALL(gpu, cudaEventCreateWithFlags, &snapshots->copied, cudaEventDisableTiming | cudaEventBlockingSync);
    return snapshots->memory;
}

static void snapshot_begin(Backend *backend, void *to, const void *from, int64_t size_bytes)
{
    Gpu *gpu = (Gpu *)backend;
    const Snapshots *snapshots = &gpu->snapshots;
    (void)GPU_CALL(gpu, cudaEventRecord, snapshots->ready, gpu->queue.stream);
    (void)GPU_CALL(gpu, cudaStreamWaitEvent, snapshots->stream, snapshots->ready, 0);
    (void)GPU_CALL(gpu, cudaMemcpyAsync, to, from, (size_t)size_bytes, cudaMemcpyDeviceToHost, snapshots->stream);
    (void)GPU_CALL(gpu, cudaEventRecord, snapshots->copied, snapshots->stream);
}

static void snapshot_fence(Backend *backend)
{
    Gpu *gpu = (Gpu *)backend;
    (void)GPU_CALL(gpu, cudaStreamWaitEvent, gpu->queue.stream, gpu->snapshots.copied, 0);
}

static bool snapshot_end(Backend *backend, Error *error)
{
    Gpu *gpu = (Gpu *)backend;
    (void)GPU_CALL(gpu, cudaEventSynchronize, gpu->snapshots.copied);
    return gpu_check(gpu, error);
}

void gpu_snapshots_open(Gpu *gpu)
{
    Runtime *runtime = &gpu->backend.runtime;
    runtime->snapshot_memory = snapshot_memory;
    runtime->snapshot_begin = snapshot_begin;
    runtime->snapshot_fence = snapshot_fence;
    runtime->snapshot_end = snapshot_end;
}

void gpu_snapshots_close(Gpu *gpu)
{
    const Snapshots *snapshots = &gpu->snapshots;
    if (snapshots->stream) {
        cudaStreamSynchronize(snapshots->stream);
        cudaStreamDestroy(snapshots->stream);
    }
    if (snapshots->ready)
        cudaEventDestroy(snapshots->ready);
    if (snapshots->copied)
        cudaEventDestroy(snapshots->copied);
    if (snapshots->memory)
        cudaFreeHost(snapshots->memory);
}
