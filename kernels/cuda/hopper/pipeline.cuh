/* pipeline.cuh: a thread's position in its warpgroup, and the ring buffers that pass tiles from producer to consumer
 * warps. */
#ifndef PRETRAIN_KERNELS_CUDA_HOPPER_PIPELINE_CUH
#define PRETRAIN_KERNELS_CUDA_HOPPER_PIPELINE_CUH

#include "kernels/cuda/hopper/tma.cuh"

constexpr int WARPGROUP_WARPS = WARPGROUP_THREADS / 32;

__device__ __forceinline__ unsigned lane_index()
{
    return threadIdx.x % 32;
}

__device__ __forceinline__ unsigned warp_in_group()
{
    return threadIdx.x / 32 % WARPGROUP_WARPS;
}

/* The row of a wgmma accumulator that is the thread's row i, of two. */
__device__ __forceinline__ int own_row(int i)
{
    return (int)(16 * warp_in_group() + lane_index() / 4) + 8 * i;
}

struct Mbarrier {
    uint64_t state;

    __device__ __forceinline__ uint32_t address() const
    {
        return shared_address(&state);
    }

    /* One arrival for the whole warp. */
    __device__ __forceinline__ void arrive()
    {
        __syncwarp();
        if (lane_index() == 0)
            mbarrier_arrive(address());
    }

    __device__ __forceinline__ void wait(uint32_t parity) const
    {
        mbarrier_wait(address(), parity);
    }
};

/* A position in a ring buffer. The consumer waits for `parity` on the full barrier, and the producer for the opposite
 * parity on the empty barrier. */
template <int STAGES>
struct Ring {
    uint32_t stage = 0, parity = 0;

    __device__ __forceinline__ static Ring after(uint32_t advances)
    {
        return {advances % STAGES, advances / STAGES % 2};
    }

    __device__ __forceinline__ void advance()
    {
        if (++stage == STAGES)
            stage = 0, parity ^= 1;
    }
};

#endif
