/* nccl_collective.c: NCCL on a stream of its own. Its calls run between graphs and are never captured. So ranks need
 * not agree on whether they use graphs, and no graph can keep the communicator from closing. */
#include "kernels/cuda/nccl_collective.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "kernels/cuda/runtime/state.h"
#include "util/memory.h"
#include "util/nvidia_library.h"

_Static_assert(sizeof(ncclUniqueId) == sizeof(NcclId), "NcclId holds an ncclUniqueId");

#define NCCL_FUNCTIONS(X)                                                                                              \
    X(ncclGetVersion)                                                                                                  \
    X(ncclGetErrorString)                                                                                              \
    X(ncclGetUniqueId)                                                                                                 \
    X(ncclCommInitRank)                                                                                                \
    X(ncclCommDestroy)                                                                                                 \
    X(ncclCommAbort)                                                                                                   \
    X(ncclAllReduce)                                                                                                   \
    X(ncclBroadcast)

typedef struct {
#define POINTER(name) __typeof__(name) *(name);
    NCCL_FUNCTIONS(POINTER)
#undef POINTER
    const char *(*ncclGetLastError)(ncclComm_t communicator); /* NULL before NCCL 2.13 */
} Library;

typedef struct {
    Collective collective;
    Gpu *gpu;
    Library library;
    ncclComm_t communicator;
    cudaStream_t stream;
    cudaEvent_t queued, done;
} Nccl;

#define AND_FOUND(name) &&(library->name = dlsym(handle, #name)) != NULL

/* It stays open until the process ends. */
static bool open_library(Library *library, Error *error)
{
    void *handle = nvidia_library_open(NVIDIA_NCCL, CUDART_VERSION / 1000, error);
    if (!handle)
        return false;
    library->ncclGetLastError = dlsym(handle, "ncclGetLastError");
    return (true NCCL_FUNCTIONS(AND_FOUND)) ||
           error_set(error, ERROR_SYSTEM,
                     "cannot load NCCL (%s); upgrade it, or add a newer one's folder to LD_LIBRARY_PATH", dlerror());
}

/* Docker's default is 64 MiB, and NCCL takes some tens of MiB for each GPU. */
static bool lacks_shared_memory(void)
{
    struct statvfs shm;
    return statvfs("/dev/shm", &shm) == 0 && shm.f_blocks && (uint64_t)shm.f_bavail * shm.f_frsize < (256U << 20);
}

/* NCCL keeps only its last warning, which after a full /dev/shm may be about the socket that then closed. */
static const char *advice_for(ncclResult_t result, const char *reason)
{
    if (strstr(reason, "Duplicate GPU") || (result == ncclInvalidUsage && !*reason))
        return "; two ranks may have the same GPU, so start one rank for each GPU of a machine";
    if (strstr(reason, "ibv_reg_mr") || strstr(reason, "ibv_create_"))
        return "; InfiniBand needs locked memory, so run `ulimit -l unlimited`, or give a container --ulimit "
               "memlock=-1";
    if (strstr(reason, "Connect: ") || strstr(reason, "Connect to ") || strstr(reason, "no socket interface"))
        return "; set NCCL_SOCKET_IFNAME to a network interface on which all the machines reach each other";
    if (strstr(reason, "/dev/shm") || strstr(reason, "shared memory") ||
        (result == ncclSystemError && lacks_shared_memory()))
        return "; /dev/shm may be too small, so give a container --shm-size=1g (in Kubernetes, mount an emptyDir with "
               "`medium: Memory` there)";
    return "";
}

static bool succeeds(const Library *library, ncclResult_t result, const char *doing, Error *error)
{
    if (result == ncclSuccess)
        return true;
    const char *last = library->ncclGetLastError ? library->ncclGetLastError(NULL) : "";
    char reason[1024];
    snprintf(reason, sizeof reason, "%s", last + strspn(last, "\n"));
    for (char *end; (end = strrchr(reason, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return error_set(error, ERROR_SYSTEM, "NCCL failed to %s: %s%s%s%s. NCCL_DEBUG=WARN shows all its warnings", doing,
                     library->ncclGetErrorString(result), *reason ? ": " : "", reason, advice_for(result, reason));
}

bool nccl_is_built(void)
{
    return true;
}

bool nccl_create_id(NcclId *nccl_id, Error *error)
{
    Library library;
    ncclUniqueId id;
    if (!open_library(&library, error) || !succeeds(&library, library.ncclGetUniqueId(&id), "start", error))
        return false;
    memcpy(nccl_id, &id, sizeof id);
    return true;
}

static bool wait_for_main_stream(const Nccl *nccl)
{
    Gpu *gpu = nccl->gpu;
    return GPU_CALL(gpu, cudaEventRecord, nccl->queued, gpu->queue.stream) &&
           GPU_CALL(gpu, cudaStreamWaitEvent, nccl->stream, nccl->queued, 0);
}

static void note(const Nccl *nccl, ncclResult_t result, const char *doing)
{
    if (!succeeds(&nccl->library, result, doing, &nccl->gpu->failure))
        gpu_halt(nccl->gpu);
}

static void sum(Collective *collective, void *memory, int64_t count, Element element)
{
    static const ncclDataType_t types[] = {
        [ELEMENT_FLOAT] = ncclFloat32, [ELEMENT_DOUBLE] = ncclFloat64, [ELEMENT_INT64] = ncclInt64};
    const Nccl *nccl = (Nccl *)collective;
    if (wait_for_main_stream(nccl))
        note(nccl,
             nccl->library.ncclAllReduce(memory, memory, (size_t)count, types[element], ncclSum, nccl->communicator,
                                         nccl->stream),
             "sum");
}

static void broadcast(Collective *collective, void *memory, int64_t size_bytes)
{
    const Nccl *nccl = (Nccl *)collective;
    if (wait_for_main_stream(nccl))
        note(nccl,
             nccl->library.ncclBroadcast(memory, memory, (size_t)size_bytes, ncclInt8, 0, nccl->communicator,
                                         nccl->stream),
             "broadcast");
}

static void fence(Collective *collective)
{
    const Nccl *nccl = (Nccl *)collective;
    (void)GPU_CALL(nccl->gpu, cudaEventRecord, nccl->done, nccl->stream);
    (void)GPU_CALL(nccl->gpu, cudaStreamWaitEvent, nccl->gpu->queue.stream, nccl->done, 0);
}

static void close_nccl(Collective *collective, bool failed)
{
    Nccl *nccl = (Nccl *)collective;
    if (nccl->communicator)
        (failed ? nccl->library.ncclCommAbort : nccl->library.ncclCommDestroy)(nccl->communicator);
    if (nccl->queued)
        cudaEventDestroy(nccl->queued);
    if (nccl->done)
        cudaEventDestroy(nccl->done);
    if (nccl->stream)
        cudaStreamDestroy(nccl->stream);
    free(nccl);
}

/* NCCL connects and allocates its buffers on first use, which must happen before free memory is measured for the
 * plan. */
static bool warm_up_and_check(Nccl *nccl, int ranks, Error *error)
{
    Backend *backend = &nccl->gpu->backend;
    float *scratch = (float *)nccl->gpu->queue.scratch, total = 1;
    backend->runtime.zero(backend, scratch, QUEUE_SCRATCH_BYTES);
    backend->runtime.upload(backend, scratch, &total, sizeof total);
    sum(&nccl->collective, scratch, min_i64(QUEUE_SCRATCH_BYTES, 1 << 20) / (int64_t)sizeof total, ELEMENT_FLOAT);
    broadcast(&nccl->collective, scratch + 1, sizeof total);
    fence(&nccl->collective);
    return backend->runtime.download(backend, &total, scratch, sizeof total, error) &&
           (total == (float)ranks ||
            error_set(error, ERROR_SYSTEM,
                      "NCCL summed a 1 from each of %d ranks to %g; the links between the GPUs are faulty, so try "
                      "NCCL_P2P_DISABLE=1",
                      ranks, total));
}

static bool start(Nccl *nccl, const NcclId *nccl_id, int rank, int ranks, Error *error)
{
    Gpu *gpu = nccl->gpu;
    const Library *library = &nccl->library;
    if (!open_library(&nccl->library, error))
        return false;
    int version = 0, lowest = 0, highest = 0;
    library->ncclGetVersion(&version);
    snprintf(nccl->collective.name, sizeof nccl->collective.name, "NCCL %d.%d", version / 10000, version / 100 % 100);
    /* High priority, so that NCCL's blocks are scheduled while the backward pass fills the card. Otherwise every other
     * rank would wait. */
    (void)GPU_CALL(gpu, cudaDeviceGetStreamPriorityRange, &lowest, &highest);
    (void)GPU_CALL(gpu, cudaStreamCreateWithPriority, &nccl->stream, cudaStreamNonBlocking, highest);
    (void)GPU_CALL(gpu, cudaEventCreateWithFlags, &nccl->queued, cudaEventDisableTiming);
    (void)GPU_CALL(gpu, cudaEventCreateWithFlags, &nccl->done, cudaEventDisableTiming);
    ncclUniqueId id;
    memcpy(&id, nccl_id, sizeof id);
    ncclComm_t communicator = NULL;
    if (!gpu_check(gpu, error) ||
        !succeeds(library, library->ncclCommInitRank(&communicator, ranks, id, rank), "connect the GPUs", error))
        return false;
    nccl->communicator = communicator;
    return warm_up_and_check(nccl, ranks, error);
}

Collective *nccl_connect(Backend *backend, const NcclId *nccl_id, int rank, int ranks, Error *error)
{
    Nccl *nccl = memory_allocate(1, sizeof *nccl);
    nccl->collective = (Collective){.sum = sum, .broadcast = broadcast, .fence = fence, .close = close_nccl};
    nccl->gpu = (Gpu *)backend;
    if (start(nccl, nccl_id, rank, ranks, error))
        return &nccl->collective;
    close_nccl(&nccl->collective, true);
    return NULL;
}
