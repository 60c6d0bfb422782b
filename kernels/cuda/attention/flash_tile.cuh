/* flash_tile.cuh: tiles of 32 tokens, in shared memory and in a warp's registers, and their matmuls with mma.
 *
 * A warp's 32 x N matrix of fp32 lives in mma accumulators: lane 4g + t holds the rows g + 8i and the columns
 * 8j + 2t + e. In a 32 x 32 tile that is two of dropout's lattices (kernels/dropout.h), one for each e. */
#ifndef PRETRAIN_KERNELS_CUDA_FLASH_TILE_CUH
#define PRETRAIN_KERNELS_CUDA_FLASH_TILE_CUH

#include "kernels/cuda/common/vector.cuh"

constexpr int TILE = 32;

template <int N>
struct Accumulator {
    float fragments[2][N / 8][4];

    __device__ __forceinline__ float &at(int i, int j, int e)
    {
        return fragments[i / 2][j][i % 2 * 2 + e];
    }
};

/* A warp's 32 x K matrix of 16-bit values, as mma's A operand. */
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

/* Rounds the values into an operand, and ANDs each packed pair with mask(i, j). Two accumulator fragments side by side
 * have an operand fragment's layout, so nothing moves between lanes. */
template <typename T, typename Mask>
__device__ __forceinline__ Operand<TILE> make_operand(Accumulator<TILE> &values, Mask mask)
{
    Operand<TILE> operand;
#pragma unroll
    for (int j = 0; j < 4; j++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            operand.fragments[i / 2][j / 2][j % 2 * 2 + i % 2] =
                pack_pair(T{}, values.at(i, j, 0), values.at(i, j, 1)) & mask(i, j);
    return operand;
}

template <typename T>
__device__ __forceinline__ Operand<TILE> make_operand(Accumulator<TILE> &values)
{
    return make_operand<T>(values, [](int, int) { return ~0u; });
}

/* 32 tokens of D features in shared memory. A token's 16-byte vectors are swizzled by its number, so that the same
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

    /* Vector `vector ^ flip` of token `token + 8 * eights`. When the last two are constants, one register covers all of
     * a lane's addresses in the tile: `flip` costs one instruction and `eights` none. */
    __device__ __forceinline__ char *at(unsigned token, unsigned vector, int flip = 0, int eights = 0) const
    {
        const unsigned own = offset + token * TOKEN_BYTES + (vector ^ token % 8 / (8 / VECTORS)) * 16;
        return shared_memory() + (own ^ flip * 16) + eights * 8 * TOKEN_BYTES;
    }

    /* THREADS threads share the tile, `thread` being this one's number among them. Calls visit(pass, token, vector)
     * for each of its vectors. */
    template <int THREADS, typename Visit>
    static __device__ __forceinline__ void for_vectors(unsigned thread, Visit visit)
    {
#pragma unroll
        for (int pass = 0; pass < TILE * VECTORS / THREADS; pass++)
            visit(pass, (int)(thread / VECTORS) + pass * (THREADS / VECTORS), (int)(thread % VECTORS));
    }

    /* from.at(token, vector) is an address in global memory. */
    template <int THREADS, typename Source>
    __device__ __forceinline__ void start_loading(const Source &from, int first_token, unsigned thread) const
    {
        for_vectors<THREADS>(thread, [&](int, int token, int vector) {
            async_copy_16_bytes(at(token, vector), from.at(first_token + token, vector));
        });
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

    __device__ __forceinline__ void store_operand(const Operand<D> &operand) const
    {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < 4; i++)
#pragma unroll
            for (int j = 0; j < VECTORS; j++)
                ((uint32_t *)at(lane / 4, 0, j, i))[lane % 4] = operand.fragments[i / 2][j / 2][j % 2 * 2 + i % 2];
    }

    /* The transpose of the first 32 features: [feature, token]. */
    __device__ __forceinline__ Operand<TILE> load_transposed_operand() const
    {
        const unsigned lane = threadIdx.x % 32;
        Operand<TILE> operand;
#pragma unroll
        for (int half = 0; half < 2; half++)
#pragma unroll
            for (int k = 0; k < 2; k++)
                load_matrices_transposed(operand.fragments[half][k],
                                         at(lane % 8 + lane / 16 * 8, lane / 8 % 2, 2 * half, 2 * k));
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

    /* Rounds row g + 8i of `values` times factors[i], and calls use(token, vector, its values) for the lane's share.
     * The values are staged through this tile, which must be the warp's own, so that global stores are coalesced over
     * whole tokens. */
    template <typename Use>
    __device__ __forceinline__ void for_result_vectors(Accumulator<D> &values, const Floats<4> &factors, Use use) const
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
        for_vectors<32>(lane, [&](int, int token, int vector) {
            const uint4 v = *(const uint4 *)at(token, vector);
            use(token, vector, Packed<T>{{v.x, v.y, v.z, v.w}});
        });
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

#endif
