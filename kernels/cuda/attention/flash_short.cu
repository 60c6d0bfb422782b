/* flash_short.cu: flash attention for sliding windows and short examples, in blocks of two warps.
 *
 * A warp idles while its block streams tiles that only other warps attend to. Two adjacent warps need nearly the same
 * tiles: with a window of 128, each uses five of the block's six, against five of eight in a block of four warps. The
 * cost is that each loaded tile is reused by fewer tokens. */
#include "kernels/cuda/attention/flash_backward.cuh"
#include "kernels/cuda/attention/flash_forward.cuh"

using ShortKind = FlashKind<64, 2>;

bool window_attention_supports(const Queue *queue, const AttentionOp *op)
{
    return queue->precision != PRECISION_FP32 && op->head_size == ShortKind::D && op->window_radius;
}

bool short_examples_attention_supports(const Queue *queue, const AttentionOp *op)
{
    return queue->precision != PRECISION_FP32 && op->head_size == ShortKind::D && !op->window_radius;
}

void launch_short_span_attention(Queue *queue, const AttentionOp *op)
{
    launch_flash_forward<ShortKind>(queue, op);
}

void launch_short_span_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    launch_flash_backward<ShortKind>(queue, op, gradients);
}
