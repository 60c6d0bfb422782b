/* device.c: the one simulated card and its memory. Each allocation is the host's own, so AddressSanitizer guards it. */
#include <cuda_profiler_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/sim/stream.h"
#include "util/memory.h"

#define DEVICE_BYTES ((size_t)1 << 30)

typedef enum { MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_DEVICE } MemoryKind;

typedef struct Region {
    char *start;
    size_t size_bytes;
    MemoryKind kind;
    struct Region *next;
} Region;

static Region *regions;

const char *cudaGetErrorString(cudaError_t status)
{
    return status == cudaSuccess ? "no error" : "a simulated failure";
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    *properties = (struct cudaDeviceProp){
        .major = sim_settings.architecture / 10, .minor = sim_settings.architecture % 10, .multiProcessorCount = 2};
    snprintf(properties->name, sizeof properties->name, "the host harness");
    return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size_bytes, int device)
{
    return cudaErrorNotSupported;
}

cudaError_t cudaProfilerStart(void)
{
    return cudaSuccess;
}

cudaError_t cudaProfilerStop(void)
{
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    *free_bytes = *total_bytes = DEVICE_BYTES;
    for (const Region *region = regions; region; region = region->next)
        *free_bytes -= region->kind == MEMORY_DEVICE ? region->size_bytes : 0;
    return cudaSuccess;
}

static cudaError_t allocate(void **memory, size_t size_bytes, MemoryKind kind)
{
    sim_forbid_during_capture("an allocation");
    size_t free_bytes = 0, total_bytes = 0;
    cudaMemGetInfo(&free_bytes, &total_bytes);
    if (size_bytes > free_bytes || posix_memalign(memory, 256, size_bytes) != 0)
        return cudaErrorMemoryAllocation;
    Region *region = memory_allocate(1, sizeof *region);
    *region = (Region){memset(*memory, SIM_NAN_BYTE, size_bytes), size_bytes, kind, regions};
    regions = region;
    return cudaSuccess;
}

/* Stricter than CUDA, which would wait: queued work that still needs the memory becomes a use after free. */
static cudaError_t release(void *memory, MemoryKind kind)
{
    sim_forbid_during_capture("a release");
    for (Region **link = &regions; *link; link = &(*link)->next) {
        Region *region = *link;
        if (region->start == memory && region->kind == kind) {
            *link = region->next;
            free(memory);
            free(region);
            return cudaSuccess;
        }
    }
    sim_fault("%p was released but is no allocation of that kind", memory);
}

cudaError_t cudaMalloc(void **memory, size_t size_bytes)
{
    return allocate(memory, size_bytes, MEMORY_DEVICE);
}

cudaError_t cudaFree(void *memory)
{
    return release(memory, MEMORY_DEVICE);
}

cudaError_t cudaMallocHost(void **memory, size_t size_bytes)
{
    return allocate(memory, size_bytes, MEMORY_PINNED);
}

cudaError_t cudaFreeHost(void *memory)
{
    return release(memory, MEMORY_PINNED);
}

static MemoryKind kind_of(const void *memory, size_t size_bytes)
{
    for (const Region *region = regions; region; region = region->next) {
        const uintptr_t offset = (uintptr_t)memory - (uintptr_t)region->start;
        if (offset <= region->size_bytes && size_bytes <= region->size_bytes - offset)
            return region->kind;
    }
    return MEMORY_PAGEABLE;
}

void sim_require_device(const void *memory, size_t size_bytes, const char *user)
{
    if (kind_of(memory, size_bytes) != MEMORY_DEVICE)
        sim_fault("%s: the %zu bytes at %p are not within a device allocation", user, size_bytes, memory);
}

typedef struct {
    void *to;
    const void *from; /* NULL to fill with `byte` */
    int byte;
    size_t size_bytes;
} Transfer;

static void run_transfer(const void *data)
{
    const Transfer *transfer = data;
    if (transfer->from)
        memcpy(transfer->to, transfer->from, transfer->size_bytes);
    else
        memset(transfer->to, transfer->byte, transfer->size_bytes);
}

cudaError_t cudaMemsetAsync(void *memory, int byte, size_t size_bytes, cudaStream_t stream)
{
    sim_require_device(memory, size_bytes, "cudaMemsetAsync");
    sim_enqueue(stream, run_transfer, &(Transfer){memory, NULL, byte, size_bytes}, sizeof(Transfer));
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size_bytes, cudaMemcpyKind kind, cudaStream_t stream)
{
    const bool uploads = kind == cudaMemcpyHostToDevice;
    const MemoryKind host = kind_of(uploads ? from : to, size_bytes);
    sim_require_device(uploads ? to : from, size_bytes, "cudaMemcpyAsync");
    if (host == MEMORY_DEVICE)
        sim_fault("cudaMemcpyAsync: the host's side is device memory");
    sim_enqueue(stream, run_transfer, &(Transfer){to, from, 0, size_bytes}, sizeof(Transfer));
    /* A pageable source has been read by the time the call returns. */
    return uploads && host == MEMORY_PAGEABLE ? cudaStreamSynchronize(stream) : cudaSuccess;
}
