/* device.c: from the `device` and `precision` keys to a back end. */
#include "device/device.h"

#include <unistd.h>

#include "config/suggest.h"
#include "device/fp16_accumulation.h"
#include "device/machine.h"
#include "kernels/cpu/cpu.h"
#include "util/cgroup.h"
#include "util/log.h"
#include "util/pool.h"

/* A launcher may have hidden every GPU but this rank's. */
static bool take_own_gpu(const Machine *machine, const Placement *placement, int *device, Error *error)
{
    const int visible = machine->cuda.device_count;
    const bool is_bound = visible == 1 && placement->launcher != LAUNCHER_OWN &&
                          (machine->visible_devices || placement->launcher == LAUNCHER_SLURM);
    if (*device == DEVICE_CPU || is_bound)
        return true;
    const int first = *device, needed = (int)max_i64(placement->local_ranks, placement->local_rank + 1);
    *device += placement->local_rank;
    return first + needed <= visible ||
           error_set(
               error, ERROR_INPUT,
               "%s started %d ranks on this machine, from GPU %d on, but CUDA sees %d GPU%s%s%s; start one rank for "
               "each GPU",
               placement_launcher_name(placement), needed, first, visible, visible == 1 ? "" : "s",
               machine->visible_devices ? " with CUDA_VISIBLE_DEVICES=" : "",
               machine->visible_devices ? machine->visible_devices : "");
}

/* Local ranks split the CPU cores, but a rank that its launcher has pinned to some cores need not split those again. */
static int own_threads(const Config *config, const Placement *placement)
{
    if (config->threads || placement->local_ranks <= 1)
        return config->threads;
    const int64_t shared =
        placement->forks ? pool_available_threads() : min_i64(sysconf(_SC_NPROCESSORS_ONLN), cgroup_cores(""));
    return (int)min_i64(pool_available_threads(), max_i64(shared / placement->local_ranks, 1));
}

Backend *device_open(const Config *config, const Placement *placement, bool rotary, int *device, Error *error)
{
    const int wanted = config->device;
    *device = wanted;
    if (wanted != DEVICE_CPU) {
        const Machine machine = machine_survey();
        if (!machine_choose(&machine, wanted, device, error) || !take_own_gpu(&machine, placement, device, error))
            return NULL;
    }
    if (config->fp16_accumulation && *device == DEVICE_CPU) {
        error_write(error, ERROR_INPUT, "fp16_accumulation = true needs a GPU; on the CPU set it to false");
        return NULL;
    }
    const CpuOptions cpu = {.precision = config->precision, .threads = own_threads(config, placement)};
    const GpuOptions gpu = {.device = *device,
                            .precision = config->fp16_accumulation ? PRECISION_FP16 : config->precision,
                            .kernels = suggest_same_name(config->kernels, "specialized") ? KERNELS_SPECIALIZED
                                                                                         : KERNELS_BASELINE,
                            .graphs = config->cuda_graphs,
                            .head_size = config->model.hidden_size / config->model.num_attention_heads,
                            .rotary = rotary};
    Backend *backend = *device == DEVICE_CPU ? cpu_open(&cpu, error) : gpu_open(&gpu, error);
    if (!backend)
        return NULL;
    const char *precision = precision_name(backend_precision(backend));
    if (backend->is_gpu)
        log_info("device: GPU %d, %s, %s%s", *device, backend->name, precision,
                 config->fp16_accumulation ? " with fp16 accumulation" : "");
    else
        log_info("device: CPU, %s, %s%s", backend->name, precision,
                 wanted == DEVICE_AUTO ? " (device = auto, and this machine has no NVIDIA GPU)" : "");
    if (config->fp16_accumulation && !fp16_accumulation_check(backend, error)) {
        backend->runtime.close(backend);
        return NULL;
    }
    return backend;
}
