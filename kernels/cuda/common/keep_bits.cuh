/* keep_bits.cuh: the layout of the attention dropout mask, which the forward kernels save for the backward ones.
 *
 * AttentionOp.keep_bits is [rows, heads, query tiles, key tiles, 32] words, for tiles of 32 x 32 and a row that is
 * rounded up to 128 tokens. In a tile, the pair (q, k) is in word 4 * (q % 8) + k % 8 / 2, at bit
 * 8 * (k / 8) + 7 - (4 * (k % 2) + q / 8). So word i holds the two lattices (kernels/dropout.h) of mma lane i. A tile
 * in which no query attends to any key need not be written. */
#ifndef PRETRAIN_KERNELS_CUDA_KEEP_BITS_CUH
#define PRETRAIN_KERNELS_CUDA_KEEP_BITS_CUH

#include "kernels/cuda/common/ptx.cuh"
#include "kernels/ops.h"

/* The words of the tile that holds the pair. The next tile of keys follows it. */
__device__ __forceinline__ uint32_t *keep_bits_tile(const AttentionOp &op, int row, int head, int query, int key)
{
    const unsigned tiles = (op.seq_len + 127) / 128 * 4;
    return op.keep_bits + ((int64_t)row * op.heads + head) * (tiles * tiles * 32) +
           ((unsigned)query / 32 * tiles + (unsigned)key / 32) * 32;
}

/* dropout_keeps for a word's four bytes at once. Each answer is its byte's top bit, and the other bits are garbage. */
__device__ __forceinline__ uint32_t keep_flags(uint32_t word, uint32_t threshold)
{
    const uint32_t low_bits_pass = (word & 0x7f7f7f7fu) + (0x80 - threshold % 128) * 0x01010101u;
    const uint32_t needs_both = threshold < 128 ? 0 : ~0u;
    return (word & low_bits_pass) | ((word | low_bits_pass) & ~needs_both);
}

/* A lattice's 16 bits of its word, `odd` being k % 2. */
__device__ __forceinline__ uint32_t keep_bits_of(const RandomBlock &lattice, int odd, uint32_t threshold)
{
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        bits |= keep_flags(lattice.word[i], threshold) >> (4 * odd + i) & 0x80808080u >> (4 * odd + i);
    return bits;
}

/* The lane's word of the 32 x 32 tile of keep bits that starts at (query, key). */
__device__ __forceinline__ uint32_t draw_keep_word(const Dropout &dropout, BatchHeader header, int row, int head,
                                                   int query, int key)
{
    uint32_t word = 0;
#pragma unroll
    for (int odd = 0; odd < 2; odd++)
        word |= keep_bits_of(dropout_attention_block(&dropout, header, row, head, query + threadIdx.x % 32 / 4,
                                                     key + threadIdx.x % 4 * 2 + odd),
                             odd, dropout.threshold);
    return word;
}

/* For a packed pair: each half is all ones if the top bit of its word's byte `byte` is set, and zeros if not. */
__device__ __forceinline__ uint32_t pair_mask(uint32_t first, uint32_t second, int byte)
{
    return permute_bytes(first, second, 0xcc88 + 0x1111 * byte);
}

#endif
