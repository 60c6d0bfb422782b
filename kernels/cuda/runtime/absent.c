/* absent.c: stubs for the CUDA back end in a build without nvcc. */
#include "kernels/cuda/trials.h"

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
                "`make` again, or install a package for CUDA");
    return NULL;
}

const char *gpu_variant_name(int index)
{
    (void)index;
    return NULL;
}

bool gpu_uses_variant(Backend *backend, Family family, const void *op)
{
    (void)backend, (void)family, (void)op;
    return false;
}

/* The functions below are unreachable, since gpu_open always fails. */

void gpu_begin_dry_run(Backend *backend, Site sites[MAX_SITES])
{
    (void)backend, (void)sites;
}

int gpu_end_dry_run(Backend *backend)
{
    (void)backend;
    return 0;
}

bool gpu_run_trials(Trials *trials)
{
    return gpu_open(&trials->options, &trials->error) != NULL;
}

void gpu_set_plan(Backend *backend, const Choice *choices, int count)
{
    (void)backend, (void)choices, (void)count;
}

void gpu_fingerprint(Backend *backend, char fingerprint[FINGERPRINT_BYTES])
{
    (void)backend;
    *fingerprint = '\0';
}
