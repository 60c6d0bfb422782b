/* gemm.h: a matmul of any size, on all threads. */
#ifndef PRETRAIN_KERNELS_CPU_GEMM_H
#define PRETRAIN_KERNELS_CPU_GEMM_H

#include "kernels/cpu/backend.h"
#include "kernels/cpu/simd/microkernel.h"

#define gemm_run SIMD(cpu_gemm_run)

/* result = addend + left right^T, summed in fp32 and rounded once. */
typedef struct {
    int64_t rows, columns, depth;
    Matrix left;   /* [rows, depth] */
    Matrix right;  /* [columns, depth] */
    Matrix addend; /* as for multiply_packed */
    Matrix result; /* [rows, columns] */
} Gemm;

void gemm_run(Cpu *cpu, const Gemm *gemm);

#endif
