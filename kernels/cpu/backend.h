/* backend.h: the CPU back end's own state, and what it lends to its kernels: threads and scratch memory. */
#ifndef PRETRAIN_KERNELS_CPU_BACKEND_H
#define PRETRAIN_KERNELS_CPU_BACKEND_H

#include "kernels/cpu/cpu.h"
#include "util/pool.h"

enum { CACHE_LINE_BYTES = 64 };

/* Grows to the largest request, so that only a run's first step allocates. */
typedef struct {
    char *memory;
    int64_t size_bytes;
} CpuBuffer;

typedef struct {
    Backend base;
    Pool *pool;
    bool bf16;     /* tensors are bf16 */
    bool bf16_dot; /* matrix products use the bf16 dot-product instruction */
    Error failure;
    CpuBuffer scratch, workspace;
    void *snapshot_memory;
    int64_t held_bytes, peak_bytes;
    char fetches[OPS_MAX_FETCHES][OPS_MAX_FETCH_BYTES];
    int64_t fetches_begun, fetches_ended;
    double timer_start_seconds;
} Cpu;

/* One build of simd/. */
typedef struct {
    const char *name;
    bool bf16_dot; /* in bf16, this processor may run the build's dot-product path */
    const Ops *ops;
} CpuKernels;

extern const Ops cpu_ops_portable, cpu_ops_avx2, cpu_ops_avx512;
extern const Runtime cpu_runtime;

/* cpu_open once the instruction set is chosen; `options->isa` is not read. */
Backend *cpu_open_kernels(const CpuKernels *kernels, const CpuOptions *options, Error *error);

static inline Cpu *cpu_of(Backend *backend)
{
    return (Cpu *)backend;
}

/* `scratch` is this task's alone, uninitialised, and starts a cache line. */
typedef void CpuTask(const void *job, int64_t task, void *scratch);

/* Runs tasks 0 to count - 1 on the threads, with denormal numbers read and written as zero, since some processors take
 * a hundred times longer over them. Returns false, having run nothing, once the back end has failed. */
bool cpu_run(Cpu *cpu, int64_t count, CpuTask *run, const void *job, int64_t scratch_bytes);

/* Uninitialised memory that all tasks share until the next call. NULL once the back end has failed. */
void *cpu_workspace(Cpu *cpu, int64_t size_bytes);

#endif
