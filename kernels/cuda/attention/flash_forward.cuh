/* flash_forward.cuh: attention on tensor cores, with an online softmax and fused dropout.
 *
 * Threads  See flash_thread.cuh. A warp keeps its queries and its output in registers.
 * Shared   One tile per warp, for the queries and later the output, and two stages of keys and values: 32 KB at head
 *          size 64, so that two blocks fit a Turing multiprocessor.
 * Bytes    Reads q, k and v and writes y, once each. From 256 tokens or so, arithmetic sets the time.
 * Numbers  The online softmax updates a row's running maximum lazily: it may trail the true one by up to HEADROOM in
 *          base-2 units. An update costs shuffles and a rescaling of the output, and with this margin is rare after the
 *          first tile. */
#ifndef PRETRAIN_KERNELS_CUDA_FLASH_FORWARD_CUH
#define PRETRAIN_KERNELS_CUDA_FLASH_FORWARD_CUH

#include "kernels/cuda/attention/flash_thread.cuh"

constexpr float HEADROOM = 8; /* 2^8 is far inside fp16's range */

template <int D>
struct Softmax {
    Floats<4> running_max = {
        {-FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX}}; /* in base-2 units; the same in a row's four lanes */
    Floats<4> total = {};                          /* over this lane's columns */
    Accumulator<D> y = {};

    /* Replaces raw scores with unnormalized probabilities. */
    __device__ __forceinline__ void exponentiate(Accumulator<TILE> &scores, float scale)
    {
        Floats<4> largest = {{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
        for_entries([&](int i, int j, int e) { largest.at[i] = fmaxf(largest.at[i], scores.at(i, j, e)); });
        bool needs_rescale = false;
#pragma unroll
        for (int i = 0; i < 4; i++)
            needs_rescale |= largest.at[i] * scale > running_max.at[i] + HEADROOM;
        if (warp_any(needs_rescale)) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                raise_max(i, fmaxf(running_max.at[i], warp_max<4>(largest.at[i]) * scale));
        }
        for_entries([&](int i, int j, int e) {
            scores.at(i, j, e) = fast_exp2(fmaf(scores.at(i, j, e), scale, -running_max.at[i]));
            total.at[i] += scores.at(i, j, e);
        });
    }

    __device__ __forceinline__ void raise_max(int i, float new_max)
    {
        const float rescale = fast_exp2(running_max.at[i] - new_max);
        running_max.at[i] = new_max;
        total.at[i] *= rescale;
#pragma unroll
        for (int j = 0; j < D / 8; j++)
            y.at(i, j, 0) *= rescale, y.at(i, j, 1) *= rescale;
    }
};

template <typename T, typename Kind, bool DROPOUT>
static __global__ void __launch_bounds__(Kind::THREADS, Kind::BLOCKS) flash_attention_kernel(FlashArguments args)
{
    constexpr int D = Kind::D;
    const FlashThread<T, Kind, DROPOUT, OWNS_QUERIES> thread(args);
    if (thread.block_is_idle)
        return;
    const AttentionOp &op = args.op;
    const auto own = Tile<T, D>::number(thread.warp);
    own.template start_loading<32>(thread.queries_of(op.qkv, 0, 3), thread.first, thread.lane);

    Operand<D> queries;
    Softmax<D> softmax;
    const auto attend = [&](int tile_first, Tile<T, D> keys, Tile<T, D> values, int) {
        Accumulator<TILE> weights = keys.dots_with(queries, thread.mask(tile_first));
        softmax.exponentiate(weights, thread.EXPONENT_SCALE);
        const uint32_t word = DROPOUT ? thread.draw_keep_bits(tile_first) : 0;
        if (DROPOUT && op.keep_bits)
            *thread.keep_bits(tile_first) = word;
        values.add_weighted(softmax.y, make_operand<T>(weights, [&](int i, int j) {
                                return DROPOUT ? pair_mask(word << i, word << (4 + i), j) : ~0u;
                            }));
    };
    thread.template stream<Kind::WARPS == 4>(
        Kind::WARPS, thread.keys_of(op.qkv, 1, 3), thread.keys_of(op.qkv, 2, 3), [](int) { return 0; },
        [&] { queries = own.load_operand(); }, attend);

    Floats<4> factors, log_sums;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float total = warp_sum<4>(softmax.total.at[i]);
        factors.at[i] = dropout_scale(op.dropout.threshold) * fast_reciprocal(total);
        log_sums.at[i] = softmax.running_max.at[i] + log2f(total);
    }
    thread.store_statistics(op.log_sums, log_sums);
    Output<T, E4m3> output(op.y_fp8);
    thread.for_results(own, softmax.y, factors, 0, 1, [&](int64_t offset, const Packed<T> &vector) {
        store_packed((T *)op.y + offset, vector);
        output.store_copy(offset, unpack(vector));
    });
    output.finish();
}

template <typename Kind>
static void launch_flash_forward(Queue *queue, const AttentionOp *op)
{
    launch_rotary(queue, op);
    for_flash_launches<Kind>(queue, op, {}, [&](auto element, auto dropout, unsigned blocks, FlashArguments args) {
        using T = decltype(element);
        launch(queue, flash_attention_kernel<T, Kind, decltype(dropout)::value>, blocks, Kind::THREADS,
               (Kind::WARPS + STAGE_TILES) * Tile<T, Kind::D>::BYTES, args);
    });
}

#endif
