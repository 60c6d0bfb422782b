/* version.c: `pretrain --version`. */
#include "cli/version.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "kernels/cuda/gpu.h"
#include "kernels/cuda/nccl_collective.h"
#include "ranks/open_mpi.h"
#include "util/memory.h"

char *commands_describe_build(void)
{
    const GpuProbe probe = gpu_probe();
    const char *mpi = open_mpi_is_built() ? "with" : "without";
    if (!probe.runtime_version)
        return memory_format("pretrain " PRETRAIN_VERSION ", built without CUDA (CPU only), %s MPI", mpi);
    return memory_format("pretrain " PRETRAIN_VERSION ", CUDA %d.%d, GPU targets %s, %s, %s MPI",
                         probe.runtime_version / 1000, probe.runtime_version % 1000 / 10, probe.targets,
                         nccl_is_built() ? "with NCCL" : "without NCCL (one GPU only)", mpi);
}

bool command_version(int argc, char **argv, Error *error)
{
    Arguments arguments = {.usage = "--version",
                           .summary = "Prints the version, the CUDA version and the GPU targets.",
                           .examples = "  pretrain --version\n"};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    char *build = commands_describe_build();
    puts(build);
    free(build);
    return true;
}
