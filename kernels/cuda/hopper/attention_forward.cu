/* attention_forward.cu: attention with wgmma and TMA, at head size 64.
 *
 * Threads  A block owns 128 queries of one head, one tile for each of its two warpgroups. Two blocks share an SM, so
 *          that one's prologue and epilogue overlap the other's main loop. A warpgroup issues this tile's Q K^T and the
 *          previous tile's P V together. It generates the dropout mask during the first, and computes the softmax
 *          during the second. A dedicated producer warp would cost every thread 32 registers, so the last warp also
 *          issues the loads.
 * Shared   The queries, whose tiles later stage the output, and five stages of keys and values: 100 KB.
 * Bytes    Reads q, k and v and writes y, once each. From 256 tokens or so, arithmetic sets the time.
 * Numbers  A row's running maximum is updated lazily, and may trail the true one by up to HEADROOM in base-2 units, so
 *          the output is seldom rescaled after the first tile. */
#include "kernels/cuda/hopper/attention_tile.cuh"

namespace
{

constexpr int WARPGROUPS = 2, WARPS = WARPGROUPS * WARPGROUP_WARPS, THREADS = 32 * WARPS;
constexpr int BLOCK_QUERIES = WARPGROUPS * TILE_TOKENS, STAGES = 5;
constexpr float HEADROOM = 8; /* 2^8 is far inside fp16's range */

struct Shared {
    SharedTile queries[WARPGROUPS], keys[STAGES], values[STAGES];
    uint32_t keep_words[2][WARPS][32]; /* by the tile's parity */
    Mbarrier queries_full, full[STAGES], empty[STAGES];
};

/* Blocks are numbered by (row, head, queries), so that those which read the same keys run together and share them in
 * L2. */
struct Place {
    int row, head, first_query;

    __device__ __forceinline__ explicit Place(const AttentionOp &op)
    {
        const unsigned blocks = (op.seq_len + BLOCK_QUERIES - 1) / BLOCK_QUERIES, pair = blockIdx.x / blocks;
        row = (int)(pair / op.heads), head = (int)(pair % op.heads);
        first_query = (int)(blockIdx.x % blocks) * BLOCK_QUERIES;
    }
};

/* The tiles of keys and values that the block's queries attend to. Every warp acquires and releases each of them, in
 * order. */
struct KeyStream {
    Shared &shared;
    const CUtensorMap &qkv;
    const Place &place;
    int heads;
    TileRange tiles;
    bool loads; /* this is the last warp */
    Ring<STAGES> taken = {}, refilled = {};

    __device__ __forceinline__ void load(int tile, uint32_t stage) const
    {
        if (lane_index() == 0) {
            Mbarrier &full = shared.full[stage];
            mbarrier_arrive_expecting(full.address(), 2 * sizeof(SharedTile));
            load_tile(shared.keys[stage], qkv, place.row, tile * TILE_TOKENS, PART_KEY * heads + place.head, full);
            load_tile(shared.values[stage], qkv, place.row, tile * TILE_TOKENS, PART_VALUE * heads + place.head, full);
        }
        __syncwarp();
    }

    __device__ __forceinline__ void start() const
    {
#pragma unroll 1
        for (int stage = 0; loads && stage < min(STAGES, tiles.end - tiles.begin); stage++)
            load(tiles.begin + stage, stage);
    }

    /* Returns the next tile's stage. */
    __device__ __forceinline__ uint32_t take()
    {
        const uint32_t stage = taken.stage;
        shared.full[stage].wait(taken.parity);
        taken.advance();
        return stage;
    }

    /* Refills the previous tile's stage, not this one's, so that the loading warp seldom waits for the others. */
    __device__ __forceinline__ void release(int tile, uint32_t stage)
    {
        shared.empty[stage].arrive();
        if (loads && tile > tiles.begin && tile - 1 + STAGES < tiles.end) {
            shared.empty[refilled.stage].wait(refilled.parity);
            load(tile - 1 + STAGES, refilled.stage);
            refilled.advance();
        }
    }

    __device__ __forceinline__ void skip(int begin, int end)
    {
#pragma unroll 1
        for (int tile = begin; tile < end; tile++)
            release(tile, take());
    }
};

/* For a thread's two rows. */
struct Softmax {
    float running_max[2] = {-FLT_MAX, -FLT_MAX}; /* in base-2 units; the same in a row's four lanes */
    float total[2] = {};                         /* over this lane's columns */
    float rescale[2] = {};                       /* the factor for earlier sums after the last update of running_max */

    /* Replaces raw scores with unnormalized probabilities. Returns true, in the whole warp, if running_max changed. */
    __device__ __forceinline__ bool exponentiate(Accumulator &scores)
    {
        float largest[4] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
        for (int n = 4; n < 32; n++)
            largest[n % 4] = fmaxf(largest[n % 4], scores[n]);
        const float exponents[2] = {fmaxf(largest[0], largest[1]) * EXPONENT_SCALE,
                                    fmaxf(largest[2], largest[3]) * EXPONENT_SCALE};
        const bool needs_rescale =
            warp_any(exponents[0] > running_max[0] + HEADROOM || exponents[1] > running_max[1] + HEADROOM);
        if (needs_rescale) {
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const float new_max = fmaxf(running_max[i], warp_max<4>(exponents[i]));
                rescale[i] = fast_exp2(running_max[i] - new_max);
                running_max[i] = new_max;
                total[i] *= rescale[i];
            }
        }
#pragma unroll
        for (int n = 0; n < 32; n++) {
            scores[n] = fast_exp2(fmaf(scores[n], EXPONENT_SCALE, -running_max[n / 2 % 2]));
            total[n / 2 % 2] += scores[n];
        }
        return needs_rescale;
    }
};

/* One warpgroup's tile of queries. */
template <typename T, bool DROPOUT>
struct Queries {
    const AttentionOp &op;
    Shared &shared;
    const Place &place;
    int group, first;
    Span spans[2];
    BatchHeader header;
    Softmax softmax = {};
    Accumulator y = {};
    Fragments weights = {};

    /* A word of keep bits covers rows of two warps. So each of the two generates the words for half of the tile's keys,
     * and they exchange them. */
    __device__ __forceinline__ void draw_keep_bits(int tile) const
    {
        const int query = first + (int)warp_in_group() / 2 * 32,
                  key = tile * TILE_TOKENS + (int)warp_in_group() % 2 * 32;
        const uint32_t word = draw_keep_word(op.dropout, header, place.row, place.head, query, key);
        shared.keep_words[tile & 1][threadIdx.x / 32][lane_index()] = word;
        if (op.keep_bits)
            keep_bits_tile(op, place.row, place.head, query, key)[lane_index()] = word;
    }

    __device__ __forceinline__ void pack_weights(const Accumulator &probabilities, int tile)
    {
        if constexpr (DROPOUT) {
            const unsigned pair = threadIdx.x / 64;
            named_barrier_sync(1 + (int)pair, 64);
            uint32_t words[2];
#pragma unroll
            for (int half = 0; half < 2; half++)
                words[half] = shared.keep_words[tile & 1][2 * pair + half][lane_index()] << warp_in_group() % 2 * 2;
            pack_fragments<T>(weights, probabilities, [&](int i, int j) {
                return pair_mask(words[j / 4] << i, words[j / 4] << (4 + i), j % 4);
            });
        } else {
            pack_fragments<T>(weights, probabilities);
        }
    }

    /* Accumulates P V for the previous tile, whose values are in `last_stage`, and leaves this tile's P in registers.
     * Returns this tile's stage. */
    template <bool FIRST>
    __device__ __forceinline__ uint32_t step(KeyStream &stream, int tile, uint32_t last_stage)
    {
        const uint32_t stage = stream.take();
        Accumulator scores;
        start_dots<T>(scores, shared.queries[group], shared.keys[stage]);
        if constexpr (!FIRST)
            start_weighted_sum<T>(y, weights, shared.values[last_stage]);
        if constexpr (DROPOUT)
            draw_keep_bits(tile);
        wait_for_wgmma<FIRST ? 0 : 1>(scores);
        mask_scores(scores, spans, tile);
        const bool rescaled = softmax.exponentiate(scores);
        if constexpr (!FIRST) {
            pin_registers(scores);
            wait_for_wgmma<0>(y);
            stream.release(tile - 1, last_stage);
            if (rescaled)
                scale_rows(y, softmax.rescale[0], softmax.rescale[1]);
        }
        pack_weights(scores, tile);
        return stage;
    }

    __device__ __forceinline__ void attend(KeyStream &stream, TileRange tiles)
    {
        uint32_t stage = step<true>(stream, tiles.begin, 0);
#pragma unroll 1
        for (int tile = tiles.begin + 1; tile < tiles.end; tile++)
            stage = step<false>(stream, tile, stage);
        start_weighted_sum<T>(y, weights, shared.values[stage]);
        wait_for_wgmma<0>(y);
        stream.release(tiles.end - 1, stage);
    }

    __device__ __forceinline__ void store()
    {
        const float totals[2] = {warp_sum<4>(softmax.total[0]), warp_sum<4>(softmax.total[1])};
        const int i = (int)lane_index() % 4, query = first + own_row(i);
        if (i < 2 && query < op.seq_len)
            op.log_sums[((int64_t)place.row * op.heads + place.head) * op.seq_len + query] =
                (i ? softmax.running_max[1] : softmax.running_max[0]) + log2f(i ? totals[1] : totals[0]);
        const float keep_scale = DROPOUT ? dropout_scale(op.dropout.threshold) : 1;
        scale_rows(y, keep_scale * fast_reciprocal(totals[0]), keep_scale * fast_reciprocal(totals[1]));

        const int width = op.heads * HEAD_SIZE;
        const int64_t start = ((int64_t)place.row * op.seq_len + first) * width + place.head * HEAD_SIZE;
        Output<T, E4m3> output(op.y_fp8);
        named_barrier_sync(1 + WARPS / 2 + group, WARPGROUP_THREADS); /* no wgmma reads the queries any more */
        for_result_vectors<T>(y, shared.queries[group], op.seq_len - first, width,
                              [&](unsigned offset, const Packed<T> &vector) {
                                  store_packed((T *)op.y + start + offset, vector);
                                  output.store_copy(start + offset, unpack(vector));
                              });
        output.finish();
    }
};

__device__ __forceinline__ void start_block(Shared &shared, const CUtensorMap &qkv, const Place &place)
{
    mbarrier_init(shared.queries_full.address(), 1);
    for (int stage = 0; stage < STAGES; stage++) {
        mbarrier_init(shared.full[stage].address(), 1);
        mbarrier_init(shared.empty[stage].address(), WARPS);
    }
    fence_async_proxy();
    mbarrier_arrive_expecting(shared.queries_full.address(), sizeof shared.queries);
    for (int group = 0; group < WARPGROUPS; group++)
        load_tile(shared.queries[group], qkv, place.row, place.first_query + group * TILE_TOKENS, place.head,
                  shared.queries_full);
}

} // namespace

template <typename T, bool DROPOUT>
static __global__ void __launch_bounds__(THREADS, 2)
    hopper_attention_kernel(const __grid_constant__ CUtensorMap qkv, const __grid_constant__ AttentionOp op)
{
    Shared &shared = *(Shared *)aligned_shared_memory();
    const Place place(op);
    if (threadIdx.x == 0)
        start_block(shared, qkv, place);
    const int group = warpgroup_index(), first = place.first_query + group * TILE_TOKENS;
    const auto span = [&](int token) { return span_or_empty(op, place.row, token); };
    const Span ends[4] = {span(place.first_query), span(place.first_query + BLOCK_QUERIES - 1), span(first),
                          span(first + TILE_TOKENS - 1)};
    Queries<T, DROPOUT> queries = {op,
                                   shared,
                                   place,
                                   group,
                                   first,
                                   {span(first + own_row(0)), span(first + own_row(1))},
                                   DROPOUT ? *op.dropout.header : BatchHeader{}};
    const TileRange tiles(ends[2], ends[3]);
    KeyStream stream = {
        shared, qkv, place, op.heads, {ends[0], ends[1]}, shuffle_from(threadIdx.x / 32, 0) == WARPS - 1};
    __syncthreads();

    stream.start();
    stream.skip(stream.tiles.begin, tiles.begin);
    if (tiles.begin == tiles.end)
        return;
    shared.queries_full.wait(0);
    queries.attend(stream, tiles);
    queries.store();
    stream.skip(tiles.end, stream.tiles.end - STAGES); /* the last stages are never refilled */
}

bool hopper_attention_supports(const Queue *queue, const AttentionOp *op)
{
    return queue->sm == 90 && queue->precision != PRECISION_FP32 && op->head_size == HEAD_SIZE;
}

/* Every query is computed, wanted or not: almost every tile has a wanted one. */
void launch_hopper_attention(Queue *queue, const AttentionOp *op)
{
    launch_rotary(queue, op);
    const CUtensorMap qkv = head_tiles(queue, op, op->qkv, PART_COUNT);
    with_attention_types(queue, op, [&](auto element, auto dropout) {
        launch(queue, hopper_attention_kernel<decltype(element), decltype(dropout)::value>,
               blocks_for(op->seq_len, BLOCK_QUERIES) * op->heads * op->rows, THREADS, sizeof(Shared) + TILE_ALIGNMENT,
               qkv, *op);
    });
}
