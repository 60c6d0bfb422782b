/* launch.cuh: launching a kernel, in the queue's precision. */
#ifndef PRETRAIN_KERNELS_CUDA_LAUNCH_CUH
#define PRETRAIN_KERNELS_CUDA_LAUNCH_CUH

#include <type_traits>

#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/kernels.h"

/* Does nothing for an empty grid, or once the queue has failed. */
template <typename... Parameters, typename... Arguments>
static void launch(Queue *queue, void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t shared_bytes,
                   Arguments... arguments)
{
    if (queue->status != cudaSuccess || grid.x == 0 || grid.y == 0)
        return;
    if (shared_bytes > 48 << 10)
        queue_check(queue, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared_bytes),
                    "cudaFuncSetAttribute");
    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = block;
    config.dynamicSmemBytes = shared_bytes;
    config.stream = queue->stream;
    queue_check(queue, cudaLaunchKernelEx(&config, kernel, arguments...), "a kernel launch");
}

static inline unsigned blocks_for(int64_t items, int64_t items_per_block)
{
    return (unsigned)divide_up(items, items_per_block);
}

/* Calls body(T{}), T being the element type. */
template <typename Body>
static void with_element_type(const Queue *queue, Body body)
{
    if (queue->precision == PRECISION_BF16)
        body(Bf16{});
    else if (queue->precision == PRECISION_FP16)
        body(Fp16{});
    else
        body(float{});
}

/* For attention on tensor cores: calls body(T{}, std::bool_constant<DROPOUT>{}). */
template <typename Body>
static void with_attention_types(const Queue *queue, const AttentionOp *op, Body body)
{
    const auto with_dropout = [&](auto element) {
        op->dropout.threshold ? body(element, std::true_type{}) : body(element, std::false_type{});
    };
    queue->precision == PRECISION_BF16 ? with_dropout(Bf16{}) : with_dropout(Fp16{});
}

#endif
