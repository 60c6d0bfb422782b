/* flash_tile.cuh: what the three flash attention kernels share.
 *
 * A block owns 128 tokens of one head of one row, 32 a warp. The tokens that they pair with stream past in tiles of 32
 * through two stages of shared memory, the next one loading while this one is used. Tiles outside the block's spans are
 * never loaded, and a warp skips those outside its own. Owned tokens are queries, or in the last backward kernel keys.
 *
 * A warp's 32 x N matrix of fp32 lives in mma accumulators: lane 4g + t holds the rows g + 8i and the columns
 * 8j + 2t + e. In a 32 x 32 tile that is two of dropout's lattices (kernels/dropout.h), one for each e.
 *
 * With rotary positions, a tile of queries or keys is turned in shared memory as it lands, by the warps that loaded it,
 * and a gradient is turned back in its accumulators. A window only narrows the spans.
 *
 * Tokens past the end of the row are read as copies of the last one. No span reaches them, and they are never stored.
 */
#ifndef PRETRAIN_KERNELS_CUDA_FLASH_TILE_CUH
#define PRETRAIN_KERNELS_CUDA_FLASH_TILE_CUH

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/vector.cuh"

constexpr int TILE = 32, FLASH_WARPS = 4, FLASH_THREADS = 32 * FLASH_WARPS, FLASH_TOKENS = TILE * FLASH_WARPS;

template <int N>
struct Accumulator {
    float fragments[2][N / 8][4];

    __device__ __forceinline__ float &at(int i, int j, int e)
    {
        return fragments[i / 2][j][i % 2 * 2 + e];
    }
};

/* A warp's 32 x K matrix of 16-bit values, as the left side of mma. */
template <int K>
struct Operand {
    uint32_t fragments[2][K / 16][4];
};

/* Calls visit(i, j, e) for each of a lane's 32 entries of a 32 x 32 tile. */
template <typename Visit>
__device__ __forceinline__ void for_entries(Visit visit)
{
#pragma unroll
    for (int j = 0; j < 4; j++)
#pragma unroll
        for (int i = 0; i < 4; i++)
#pragma unroll
            for (int e = 0; e < 2; e++)
                visit(i, j, e);
}

/* Rounds entry(i, j, e) into an operand. Two accumulator fragments side by side have an operand fragment's layout, so
 * nothing moves between lanes. */
template <typename T, typename Entry>
__device__ __forceinline__ Operand<TILE> make_operand(Entry entry)
{
    Operand<TILE> operand;
#pragma unroll
    for (int j = 0; j < 4; j++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            operand.fragments[i / 2][j / 2][j % 2 * 2 + i % 2] = pack_pair(T{}, entry(i, j, 0), entry(i, j, 1));
    return operand;
}

/* One head of the tokens of one row, in global memory. */
template <typename T>
struct HeadTokens {
    T *first;
    int stride, last;

    __device__ __forceinline__ T *at(int token, int vector) const
    {
        return (T *)((char *)first + (unsigned)(2 * ((token < last ? token : last) * stride + 8 * vector)));
    }
};

__device__ __forceinline__ const float *rotary_row(const AttentionOp &op, int token)
{
    return op.rotary + (unsigned)((token < op.seq_len ? token : op.seq_len - 1) * op.head_size);
}

__device__ __forceinline__ void turn_pair(float &x, float &y, float cosine, float sine)
{
    const float old_x = x;
    x = fmaf(x, cosine, -y * sine);
    y = fmaf(y, cosine, old_x * sine);
}

/* 32 tokens of D features in shared memory. A token's 16-byte vectors are permuted by its number, so that the same
 * vector of eight neighbouring tokens falls in eight different groups of banks. */
template <typename T, int D>
struct Tile {
    static_assert(D == 32 || D == 64, "the permutation assumes that 128 bytes hold whole tokens");
    static constexpr int VECTORS = D / 8, TOKEN_BYTES = 2 * D, BYTES = TILE * TOKEN_BYTES;
    unsigned offset; /* in shared memory, a multiple of BYTES */

    static __device__ __forceinline__ Tile number(int index)
    {
        return {(unsigned)index * BYTES};
    }

    /* Vector `vector ^ flip` of token `token + 8 * eights`. With constants for the last two, one register serves a
     * lane's addresses across the tile: `flip` costs an instruction and `eights` nothing. */
    __device__ __forceinline__ char *at(unsigned token, unsigned vector, int flip = 0, int eights = 0) const
    {
        const unsigned own = offset + token * TOKEN_BYTES + (vector ^ token % 8 / (8 / VECTORS)) * 16;
        return shared_memory() + (own ^ flip * 16) + eights * 8 * TOKEN_BYTES;
    }

    /* THREADS threads share the copy, `thread` being this one's number among them. */
    template <int THREADS>
    __device__ __forceinline__ void start_loading(const HeadTokens<T> &from, int first_token, unsigned thread) const
    {
#pragma unroll
        for (int pass = 0; pass < TILE * VECTORS / THREADS; pass++) {
            const unsigned token = thread / VECTORS + pass * (THREADS / VECTORS);
            async_copy_16_bytes(at(token, thread % VECTORS), from.at(first_token + (int)token, thread % VECTORS));
        }
    }

    __device__ __forceinline__ void load_fragment(uint32_t (&fragment)[4], int half, int k) const
    {
        const unsigned lane = threadIdx.x % 32;
        load_matrices(fragment, at(lane % 16, lane / 16, 2 * k, 2 * half));
    }

    __device__ __forceinline__ Operand<D> load_operand() const
    {
        Operand<D> operand;
#pragma unroll
        for (int half = 0; half < 2; half++)
#pragma unroll
            for (int k = 0; k < D / 16; k++)
                load_fragment(operand.fragments[half][k], half, k);
        return operand;
    }

    /* product += (features 16k to 16k + 15 of 32 tokens, as two fragments) times the same features of this tile^T. */
    __device__ __forceinline__ void add_dots(Accumulator<TILE> &product, const uint32_t (&upper)[4],
                                             const uint32_t (&lower)[4], int k) const
    {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            uint32_t b[4];
            load_matrices(b, at(lane % 8 + lane / 16 * 8, lane / 8 % 2, 2 * k, j));
            multiply_pair(product, upper, lower, b, j);
        }
    }

    /* product + a times this tile^T: each of a's tokens dotted with each of these. */
    __device__ __forceinline__ Accumulator<TILE> dots_with(const Operand<D> &a, Accumulator<TILE> product = {}) const
    {
#pragma unroll
        for (int k = 0; k < D / 16; k++)
            add_dots(product, a.fragments[0][k], a.fragments[1][k], k);
        return product;
    }

    /* The same, for a kernel without the registers to hold `a`. */
    __device__ __forceinline__ Accumulator<TILE> dots_with(const Tile &a, Accumulator<TILE> product = {}) const
    {
#pragma unroll
        for (int k = 0; k < D / 16; k++) {
            uint32_t upper[4], lower[4];
            a.load_fragment(upper, 0, k);
            a.load_fragment(lower, 1, k);
            add_dots(product, upper, lower, k);
        }
        return product;
    }

    /* sum += weights times this tile. */
    __device__ __forceinline__ void add_weighted(Accumulator<D> &sum, const Operand<TILE> &weights) const
    {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int k = 0; k < 2; k++) {
#pragma unroll
            for (int j = 0; j < D / 8; j += 2) {
                uint32_t b[4];
                load_matrices_transposed(b, at(lane % 16, lane / 16, j, 2 * k));
                multiply_pair(sum, weights.fragments[0][k], weights.fragments[1][k], b, j);
            }
        }
    }

    /* Stores row g + 8i of `values` times factors[i]. The values pass through this tile, which must be the warp's own,
     * so that global memory gets whole tokens. */
    __device__ __forceinline__ void store(const HeadTokens<T> &to, int first_token, Accumulator<D> &values,
                                          const Floats<4> &factors) const
    {
        const unsigned lane = threadIdx.x % 32;
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 4; i++)
#pragma unroll
            for (int j = 0; j < VECTORS; j++)
                ((uint32_t *)at(lane / 4, 0, j, i))[lane % 4] =
                    pack_pair(T{}, values.at(i, j, 0) * factors.at[i], values.at(i, j, 1) * factors.at[i]);
        __syncwarp();
#pragma unroll
        for (int pass = 0; pass < VECTORS; pass++) {
            const unsigned token = lane / VECTORS + pass * (32 / VECTORS);
            if (first_token + (int)token <= to.last)
                store_16_bytes(to.at(first_token + (int)token, lane % VECTORS),
                               *(const uint4 *)at(token, lane % VECTORS));
        }
    }

  private:
    template <int N>
    static __device__ __forceinline__ void multiply_pair(Accumulator<N> &c, const uint32_t (&upper)[4],
                                                         const uint32_t (&lower)[4], const uint32_t (&b)[4], int j)
    {
        mma(T{}, c.fragments[0][j], upper, b[0], b[1]);
        mma(T{}, c.fragments[1][j], lower, b[0], b[1]);
        mma(T{}, c.fragments[0][j + 1], upper, b[2], b[3]);
        mma(T{}, c.fragments[1][j + 1], lower, b[2], b[3]);
    }
};

/* Dropout's decisions for a lane's entries of one tile. */
struct Keeps {
    RandomBlock lattices[2];
    uint32_t threshold;

    __device__ __forceinline__ bool operator()(int query_eighth, int key_eighth, int e) const
    {
        return dropout_keeps(lattices[e].word[query_eighth], key_eighth, threshold);
    }
};

/* A thread's place in an AttentionOp. Blocks are numbered by (row, head, tokens), so that those which stream the same
 * tiles run together and share them in L2. */
template <typename T, int D, bool ROTARY>
struct FlashThread {
    static constexpr float SCORE_SCALE = D == 64 ? 0.125f : 0.17677669529663688f, EXPONENT_SCALE = SCORE_SCALE * LOG2_E;
    const AttentionOp &op;
    int row, head;
    int warp, lane, first; /* `first` is the warp's first token */
    int stream_begin, stream_end;
    int lane_begin, lane_end; /* the span of token first + lane; empty if the warp lies past the row's end */
    BatchHeader header;

    __device__ __forceinline__ explicit FlashThread(const AttentionOp &attention)
        : op(attention), warp((int)(threadIdx.x / 32)), lane((int)(threadIdx.x % 32)),
          header(op.dropout.threshold ? *op.dropout.header : BatchHeader{})
    {
        const unsigned blocks = (op.seq_len + FLASH_TOKENS - 1) / FLASH_TOKENS, pair = blockIdx.x / blocks;
        row = (int)(pair / op.heads), head = (int)(pair % op.heads);
        const int block_first = (int)(blockIdx.x % blocks) * FLASH_TOKENS;
        first = block_first + warp * TILE;
        /* Both ends of a span only rise along a row. */
        stream_begin = span(block_first).begin / TILE * TILE, stream_end = span(block_first + FLASH_TOKENS - 1).end;
        const Span own = span(first + lane);
        lane_begin = own.begin, lane_end = first < op.seq_len ? own.end : 0;
    }

    __device__ __forceinline__ int clamp(int token) const
    {
        return token < op.seq_len ? token : op.seq_len - 1;
    }

    __device__ __forceinline__ Span span(int token) const
    {
        return attention_span(&op, row, clamp(token));
    }

    /* The token of the lane's row i. */
    __device__ __forceinline__ int own_token(int i) const
    {
        return first + lane / 4 + 8 * i;
    }

    /* Part `part` of a tensor shaped [tokens, parts, heads, D]. */
    __device__ __forceinline__ HeadTokens<T> tokens_of(const void *tensor, int part = 0, int parts = 1) const
    {
        const int stride = parts * op.heads * D;
        return {(T *)tensor + (int64_t)row * op.seq_len * stride + (part * op.heads + head) * D, stride,
                op.seq_len - 1};
    }

    /* In a tensor shaped [rows, heads, seq_len]. */
    __device__ __forceinline__ float *statistic(float *tensor, int token) const
    {
        return tensor + ((int64_t)row * op.heads + head) * op.seq_len + (unsigned)clamp(token);
    }

    /* A row's four lanes all hold its value, so lane 4g + t stores that of row g + 8t. */
    __device__ __forceinline__ void store_statistics(float *tensor, Floats<4> values) const
    {
        const float low = lane & 1 ? values.at[1] : values.at[0], high = lane & 1 ? values.at[3] : values.at[2];
        if (own_token(lane % 4) < op.seq_len)
            *statistic(tensor, own_token(lane % 4)) = lane & 2 ? high : low;
    }

    /* What a tile's scores start from: -infinity for pairs from different examples, else 0. Masking first leaves no
     * branch between the products and the arithmetic on them, so the compiler can interleave the two. */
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

    /* Computed without dropout too, when all is kept: it hides behind the products, where a branch would not. */
    __device__ __forceinline__ Keeps keeps(int tile_first, bool owns_keys) const
    {
        Keeps decisions = {{}, op.dropout.threshold};
#pragma unroll
        for (int e = 0; e < 2; e++) {
            const int own = own_token(0), other = tile_first + lane % 4 * 2 + e;
            decisions.lattices[e] = dropout_attention_block(&op.dropout, header, row, head, owns_keys ? other : own,
                                                            owns_keys ? own : other);
        }
        return decisions;
    }

    static __device__ __forceinline__ int stage_of(int tile_first)
    {
        return (int)((unsigned)tile_first / TILE % 2);
    }

    /* A lane holds both features of each of its pairs. */
    __device__ __forceinline__ void turn_back(Accumulator<D> &gradient) const
    {
#pragma unroll
        for (int i = 0; i < (ROTARY ? 4 : 0); i++) {
            const float2 *angles = (const float2 *)rotary_row(op, own_token(i)) + lane % 4;
#pragma unroll
            for (int j = 0; j < D / 16; j++) {
                const float2 cosines = angles[4 * j], sines = angles[4 * j + D / 4];
                turn_pair(gradient.at(i, j, 0), gradient.at(i, j + D / 16, 0), cosines.x, -sines.x);
                turn_pair(gradient.at(i, j, 1), gradient.at(i, j + D / 16, 1), cosines.y, -sines.y);
            }
        }
    }

    /* Starts the first tile's loads, and waits for them and for any that the caller started. `own` is the warp's tile
     * of queries or keys, and streamed(stage) the tile of the others. */
    template <typename Load, typename Streamed>
    __device__ __forceinline__ void prime(Load start_loading, Tile<T, D>, Streamed) const
    {
        start_loading(stream_begin, stage_of(stream_begin));
        async_wait();
        __syncthreads();
    }

    /* After `prime`: calls use(tile_first, stage) for each tile that the warp needs. The one barrier a tile both
     * publishes the next stage and frees this one. */
    template <typename Load, typename Streamed, typename Use>
    __device__ __forceinline__ void stream(Load start_loading, Streamed, Use use) const
    {
#pragma unroll 1
        for (int tile_first = stream_begin; tile_first < stream_end; tile_first += TILE) {
            const int stage = stage_of(tile_first);
            if (tile_first + TILE < stream_end)
                start_loading(tile_first + TILE, stage ^ 1);
            if (warp_any(tile_first < lane_end && tile_first + TILE > lane_begin))
                use(tile_first, stage);
            async_wait();
            __syncthreads();
        }
    }
};

template <int SIZE, bool TURNS>
struct HeadKind {
    static constexpr int D = SIZE;
    static constexpr bool ROTARY = TURNS;
};

/* Calls body(T{}, HeadKind<D, ROTARY>{}, blocks) for an operation that flash_attention_serves. */
template <typename Body>
static void with_flash_types(const Queue *queue, const AttentionOp *op, Body body)
{
    const unsigned blocks = blocks_for(op->seq_len, FLASH_TOKENS) * op->heads * op->rows;
    const auto with_kind = [&](auto element) {
        if (op->head_size == 64)
            op->rotary ? body(element, HeadKind<64, true>{}, blocks) : body(element, HeadKind<64, false>{}, blocks);
        else
            op->rotary ? body(element, HeadKind<32, true>{}, blocks) : body(element, HeadKind<32, false>{}, blocks);
    };
    queue->precision == PRECISION_BF16 ? with_kind(Bf16{}) : with_kind(Fp16{});
}

#endif
