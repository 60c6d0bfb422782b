/* profiling.c: timing the queue with events, and NVTX ranges for Nsight. */
#include <cuda_profiler_api.h>
#include <stdlib.h>

#include "kernels/cuda/runtime/state.h"
#include "util/memory.h"

/* NVTX is header-only, and costs nothing until a profiler attaches. Some toolkit installs lack it. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) 0
#define nvtxRangePop() (-1)
#endif

static void set_profiling(Backend *backend, bool on)
{
    (void)backend;
    (void)(on ? cudaProfilerStart() : cudaProfilerStop()); /* a profiler's error must not fail the run */
}

static void name_range(Backend *backend, const char *name)
{
    (void)backend;
    (void)(name ? nvtxRangePushA(name) : nvtxRangePop());
}

static void timer_start(Backend *backend)
{
    Gpu *gpu = (Gpu *)backend;
    if (gpu->timers_running == gpu->timer_count) {
        gpu->timers = memory_resize(gpu->timers, gpu->timer_count + 1, sizeof *gpu->timers);
        Timer *fresh = &gpu->timers[gpu->timer_count++];
        *fresh = (Timer){0};
        (void)GPU_CALL(gpu, cudaEventCreateWithFlags, &fresh->start, 0);
        (void)GPU_CALL(gpu, cudaEventCreateWithFlags, &fresh->stop, 0);
    }
    (void)GPU_CALL(gpu, cudaEventRecord, gpu->timers[gpu->timers_running].start, gpu->queue.stream);
}

static void timer_stop(Backend *backend, double *seconds)
{
    Gpu *gpu = (Gpu *)backend;
    Timer *timer = &gpu->timers[gpu->timers_running++];
    timer->seconds = seconds;
    (void)GPU_CALL(gpu, cudaEventRecord, timer->stop, gpu->queue.stream);
}

void gpu_collect_timers(Gpu *gpu)
{
    for (int i = 0; i < gpu->timers_running; i++) {
        const Timer *timer = &gpu->timers[i];
        float elapsed_ms = 0;
        if (GPU_CALL(gpu, cudaEventElapsedTime, &elapsed_ms, timer->start, timer->stop))
            *timer->seconds += elapsed_ms / 1e3;
    }
    gpu->timers_running = 0;
}

void gpu_profiling_open(Gpu *gpu)
{
    Runtime *runtime = &gpu->backend.runtime;
    runtime->set_profiling = set_profiling;
    runtime->name_range = name_range;
    runtime->timer_start = timer_start;
    runtime->timer_stop = timer_stop;
}

void gpu_profiling_close(Gpu *gpu)
{
    for (int i = 0; i < gpu->timer_count; i++) {
        if (gpu->timers[i].start)
            cudaEventDestroy(gpu->timers[i].start);
        if (gpu->timers[i].stop)
            cudaEventDestroy(gpu->timers[i].stop);
    }
    free(gpu->timers);
}
