/* cpu.c: choosing the instruction set and the precision, and opening the back end. */
#include "kernels/cpu/cpu.h"

#include <stdio.h>
#include <string.h>

#include "kernels/cpu/backend.h"
#include "util/memory.h"

static const char *const ISA_NAMES[CPU_ISA_COUNT] = {"best", "portable C", "AVX2", "AVX-512"};

/* `ops` is NULL if this processor lacks the instruction set. */
static CpuKernels kernels_for(CpuIsa isa)
{
    CpuKernels kernels = {ISA_NAMES[isa], false, isa == CPU_ISA_PORTABLE ? &cpu_ops_portable : NULL};
#ifdef __x86_64__
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == CPU_ISA_AVX2 && avx2)
        kernels.ops = &cpu_ops_avx2;
    if (isa == CPU_ISA_AVX512 && avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        kernels.ops = &cpu_ops_avx512;
        kernels.bf16_dot = __builtin_cpu_supports("avx512bf16");
    }
#endif
    return kernels;
}

bool cpu_supports(CpuIsa isa)
{
    return isa == CPU_ISA_BEST || kernels_for(isa).ops;
}

static void read_processor_name(char *name, size_t size_bytes)
{
    snprintf(name, size_bytes, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        const char *colon = strstr(line, ": ");
        if (colon && strncmp(line, "model name", strlen("model name")) == 0) {
            int length = (int)strcspn(colon + 2, "\n");
            while (length > 0 && colon[1 + length] == ' ')
                length--;
            snprintf(name, size_bytes, "%.*s", length, colon + 2);
            break;
        }
    }
    fclose(file);
}

Backend *cpu_open_kernels(const CpuKernels *kernels, const CpuOptions *options, Error *error)
{
    if (options->precision == PRECISION_FP16 || options->precision == PRECISION_FP8) {
        error_write(error, ERROR_INPUT, "precision = %s needs a GPU; on the CPU use auto, bf16 or fp32",
                    precision_name(options->precision));
        return NULL;
    }
    Cpu *cpu = memory_allocate(1, sizeof *cpu);
    cpu->bf16 = options->precision == PRECISION_BF16 || (options->precision == PRECISION_AUTO && kernels->bf16_dot);
    cpu->bf16_dot = cpu->bf16 && kernels->bf16_dot;
    cpu->pool = pool_create(options->threads);
    cpu->base.ops = *kernels->ops;
    cpu->base.runtime = cpu_runtime;
    cpu->base.precision = cpu->bf16 ? PRECISION_BF16 : PRECISION_FP32;

    char processor[96];
    read_processor_name(processor, sizeof processor);
    const int threads = pool_threads(cpu->pool);
    snprintf(cpu->base.name, sizeof cpu->base.name, "%s (%s%s, %d thread%s)", processor, kernels->name,
             cpu->bf16_dot ? " BF16" : "", threads, threads == 1 ? "" : "s");
    return &cpu->base;
}

Backend *cpu_open(const CpuOptions *options, Error *error)
{
    CpuIsa isa = options->isa;
    if (isa == CPU_ISA_BEST) {
        isa = CPU_ISA_COUNT - 1;
        while (!cpu_supports(isa))
            isa--;
    }
    const CpuKernels kernels = kernels_for(isa);
    if (!kernels.ops) {
        error_write(error, ERROR_INPUT, "this processor has no %s instructions; leave the choice to the back end",
                    kernels.name);
        return NULL;
    }
    return cpu_open_kernels(&kernels, options, error);
}
