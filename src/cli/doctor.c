/* doctor.c: `pretrain doctor`: whether this machine can train on a GPU, and if not, why. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "device/device.h"
#include "device/machine.h"
#include "device/nvml.h"
#include "device/roofline.h"
#include "kernels/cuda/nccl_collective.h"
#include "run/self_test.h"
#include "util/nvidia_library.h"
#include "util/quote.h"
#include "util/units.h"

static void print_quoted(const char *before, const char *text, const char *after)
{
    char *shown = quote_for_terminal(text_of(text));
    printf("%s%s%s\n", before, shown, after);
    free(shown);
}

/* A healthy, otherwise idle card reaches well over half its peak in a GEMM. A T4 is power-limited to about half. */
static const double lowest_usual_share = 0.4;

static void print_gpus(const char *label, int count)
{
    for (int device = 0; device < count; device++) {
        GpuFacts facts;
        if (gpu_describe(device, &facts))
            printf("%s%d: %s, sm_%d, %s\n", label, device, facts.name, facts.sm, units_bytes(facts.memory_bytes).text);
    }
}

/* A login node has no GPU, but it has the libraries that its jobs will find. */
static void print_library(const char *label, NvidiaLibrary library, int cuda_major)
{
    Error error;
    void *handle = nvidia_library_open(library, cuda_major, &error);
    char *path = handle ? nvidia_library_path(handle) : NULL;
    print_quoted(label, path ? path : error.message, "");
    free(path);
}

static void print_machine(const Machine *machine)
{
    const GpuProbe *cuda = &machine->cuda;
    char *build = commands_describe_build();
    printf("build       %s\n", build);
    free(build);
    printf("hardware    %s on the PCI bus, %d in /dev%s\n", units_of(machine->pci_gpus, "NVIDIA GPU").text,
           machine->device_files, machine->in_container ? "; this is a container" : "");
    if (cuda->driver_version)
        printf("driver      supports CUDA %d.%d\n", cuda->driver_version / 1000, cuda->driver_version % 1000 / 10);
    else if (cuda->runtime_version)
        printf("driver      none found\n");
    if (cuda->runtime_version)
        print_library("cuBLAS      ", NVIDIA_CUBLAS_LT, cuda->runtime_version / 1000);
    if (nccl_is_built())
        print_library("NCCL        ", NVIDIA_NCCL, cuda->runtime_version / 1000);
    if (machine->visible_devices)
        print_quoted("visible     CUDA_VISIBLE_DEVICES=\"", machine->visible_devices, "\"");
    print_gpus("GPU         ", cuda->device_count);
}

static void print_load(Backend *backend)
{
    Nvml *nvml = nvml_open(backend->bus_id);
    const GpuLoad load = nvml_read(nvml);
    printf("memory      %s free\n", units_bytes(backend->runtime.available_bytes(backend)).text);
    if (isnan(load.busy))
        printf("load        unknown, as NVML %s; training does not need it\n",
               nvml ? "does not tell" : "is not available");
    else
        printf("load        %.0f%% busy before the tests\n", 100 * load.busy);
    nvml_close(nvml);
}

static bool check_kernels(Backend *backend, int head_size, Error *error)
{
    SelfTest test;
    if (!self_test_run(backend, head_size, &test, error))
        return false;
    const bool ok = test.passed && !backend->has_faulty_kernel;
    printf("kernels     %s, heads of %d: %s; off the CPU by %.1e in loss, %.1e in gradients, %.1e in the update\n",
           precision_name(backend->precision), head_size, ok ? "ok" : "WRONG", test.loss, test.gradients, test.update);
    return ok ||
           error_set(error, ERROR_SYSTEM,
                     "%s gives wrong results, in %s; check it for overclocking and for memory errors (`nvidia-smi "
                     "-q -d ECC`), and if it is healthy, report this output",
                     backend->name, backend->has_faulty_kernel ? "tensor-core attention" : test.worst_tensor);
}

static bool check_speed(Backend *backend, Error *error)
{
    Roofline roofline;
    if (!roofline_measure(backend, &roofline, error))
        return false;
    const double peak = device_peak_flops(backend->name, backend->precision);
    printf("bandwidth   %.4g GB/s\nGEMM rate   %.4g TFLOP/s", roofline.bytes_per_s / 1e9, roofline.flops_per_s / 1e12);
    if (peak > 0)
        printf(", %.0f%% of the card's peak of %g", 100 * roofline.flops_per_s / peak, peak / 1e12);
    if (roofline.flops_per_s < lowest_usual_share * peak)
        printf("\n            that is low: look for other programs, or a power or heat limit, with `nvidia-smi`");
    printf("\n");
    return true;
}

static bool check_gpu(int device, Precision precision, Error *error)
{
    static const int head_sizes[] = {32, 64};
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(head_sizes); i++) {
        fflush(stdout);
        Backend *backend = gpu_open(&(GpuOptions){device, precision, true, head_sizes[i], .rotary = true}, error);
        if (!backend)
            return false;
        if (i == 0)
            print_load(backend);
        ok = check_kernels(backend, head_sizes[i], error) &&
             (i + 1 < COUNT_OF(head_sizes) || check_speed(backend, error));
        backend->runtime.close(backend);
    }
    return ok;
}

bool command_doctor(int argc, char **argv, Error *error)
{
    Config config;
    bool list = false;
    const Option options[] = {OPTION_SWITCH("list", &list, "Only list the GPUs that CUDA sees."), {0}};
    Arguments arguments = {.usage = "doctor [--device gpu:N] [--list]",
                           .summary =
                               "Says whether this machine can train on a GPU, and if not, why. On a card that "
                               "opens, it checks a\ntraining step against the CPU and measures bandwidth and GEMM "
                               "rate. Exits with 0 if all is well.",
                           .examples = "  pretrain doctor\n  pretrain doctor --device gpu:1 --precision fp16\n",
                           .options = options,
                           .config = &config,
                           .keys = "device precision"};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (list) {
        print_gpus("", gpu_probe().device_count);
        return true;
    }
    if (config.device == DEVICE_CPU)
        return error_set(error, ERROR_INPUT, "--device cpu: doctor examines GPUs; `pretrain bench` times the CPU");
    const Machine machine = machine_survey();
    print_machine(&machine);
    int device = 0;
    const bool ok = machine_choose(&machine, config.device == DEVICE_AUTO ? 0 : config.device, &device, error) &&
                    check_gpu(device, config.precision, error);
    if (ok)
        printf("verdict     GPU %d is ready to train\n", device);
    else
        print_quoted("verdict     not ready: ", error->message, "");
    fflush(stdout);
    return ok || error_set(error, error->kind, "no GPU passed; the verdict has the cause and the fix");
}
