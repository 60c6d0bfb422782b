/* flash_forward.cu: attention on tensor cores, with an online softmax and dropout inside.
 *
 * Threads  See flash_tile.cuh. A warp keeps its queries and its output in registers.
 * Shared   A tile a warp, for the queries and later the output, and two stages of keys and values: 32 KB at head size
 *          64, so that two blocks fit a Turing multiprocessor.
 * Bytes    Reads q, k and v and writes y, once each. From 256 tokens or so, arithmetic sets the time.
 * Numbers  A row's exponents are taken relative to a reference that trails its maximum by at most HEADROOM bits.
 *          Raising it means shuffles and rescaling the output, and with this slack that seldom happens after the first
 *          tile. */
#include "kernels/cuda/flash_tile.cuh"

constexpr float HEADROOM = 8; /* 2^8 is far inside fp16's range */
constexpr int FORWARD_TILES = FLASH_WARPS + 4;

template <int D>
struct Softmax {
    Floats<4> reference = {
        {-FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX}}; /* in base-2 units; the same in a row's four lanes */
    Floats<4> total = {};                          /* over this lane's columns */
    Accumulator<D> y = {};

    /* Turns raw scores into weights, in place. */
    __device__ __forceinline__ void weigh(Accumulator<TILE> &scores, float scale)
    {
        Floats<4> largest = {{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
        for_entries([&](int i, int j, int e) { largest.at[i] = fmaxf(largest.at[i], scores.at(i, j, e)); });
        bool outgrown = false;
#pragma unroll
        for (int i = 0; i < 4; i++)
            outgrown |= largest.at[i] * scale > reference.at[i] + HEADROOM;
        if (warp_any(outgrown)) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                raise(i, fmaxf(reference.at[i], warp_max<4>(largest.at[i]) * scale));
        }
        for_entries([&](int i, int j, int e) {
            scores.at(i, j, e) = fast_exp2(fmaf(scores.at(i, j, e), scale, -reference.at[i]));
            total.at[i] += scores.at(i, j, e);
        });
    }

    __device__ __forceinline__ void raise(int i, float new_reference)
    {
        const float shrink = fast_exp2(reference.at[i] - new_reference);
        reference.at[i] = new_reference;
        total.at[i] *= shrink;
#pragma unroll
        for (int j = 0; j < D / 8; j++)
            y.at(i, j, 0) *= shrink, y.at(i, j, 1) *= shrink;
    }
};

template <typename T, int D, bool ROTARY>
static __global__ void __launch_bounds__(FLASH_THREADS, 2) flash_attention_kernel(AttentionOp op)
{
    using Shared = Tile<T, D>;
    const FlashThread<T, D, ROTARY> thread(op);
    const Shared own = Shared::number(thread.warp);
    const auto keys = [](int stage) { return Shared::number(FLASH_WARPS + 2 * stage); };
    const auto values = [](int stage) { return Shared::number(FLASH_WARPS + 2 * stage + 1); };
    const auto start_loading = [&](int tile_first, int stage) {
        keys(stage).template start_loading<FLASH_THREADS>(thread.tokens_of(op.qkv, 1, 3), tile_first, threadIdx.x);
        values(stage).template start_loading<FLASH_THREADS>(thread.tokens_of(op.qkv, 2, 3), tile_first, threadIdx.x);
    };
    own.template start_loading<32>(thread.tokens_of(op.qkv, 0, 3), thread.first, thread.lane);
    thread.prime(start_loading, own, keys);
    const Operand<D> queries = own.load_operand();

    Softmax<D> softmax;
    thread.stream(start_loading, keys, [&](int tile_first, int stage) {
        Accumulator<TILE> weights = keys(stage).dots_with(queries, thread.mask(tile_first));
        softmax.weigh(weights, thread.EXPONENT_SCALE);
        const Keeps keeps = thread.keeps(tile_first, false);
        values(stage).add_weighted(
            softmax.y, make_operand<T>([&](int i, int j, int e) { return keeps(i, j, e) ? weights.at(i, j, e) : 0; }));
    });

    Floats<4> factors, log_sums;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float total = warp_sum<4>(softmax.total.at[i]);
        factors.at[i] = dropout_scale(op.dropout.threshold) * fast_reciprocal(total);
        log_sums.at[i] = softmax.reference.at[i] + log2f(total);
    }
    thread.store_statistics(op.log_sums, log_sums);
    own.store(thread.tokens_of(op.y), thread.first, softmax.y, factors);
}

void launch_flash_attention(Queue *queue, const AttentionOp *op)
{
    launch_rotary(queue, op);
    with_flash_types(queue, op, [&](auto element, auto kind, unsigned blocks) {
        using T = decltype(element);
        constexpr int D = decltype(kind)::D;
        launch(queue, flash_attention_kernel<T, D, decltype(kind)::ROTARY>, blocks, FLASH_THREADS,
               FORWARD_TILES * Tile<T, D>::BYTES, *op);
    });
    launch_fp8_copy(queue, op->y, (int64_t)op->rows * op->seq_len, op->heads * op->head_size, FP8_E4M3, op->y_fp8);
}
