/* tma.cuh: moving tiles with the Tensor Memory Accelerator (TMA), and the barriers of a warp-specialised kernel.
 *
 * Shared memory is named by its 32-bit address. A tile has rows of 128 bytes, starts at a multiple of 1,024 bytes, and
 * is swizzled: see tile_offset. */
#ifndef PRETRAIN_KERNELS_CUDA_HOPPER_TMA_CUH
#define PRETRAIN_KERNELS_CUDA_HOPPER_TMA_CUH

#include <cuda.h>

#include "kernels/cuda/common/launch.cuh"

enum { WARPGROUP_THREADS = 128, TILE_ROW_BYTES = 128, TILE_ALIGNMENT = 1024 };

/* A row's eight 16-byte pieces are permuted by the row's number, which spreads a column over all the banks. */
__device__ __forceinline__ uint32_t tile_offset(uint32_t row, uint32_t byte)
{
    return row * TILE_ROW_BYTES + (byte ^ row % 8 * 16);
}

/* The block's dynamic shared memory, of which the launch asks for TILE_ALIGNMENT bytes more than it uses. */
__device__ __forceinline__ char *aligned_shared_memory()
{
    return shared_memory() + (-shared_address(shared_memory()) & (TILE_ALIGNMENT - 1));
}

/* ---- Tensor maps. A kernel takes one as `const __grid_constant__ CUtensorMap`, or inside such a struct. ---- */

/* The driver's function is looked up at run time, so that the binary starts on a machine without a driver. */
static inline decltype(&cuTensorMapEncodeTiled) find_tensor_map_encoder(Queue *queue)
{
    void *function = nullptr;
    const char *name = "cuTensorMapEncodeTiled";
#if CUDART_VERSION >= 12050
    const cudaError_t status = cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
#else
    const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr);
#endif
    queue_check(queue, status == cudaSuccess && !function ? cudaErrorNotSupported : status, name);
    return (decltype(&cuTensorMapEncodeTiled))function;
}

/* The map of a dense tensor [batch, rows, columns], whose tiles are `tile_rows` rows of 128 bytes. Loads give zeros
 * outside the tensor, and stores there are dropped. A row must be a multiple of 16 bytes, and no dimension may be 0. */
static inline CUtensorMap tensor_map(Queue *queue, const void *tensor, int element_bytes, int64_t batch, int64_t rows,
                                     int64_t columns, int tile_rows)
{
    CUtensorMap map = {};
    const auto encode = queue->status == cudaSuccess ? find_tensor_map_encoder(queue) : nullptr;
    if (!encode)
        return map;
    const cuuint64_t sizes[] = {(cuuint64_t)columns, (cuuint64_t)rows, (cuuint64_t)batch};
    const cuuint64_t strides[] = {sizes[0] * element_bytes, sizes[0] * sizes[1] * element_bytes};
    const cuuint32_t box[] = {(cuuint32_t)(TILE_ROW_BYTES / element_bytes), (cuuint32_t)tile_rows, 1};
    const cuuint32_t steps[] = {1, 1, 1};
    const CUresult result =
        encode(&map, element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16, 3,
               (void *)tensor, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    queue_check(queue, result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue, "cuTensorMapEncodeTiled");
    return map;
}

/* ---- mbarriers: 8 bytes of shared memory each. ---- */

__device__ __forceinline__ void mbarrier_init(uint32_t barrier, uint32_t arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/* Lets TMA and wgmma see what this thread has written to shared memory, new mbarriers included. A barrier must
 * follow. */
__device__ __forceinline__ void fence_async_proxy()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void mbarrier_arrive(uint32_t barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives at the barrier with this address in the cluster's block number `block`. */
__device__ __forceinline__ void mbarrier_arrive_in(uint32_t block, uint32_t barrier)
{
    asm volatile("{.reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote];}" ::"r"(barrier),
                 "r"(block)
                 : "memory");
}

/* Every thread of the cluster calls this. Afterwards the blocks may use each other's new mbarriers. */
__device__ __forceinline__ void cluster_share_mbarriers()
{
    asm volatile("fence.mbarrier_init.release.cluster;\n"
                 "barrier.cluster.arrive.aligned;\n"
                 "barrier.cluster.wait.aligned;" ::
                     : "memory");
}

/* Arrives, and makes the phase also wait for `bytes` bytes of TMA loads. */
__device__ __forceinline__ void mbarrier_arrive_expecting(uint32_t barrier, uint32_t bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/* Waits until the phase with this parity has ended. On a new barrier, a wait for parity 1 returns at once. It traps
 * rather than hang the card. The bound counts tries, not time, since a block may be suspended for as long as another
 * process has the GPU. */
__device__ __forceinline__ void mbarrier_wait(uint32_t barrier, uint32_t parity)
{
    asm volatile("{.reg .pred done, again; .reg .u32 tries;\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@done bra DONE;\n"
                 "mov.u32 tries, 0x4000000;\n"
                 "RETRY: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@done bra DONE;\n"
                 "sub.u32 tries, tries, 1; setp.ne.u32 again, tries, 0;\n"
                 "@again bra RETRY;\n"
                 "trap;\n"
                 "DONE:}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

/* ---- Copies, which one thread starts. ---- */

/* The whole tile's bytes count towards the barrier, those outside the tensor too. */
__device__ __forceinline__ void tma_load(uint32_t tile, const CUtensorMap &map, int batch, int row, int column,
                                         uint32_t barrier)
{
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], "
        "[%5];" ::"r"(tile),
        "l"(&map), "r"(column), "r"(row), "r"(batch), "r"(barrier)
        : "memory");
}

/* The same load into each block of the cluster that has its bit in `blocks`, counting towards each one's barrier. */
__device__ __forceinline__ void tma_multicast(uint32_t tile, const CUtensorMap &map, int row, int column,
                                              uint32_t barrier, uint16_t blocks)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], "
                 "[%1, {%2, %3, %4}], [%5], %6;" ::"r"(tile),
                 "l"(&map), "r"(column), "r"(row), "r"(0), "r"(barrier), "h"(blocks)
                 : "memory");
}

__device__ __forceinline__ void tma_store(const CUtensorMap &map, int batch, int row, int column, uint32_t tile)
{
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
                 "r"(column), "r"(row), "r"(batch), "r"(tile)
                 : "memory");
}

/* Makes a group of this thread's stores so far. */
__device__ __forceinline__ void tma_store_commit()
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* Waits until all but the thread's newest PENDING groups have read their tiles, which must happen before the block
 * ends. */
template <int PENDING>
__device__ __forceinline__ void tma_store_wait()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

/* ---- Warp specialisation. ---- */

/* Barriers 1 to 15 are free. `threads` counts those that sync and those that only arrive. */
__device__ __forceinline__ void named_barrier_sync(int id, int threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ void named_barrier_arrive(int id, int threads)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/* The shuffle tells the compiler that the index is warp-uniform. */
__device__ __forceinline__ int warpgroup_index()
{
    return shuffle_from((int)threadIdx.x / WARPGROUP_THREADS, 0);
}

/* A whole warpgroup gives up, or takes, registers until each thread has COUNT, a multiple of 8. The block must have
 * been launched with enough for all, or taking them waits for ever. */
template <int COUNT>
__device__ __forceinline__ void release_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
__device__ __forceinline__ void acquire_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* The inverse of load_matrices. */
__device__ __forceinline__ void store_matrices(uint32_t shared_row, const uint32_t (&words)[4])
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_row), "r"(words[0]),
                 "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

#endif
