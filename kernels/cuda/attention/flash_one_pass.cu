/* flash_one_pass.cu: attention's backward pass in one kernel, for rows of up to 128 tokens. It computes the scores
 * once, and so has five matmuls where the two kernels have seven.
 *
 * Threads  A block has one head of one row. A warp first owns 32 keys, as in flash_backward.cuh, and then the same
 *          tokens' queries.
 * Shared   All of q, k, v and d_y: 64 KB. The scores' gradients for 32 queries replace those queries and their d_y.
 * Bytes    Each tensor is read once, which is little more than half of what the two kernels move. */
#include "kernels/cuda/attention/flash_backward.cuh"

using RowKind = FlashKind<64>;
constexpr int ROW_TILES = 4 * RowKind::WARPS;

/* A tile of q if `which` is 0, or of d_y if it is 1. */
template <typename T>
static __device__ __forceinline__ Tile<T, RowKind::D> query_tile(int number, int which)
{
    return Tile<T, RowKind::D>::number(2 * (RowKind::WARPS + number) + which);
}

/* A tile of dS^T: one warp's keys by one tile of queries. */
template <typename T>
static __device__ __forceinline__ Tile<T, TILE> score_tile(int queries, int keys)
{
    static_assert(RowKind::WARPS * Tile<T, TILE>::BYTES == 2 * Tile<T, RowKind::D>::BYTES, "they fill the two tiles");
    return {query_tile<T>(queries, 0).offset + keys * Tile<T, TILE>::BYTES};
}

template <typename T, bool DROPOUT>
static __global__ void __launch_bounds__(RowKind::THREADS, RowKind::BLOCKS)
    one_pass_attention_backward_kernel(FlashArguments args)
{
    constexpr int D = RowKind::D;
    const FlashThread<T, RowKind, DROPOUT, OWNS_KEYS> thread(args);
    const AttentionOp &op = args.op;
    KeyGradients<T, D, DROPOUT, decltype(thread)> own(thread);
    query_tile<T>(thread.warp, 0)
        .template start_loading<32>(thread.queries_of(op.qkv, 0, 3), thread.first, thread.lane);
    query_tile<T>(thread.warp, 1)
        .template start_loading<32>(thread.queries_of(args.gradients.d_y), thread.first, thread.lane);
    row_dots<T, D>(thread);
    thread.wait_for_loads();

    auto next = own.fetch(0);
#pragma unroll 1
    for (int tile = 0; tile * TILE < op.seq_len; tile++) {
        const auto now = next;
        if ((tile + 1) * TILE < op.seq_len)
            next = own.fetch((tile + 1) * TILE);
        Operand<TILE> d_s = {};
        if (thread.overlaps(tile * TILE))
            d_s = own.add_queries(tile * TILE, query_tile<T>(tile, 0), query_tile<T>(tile, 1), now);
        __syncthreads();
        score_tile<T>(tile, thread.warp).store_operand(d_s);
    }
    __syncthreads();
    /* The other warps still need this warp's keys, so all results are staged through its tile of values. */
    store_gradient(thread, 1, own.d_k, own.values);
    store_gradient(thread, 2, own.d_v, own.values);

    /* The attention mask is symmetric, so the warp's queries overlap the same tiles as its keys did. */
    Accumulator<D> d_q = {};
#pragma unroll 1
    for (int tile = 0; tile < RowKind::WARPS; tile++)
        if (thread.overlaps(tile * TILE))
            Tile<T, D>::number(2 * tile).add_weighted(d_q, score_tile<T>(thread.warp, tile).load_transposed_operand());
    store_gradient(thread, 0, d_q, own.values);
}

bool one_pass_attention_supports(const Queue *queue, const AttentionOp *op)
{
    return queue->precision != PRECISION_FP32 && op->head_size == RowKind::D && op->seq_len <= TILE * RowKind::WARPS;
}

void launch_one_pass_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    for_flash_launches<RowKind>(
        queue, op, *gradients, [&](auto element, auto dropout, unsigned blocks, FlashArguments args) {
            using T = decltype(element);
            launch(queue, one_pass_attention_backward_kernel<T, decltype(dropout)::value>, blocks, RowKind::THREADS,
                   (size_t)ROW_TILES * Tile<T, RowKind::D>::BYTES, args);
        });
}
