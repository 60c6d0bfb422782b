/* machine.c: CUDA is asked first. The PCI bus and /dev only explain why it found nothing, since a GPU can work without
 * either, as it does under WSL. */
#include "device/machine.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"
#include "util/file.h"
#include "util/memory.h"

enum { PCI_VENDOR_NVIDIA = 0x10de, PCI_CLASS_DISPLAY = 0x03 };

/* cudaError_t's values, which a build without CUDA has no header for. */
enum {
    CUDA_STUB_LIBRARY = 34,
    CUDA_INSUFFICIENT_DRIVER = 35,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_SYSTEM_NOT_READY = 802,
    CUDA_DRIVER_MISMATCH = 803,
    CUDA_COMPAT_NOT_SUPPORTED = 804,
};

static GpuLister *list_hidden_gpus;

static long read_hex(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    Error ignored;
    int64_t size_bytes = 0;
    char *text = file_read(path, 64, &size_bytes, &ignored);
    const long value = text ? strtol(text, NULL, 16) : -1;
    free(text);
    free(path);
    return value;
}

static bool is_nvidia_gpu(const char *folder)
{
    return read_hex(folder, "vendor") == PCI_VENDOR_NVIDIA && read_hex(folder, "class") >> 16 == PCI_CLASS_DISPLAY;
}

static int count_paths(const char *root, const char *pattern, bool (*counts)(const char *path))
{
    char *rooted = memory_format("%s%s", root, pattern);
    glob_t found = {0};
    int count = 0;
    if (glob(rooted, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            count += counts(found.gl_pathv[i]);
    globfree(&found);
    free(rooted);
    return count;
}

Machine machine_inspect(GpuProbe cuda, const char *root)
{
    return (Machine){.cuda = cuda,
                     .visible_devices = getenv("CUDA_VISIBLE_DEVICES"),
                     .pci_gpus = count_paths(root, "/sys/bus/pci/devices/*", is_nvidia_gpu),
                     .device_files = count_paths(root, "/dev/nvidia[0-9]*", file_exists),
                     .in_container = count_paths(root, "/.dockerenv", file_exists) ||
                                     count_paths(root, "/run/.containerenv", file_exists) ||
                                     count_paths(root, "/.singularity.d", file_exists)};
}

static bool all_are_hidden(const Machine *machine)
{
    const GpuProbe *cuda = &machine->cuda;
    return machine->visible_devices && cuda->driver_version && !cuda->device_count &&
           (cuda->status == 0 || cuda->status == CUDA_NO_DEVICE || cuda->status == CUDA_INVALID_DEVICE);
}

void machine_set_gpu_lister(GpuLister *lister)
{
    list_hidden_gpus = lister;
}

Machine machine_survey(void)
{
    Machine machine = machine_inspect(gpu_probe(), "");
    if (list_hidden_gpus && all_are_hidden(&machine))
        list_hidden_gpus(machine.hidden_gpus, sizeof machine.hidden_gpus);
    return machine;
}

static int gpus_present(const Machine *machine)
{
    return machine->device_files ? machine->device_files : machine->pci_gpus;
}

/* An installed driver suggests a GPU, unless the driver finds none while CUDA_VISIBLE_DEVICES hides nothing. */
static bool has_no_gpu_at_all(const Machine *machine)
{
    const GpuProbe *cuda = &machine->cuda;
    const bool found_none = (cuda->status == 0 || cuda->status == CUDA_NO_DEVICE) && !machine->visible_devices;
    return !gpus_present(machine) && (!cuda->driver_version || cuda->status == CUDA_STUB_LIBRARY || found_none);
}

static void explain_hidden_gpus(const Machine *machine, Error *error)
{
    char existing[sizeof machine->hidden_gpus + 32] = "";
    if (*machine->hidden_gpus)
        snprintf(existing, sizeof existing, " (this machine has GPU %s)", machine->hidden_gpus);
    else if (gpus_present(machine))
        snprintf(existing, sizeof existing, " (this machine has %d)", gpus_present(machine));
    error_write(error, ERROR_SYSTEM,
                "CUDA_VISIBLE_DEVICES=\"%.200s\" leaves no GPU visible%s; GPUs are numbered from 0, so unset it or set "
                "it to 0",
                machine->visible_devices, existing);
}

static const char *fix_for_status(int status)
{
    switch (status) {
    case CUDA_STUB_LIBRARY:
        return "the toolkit's stubs/libcuda.so was loaded in place of the driver; take it off LD_LIBRARY_PATH";
    case CUDA_DRIVER_MISMATCH:
        return "the kernel module and libcuda have different versions, as after a driver upgrade; reboot";
    case CUDA_COMPAT_NOT_SUPPORTED:
        return "a forward-compatibility libcuda does not support this card; remove the cuda-compat package";
    case CUDA_SYSTEM_NOT_READY:
        return "a system daemon is down; on a machine with NVSwitch, start nvidia-fabricmanager";
    case CUDA_NO_DEVICE:
        return "the driver gives this process no GPU; check `nvidia-smi`, and under a scheduler ask for a GPU";
    default:
        return "check `nvidia-smi`; after a suspend, reload the nvidia_uvm module or reboot";
    }
}

static void explain(const Machine *machine, Error *error)
{
    const GpuProbe *cuda = &machine->cuda;
    const bool none = has_no_gpu_at_all(machine),
               no_driver = !cuda->driver_version && cuda->status != CUDA_STUB_LIBRARY;
    if (!cuda->runtime_version)
        error_write(
            error, ERROR_SYSTEM,
            "this binary was built without CUDA, %s install the CUDA Toolkit 12 or 13, put nvcc on PATH and run "
            "`make` again, or install a package for CUDA",
            none ? "and no NVIDIA GPU was found; on a machine with one," : "though an NVIDIA GPU is present;");
    else if (none)
        error_write(error, ERROR_SYSTEM, "this machine has no NVIDIA GPU%s; use a machine that has one%s",
                    no_driver ? ", and no NVIDIA driver" : "",
                    machine->in_container ? " (a container also needs `--gpus all`)" : "");
    else if (no_driver && machine->in_container)
        error_write(error, ERROR_SYSTEM,
                    "the host has an NVIDIA GPU, but this container was not given it; start the container with "
                    "`--gpus all` (Docker) or `--nv` (Apptainer)");
    else if (no_driver)
        error_write(error, ERROR_SYSTEM,
                    "this machine has an NVIDIA GPU but no driver; install NVIDIA's driver and reboot");
    else if (cuda->status == CUDA_INSUFFICIENT_DRIVER)
        error_write(error, ERROR_SYSTEM,
                    "the NVIDIA driver supports CUDA %d.%d, but this binary was built with CUDA %d.%d; upgrade the "
                    "driver, or build with a toolkit that it supports, or install a package made with one",
                    cuda->driver_version / 1000, cuda->driver_version % 1000 / 10, cuda->runtime_version / 1000,
                    cuda->runtime_version % 1000 / 10);
    else if (all_are_hidden(machine))
        explain_hidden_gpus(machine, error);
    else
        error_write(error, ERROR_SYSTEM, "CUDA says \"%s\" (error %d): %s", cuda->status_text, cuda->status,
                    fix_for_status(cuda->status));
}

bool machine_choose(const Machine *machine, int wanted, int *chosen, Error *error)
{
    const int usable = machine->cuda.status == 0 ? machine->cuda.device_count : 0;
    if (wanted == DEVICE_CPU || (wanted == DEVICE_AUTO && !usable && has_no_gpu_at_all(machine))) {
        *chosen = DEVICE_CPU;
        return true;
    }
    *chosen = wanted == DEVICE_AUTO ? 0 : wanted;
    if (*chosen < usable)
        return true;
    if (usable)
        return error_set(error, ERROR_INPUT, "device = gpu:%d, but CUDA sees %d GPU%s%s%s; the last is gpu:%d", wanted,
                         usable, usable == 1 ? "" : "s", machine->visible_devices ? " with CUDA_VISIBLE_DEVICES=" : "",
                         machine->visible_devices ? machine->visible_devices : "", usable - 1);
    explain(machine, error);
    return error_set(error, ERROR_SYSTEM, "no usable GPU: %s. To run on the CPU, far more slowly, pass --device cpu",
                     error->message);
}
