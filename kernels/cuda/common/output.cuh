/* output.cuh: storing a tensor that may have an fp8 copy, eight values at a time. */
#ifndef PRETRAIN_KERNELS_CUDA_OUTPUT_CUH
#define PRETRAIN_KERNELS_CUDA_OUTPUT_CUH

#include <type_traits>

#include "kernels/cuda/common/fp8.cuh"

/* Only bf16 tensors have copies, so the other types compile to plain stores. */
template <typename T, typename FORMAT>
struct Output {
    const Fp8Copy copy;
    Fp8Writer<FORMAT> writer;

    __device__ __forceinline__ explicit Output(const Fp8Copy &wanted)
        : copy(std::is_same<T, Bf16>::value ? wanted : Fp8Copy{}), writer(copy)
    {
    }

    __device__ __forceinline__ void store_copy(int64_t offset, const Floats<8> &values)
    {
        if (copy.values)
            writer.store(copy.values + offset, values);
    }

    /* The copy if there is one, and otherwise the tensor. */
    __device__ __forceinline__ void store_either(void *tensor, int64_t offset, const Floats<8> &values)
    {
        if (copy.values)
            writer.store(copy.values + offset, values);
        else
            store((T *)tensor + offset, values);
    }

    __device__ __forceinline__ void store_either(void *tensor, int64_t offset, const Packed<T> &rounded)
    {
        if (copy.values)
            writer.store(copy.values + offset, unpack(rounded));
        else
            store_packed((T *)tensor + offset, rounded);
    }

    /* The whole warp calls this, last. */
    __device__ __forceinline__ void finish() const
    {
        writer.finish(copy);
    }
};

#endif
