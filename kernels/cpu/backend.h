/* backend.h: the CPU back end's own state, and the threads and scratch memory that it gives its kernels. */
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
    bool bf16_dot; /* matmuls use the bf16 dot-product instruction */
    Error failure;
    CpuBuffer scratch, workspace;
    void *snapshot_memory;
    int64_t held_bytes, peak_bytes;
    int64_t share_bytes; /* the most that it may hold, or 0 if it has the machine to itself */
    char fetches[OPS_MAX_FETCHES][OPS_MAX_FETCH_BYTES];
    int64_t fetches_begun, fetches_ended;
    double timer_start_seconds;
} Cpu;

/* One build of simd/. */
typedef struct {
    const char *name;
    bool bf16_dot; /* this processor can run the build's bf16 dot-product path */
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

/* `scratch` is private to the task, uninitialised and aligned to a cache line. */
typedef void CpuTask(const void *job, int64_t task, void *scratch);

/* Runs tasks 0 to count - 1 on the threads, with denormals flushed to zero, since some processors are a hundred times
 * slower on them. Returns false, having run nothing, once the back end has failed. */
bool cpu_run(Cpu *cpu, int64_t count, CpuTask *run, const void *job, int64_t scratch_bytes);

/* Uninitialised memory that all tasks share until the next call. NULL once the back end has failed. */
void *cpu_workspace(Cpu *cpu, int64_t size_bytes);

#endif
