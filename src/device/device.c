/* device.c: from the `device` and `precision` keys to a back end. */
#include "device/device.h"

#include "device/machine.h"
#include "kernels/cpu/cpu.h"
#include "util/log.h"

Backend *device_open(Config *config, Error *error)
{
    const int wanted = config->device;
    if (wanted != DEVICE_CPU) {
        const Machine machine = machine_survey();
        if (!machine_choose(&machine, wanted, &config->device, error))
            return NULL;
    }
    const CpuOptions cpu = {.precision = config->precision, .threads = config->threads};
    const GpuOptions gpu = {.device = config->device,
                            .precision = config->precision,
                            .graphs = config->cuda_graphs,
                            .head_size = config->model.hidden_size / config->model.num_attention_heads};
    Backend *backend = config->device == DEVICE_CPU ? cpu_open(&cpu, error) : gpu_open(&gpu, error);
    if (!backend)
        return NULL;
    config->precision = backend->precision;
    if (backend->is_gpu)
        log_info("device: GPU %d, %s, %s", config->device, backend->name, precision_name(backend->precision));
    else
        log_info("device: CPU, %s, %s%s", backend->name, precision_name(backend->precision),
                 wanted == DEVICE_AUTO ? " (device = auto, and this machine has no NVIDIA GPU)" : "");
    return backend;
}
