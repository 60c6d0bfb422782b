/* arena.h: memory planned once. The same code runs twice: without memory to learn the size, then to take addresses. */
#ifndef PRETRAIN_MODEL_ARENA_H
#define PRETRAIN_MODEL_ARENA_H

#include "kernels/ops.h"

typedef struct {
    char *memory; /* NULL while measuring */
    int64_t used_bytes;
    Precision precision;
} Arena;

static inline void *arena_take(Arena *arena, int64_t count, int64_t element_bytes)
{
    const int64_t size_bytes = round_up(count * element_bytes, 256);
    void *taken = arena->memory ? arena->memory + arena->used_bytes : NULL;
    arena->used_bytes += size_bytes;
    return taken;
}

/* A [rows, width] tensor in the back end's precision. */
static inline void *arena_take_tensor(Arena *arena, int64_t rows, int64_t width)
{
    return arena_take(arena, rows * width, precision_bytes(arena->precision));
}

#endif
