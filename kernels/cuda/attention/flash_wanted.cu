/* flash_wanted.cu: flash attention for only the wanted queries. In a model's last layer, the loss reads few tokens. */
#include "kernels/cuda/attention/flash_backward.cuh"
#include "kernels/cuda/attention/flash_forward.cuh"

using WantedKind = FlashKind<64, 4, true>;

constexpr int LIST_THREADS = 256;

/* Threads  One block per row, and each warp takes a contiguous part of it. A warp first counts the wanted tokens before
 *          its part. */
static __global__ void __launch_bounds__(LIST_THREADS)
    list_wanted_kernel(const int32_t *wanted, int seq_len, uint16_t *lists)
{
    const int32_t *row = wanted + (int64_t)blockIdx.x * seq_len;
    uint16_t *tokens = lists + (int64_t)blockIdx.x * wanted_list_length(seq_len), *before = tokens + seq_len;
    const int lane = (int)threadIdx.x % 32, run = (int)round_up(divide_up(seq_len, LIST_THREADS / 32), 32);
    const int begin = (int)threadIdx.x / 32 * run, end = (int)min_i64(begin + run, seq_len);
    int earlier = 0, count = 0, last = 0;
#pragma unroll 4
    for (int token = lane; token < seq_len; token += 32) {
        const bool is_wanted = row[token] != BATCH_SPARE;
        earlier += is_wanted && token < begin;
        count += is_wanted;
        last = is_wanted ? token : last;
    }
    earlier = warp_sum(earlier), count = warp_sum(count), last = (int)warp_max((float)last);
    for (int token = begin + lane; token - lane < end; token += 32) {
        const bool is_wanted = token < end && row[token] != BATCH_SPARE;
        const uint32_t lanes = warp_ballot(is_wanted);
        const int place = earlier + __popc(lanes & ((1u << lane) - 1));
        if (is_wanted)
            tokens[place] = (uint16_t)token;
        if (token < end)
            before[token] = (uint16_t)place;
        if (token < end && token >= count)
            tokens[token] = (uint16_t)last;
        earlier += __popc(lanes);
    }
    if (threadIdx.x == 0)
        before[seq_len] = (uint16_t)count;
}

void launch_list_wanted(Queue *queue, const FlashArguments &args, int rows)
{
    launch(queue, list_wanted_kernel, rows, LIST_THREADS, 0, args.op.wanted + (int64_t)args.first_row * args.op.seq_len,
           args.op.seq_len, args.lists);
}

bool wanted_attention_supports(const Queue *queue, const AttentionOp *op)
{
    return queue->precision != PRECISION_FP32 && op->head_size == WantedKind::D && op->wanted;
}

void launch_wanted_attention(Queue *queue, const AttentionOp *op)
{
    launch_flash_forward<WantedKind>(queue, op);
}

void launch_wanted_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    launch_flash_backward<WantedKind>(queue, op, gradients);
}
