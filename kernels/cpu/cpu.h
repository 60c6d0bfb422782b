/* cpu.h: the back end that runs on this machine's processors. No result depends on the number of threads. */
#ifndef PRETRAIN_KERNELS_CPU_H
#define PRETRAIN_KERNELS_CPU_H

#include "kernels/ops.h"

/* In rising order of speed. */
typedef enum { CPU_ISA_BEST, CPU_ISA_PORTABLE, CPU_ISA_AVX2, CPU_ISA_AVX512, CPU_ISA_COUNT } CpuIsa;

typedef struct {
    Precision precision;
    int threads; /* 0 is all available */
    CpuIsa isa;
} CpuOptions;

bool cpu_supports(CpuIsa isa);

/* Refuses a precision or an instruction set that it cannot run. */
Backend *cpu_open(const CpuOptions *options, Error *error);
/* Limits it to an equal share of the memory that is free now. `ranks` plan at the same moment, and each would otherwise
 * count on all of it. */
void cpu_share_memory(Backend *backend, int ranks);

#endif
