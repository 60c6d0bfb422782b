/* flash.cu: the baseline's flash attention, in blocks of four warps. */
#include "kernels/cuda/attention/flash_backward.cuh"
#include "kernels/cuda/attention/flash_forward.cuh"

void launch_flash_attention(Queue *queue, const AttentionOp *op)
{
    (op->head_size == 64 ? launch_flash_forward<FlashKind<64>> : launch_flash_forward<FlashKind<32>>)(queue, op);
}

void launch_flash_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    const auto launcher =
        op->head_size == 64 ? launch_flash_backward<FlashKind<64>> : launch_flash_backward<FlashKind<32>>;
    launcher(queue, op, gradients);
}
