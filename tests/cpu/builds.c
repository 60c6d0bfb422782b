/* builds.c: opening each build of the CPU kernels. */
#include "tests/cpu/builds.h"

#include "kernels/cpu/backend.h"
#include "util/half.h"
#include "util/memory.h"

extern const Ops cpu_ops_emulated;

Backend *build_try_open(Build build, int threads, Error *error)
{
    const CpuOptions options = {build.precision, threads, build.isa};
    if (build.isa != CPU_ISA_BEST)
        return cpu_open(&options, error);
    return cpu_open_kernels(&(CpuKernels){"emulated AVX-512", build.bf16_dot, &cpu_ops_emulated}, &options, error);
}

Backend *build_open(Build build, int threads)
{
    Error error = {0};
    Backend *backend = build_try_open(build, threads, &error);
    if (!backend)
        fail_msg("%s", error.message);
    return backend;
}

void builds_for_each(void (*check)(Build build))
{
    for (CpuIsa isa = CPU_ISA_BEST; isa < CPU_ISA_COUNT; isa++)
        for (Precision precision = PRECISION_FP32; precision <= PRECISION_BF16 && cpu_supports(isa); precision++)
            check((Build){isa, precision, false});
    check((Build){CPU_ISA_BEST, PRECISION_BF16, true});
}

void *tensor_create(Precision precision, const float *values, int64_t count)
{
    void *tensor = memory_allocate(count, precision_bytes(precision));
    for (int64_t i = 0; i < count; i++) {
        if (precision == PRECISION_BF16)
            ((uint16_t *)tensor)[i] = bf16_from_float(values[i]);
        else
            ((float *)tensor)[i] = values[i];
    }
    return tensor;
}

float tensor_value(Precision precision, const void *tensor, int64_t index)
{
    return precision == PRECISION_BF16 ? bf16_to_float(((const uint16_t *)tensor)[index])
                                       : ((const float *)tensor)[index];
}
