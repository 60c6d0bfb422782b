/* flash_backward.cu: attention's gradients on tensor cores. Two kernels each recompute the probabilities P, so that
 * every output has one owner and no sum needs an atomic.
 *
 * With s dropout's scale, dP = d_y V^T where kept and 0 elsewhere, and r = rowsum(d_y * y) / s:
 *   dS = P * (dP - r)      dQ = s dS K / sqrt(D)      dK = s dS^T Q / sqrt(D)      dV = s (P where kept)^T d_y
 *
 * Threads  See flash_tile.cuh.
 * Shared   Two tiles a warp and two stages of two streamed tiles: 48.5 KB at head size 64, inside Turing's 64.
 * Bytes    Each kernel reads q, k, v and d_y once. From 256 tokens or so, arithmetic sets the time. */
#include "kernels/cuda/flash_tile.cuh"

constexpr int BACKWARD_TILES = 2 * FLASH_WARPS + 4;
constexpr int STATISTICS_BYTES = 2 * 2 * TILE * (int)sizeof(float);

template <typename T, int D>
static __device__ __forceinline__ Tile<T, D> own_tile(int which)
{
    return Tile<T, D>::number(2 * (int)(threadIdx.x / 32) + which);
}

template <typename T, int D>
static __device__ __forceinline__ Tile<T, D> streamed_tile(int stage, int which)
{
    return Tile<T, D>::number(2 * FLASH_WARPS + 2 * stage + which);
}

static __device__ __forceinline__ Floats<4> for_all_rows(float factor)
{
    return {{factor, factor, factor, factor}};
}

/* r for the lane's four rows, which is also stored for the second kernel. A row's four lanes share its features. */
template <typename T, int D, bool ROTARY>
static __device__ __forceinline__ Floats<4> row_dots(const FlashThread<T, D, ROTARY> &thread,
                                                     const AttentionGradients &gradients)
{
    const AttentionOp &op = thread.op;
    Packed<T> y[4][D / 32], d_y[4][D / 32];
#pragma unroll
    for (int i = 0; i < 4; i++) {
#pragma unroll
        for (int v = 0; v < D / 32; v++) {
            y[i][v] = load_packed(thread.tokens_of(op.y).at(thread.own_token(i), 4 * v + thread.lane % 4));
            d_y[i][v] = load_packed(thread.tokens_of(gradients.d_y).at(thread.own_token(i), 4 * v + thread.lane % 4));
        }
    }
    Floats<4> dots = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
#pragma unroll
        for (int v = 0; v < D / 32; v++) {
            const Floats<8> a = unpack(y[i][v]), b = unpack(d_y[i][v]);
#pragma unroll
            for (int f = 0; f < 8; f++)
                dots.at[i] += a.at[f] * b.at[f];
        }
        dots.at[i] = warp_sum<4>(dots.at[i]) * (1 - (float)op.dropout.threshold / 256);
    }
    thread.store_statistics(gradients.scratch, dots);
    return dots;
}

/* A warp owns 32 queries, and keeps them, their d_y and their gradient in registers. */
template <typename T, int D, bool ROTARY>
static __global__ void __launch_bounds__(FLASH_THREADS, 2)
    flash_attention_queries_kernel(AttentionOp op, AttentionGradients gradients)
{
    const FlashThread<T, D, ROTARY> thread(op);
    const auto start_loading = [&](int tile_first, int stage) {
#pragma unroll
        for (int which = 0; which < 2; which++)
            streamed_tile<T, D>(stage, which)
                .template start_loading<FLASH_THREADS>(thread.tokens_of(op.qkv, 1 + which, 3), tile_first, threadIdx.x);
    };
    own_tile<T, D>(0).template start_loading<32>(thread.tokens_of(op.qkv, 0, 3), thread.first, thread.lane);
    own_tile<T, D>(1).template start_loading<32>(thread.tokens_of(gradients.d_y), thread.first, thread.lane);
    Floats<4> log_sums;
#pragma unroll
    for (int i = 0; i < 4; i++)
        log_sums.at[i] = *thread.statistic(op.log_sums, thread.own_token(i));
    const Floats<4> dots = row_dots(thread, gradients);
    const auto streamed = [](int stage) { return streamed_tile<T, D>(stage, 0); };
    thread.prime(start_loading, own_tile<T, D>(0), streamed);
    const Operand<D> queries = own_tile<T, D>(0).load_operand(), d_y = own_tile<T, D>(1).load_operand();

    Accumulator<D> d_q = {};
    thread.stream(start_loading, streamed, [&](int tile_first, int stage) {
        const Tile<T, D> keys = streamed_tile<T, D>(stage, 0), values = streamed_tile<T, D>(stage, 1);
        Accumulator<TILE> scores = keys.dots_with(queries, thread.mask(tile_first));
        const Keeps keeps = thread.keeps(tile_first, false);
        Accumulator<TILE> d_p = values.dots_with(d_y);
        keys.add_weighted(d_q, make_operand<T>([&](int i, int j, int e) {
                              const float p =
                                  fast_exp2(fmaf(scores.at(i, j, e), thread.EXPONENT_SCALE, -log_sums.at[i]));
                              return p * ((keeps(i, j, e) ? d_p.at(i, j, e) : 0) - dots.at[i]);
                          }));
    });
    thread.turn_back(d_q);
    own_tile<T, D>(0).store(thread.tokens_of(gradients.d_qkv, 0, 3), thread.first, d_q,
                            for_all_rows(dropout_scale(op.dropout.threshold) * thread.SCORE_SCALE));
}

/* A stage's log sums (which = 0) or r (which = 1), one for each streamed query. */
template <typename T, int D>
static __device__ __forceinline__ float *streamed_statistics(int stage, int which)
{
    return (float *)Tile<T, D>::number(BACKWARD_TILES).at(0, 0) + (2 * stage + which) * TILE;
}

/* A warp owns 32 keys, so its tiles are the scores' transposes. Its two gradients take half of its registers, and its
 * keys and values stay in shared memory. */
template <typename T, int D, bool ROTARY>
static __global__ void __launch_bounds__(FLASH_THREADS, 2)
    flash_attention_keys_kernel(AttentionOp op, AttentionGradients gradients)
{
    const FlashThread<T, D, ROTARY> thread(op);
    const Tile<T, D> keys = own_tile<T, D>(0), values = own_tile<T, D>(1);
    const auto start_loading = [&](int tile_first, int stage) {
        streamed_tile<T, D>(stage, 0).template start_loading<FLASH_THREADS>(thread.tokens_of(op.qkv, 0, 3), tile_first,
                                                                            threadIdx.x);
        streamed_tile<T, D>(stage, 1).template start_loading<FLASH_THREADS>(thread.tokens_of(gradients.d_y), tile_first,
                                                                            threadIdx.x);
        if (thread.warp == 0) {
            async_copy_4_bytes(streamed_statistics<T, D>(stage, 0) + thread.lane,
                               thread.statistic(op.log_sums, tile_first + thread.lane));
            async_copy_4_bytes(streamed_statistics<T, D>(stage, 1) + thread.lane,
                               thread.statistic(gradients.scratch, tile_first + thread.lane));
        }
    };
    keys.template start_loading<32>(thread.tokens_of(op.qkv, 1, 3), thread.first, thread.lane);
    values.template start_loading<32>(thread.tokens_of(op.qkv, 2, 3), thread.first, thread.lane);
    const auto streamed = [](int stage) { return streamed_tile<T, D>(stage, 0); };
    thread.prime(start_loading, own_tile<T, D>(0), streamed);

    Accumulator<D> d_k = {}, d_v = {};
    thread.stream(start_loading, streamed, [&](int tile_first, int stage) {
        const Tile<T, D> queries = streamed_tile<T, D>(stage, 0), d_y = streamed_tile<T, D>(stage, 1);
        const auto statistic = [&](int which, int j, int e) {
            const float2 pair = ((const float2 *)streamed_statistics<T, D>(stage, which))[4 * j + thread.lane % 4];
            return e ? pair.y : pair.x;
        };
        Accumulator<TILE> p = queries.dots_with(keys, thread.mask(tile_first));
        Accumulator<TILE> d_s = d_y.dots_with(values);
        const Keeps keeps = thread.keeps(tile_first, true);
        for_entries([&](int i, int j, int e) {
            const float probability = fast_exp2(fmaf(p.at(i, j, e), thread.EXPONENT_SCALE, -statistic(0, j, e)));
            p.at(i, j, e) = keeps(j, i, e) ? probability : 0;
            d_s.at(i, j, e) = p.at(i, j, e) * d_s.at(i, j, e) - probability * statistic(1, j, e);
        });
        d_y.add_weighted(d_v, make_operand<T>([&](int i, int j, int e) { return p.at(i, j, e); }));
        queries.add_weighted(d_k, make_operand<T>([&](int i, int j, int e) { return d_s.at(i, j, e); }));
    });
    const float keep_scale = dropout_scale(op.dropout.threshold);
    thread.turn_back(d_k);
    keys.store(thread.tokens_of(gradients.d_qkv, 1, 3), thread.first, d_k,
               for_all_rows(keep_scale * thread.SCORE_SCALE));
    values.store(thread.tokens_of(gradients.d_qkv, 2, 3), thread.first, d_v, for_all_rows(keep_scale));
}

void launch_flash_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    with_flash_types(queue, op, [&](auto element, auto kind, unsigned blocks) {
        using T = decltype(element);
        constexpr bool ROTARY = decltype(kind)::ROTARY;
        constexpr int D = decltype(kind)::D, TILES_BYTES = BACKWARD_TILES * Tile<T, D>::BYTES;
        launch(queue, flash_attention_queries_kernel<T, D, ROTARY>, blocks, FLASH_THREADS, TILES_BYTES, *op,
               *gradients);
        launch(queue, flash_attention_keys_kernel<T, D, ROTARY>, blocks, FLASH_THREADS, TILES_BYTES + STATISTICS_BYTES,
               *op, *gradients);
    });
    const int64_t tokens = (int64_t)op->rows * op->seq_len;
    const int32_t width = 3 * op->heads * op->head_size;
    if (gradients->d_bias)
        launch_column_sums(queue, gradients->d_qkv, tokens, width, gradients->d_bias);
    launch_fp8_copy(queue, gradients->d_qkv, tokens, width, FP8_E5M2, gradients->d_qkv_fp8);
}
