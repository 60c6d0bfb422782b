/* version.c: `pretrain --version`. */
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "kernels/cuda/gpu.h"

#define PRETRAIN_VERSION "0.1.0"

bool command_version(int argc, char **argv, Error *error)
{
    Arguments arguments = {.usage = "--version", .summary = "Names this build, its CUDA version and its GPU targets."};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    const GpuProbe probe = gpu_probe();
    if (probe.runtime_version)
        printf("pretrain " PRETRAIN_VERSION ", CUDA %d.%d, GPU targets %s\n", probe.runtime_version / 1000,
               probe.runtime_version % 1000 / 10, probe.targets);
    else
        printf("pretrain " PRETRAIN_VERSION ", built without CUDA (CPU only)\n");
    return true;
}
