/* builds.h: every way in which the CPU back end can run here, the emulation of AVX-512 included. */
#ifndef PRETRAIN_TESTS_CPU_BUILDS_H
#define PRETRAIN_TESTS_CPU_BUILDS_H

#include "kernels/cpu/cpu.h"
#include "tests/support/fixture.h"

typedef struct {
    CpuIsa isa; /* CPU_ISA_BEST stands for the emulated build */
    Precision precision;
    bool bf16_dot; /* the emulated processor has bf16 dot products */
} Build;

Backend *build_try_open(Build build, int threads, Error *error);
/* Fails the test if it cannot. */
Backend *build_open(Build build, int threads);
void builds_for_each(void (*check)(Build build));

/* Rounds `count` floats into a new tensor of exactly that size, to be released with free. */
void *tensor_create(Precision precision, const float *values, int64_t count);
float tensor_value(Precision precision, const void *tensor, int64_t index);

#endif
