/* chunk.h: SIMD on sixteen bytes of text, with the compiler's vector extensions. A comparison gives 0xFF in each byte
 * where it is true. */
#ifndef PRETRAIN_UTIL_CHUNK_H
#define PRETRAIN_UTIL_CHUNK_H

#include <stdint.h>
#include <string.h>

enum { CHUNK_BYTES = 16 };

typedef uint8_t Chunk __attribute__((vector_size(CHUNK_BYTES)));
typedef uint64_t ChunkHalves __attribute__((vector_size(CHUNK_BYTES)));

static inline Chunk chunk_load(const void *bytes)
{
    Chunk chunk;
    memcpy(&chunk, bytes, sizeof chunk);
    return chunk;
}

/* The index of the first byte that is not zero, or CHUNK_BYTES. It has no branch, since none would be predicted. */
static inline int chunk_first_set(Chunk chunk)
{
    const uint64_t low = ((ChunkHalves)chunk)[0], high = ((ChunkHalves)chunk)[1], top = 1ull << 63;
    const int in_low = __builtin_ctzll(low | top) / 8 + (low == 0),
              in_high = __builtin_ctzll(high | top) / 8 + (high == 0);
    return in_low + (in_high & -(low == 0));
}

#endif
