/* gpu.c: opening a card. */
#include "kernels/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/cuda/runtime/state.h"
#include "util/log.h"
#include "util/memory.h"

enum { OLDEST_SM = 75, OLDEST_BF16_SM = 80, OLDEST_FP8_SM = 89 };

GpuProbe gpu_probe(void)
{
    GpuProbe probe = {.runtime_version = CUDART_VERSION, .targets = GPU_TARGETS};
    cudaDriverGetVersion(&probe.driver_version);
    const cudaError_t status = cudaGetDeviceCount(&probe.device_count);
    probe.status = (int)status;
    probe.status_text = cudaGetErrorString(status);
    if (status != cudaSuccess)
        probe.device_count = 0;
    return probe;
}

bool gpu_describe(int device, GpuFacts *facts)
{
    struct cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, device) != cudaSuccess)
        return false;
    *facts =
        (GpuFacts){.sm = 10 * properties.major + properties.minor, .memory_bytes = (int64_t)properties.totalGlobalMem};
    snprintf(facts->name, sizeof facts->name, "%s", properties.name);
    return true;
}

static void close_gpu(Backend *backend)
{
    Gpu *gpu = (Gpu *)backend;
    if (gpu->queue.stream)
        cudaStreamSynchronize(gpu->queue.stream);
    gpu_snapshots_close(gpu);
    gpu_blas_close(gpu);
    gpu_profiling_close(gpu);
    gpu_runtime_close(gpu);
    free(gpu);
}

/* Replaces the general message with a specific one for common start-up failures. Always returns false. */
static bool explain_startup_failure(const Gpu *gpu, int sm, Error *error)
{
    const char *name = gpu->backend.name;
    switch (gpu->queue.status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
        return error_set(error, ERROR_SYSTEM,
                         "this binary has no code that runs on %s (sm_%d): it was built for %s; rebuild it with `make "
                         "CUDA_ARCH=%d`",
                         name, sm, GPU_TARGETS, sm);
    case cudaErrorDevicesUnavailable:
        return error_set(error, ERROR_SYSTEM,
                         "%s is busy: another process has it in exclusive mode; stop that one (nvidia-smi lists it) or "
                         "choose another card with --device gpu:N",
                         name);
    case cudaErrorMemoryAllocation:
        return error_set(error, ERROR_SYSTEM,
                         "%s has too little free memory to start; stop other programs on it (nvidia-smi lists them) or "
                         "choose another card with --device gpu:N",
                         name);
    default:
        return false;
    }
}

static bool choose_precision(Gpu *gpu, Precision wanted, int sm, int compiled_sm, Error *error)
{
    const bool has_bf16 = sm >= OLDEST_BF16_SM;
    const Precision fastest = has_bf16 ? PRECISION_BF16 : PRECISION_FP16;
    const Precision precision = wanted == PRECISION_AUTO || wanted == PRECISION_FP8 ? fastest : wanted;
    gpu->backend.precision = gpu->queue.precision = precision;
    gpu->backend.fp8 = wanted == PRECISION_FP8;
    if (wanted == PRECISION_FP8 && sm < OLDEST_FP8_SM)
        return error_set(error, ERROR_INPUT,
                         "precision = fp8 needs an Ada or Hopper card or later, and %s is sm_%d; use precision = auto",
                         gpu->backend.name, sm);
    if (wanted == PRECISION_FP8 && compiled_sm < OLDEST_FP8_SM)
        return error_set(error, ERROR_SYSTEM,
                         "this binary was built for sm_%d, which has no fp8; rebuild it for %s with `make "
                         "CUDA_ARCH=%d` and CUDA 12.1 or later, or use precision = auto",
                         compiled_sm, gpu->backend.name, sm);
    if (precision == PRECISION_BF16 && !has_bf16)
        return error_set(
            error, ERROR_INPUT,
            "precision = bf16 needs an Ampere card or later, and %s is sm_%d; use precision = auto or fp16",
            gpu->backend.name, sm);
    if (precision == PRECISION_BF16 && compiled_sm < OLDEST_BF16_SM)
        return error_set(
            error, ERROR_SYSTEM,
            "this binary was built for sm_%d, which has no bf16; rebuild it for %s with `make CUDA_ARCH=%d`, or "
            "use precision = fp16",
            compiled_sm, gpu->backend.name, sm);
    return true;
}

static bool prepare_attention(Gpu *gpu, const GpuOptions *options, Error *error)
{
    const int head_size = options->head_size;
    if (flash_attention_supports(gpu->backend.precision, head_size))
        return gpu_check_flash_attention(gpu, head_size, options->rotary, error);
    if (head_size && gpu->backend.precision != PRECISION_FP32)
        log_warning("attention heads of %d values cannot use the tensor cores, and will be much slower; choose "
                    "num_attention_heads so that a head has 32 or 64",
                    head_size);
    return true;
}

static bool start(Gpu *gpu, const GpuOptions *options, Error *error)
{
    Backend *backend = &gpu->backend;
    struct cudaDeviceProp properties;
    if (!GPU_CALL(gpu, cudaGetDeviceProperties, &properties, options->device))
        return gpu_check(gpu, error);
    snprintf(backend->name, sizeof backend->name, "%.*s", (int)sizeof backend->name - 1, properties.name);
    backend->multiprocessors = properties.multiProcessorCount;
    if (cudaDeviceGetPCIBusId(backend->bus_id, sizeof backend->bus_id, options->device) != cudaSuccess) {
        cudaGetLastError();
        backend->bus_id[0] = '\0';
    }
    const int sm = 10 * properties.major + properties.minor;
    gpu->queue.sm = sm;
    gpu->queue.multiprocessors = properties.multiProcessorCount;
    if (sm < OLDEST_SM)
        return error_set(
            error, ERROR_SYSTEM,
            "%s (sm_%d) is too old: pretrain needs a Turing card (sm_75) or later; use another, or --device cpu",
            backend->name, sm);

    (void)GPU_CALL(gpu, cudaSetDevice, options->device);
    gpu_runtime_open(gpu);
    gpu_profiling_open(gpu);
    gpu_snapshots_open(gpu);
    gpu->queue.scratch = backend->runtime.allocate(backend, QUEUE_SCRATCH_BYTES, error);
    if (!gpu->queue.scratch)
        return explain_startup_failure(gpu, sm, error);
    int32_t compiled_sm = 0;
    launch_compiled_sm(&gpu->queue, (int32_t *)gpu->queue.scratch);
    if (!backend->runtime.download(backend, &compiled_sm, gpu->queue.scratch, sizeof compiled_sm, error))
        return explain_startup_failure(gpu, sm, error);

    return choose_precision(gpu, options->precision, sm, compiled_sm, error) && gpu_blas_open(gpu, error);
}

void gpu_fingerprint(Backend *backend, char fingerprint[FINGERPRINT_BYTES])
{
    const Gpu *gpu = (Gpu *)backend;
    snprintf(fingerprint, FINGERPRINT_BYTES, "%s, sm_%d, %d multiprocessors, cuBLASLt %zu with %zu MiB, kernels %.16s",
             backend->name, gpu->queue.sm, backend->multiprocessors, gpu->blas.library.cublasLtGetVersion(),
             gpu->blas.workspace_bytes >> 20, KERNELS_BUILD);
}

Backend *gpu_open(const GpuOptions *options, Error *error)
{
    Gpu *gpu = memory_allocate(1, sizeof *gpu);
    gpu->backend.ops = gpu_ops;
    gpu->backend.is_gpu = true;
    gpu->use_graphs = options->graphs;
    gpu->kernels = options->kernels;
    gpu->only_variant = options->only_variant;
    if (!start(gpu, options, error) || !prepare_attention(gpu, options, error)) {
        close_gpu(&gpu->backend);
        return NULL;
    }
    gpu->backend.runtime.close = close_gpu;
    return &gpu->backend;
}
