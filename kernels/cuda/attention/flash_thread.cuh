/* flash_thread.cuh: how the three flash attention kernels divide their work among threads.
 *
 * A block owns some tokens of one head of one row, 32 per warp. These are queries, except in the dK and dV kernel,
 * where they are keys. The tokens on the other side of the attention matrix are streamed through shared memory in
 * double-buffered tiles of 32. Tiles outside the block's spans are never loaded, and a warp skips those outside its
 * own. A sliding window only narrows the spans.
 *
 * Tokens past the end of the row are read as copies of the last one. No span includes them, and they are never
 * stored. */
#ifndef PRETRAIN_KERNELS_CUDA_FLASH_THREAD_CUH
#define PRETRAIN_KERNELS_CUDA_FLASH_THREAD_CUH

#include "kernels/cuda/attention/flash_tile.cuh"
#include "kernels/cuda/common/columns.cuh"
#include "kernels/cuda/common/keep_bits.cuh"
#include "kernels/cuda/common/output.cuh"

constexpr int STAGE_TILES = 4;

/* With LISTED, only the wanted queries (AttentionOp.wanted) are computed. Queries, and the rows of their keep bits, are
 * then numbered by their index in the list of wanted tokens. */
template <int HEAD_SIZE, int BLOCK_WARPS = 4, bool LISTS = false>
struct FlashKind {
    static constexpr int D = HEAD_SIZE, WARPS = BLOCK_WARPS, THREADS = 32 * WARPS, BLOCKS = 8 / WARPS;
    static constexpr bool LISTED = LISTS;
};

/* A row's list has two parts: its wanted tokens, padded to seq_len by repeating the last one; then, for each position
 * from 0 to seq_len, the number of wanted tokens before it. */
PORTABLE int wanted_list_length(int seq_len)
{
    return 2 * seq_len + 2;
}

struct FlashArguments {
    AttentionOp op;
    AttentionGradients gradients;
    int first_row;   /* of this launch; `partials` and `lists` start at this row */
    float *partials; /* [rows, warps per row, 3 * width]: the column sums of d_qkv */
    uint16_t *lists;
    bool stages_overlay; /* the stages reuse the warps' own tiles, once those are in registers */
};

/* flash_wanted.cu */
void launch_list_wanted(Queue *queue, const FlashArguments &args, int rows);

/* Maps a number to a token of the row: directly, or with LISTED through the list. */
template <bool LISTED>
struct TokenOrder {
    int last;
    const uint16_t *list;

    __device__ __forceinline__ int operator[](int number) const
    {
        const int clamped = number < last ? number : last;
        return LISTED ? list[clamped] : clamped;
    }
};

/* One head of those tokens, in global memory. */
template <typename T, bool LISTED>
struct HeadTokens {
    const T *first;
    int stride;
    TokenOrder<LISTED> order;

    __device__ __forceinline__ const T *at(int number, int vector) const
    {
        return (const T *)((const char *)first + (unsigned)(2 * (order[number] * stride + 8 * vector)));
    }
};

enum Ownership { OWNS_QUERIES, OWNS_KEYS };

/* A thread's position in an AttentionOp. Blocks are numbered by (row, head, tokens), so that those which stream the
 * same tiles run together and share them in L2. */
template <typename T, typename Kind, bool DROPOUT, Ownership OWNS>
struct FlashThread {
    static constexpr int D = Kind::D, BLOCK_TOKENS = TILE * Kind::WARPS;
    static constexpr bool LISTED = Kind::LISTED, OWNS_LISTED = LISTED && OWNS == OWNS_QUERIES;
    static constexpr float SCORE_SCALE = D == 64 ? 0.125f : 0.17677669529663688f, EXPONENT_SCALE = SCORE_SCALE * LOG2_E;
    using Shared = Tile<T, D>;

    const FlashArguments &args;
    const AttentionOp &op = args.op;
    const unsigned blocks = (op.seq_len + BLOCK_TOKENS - 1) / BLOCK_TOKENS; /* of a head */
    const int launch_row = (int)(blockIdx.x / blocks / op.heads), row = args.first_row + launch_row;
    const int head = (int)(blockIdx.x / blocks % op.heads), warp = (int)(threadIdx.x / 32),
              lane = (int)threadIdx.x % 32;
    const int block_first = (int)(blockIdx.x % blocks) * BLOCK_TOKENS, first = block_first + warp * TILE;

    const uint16_t *list = LISTED ? args.lists + (int64_t)launch_row * wanted_list_length(op.seq_len) : nullptr;
    const TokenOrder<LISTED> queries = {op.seq_len - 1, list};
    const TokenOrder<OWNS_LISTED> owned = {op.seq_len - 1, list};
    const int owned_count = OWNS_LISTED ? wanted_before(op.seq_len) : op.seq_len;
    const bool block_is_idle = OWNS_LISTED && block_first >= owned_count;

    /* Neither end of a span decreases along a row. */
    const int stream_begin = span(block_first).begin / TILE * TILE,
              stream_end = span(block_first + BLOCK_TOKENS - 1).end;
    const int lane_begin = span(first + lane).begin;
    /* A key past the end of the row gets an empty span, or it would add to the queries' gradients. */
    const int lane_end = first + (OWNS == OWNS_KEYS ? lane : 0) < owned_count ? span(first + lane).end : 0;
    const BatchHeader header = DROPOUT ? *op.dropout.header : BatchHeader{};

    __device__ __forceinline__ explicit FlashThread(const FlashArguments &arguments) : args(arguments) {}

    __device__ __forceinline__ uint16_t wanted_before(int token) const
    {
        return list[op.seq_len + token];
    }

    /* The span of an owned token, in the numbering of the streamed tokens. */
    __device__ __forceinline__ Span span(int number) const
    {
        const Span tokens = attention_span(&op, row, owned[number]);
        return LISTED && OWNS == OWNS_KEYS ? Span{wanted_before(tokens.begin), wanted_before(tokens.end)} : tokens;
    }

    /* The number of the lane's row i. */
    __device__ __forceinline__ int own_number(int i) const
    {
        return first + lane / 4 + 8 * i;
    }

    /* Where the head starts in part `part` of a tensor shaped [tokens, parts, heads, D]. */
    __device__ __forceinline__ int64_t head_start(int part, int parts) const
    {
        return (int64_t)row * op.seq_len * (parts * op.heads * D) + (part * op.heads + head) * D;
    }

    __device__ __forceinline__ HeadTokens<T, LISTED> queries_of(const void *tensor, int part = 0, int parts = 1) const
    {
        return {(const T *)tensor + head_start(part, parts), parts * op.heads * D, queries};
    }

    __device__ __forceinline__ HeadTokens<T, false> keys_of(const void *tensor, int part, int parts) const
    {
        return {(const T *)tensor + head_start(part, parts), parts * op.heads * D, {op.seq_len - 1, nullptr}};
    }

    /* A query's entry in a tensor shaped [rows, heads, seq_len]. */
    __device__ __forceinline__ float *statistic(float *tensor, int number) const
    {
        return tensor + ((int64_t)row * op.heads + head) * op.seq_len + (unsigned)queries[number];
    }

    /* A row's four lanes all hold its value, so lane 4g + t stores that of row g + 8t. */
    __device__ __forceinline__ void store_statistics(float *tensor, Floats<4> values) const
    {
        const float low = lane & 1 ? values.at[1] : values.at[0], high = lane & 1 ? values.at[3] : values.at[2];
        if (own_number(lane % 4) < owned_count)
            *statistic(tensor, own_number(lane % 4)) = lane & 2 ? high : low;
    }

    /* Tile::for_result_vectors, calling use(offset in the tensor, vector) for the tokens that exist. */
    template <typename Use>
    __device__ __forceinline__ void for_results(Shared staging, Accumulator<D> &values, const Floats<4> &factors,
                                                int part, int parts, Use use) const
    {
        const int64_t start = head_start(part, parts);
        staging.for_result_vectors(values, factors, [&](int token, int vector, const Packed<T> &rounded) {
            if (first + token < owned_count)
                use(start + (unsigned)(owned[first + token] * (parts * op.heads * D) + 8 * vector), rounded);
        });
    }

    /* Whether the span of any of the warp's tokens overlaps the tile. */
    __device__ __forceinline__ bool overlaps(int tile_first) const
    {
        return warp_any(tile_first < lane_end && tile_first + TILE > lane_begin);
    }

    /* The additive mask that initialises a tile's scores: -infinity for pairs from different examples, else 0. Masking
     * first leaves no branch between the mma instructions and the arithmetic on their results, so the compiler can
     * interleave the two. */
    __device__ __forceinline__ Accumulator<TILE> mask(int tile_first) const
    {
        Accumulator<TILE> start = {};
        if (!warp_any(tile_first < lane_begin || tile_first + TILE > lane_end))
            return start;
        int from[4], to[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            from[i] = shuffle_from(lane_begin - tile_first, lane / 4 + 8 * i) - lane % 4 * 2;
            to[i] = shuffle_from(lane_end - tile_first, lane / 4 + 8 * i) - lane % 4 * 2;
        }
        for_entries([&](int i, int j, int e) {
            start.at(i, j, e) = 8 * j + e >= from[i] && 8 * j + e < to[i] ? 0 : -INFINITY;
        });
        return start;
    }

    /* The lane's word of keep bits for the warp's tokens and a streamed tile. */
    __device__ __forceinline__ uint32_t *keep_bits(int tile_first) const
    {
        return keep_bits_tile(op, row, head, OWNS == OWNS_KEYS ? tile_first : first,
                              OWNS == OWNS_KEYS ? first : tile_first) +
               lane;
    }

    /* Generates that word. Listed queries are not consecutive, so each lies in a different dropout lattice and needs
     * its own Philox calls. */
    __device__ __forceinline__ uint32_t draw_keep_bits(int tile_first) const
    {
        const int first_query = OWNS == OWNS_KEYS ? tile_first : first, key = OWNS == OWNS_KEYS ? first : tile_first;
        if constexpr (!LISTED)
            return draw_keep_word(op.dropout, header, row, head, first_query, key);
        uint32_t bits = 0;
#pragma unroll 1
        for (int i = 0; i < 4; i++) {
            const int query = queries[first_query + lane / 4 + 8 * i];
#pragma unroll
            for (int e = 0; e < 2; e++) {
                const RandomBlock block =
                    dropout_attention_block(&op.dropout, header, row, head, query, key + lane % 4 * 2 + e);
                const uint32_t word = query & 16 ? (query & 8 ? block.word[3] : block.word[2])
                                                 : (query & 8 ? block.word[1] : block.word[0]);
                bits |= (keep_flags(word, op.dropout.threshold) & 0x80808080u) >> (4 * e + i);
            }
        }
        return bits;
    }

    /* The main loop. Calls use(tile_first, a's tile, b's tile, ahead(tile_first)) for each tile that the warp needs.
     * `ahead` is called one tile early, to hide the latency of its loads. ready() is called once before the loop, when
     * the caller's own loads have completed. The stages start at shared tile `first_stage`; 0 makes them reuse the
     * caller's tiles. One barrier per tile both publishes the next stage and frees the current one.
     *
     * Without cp.async, the next tiles are prefetched into registers if HAS_SPARE_REGISTERS, and otherwise into L2. */
    template <bool HAS_SPARE_REGISTERS, typename Source, typename Ahead, typename Ready, typename Use>
    __device__ __forceinline__ void stream(int first_stage, const Source &a, const Source &b, Ahead ahead, Ready ready,
                                           Use use) const
    {
        constexpr bool STAGES_IN_REGISTERS = HAS_SPARE_REGISTERS && !COPIES_ARE_ASYNC;
        const auto stage = [&](int tile_first, int which) {
            return Shared::number(first_stage + (int)((unsigned)tile_first / TILE % 2 * 2) + which);
        };
        const auto start_loading = [&](int tile_first) {
            stage(tile_first, 0).template start_loading<Kind::THREADS>(a, tile_first, threadIdx.x);
            stage(tile_first, 1).template start_loading<Kind::THREADS>(b, tile_first, threadIdx.x);
        };
        const auto prefetch = [&](int tile_first) {
            if (!COPIES_ARE_ASYNC && !STAGES_IN_REGISTERS && warp < 2 && tile_first < stream_end)
                prefetch_to_l2(warp ? b.at(tile_first + lane, 0) : a.at(tile_first + lane, 0));
        };
        auto next = ahead(stream_begin);
        prefetch(stream_begin + TILE);
        if (first_stage)
            start_loading(stream_begin);
        else
            prefetch(stream_begin);
        wait_for_loads();
        ready();
        if (!first_stage) {
            __syncthreads();
            start_loading(stream_begin);
            wait_for_loads();
        }
#pragma unroll 1
        for (int tile_first = stream_begin; tile_first < stream_end; tile_first += TILE) {
            const int following = tile_first + TILE;
            const auto now = next;
            uint4 held[2][TILE * Shared::VECTORS / Kind::THREADS] = {};
            if (following < stream_end) {
                next = ahead(following);
                prefetch(following + TILE);
                if constexpr (STAGES_IN_REGISTERS)
                    Shared::template for_vectors<Kind::THREADS>(threadIdx.x, [&](int pass, int token, int vector) {
                        held[0][pass] = load_16_bytes(a.at(following + token, vector));
                        held[1][pass] = load_16_bytes(b.at(following + token, vector));
                    });
                else
                    start_loading(following);
            }
            if (overlaps(tile_first))
                use(tile_first, stage(tile_first, 0), stage(tile_first, 1), now);
            if (STAGES_IN_REGISTERS && following < stream_end)
                Shared::template for_vectors<Kind::THREADS>(threadIdx.x, [&](int pass, int token, int vector) {
                    *(uint4 *)stage(following, 0).at(token, vector) = held[0][pass];
                    *(uint4 *)stage(following, 1).at(token, vector) = held[1][pass];
                });
            wait_for_loads();
        }
    }

    static __device__ __forceinline__ void wait_for_loads()
    {
        async_wait();
        __syncthreads();
    }
};

/* Calls body(T{}, std::bool_constant<DROPOUT>{}, blocks, arguments) for groups of rows whose lists and partial sums fit
 * the scratch memory, and reduces those sums into d_bias. */
template <typename Kind, typename Body>
static void for_flash_launches(Queue *queue, const AttentionOp *op, AttentionGradients gradients, Body body)
{
    const int blocks = (int)blocks_for(op->seq_len, TILE * Kind::WARPS), width = 3 * op->heads * Kind::D;
    const int64_t partials = gradients.d_bias ? (int64_t)blocks * Kind::WARPS * width : 0;
    const int64_t row_bytes = 4 * partials + (Kind::LISTED ? 2 * wanted_list_length(op->seq_len) : 0);
    const int max_rows = (int)(QUEUE_SCRATCH_BYTES / max_i64(row_bytes, 1));
    for (int first_row = 0; first_row < op->rows; first_row += max_rows) {
        const int rows = (int)min_i64(op->rows - first_row, max_rows);
        const FlashArguments args = {
            *op, gradients, first_row, queue->scratch, (uint16_t *)(queue->scratch + rows * partials), queue->sm < 80};
        if (Kind::LISTED)
            launch_list_wanted(queue, args, rows);
        with_attention_types(
            queue, op, [&](auto element, auto dropout) { body(element, dropout, blocks * op->heads * rows, args); });
        if (gradients.d_bias)
            launch_add_partials(queue, {{gradients.d_bias}, 1}, rows * blocks * Kind::WARPS, width);
    }
}

#endif
