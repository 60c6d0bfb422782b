/* attention_tile.cuh: what Hopper's attention kernels share.
 *
 * A tile is 64 tokens of one head, or 64 x 64 scores. A warpgroup owns a tile of tokens, and the tiles on the other
 * side of the attention matrix are streamed through shared memory. In a wgmma accumulator, lane 4g + t of warp w holds
 * the rows 16w + g + 8i and the columns 8j + 2t + e, at index 4j + 2i + e.
 *
 * TMA reads tokens past the end of a row as zeros. Their spans are empty, and they are never stored. */
#ifndef PRETRAIN_KERNELS_CUDA_HOPPER_ATTENTION_TILE_CUH
#define PRETRAIN_KERNELS_CUDA_HOPPER_ATTENTION_TILE_CUH

#include "kernels/cuda/common/keep_bits.cuh"
#include "kernels/cuda/common/output.cuh"
#include "kernels/cuda/hopper/pipeline.cuh"
#include "kernels/cuda/hopper/wgmma.cuh"

constexpr int HEAD_SIZE = 64, TILE_TOKENS = 64;
constexpr float SCORE_SCALE = 0.125f, EXPONENT_SCALE = SCORE_SCALE * LOG2_E;

enum Part { PART_QUERY, PART_KEY, PART_VALUE, PART_COUNT };

using Accumulator = float[32];
/* A tile of 16-bit values in registers, as the A operand of four wgmmas along k. */
using Fragments = uint32_t[4][4];

struct alignas(TILE_ALIGNMENT) SharedTile {
    char bytes[TILE_TOKENS * TILE_ROW_BYTES];

    template <Major MAJOR>
    __device__ __forceinline__ SharedOperand<MAJOR> operand() const
    {
        return SharedOperand<MAJOR>::at(shared_address(bytes));
    }

    /* Features 8 * vector to 8 * vector + 7 of a token. */
    template <typename T>
    __device__ __forceinline__ Packed<T> load(unsigned token, unsigned vector) const
    {
        const uint4 v = *(const uint4 *)(bytes + tile_offset(token, 16 * vector));
        return {{v.x, v.y, v.z, v.w}};
    }
};

__device__ __forceinline__ void load_tile(SharedTile &tile, const CUtensorMap &map, int row, int first_token, int head,
                                          Mbarrier &barrier)
{
    tma_load(shared_address(tile.bytes), map, row, first_token, head * HEAD_SIZE, barrier.address());
}

/* ---- Spans. ---- */

__device__ __forceinline__ Span span_or_empty(const AttentionOp &op, int row, int token)
{
    return token < op.seq_len ? attention_span(&op, row, token) : Span{(uint16_t)op.seq_len, (uint16_t)op.seq_len};
}

/* The tiles that a run of tokens attends to, from the spans of its first and last. */
struct TileRange {
    int begin, end;

    __device__ __forceinline__ TileRange(Span first, Span last)
    {
        /* The shuffles tell the compiler that the value is warp-uniform, so that loops count in uniform registers. */
        end = shuffle_from((last.end + TILE_TOKENS - 1) / TILE_TOKENS, 0);
        begin = shuffle_from(first.begin < last.end ? first.begin / TILE_TOKENS : end, 0);
    }

    __device__ __forceinline__ bool holds(int tile) const
    {
        return tile >= begin && tile < end;
    }
};

/* Sets to -infinity the scores whose column lies outside their row's span. Most tiles have none. */
__device__ __forceinline__ void mask_scores(Accumulator &scores, const Span (&spans)[2], int tile)
{
    const int first = tile * TILE_TOKENS;
    if (!warp_any(first < spans[1].begin || first + TILE_TOKENS > spans[0].end))
        return;
    const auto bits_from = [](int bit) { return __funnelshift_lc(0, ~0u, max(bit, 0)); };
#pragma unroll
    for (int i = 0; i < 2; i++) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int column = first + 32 * half + (int)lane_index() % 4 * 2;
            const uint32_t seen = bits_from(spans[i].begin - column) & ~bits_from(spans[i].end - column);
#pragma unroll
            for (int n = 0; n < 8; n++)
                if (!(seen >> (n / 2 * 8 + n % 2) & 1))
                    scores[16 * half + n / 2 * 4 + 2 * i + n % 2] = -INFINITY;
        }
    }
}

/* ---- Matmuls. Each is its own wgmma commit group. ---- */

/* d = a b^T: each of a's tokens dotted with each of b's. */
template <typename T>
__device__ __forceinline__ void start_dots(Accumulator &d, const SharedTile &a, const SharedTile &b)
{
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < 4; k++)
        wgmma(T{}, d, a.operand<K_MAJOR>().step(k), b.operand<K_MAJOR>().step(k), k > 0);
    wgmma_commit();
}

/* d += weights b. The weights' registers are in use until the wgmma completes. */
template <typename T>
__device__ __forceinline__ void start_weighted_sum(Accumulator &d, Fragments &weights, const SharedTile &b)
{
#pragma unroll
    for (int k = 0; k < 4; k++)
        pin_registers(weights[k]);
    pin_registers(d);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < 4; k++)
        wgmma(T{}, d, weights[k], b.operand<MN_MAJOR>().step(k), true);
    wgmma_commit();
}

/* Waits until at most PENDING commit groups are in flight. The one that writes `d` must not be among them. */
template <int PENDING>
__device__ __forceinline__ void wait_for_wgmma(Accumulator &d)
{
    wgmma_wait<PENDING>();
    pin_registers(d);
}

/* ---- Results. ---- */

/* Rounds the values, and ANDs each packed pair with mask(i, j). Nothing moves between lanes. */
template <typename T, typename Mask>
__device__ __forceinline__ void pack_fragments(Fragments &to, const Accumulator &values, Mask mask)
{
#pragma unroll
    for (int n = 0; n < 16; n++)
        to[n / 4][n % 4] = pack_pair(T{}, values[2 * n], values[2 * n + 1]) & mask(n % 2, n / 2);
}

template <typename T>
__device__ __forceinline__ void pack_fragments(Fragments &to, const Accumulator &values)
{
    pack_fragments<T>(to, values, [](int, int) { return ~0u; });
}

/* Each warp writes its own 16 rows. */
__device__ __forceinline__ void store_fragments(SharedTile &tile, const Fragments &fragments)
{
    const uint32_t own = tile_offset(16 * warp_in_group() + lane_index() % 16, lane_index() / 16 * 16);
#pragma unroll
    for (int k = 0; k < 4; k++)
        store_matrices(shared_address(tile.bytes) + (own ^ 32 * k), fragments[k]);
}

__device__ __forceinline__ void scale_rows(Accumulator &values, float first_factor, float second_factor)
{
#pragma unroll
    for (int n = 0; n < 32; n++)
        values[n] *= n / 2 % 2 ? second_factor : first_factor;
}

/* Rounds the values and passes them through the warp's rows of `staging`, so that eight lanes hold a whole token. Calls
 * use(offset, vector) for features 8 * (lane % 8) onwards of the first `tokens` tokens, which lie `stride` apart. */
template <typename T, typename Use>
__device__ __forceinline__ void for_result_vectors(const Accumulator &values, SharedTile &staging, int tokens,
                                                   int stride, Use use)
{
    Fragments rounded;
    pack_fragments<T>(rounded, values);
    __syncwarp();
    store_fragments(staging, rounded);
    __syncwarp();
    const unsigned first = 16 * warp_in_group() + lane_index() / 8, vector = lane_index() % 8;
    Packed<T> vectors[4];
#pragma unroll
    for (int n = 0; n < 4; n++)
        vectors[n] = staging.load<T>(first + 4 * n, vector);
#pragma unroll
    for (int n = 0; n < 4; n++)
        if ((int)first + 4 * n < tokens)
            use((first + 4 * n) * stride + 8 * vector, vectors[n]);
}

/* ---- Launching. ---- */

/* The tensor map of a tensor shaped [rows, seq_len, parts, heads, HEAD_SIZE]. Head h of part p has the index
 * p * heads + h. */
static inline CUtensorMap head_tiles(Queue *queue, const AttentionOp *op, const void *tensor, int parts)
{
    return tensor_map(queue, tensor, 2, op->rows, op->seq_len, (int64_t)parts * op->heads * HEAD_SIZE, TILE_TOKENS);
}

#endif
