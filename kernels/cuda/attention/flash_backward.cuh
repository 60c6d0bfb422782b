/* flash_backward.cuh: attention's gradients on tensor cores. Two kernels each recompute the probabilities P, one for dQ
 * and one for dK and dV, so that each output is written by one warp and needs no atomics.
 *
 * With s dropout's scale, dP = d_y V^T where kept and 0 elsewhere, and r = rowsum(d_y * y) / s:
 *   dS = P * (dP - r)      dQ = s dS K / sqrt(D)      dK = s dS^T Q / sqrt(D)      dV = s (P where kept)^T d_y
 *
 * Threads  See flash_thread.cuh.
 * Shared   Two tiles per warp and two stages of two streamed tiles: 48 KB at head size 64. On Turing the dQ kernel
 *          reuses the warps' tiles for the stages, so that it needs 32 KB and two blocks fit an SM.
 * Bytes    Each kernel reads q, k, v and d_y once. From 256 tokens or so, arithmetic sets the time. */
#ifndef PRETRAIN_KERNELS_CUDA_FLASH_BACKWARD_CUH
#define PRETRAIN_KERNELS_CUDA_FLASH_BACKWARD_CUH

#include "kernels/cuda/attention/flash_thread.cuh"

template <typename T, int D>
static __device__ __forceinline__ Tile<T, D> own_tile(int which)
{
    return Tile<T, D>::number(2 * (int)(threadIdx.x / 32) + which);
}

/* r for the lane's four rows, which is also stored for the second kernel. A row's four lanes share its features. */
template <typename T, int D, typename Thread>
static __device__ __forceinline__ Floats<4> row_dots(const Thread &thread)
{
    const AttentionOp &op = thread.op;
    const AttentionGradients &gradients = thread.args.gradients;
    Packed<T> y[4][D / 32], d_y[4][D / 32];
#pragma unroll
    for (int i = 0; i < 4; i++) {
#pragma unroll
        for (int v = 0; v < D / 32; v++) {
            y[i][v] = load_packed(thread.queries_of(op.y).at(thread.own_number(i), 4 * v + thread.lane % 4));
            d_y[i][v] = load_packed(thread.queries_of(gradients.d_y).at(thread.own_number(i), 4 * v + thread.lane % 4));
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

/* Applies the inverse rotary embedding to a gradient. A lane holds both features of each rotated pair. */
template <int D, typename Thread>
static __device__ __forceinline__ void rotate_back(const Thread &thread, Accumulator<D> &gradient)
{
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float2 *angles = (const float2 *)(thread.op.rotary + thread.owned[thread.own_number(i)] * D);
#pragma unroll
        for (int j = 0; j < D / 16; j++) {
            const float2 cosines = angles[4 * j + thread.lane % 4], sines = angles[4 * j + D / 4 + thread.lane % 4];
            rotate_pair(gradient.at(i, j, 0), gradient.at(i, j + D / 16, 0), cosines.x, -sines.x);
            rotate_pair(gradient.at(i, j, 1), gradient.at(i, j + D / 16, 1), cosines.y, -sines.y);
        }
    }
}

/* `sums` are over the lane's tokens, for its eight features. */
template <int D, typename Thread>
static __device__ __forceinline__ void store_column_sums(const Thread &thread, int part, const Floats<8> &sums)
{
    if (!thread.args.gradients.d_bias)
        return;
    const int64_t slab = (thread.launch_row * thread.blocks * Thread::BLOCK_TOKENS + thread.first) / TILE;
    float *head = thread.args.partials + ((slab * 3 + part) * thread.op.heads + thread.head) * D;
    Floats<2> own = sum_and_scatter<8>(sum_and_scatter<16>(sums));
    if constexpr (D == 32)
        own += Floats<2>{{shuffle_xor(own.at[0], 4), shuffle_xor(own.at[1], 4)}};
    if (thread.lane % 8 < D / 8)
        ((float2 *)head)[thread.lane % 8 * 4 + thread.lane / 8] = make_float2(own.at[0], own.at[1]);
}

/* Stores the gradient of q, k or v, for `part` 0, 1 or 2. */
template <typename T, int D, typename Thread>
static __device__ __forceinline__ void store_gradient(const Thread &thread, int part, Accumulator<D> &gradient,
                                                      Tile<T, D> staging)
{
    const AttentionGradients &gradients = thread.args.gradients;
    const float factor = dropout_scale(thread.op.dropout.threshold) * (part == 2 ? 1 : Thread::SCORE_SCALE);
    if (thread.op.rotary && part != 2)
        rotate_back(thread, gradient);
    Output<T, E5m2> output(gradients.d_qkv_fp8);
    Floats<8> sums = {};
    thread.for_results(staging, gradient, {{factor, factor, factor, factor}}, part, 3,
                       [&](int64_t offset, const Packed<T> &vector) {
                           output.store_either(gradients.d_qkv, offset, vector);
                           sums += unpack(vector);
                       });
    output.finish();
    store_column_sums<D>(thread, part, sums);
}

/* A warp owns 32 queries, and keeps them, their d_y and their gradient in registers. */
template <typename T, typename Kind, bool DROPOUT>
static __global__ void __launch_bounds__(Kind::THREADS, Kind::BLOCKS)
    flash_attention_backward_queries_kernel(FlashArguments args)
{
    constexpr int D = Kind::D;
    const FlashThread<T, Kind, DROPOUT, OWNS_QUERIES> thread(args);
    if (thread.block_is_idle)
        return store_column_sums<D>(thread, 0, {});
    const AttentionOp &op = args.op;
    own_tile<T, D>(0).template start_loading<32>(thread.queries_of(op.qkv, 0, 3), thread.first, thread.lane);
    own_tile<T, D>(1).template start_loading<32>(thread.queries_of(args.gradients.d_y), thread.first, thread.lane);
    Floats<4> log_sums;
#pragma unroll
    for (int i = 0; i < 4; i++)
        log_sums.at[i] = *thread.statistic(op.log_sums, thread.own_number(i));
    const Floats<4> dots = row_dots<T, D>(thread);

    Operand<D> queries, d_y;
    Accumulator<D> d_q = {};
    const auto add_keys = [&](int tile_first, Tile<T, D> keys, Tile<T, D> values, uint32_t stored) {
        const uint32_t word = DROPOUT && !op.keep_bits ? thread.draw_keep_bits(tile_first) : stored;
        Accumulator<TILE> scores = keys.dots_with(queries, thread.mask(tile_first)), d_s = values.dots_with(d_y);
        for_entries([&](int i, int j, int e) {
            const float p = fast_exp2(fmaf(scores.at(i, j, e), thread.EXPONENT_SCALE, -log_sums.at[i]));
            const bool kept = !DROPOUT || word >> (8 * j + 7 - 4 * e - i) & 1;
            d_s.at(i, j, e) = p * ((kept ? d_s.at(i, j, e) : 0) - dots.at[i]);
        });
        keys.add_weighted(d_q, make_operand<T>(d_s));
    };
    thread.template stream<false>(
        args.stages_overlay ? 0 : 2 * Kind::WARPS, thread.keys_of(op.qkv, 1, 3), thread.keys_of(op.qkv, 2, 3),
        [&](int tile_first) { return DROPOUT && op.keep_bits ? *thread.keep_bits(tile_first) : 0; },
        [&] { queries = own_tile<T, D>(0).load_operand(), d_y = own_tile<T, D>(1).load_operand(); }, add_keys);
    store_gradient(thread, 0, d_q, own_tile<T, D>(0));
}

/* No block of the dQ kernel owns the unwanted queries, so the warp that owns a token's key zeroes its dQ. */
template <typename T, int D, typename Thread>
static __device__ __forceinline__ void zero_unwanted_queries(const Thread &thread)
{
    const AttentionOp &op = thread.op;
    Output<T, E5m2> output(thread.args.gradients.d_qkv_fp8);
    Tile<T, D>::template for_vectors<32>(thread.lane, [&](int, int number, int vector) {
        const int token = thread.first + number;
        if (token < op.seq_len && op.wanted[thread.row * op.seq_len + token] == BATCH_SPARE)
            output.store_either(thread.args.gradients.d_qkv,
                                thread.head_start(0, 3) + (token * 3 * op.heads * D + 8 * vector), Packed<T>{});
    });
}

/* A warp owns 32 keys, so it works on transposed score tiles. Its two gradients take half of its registers, and its
 * keys and values stay in shared memory, where the constructor starts to load them. */
template <typename T, int D, bool DROPOUT, typename Thread>
struct KeyGradients {
    struct Streamed {
        float log_sum, dot; /* of the tile's query number `lane` */
        uint32_t keep_bits;
    };
    const Thread &thread;
    const AttentionOp &op = thread.op;
    const Tile<T, D> keys = own_tile<T, D>(0), values = own_tile<T, D>(1);
    Accumulator<D> d_k = {}, d_v = {};

    __device__ __forceinline__ explicit KeyGradients(const Thread &owner) : thread(owner)
    {
        keys.template start_loading<32>(thread.keys_of(op.qkv, 1, 3), thread.first, thread.lane);
        values.template start_loading<32>(thread.keys_of(op.qkv, 2, 3), thread.first, thread.lane);
    }

    __device__ __forceinline__ Streamed fetch(int tile_first) const
    {
        return {*thread.statistic(op.log_sums, tile_first + thread.lane),
                *thread.statistic(thread.args.gradients.scratch, tile_first + thread.lane),
                DROPOUT && op.keep_bits ? *thread.keep_bits(tile_first) : 0};
    }

    /* Returns dS^T. */
    __device__ __forceinline__ Operand<TILE> add_queries(int tile_first, Tile<T, D> queries, Tile<T, D> d_y,
                                                         Streamed streamed)
    {
        const uint32_t word = DROPOUT && !op.keep_bits ? thread.draw_keep_bits(tile_first) : streamed.keep_bits;
        Accumulator<TILE> p = queries.dots_with(keys, thread.mask(tile_first)), d_s = d_y.dots_with(values);
        const int g = thread.lane / 4, t = thread.lane % 4;
#pragma unroll
        for (int e = 0; e < 2; e++) {
            const uint32_t bits = DROPOUT ? shuffle_from(word, 8 * t + 4 * e + g / 2) << g % 2 * 4 : ~0u;
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const float log_sum = shuffle_from(streamed.log_sum, 8 * j + 2 * t + e);
                const float dot = shuffle_from(streamed.dot, 8 * j + 2 * t + e);
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    const float probability = fast_exp2(fmaf(p.at(i, j, e), thread.EXPONENT_SCALE, -log_sum));
                    p.at(i, j, e) = bits >> (8 * i + 7 - j) & 1 ? probability : 0;
                    d_s.at(i, j, e) = DROPOUT ? p.at(i, j, e) * d_s.at(i, j, e) - probability * dot
                                              : probability * (d_s.at(i, j, e) - dot);
                }
            }
        }
        d_y.add_weighted(d_v, make_operand<T>(p));
        const Operand<TILE> rounded = make_operand<T>(d_s);
        queries.add_weighted(d_k, rounded);
        return rounded;
    }
};

template <typename T, typename Kind, bool DROPOUT>
static __global__ void __launch_bounds__(Kind::THREADS, Kind::BLOCKS)
    flash_attention_backward_keys_kernel(FlashArguments args)
{
    const FlashThread<T, Kind, DROPOUT, OWNS_KEYS> thread(args);
    KeyGradients<T, Kind::D, DROPOUT, decltype(thread)> own(thread);
    if constexpr (Kind::LISTED)
        zero_unwanted_queries<T, Kind::D>(thread);
    thread.template stream<false>(
        2 * Kind::WARPS, thread.queries_of(args.op.qkv, 0, 3), thread.queries_of(args.gradients.d_y),
        [&](int tile_first) { return own.fetch(tile_first); }, [] {}, [&](auto... tile) { own.add_queries(tile...); });
    store_gradient(thread, 1, own.d_k, own.keys);
    store_gradient(thread, 2, own.d_v, own.values);
}

template <typename Kind>
static void launch_flash_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    for_flash_launches<Kind>(
        queue, op, *gradients, [&](auto element, auto dropout, unsigned blocks, FlashArguments args) {
            using T = decltype(element);
            constexpr bool DROPOUT = decltype(dropout)::value;
            constexpr size_t TILE_BYTES = Tile<T, Kind::D>::BYTES, OWN_TILES = 2 * (size_t)Kind::WARPS;
            static_assert(OWN_TILES >= STAGE_TILES, "the stages fit over the warps' own tiles");
            launch(queue, flash_attention_backward_queries_kernel<T, Kind, DROPOUT>, blocks, Kind::THREADS,
                   (OWN_TILES + (args.stages_overlay ? 0 : STAGE_TILES)) * TILE_BYTES, args);
            launch(queue, flash_attention_backward_keys_kernel<T, Kind, DROPOUT>, blocks, Kind::THREADS,
                   (OWN_TILES + STAGE_TILES) * TILE_BYTES, args);
        });
}

#endif
