/* nvml.c: the five calls are declared here, since some toolkits lack NVML's header. Each returns 0 for success. */
#include "device/nvml.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#include "util/memory.h"

typedef struct {
    unsigned gpu_percent, memory_percent;
} Utilization;

typedef struct {
    unsigned long long total_bytes, free_bytes, used_bytes;
} Memory;

struct Nvml {
    void *device;
    int (*shut_down)(void);
    int (*get_utilization)(void *device, Utilization *utilization);
    int (*get_memory)(void *device, Memory *memory);
};

Nvml *nvml_open(const char *bus_id)
{
    void *library = *bus_id ? dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        return NULL;
    int (*const start)(void) = dlsym(library, "nvmlInit_v2");
    int (*const find)(const char *bus_id, void **device) = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
    Nvml found = {NULL, dlsym(library, "nvmlShutdown"), dlsym(library, "nvmlDeviceGetUtilizationRates"),
                  dlsym(library, "nvmlDeviceGetMemoryInfo")};
    if (!start || !find || !found.shut_down || !found.get_utilization || !found.get_memory || start() != 0)
        return NULL;
    if (find(bus_id, &found.device) != 0) {
        found.shut_down();
        return NULL;
    }
    Nvml *nvml = memory_allocate(1, sizeof *nvml);
    *nvml = found;
    return nvml;
}

void nvml_close(Nvml *nvml)
{
    if (nvml)
        nvml->shut_down();
    free(nvml);
}

GpuLoad nvml_read(const Nvml *nvml)
{
    GpuLoad load = {NAN, NAN};
    Utilization utilization;
    Memory memory;
    if (nvml && nvml->get_utilization(nvml->device, &utilization) == 0)
        load.busy = utilization.gpu_percent / 100.0;
    if (nvml && nvml->get_memory(nvml->device, &memory) == 0)
        load.used_bytes = (double)memory.used_bytes;
    return load;
}
