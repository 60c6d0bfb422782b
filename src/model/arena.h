/* arena.h: memory planned once. The same code runs twice: without memory to learn the size, then to take addresses. */
#ifndef PRETRAIN_MODEL_ARENA_H
#define PRETRAIN_MODEL_ARENA_H

#include "kernels/ops.h"

typedef struct {
    char *memory; /* NULL while measuring */
    int64_t used_bytes;
    Precision precision;
    /* A stretch that is taken already, but idle for as long as the next tensors live. Those that fit go there. */
    int64_t loan_begin, loan_end;
} Arena;

static inline void *arena_take(Arena *arena, int64_t count, int64_t element_bytes)
{
    const int64_t size_bytes = round_up(count * element_bytes, 256);
    int64_t *next = arena->loan_begin + size_bytes < arena->loan_end ? &arena->loan_begin : &arena->used_bytes;
    void *taken = arena->memory ? arena->memory + *next : NULL;
    *next += size_bytes;
    return taken;
}

/* A [rows, width] tensor in the back end's precision. */
static inline void *arena_take_tensor(Arena *arena, int64_t rows, int64_t width)
{
    return arena_take(arena, rows * width, precision_bytes(arena->precision));
}

#endif
