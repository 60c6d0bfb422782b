/* absent.c: what stands for the CUDA back end in a build without nvcc. */
#include "kernels/cuda/gpu.h"

GpuProbe gpu_probe(void)
{
    return (GpuProbe){.status_text = "built without CUDA", .targets = ""};
}

bool gpu_describe(int device, GpuFacts *facts)
{
    (void)device, (void)facts;
    return false;
}

Backend *gpu_open(const GpuOptions *options, Error *error)
{
    (void)options;
    error_write(error, ERROR_SYSTEM,
                "this binary was built without CUDA; install the CUDA Toolkit 12 or 13, put nvcc on PATH and run "
                "`make` again");
    return NULL;
}

const char *gpu_variant_name(int index)
{
    (void)index;
    return NULL;
}

bool gpu_takes_variant(Backend *backend, Family family, const void *op)
{
    (void)backend, (void)family, (void)op;
    return false;
}
