/* attention_backward.cu: attention's gradients in one pass, with wgmma and TMA. flash_backward.cuh has the formulas.
 *
 * Threads  A block owns up to 512 queries of one head, and goes through the keys that they attend to, 128 at a time.
 *          Two warpgroups own a tile of keys each, whose dK and dV stay in registers while the queries stream past.
 *          They compute the transposed scores, so P and dS feed their matmuls from registers. A third warpgroup takes
 *          dS through shared memory and accumulates dQ. One warp of a fourth warpgroup is the producer, which issues
 *          the TMA loads.
 * Shared   dQ in fp32, 128 KB. Keys and values take 32 KB, two stages of queries and d_y 32, and dS 16.
 * Bytes    Reads q, k, v, y and d_y from memory once, and the queries and d_y again from L2 for each 128 keys.
 * Numbers  Every sum is computed by one thread or warpgroup in a fixed order. A longer row takes one launch per 512
 *          queries, and partial dK and dV are passed between launches in fp32. */
#include "kernels/cuda/common/columns.cuh"
#include "kernels/cuda/hopper/attention_tile.cuh"

namespace
{

constexpr int QUERY_TILES = OPS_ATTENTION_CHUNK_TOKENS / TILE_TOKENS, KEY_GROUPS = 2, STAGES = 2;
constexpr int QUERY_GROUP = KEY_GROUPS, LOADING_GROUP = QUERY_GROUP + 1, THREADS = 4 * WARPGROUP_THREADS;
constexpr int KEY_REGISTERS = 192, QUERY_REGISTERS = 96, LOADING_REGISTERS = 32;
constexpr int MAX_KEY_TILES = BATCH_MAX_SEQ_LEN / TILE_TOKENS + KEY_GROUPS;
constexpr int SUMMING_THREADS = LOADING_GROUP * WARPGROUP_THREADS;

/* The range of this block's query tiles that attend to a tile of keys, and whether queries before or after the block's
 * also do. */
struct alignas(4) SeenQueries {
    uint8_t begin, end;
    bool earlier, later;
};

/* A float for each query of a tile. Vector 4n + t has those of the accumulator columns 16n + 2t + {0, 1, 8, 9}. */
struct ColumnValues {
    float4 vectors[TILE_TOKENS / 4];

    __device__ __forceinline__ void set(unsigned column, float value)
    {
        ((float *)vectors)[column / 16 * 16 + column % 8 / 2 * 4 + column / 8 % 2 * 2 + column % 2] = value;
    }

    /* Calls visit(index, value of its column) for each entry of an accumulator. */
    template <typename Visit>
    __device__ __forceinline__ void for_entries(Visit visit) const
    {
#pragma unroll
        for (int n = 0; n < 4; n++) {
            const float4 v = vectors[4 * n + lane_index() % 4];
            const float values[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
            for (int m = 0; m < 8; m++)
                visit(8 * n + m, values[m / 4 * 2 + m % 2]);
        }
    }
};

struct Shared {
    SharedTile query_sums[QUERY_TILES][2], keys[KEY_GROUPS], values[KEY_GROUPS], d_scores[KEY_GROUPS];
    SharedTile queries[STAGES], d_y[STAGES];
    ColumnValues log_sums[QUERY_TILES], dots[QUERY_TILES];
    float2 column_sums[PART_COUNT][KEY_GROUPS * WARPGROUP_WARPS][32];
    SeenQueries seen[MAX_KEY_TILES];
    Mbarrier keys_full, keys_empty, full[STAGES], empty[STAGES], statistics_full[QUERY_TILES];
    Mbarrier d_scores_full[KEY_GROUPS], d_scores_empty[KEY_GROUPS];
};

struct Arguments {
    CUtensorMap qkv, d_y;
    AttentionOp op;
    AttentionGradients gradients;
    int first_query;
    float *partials; /* [rows, 3 * width]: the column sums of d_qkv */
};

struct Block {
    const Arguments &args;
    Shared &shared;
    int row = (int)(blockIdx.y), head = (int)(blockIdx.x);

    __device__ __forceinline__ int query_tiles() const
    {
        return min(QUERY_TILES, (args.op.seq_len - args.first_query + TILE_TOKENS - 1) / TILE_TOKENS);
    }

    __device__ __forceinline__ int query_at(int tile) const
    {
        return args.first_query + tile * TILE_TOKENS;
    }

    /* Where a token's head starts in a tensor shaped [rows, seq_len, parts, heads, HEAD_SIZE]. */
    __device__ __forceinline__ int64_t offset(int token, int part = 0, int parts = 1) const
    {
        return ((((int64_t)row * args.op.seq_len + token) * parts + part) * args.op.heads + head) * HEAD_SIZE;
    }

    __device__ __forceinline__ SeenQueries seen(int key_tile) const
    {
        const uint32_t word = shuffle_from(*(const uint32_t *)&shared.seen[key_tile], 0);
        return {(uint8_t)word, (uint8_t)(word >> 8), (word >> 16 & 1) != 0, (word >> 24) != 0};
    }

    /* Calls visit(first key tile, begin, end) for each 128 keys that some of the block's queries attend to, in
     * order. */
    template <typename Visit>
    __device__ __forceinline__ void for_key_pairs(Visit visit) const
    {
#pragma unroll 1
        for (int key_tile = 0; key_tile * TILE_TOKENS < args.op.seq_len; key_tile += KEY_GROUPS) {
            const int begin = seen(key_tile).begin, end = seen(key_tile + 1).end;
            if (begin < end)
                visit(key_tile, begin, end);
        }
    }
};

/* Keys that lie wholly before the block's queries get the range (0, 0), and those after them (tiles, tiles). */
__device__ __forceinline__ SeenQueries find_seen_queries(const Block &block, int key_tile)
{
    const AttentionOp &op = block.args.op;
    const int key = key_tile * TILE_TOKENS, tiles = block.query_tiles();
    if (key >= op.seq_len)
        return {(uint8_t)tiles, (uint8_t)tiles, false, false};
    const int begin = attention_span(&op, block.row, key).begin - block.args.first_query;
    const int end = attention_span(&op, block.row, min(key + TILE_TOKENS, op.seq_len) - 1).end - block.args.first_query;
    return {(uint8_t)min(max(begin, 0) / TILE_TOKENS, tiles),
            (uint8_t)min((max(end, 0) + TILE_TOKENS - 1) / TILE_TOKENS, tiles), begin<0, end> tiles * TILE_TOKENS};
}

__device__ __forceinline__ void start_barriers(Shared &shared)
{
    mbarrier_init(shared.keys_full.address(), 1);
    mbarrier_init(shared.keys_empty.address(), SUMMING_THREADS / 32);
    for (int stage = 0; stage < STAGES; stage++) {
        mbarrier_init(shared.full[stage].address(), 1);
        mbarrier_init(shared.empty[stage].address(), KEY_GROUPS * WARPGROUP_WARPS);
    }
    for (int group = 0; group < KEY_GROUPS; group++) {
        mbarrier_init(shared.d_scores_full[group].address(), WARPGROUP_WARPS);
        mbarrier_init(shared.d_scores_empty[group].address(), WARPGROUP_WARPS);
    }
    for (Mbarrier &barrier : shared.statistics_full)
        mbarrier_init(barrier.address(), WARPGROUP_WARPS);
    fence_async_proxy();
}

/* ---- Loading. ---- */

/* Keys and values have no second stage, so the next ones are prefetched into L2. */
__device__ __forceinline__ void prefetch_keys(const Block &block, int first_key)
{
    const int end = min(first_key + KEY_GROUPS * TILE_TOKENS, block.args.op.seq_len);
#pragma unroll 1
    for (int key = first_key + (int)lane_index(); key < end; key += 32)
        for (int part = PART_KEY; part <= PART_VALUE; part++)
            prefetch_to_l2((const uint16_t *)block.args.op.qkv + block.offset(key, part, PART_COUNT));
}

__device__ __forceinline__ void prefetch_queries(const Block &block)
{
    const int end = min(block.query_at(QUERY_TILES), block.args.op.seq_len);
#pragma unroll 1
    for (int query = block.query_at(1) + (int)lane_index(); query < end; query += 32) {
        prefetch_to_l2((const uint16_t *)block.args.op.y + block.offset(query));
        prefetch_to_l2((const uint16_t *)block.args.gradients.d_y + block.offset(query));
        prefetch_to_l2((const uint16_t *)block.args.op.qkv + block.offset(query, PART_QUERY, PART_COUNT));
    }
}

__device__ __forceinline__ void load_tiles(const Block &block)
{
    Shared &shared = block.shared;
    const Arguments &args = block.args;
    Ring<STAGES> ring;
    uint32_t keys_parity = 0;
    const auto load_queries = [&](int tile) {
        Mbarrier &full = shared.full[ring.stage];
        shared.empty[ring.stage].wait(ring.parity ^ 1);
        if (lane_index() == 0) {
            mbarrier_arrive_expecting(full.address(), 2 * sizeof(SharedTile));
            load_tile(shared.queries[ring.stage], args.qkv, block.row, block.query_at(tile), block.head, full);
            load_tile(shared.d_y[ring.stage], args.d_y, block.row, block.query_at(tile), block.head, full);
        }
        __syncwarp();
        ring.advance();
    };
    block.for_key_pairs([&](int key_tile, int begin, int end) {
        load_queries(begin);
        shared.keys_empty.wait(keys_parity ^= 1);
        if (lane_index() == 0) {
            mbarrier_arrive_expecting(shared.keys_full.address(), sizeof shared.keys + sizeof shared.values);
            for (int group = 0; group < KEY_GROUPS; group++) {
                const int key = (key_tile + group) * TILE_TOKENS, heads = args.op.heads;
                load_tile(shared.keys[group], args.qkv, block.row, key, heads + block.head, shared.keys_full);
                load_tile(shared.values[group], args.qkv, block.row, key, 2 * heads + block.head, shared.keys_full);
            }
        }
        __syncwarp();
        prefetch_keys(block, (key_tile + KEY_GROUPS) * TILE_TOKENS);
#pragma unroll 1
        for (int tile = begin + 1; tile < end; tile++)
            load_queries(tile);
    });
}

/* ---- Results. ---- */

/* Applies the inverse rotary embedding to a gradient. A thread holds both features of each rotated pair. */
__device__ __forceinline__ void rotate_back(const AttentionOp &op, int first_token, Accumulator &gradient)
{
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const int token = min(first_token + own_row(i), op.seq_len - 1);
        const float2 *angles = (const float2 *)(op.rotary + token * HEAD_SIZE) + lane_index() % 4;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const float2 cosines = angles[4 * j], sines = angles[4 * j + HEAD_SIZE / 4];
            rotate_pair(gradient[4 * j + 2 * i], gradient[16 + 4 * j + 2 * i], cosines.x, -sines.x);
            rotate_pair(gradient[4 * j + 2 * i + 1], gradient[16 + 4 * j + 2 * i + 1], cosines.y, -sines.y);
        }
    }
}

/* Stores a finished tile of d_qkv, and adds it to the warp's column sums. */
template <typename T>
__device__ __forceinline__ void store_gradient(const Block &block, Part part, int first_token, Accumulator &gradient,
                                               SharedTile &staging)
{
    const AttentionOp &op = block.args.op;
    const AttentionGradients &gradients = block.args.gradients;
    const float factor = dropout_scale(op.dropout.threshold) * (part == PART_VALUE ? 1 : SCORE_SCALE);
    scale_rows(gradient, factor, factor);
    if (op.rotary && part != PART_VALUE)
        rotate_back(op, first_token, gradient);
    const int64_t start = block.offset(first_token, part, PART_COUNT);
    Output<T, E5m2> output(gradients.d_qkv_fp8);
    Floats<8> sums = {};
    for_result_vectors<T>(gradient, staging, op.seq_len - first_token, PART_COUNT * op.heads * HEAD_SIZE,
                          [&](unsigned offset, const Packed<T> &vector) {
                              output.store_either(gradients.d_qkv, start + offset, vector);
                              sums += unpack(vector);
                          });
    output.finish();
    const Floats<2> own = sum_and_scatter<8>(sum_and_scatter<16>(sums));
    float2 &total = block.shared.column_sums[part][threadIdx.x / 32 % (KEY_GROUPS * WARPGROUP_WARPS)][lane_index()];
    total = make_float2(total.x + own.at[0], total.y + own.at[1]);
}

/* Call this after a barrier. Lane i of each warp has stored the sums of features 8 * (i % 8) + 2 * (i / 8) and the
 * next. */
__device__ __forceinline__ void store_column_sums(const Block &block)
{
    const int part = (int)threadIdx.x / 32;
    if (part >= PART_COUNT)
        return;
    float2 total = {};
    for (const auto &warp : block.shared.column_sums[part])
        total = make_float2(total.x + warp[lane_index()].x, total.y + warp[lane_index()].y);
    const int64_t head = ((int64_t)block.row * PART_COUNT + part) * block.args.op.heads + block.head;
    ((float2 *)(block.args.partials + head * HEAD_SIZE))[lane_index() % 8 * 4 + lane_index() / 8] = total;
}

/* An accumulator in memory is eight vectors for each thread, and at(n) is where its vector n lies. */
template <typename At>
__device__ __forceinline__ void load_accumulator(Accumulator &to, bool is_started, At at)
{
#pragma unroll
    for (int n = 0; n < 8; n++) {
        const float4 v = is_started ? *at(n) : float4{};
        to[4 * n] = v.x, to[4 * n + 1] = v.y, to[4 * n + 2] = v.z, to[4 * n + 3] = v.w;
    }
}

template <typename At>
__device__ __forceinline__ void store_accumulator(const Accumulator &from, At at)
{
#pragma unroll
    for (int n = 0; n < 8; n++)
        *at(n) = make_float4(from[4 * n], from[4 * n + 1], from[4 * n + 2], from[4 * n + 3]);
}

/* ---- The warpgroups that own keys. ---- */

/* The dropout mask for a thread's entries of a tile of transposed scores. */
struct TransposedKeeps {
    uint32_t words[2][2]; /* [j / 4][e], with (i, j) at bit 8i + 7 - j % 4 */

    /* `loaded` is the lane's word of the tiles of keep bits that hold the warp's keys. */
    __device__ __forceinline__ explicit TransposedKeeps(const uint32_t (&loaded)[2])
    {
        const unsigned g = lane_index() / 4, t = lane_index() % 4;
#pragma unroll
        for (int n = 0; n < 4; n++)
            words[n / 2][n % 2] = shuffle_from(loaded[n / 2], 8 * t + n % 2 * 4 + g / 2) >> warp_in_group() % 2 * 16
                                                                                                << g % 2 * 4;
    }

    __device__ __forceinline__ uint32_t mask(int i, int j) const
    {
        return pair_mask(words[j / 4][0] << j % 4, words[j / 4][1] << j % 4, i);
    }

    __device__ __forceinline__ bool keeps(int index) const
    {
        return words[index / 16][index % 2] >> (index / 2 % 2 * 8 + 7 - index / 4 % 4) & 1;
    }
};

template <typename T, bool DROPOUT>
struct KeyGroup {
    const Block &block;
    int group;
    Ring<STAGES> ring = {};
    uint32_t keys_parity = 0, d_scores_parity = 0;
    Span spans[2] = {};
    uint32_t keep_words[2] = {}; /* for the next tile of queries */
    Accumulator d_k = {}, d_v = {};

    __device__ __forceinline__ void load_keep_words(int first_key, int tile)
    {
#pragma unroll
        for (int half = 0; DROPOUT && half < 2; half++)
            keep_words[half] = keep_bits_tile(block.args.op, block.row, block.head, block.query_at(tile) + 32 * half,
                                              first_key + (int)warp_in_group() / 2 * 32)[lane_index()];
    }

    __device__ __forceinline__ void add_queries(int first_key, int tile, bool is_last)
    {
        Shared &shared = block.shared;
        const SharedTile &queries = shared.queries[ring.stage], &d_y = shared.d_y[ring.stage];
        Accumulator p, d_s;
        start_dots<T>(p, shared.keys[group], queries);
        start_dots<T>(d_s, shared.values[group], d_y);
        const TransposedKeeps dropout(keep_words);
        if (!is_last)
            load_keep_words(first_key, tile + 1);
        shared.statistics_full[tile].wait(0);

        wait_for_wgmma<1>(p);
        mask_scores(p, spans, block.query_at(tile) / TILE_TOKENS);
        shared.log_sums[tile].for_entries(
            [&](int n, float log_sum) { p[n] = fast_exp2(fmaf(p[n], EXPONENT_SCALE, -log_sum)); });
        Fragments kept, rounded;
        pack_fragments<T>(kept, p, [&](int i, int j) { return DROPOUT ? dropout.mask(i, j) : ~0u; });
        start_weighted_sum<T>(d_v, kept, d_y);

        wait_for_wgmma<1>(d_s);
        shared.dots[tile].for_entries(
            [&](int n, float dot) { p[n] *= (!DROPOUT || dropout.keeps(n) ? d_s[n] : 0) - dot; });
        pack_fragments<T>(rounded, p);
        start_weighted_sum<T>(d_k, rounded, queries);
        shared.d_scores_empty[group].wait(d_scores_parity ^= 1);
        store_fragments(shared.d_scores[group], rounded);
        fence_async_proxy();
        shared.d_scores_full[group].arrive();
        wait_for_wgmma<0>(d_k);
        pin_registers(d_v);
    }

    /* AttentionOp.unfinished_sums is [rows, heads, key tiles, dK and dV, 8, threads] vectors. */
    __device__ __forceinline__ auto unfinished(int key_tile, int which) const
    {
        const AttentionOp &op = block.args.op;
        const int64_t tile =
            ((int64_t)block.row * op.heads + block.head) * divide_up(op.seq_len, TILE_TOKENS) + key_tile;
        float4 *own =
            (float4 *)op.unfinished_sums + (2 * tile + which) * 8 * WARPGROUP_THREADS + threadIdx.x % WARPGROUP_THREADS;
        return [own](int n) { return own + n * WARPGROUP_THREADS; };
    }

    __device__ __forceinline__ void take_keys(int key_tile, int pair_begin, int pair_end)
    {
        Shared &shared = block.shared;
        const SeenQueries seen = block.seen(key_tile);
        const int first_key = key_tile * TILE_TOKENS;
        const bool sees_any = seen.begin < seen.end;
        for (int i = 0; i < 2; i++)
            spans[i] = span_or_empty(block.args.op, block.row, first_key + own_row(i));
        if (sees_any)
            load_keep_words(first_key, seen.begin);
        load_accumulator(d_k, sees_any && seen.earlier, unfinished(key_tile, 0));
        load_accumulator(d_v, sees_any && seen.earlier, unfinished(key_tile, 1));
        shared.keys_full.wait(keys_parity);
        keys_parity ^= 1;
#pragma unroll 1
        for (int tile = pair_begin; tile < pair_end; tile++, ring.advance()) {
            shared.full[ring.stage].wait(ring.parity);
            if (tile >= seen.begin && tile < seen.end)
                add_queries(first_key, tile, tile + 1 == seen.end);
            shared.empty[ring.stage].arrive();
        }
        shared.keys_empty.arrive();
        if (sees_any && seen.later) {
            store_accumulator(d_k, unfinished(key_tile, 0));
            store_accumulator(d_v, unfinished(key_tile, 1));
        } else if (sees_any) {
            shared.d_scores_empty[group].wait(d_scores_parity ^ 1);
            store_gradient<T>(block, PART_KEY, first_key, d_k, shared.d_scores[group]);
            store_gradient<T>(block, PART_VALUE, first_key, d_v, shared.d_scores[group]);
            __syncwarp();
        }
    }
};

/* ---- The warpgroup that owns the queries. ---- */

/* Puts a tile's log sums and its r (flash_backward.cuh) in shared memory. A query that is not wanted, or past the row's
 * end, gets probability 0. */
template <typename T>
__device__ __forceinline__ void stage_statistics(const Block &block, int tile)
{
    const AttentionOp &op = block.args.op;
    const int first = 16 * (int)warp_in_group() + (int)lane_index() / 8, vector = (int)lane_index() % 8;
    const int column = first + vector % 4 * 4, query = min(block.query_at(tile) + column, op.seq_len - 1);
    const bool counts = block.query_at(tile) + column < op.seq_len &&
                        (!op.wanted || op.wanted[block.row * op.seq_len + query] != BATCH_SPARE);
    const float log_sum = op.log_sums[((int64_t)block.row * op.heads + block.head) * op.seq_len + query];
    Packed<T> y[4], d_y[4];
#pragma unroll
    for (int n = 0; n < 4; n++) {
        const int64_t offset = block.offset(min(block.query_at(tile) + first + 4 * n, op.seq_len - 1)) + 8 * vector;
        y[n] = load_packed((const T *)op.y + offset);
        d_y[n] = load_packed((const T *)block.args.gradients.d_y + offset);
    }
    Floats<4> dots = {};
#pragma unroll
    for (int n = 0; n < 4; n++) {
        const Floats<8> a = unpack(y[n]), b = unpack(d_y[n]);
#pragma unroll
        for (int f = 0; f < 8; f++)
            dots.at[n] = fmaf(a.at[f], b.at[f], dots.at[n]);
    }
    float dot = sum_and_scatter<1>(sum_and_scatter<2>(dots)).at[0];
    dot += shuffle_xor(dot, 4);
    if (vector < 4) {
        block.shared.log_sums[tile].set(column, counts ? log_sum : INFINITY);
        block.shared.dots[tile].set(column, counts ? dot * (1 - (float)op.dropout.threshold / 256) : 0);
    }
    block.shared.statistics_full[tile].arrive();
}

template <typename T>
struct QueryGroup {
    static constexpr int STATISTICS_AHEAD = 2;
    const Block &block;
    uint32_t keys_parity = 0, d_scores_parity[KEY_GROUPS] = {};
    int staged = 0, begun = 0; /* how many tiles have their statistics, and how many a partial dQ */

    __device__ __forceinline__ void add_keys(Accumulator &d_q, int group)
    {
        Shared &shared = block.shared;
        const auto d_scores = shared.d_scores[group].operand<MN_MAJOR>(), keys = shared.keys[group].operand<MN_MAJOR>();
        shared.d_scores_full[group].wait(d_scores_parity[group]);
        d_scores_parity[group] ^= 1;
        pin_registers(d_q);
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < 4; k++)
            wgmma(T{}, d_q, d_scores.step(k), keys.step(k), true);
        wgmma_commit();
        wait_for_wgmma<0>(d_q);
        shared.d_scores_empty[group].arrive();
    }

    __device__ __forceinline__ void take_keys(int key_tile, int begin, int end)
    {
        const SeenQueries seen[KEY_GROUPS] = {block.seen(key_tile), block.seen(key_tile + 1)};
        const int finished = block.seen(key_tile + KEY_GROUPS).begin;
#pragma unroll 1
        for (int tile = begin; tile < end; tile++) {
#pragma unroll 1
            for (; staged <= tile + STATISTICS_AHEAD && staged < block.query_tiles(); staged++)
                stage_statistics<T>(block, staged);
            /* A warp's sums lie in its own rows of the two tiles, so the first tile can also stage its output. */
            SharedTile *sums = block.shared.query_sums[tile];
            const auto at = [&](int n) {
                return (float4 *)sums[n / 4].bytes + (warp_in_group() * 4 + n % 4) * 32 + lane_index();
            };
            Accumulator d_q;
            load_accumulator(d_q, tile < begun, at);
            block.shared.keys_full.wait(keys_parity);
#pragma unroll
            for (int group = 0; group < KEY_GROUPS; group++)
                if (tile >= seen[group].begin && tile < seen[group].end)
                    add_keys(d_q, group);
            if (tile + 1 == end)
                block.shared.keys_empty.arrive();
            if (tile < finished)
                store_gradient<T>(block, PART_QUERY, block.query_at(tile), d_q, sums[0]);
            else
                store_accumulator(d_q, at);
        }
        keys_parity ^= 1;
        begun = end;
    }
};

} // namespace

template <typename T, bool DROPOUT>
static __global__ void __launch_bounds__(THREADS, 1)
    hopper_attention_backward_kernel(const __grid_constant__ Arguments args)
{
    Shared &shared = *(Shared *)aligned_shared_memory();
    const Block block = {args, shared};
    if (threadIdx.x < divide_up(args.op.seq_len, KEY_GROUPS * TILE_TOKENS) * KEY_GROUPS + 1)
        shared.seen[threadIdx.x] = find_seen_queries(block, (int)threadIdx.x);
    for (unsigned i = threadIdx.x; i < sizeof shared.column_sums / sizeof(float2); i += THREADS)
        (&shared.column_sums[0][0][0])[i] = float2{};
    if (threadIdx.x == THREADS - 1)
        start_barriers(shared);
    __syncthreads();

    const int group = warpgroup_index();
    if (group == LOADING_GROUP) {
        release_registers<LOADING_REGISTERS>();
        const unsigned warp = shuffle_from(warp_in_group(), 0);
        if (warp == 0)
            load_tiles(block);
        else if (warp == 1)
            prefetch_queries(block);
    } else if (group == QUERY_GROUP) {
        release_registers<QUERY_REGISTERS>();
        QueryGroup<T> queries = {block};
        block.for_key_pairs([&](int key_tile, int begin, int end) { queries.take_keys(key_tile, begin, end); });
        named_barrier_arrive(1, SUMMING_THREADS);
    } else {
        acquire_registers<KEY_REGISTERS>();
        KeyGroup<T, DROPOUT> keys = {block, group};
        block.for_key_pairs([&](int key_tile, int begin, int end) { keys.take_keys(key_tile + group, begin, end); });
        named_barrier_sync(1, SUMMING_THREADS);
        if (args.gradients.d_bias)
            store_column_sums(block);
    }
}

bool hopper_attention_backward_supports(const Queue *queue, const AttentionOp *op)
{
    const int64_t partials_bytes = (int64_t)op->rows * PART_COUNT * op->heads * HEAD_SIZE * sizeof(float);
    return hopper_attention_supports(queue, op) && (!op->dropout.threshold || op->keep_bits) &&
           (op->seq_len <= OPS_ATTENTION_CHUNK_TOKENS || op->unfinished_sums) && partials_bytes <= QUEUE_SCRATCH_BYTES;
}

void launch_hopper_attention_backward(Queue *queue, const AttentionOp *op, const AttentionGradients *gradients)
{
    Arguments args = {head_tiles(queue, op, op->qkv, PART_COUNT),
                      head_tiles(queue, op, gradients->d_y, 1),
                      *op,
                      *gradients,
                      0,
                      queue->scratch};
    for (; args.first_query < op->seq_len; args.first_query += OPS_ATTENTION_CHUNK_TOKENS) {
        with_attention_types(queue, op, [&](auto element, auto dropout) {
            launch(queue, hopper_attention_backward_kernel<decltype(element), decltype(dropout)::value>,
                   dim3(op->heads, op->rows), THREADS, sizeof(Shared) + TILE_ALIGNMENT, args);
        });
        if (gradients->d_bias)
            launch_add_partials(queue, {{gradients->d_bias}, 1}, op->rows, PART_COUNT * op->heads * HEAD_SIZE);
    }
}
