/* batch.c: the layout of a micro-batch and the indices derived from its tokens. */
#include "kernels/batch.h"

#include <string.h>

enum { ARRAY_ALIGNMENT_BYTES = 128, TOKEN_ARRAYS = 2 * LOOKUP_COUNT + 2, SLOT_ARRAYS = 2, RADIX_BITS = 11 };

_Static_assert(sizeof(Span) == sizeof(int32_t), "all arrays have four-byte entries");

static int64_t array_bytes(int64_t entries)
{
    return round_up(entries * (int64_t)sizeof(int32_t), ARRAY_ALIGNMENT_BYTES);
}

int64_t batch_size_bytes(BatchShape shape)
{
    return ARRAY_ALIGNMENT_BYTES + TOKEN_ARRAYS * array_bytes(batch_tokens(shape)) +
           SLOT_ARRAYS * array_bytes(batch_slots(shape));
}

static void *take_array(char **cursor, int64_t entries)
{
    void *array = *cursor;
    *cursor += array_bytes(entries);
    return array;
}

Batch batch_view(void *block, BatchShape shape)
{
    Batch batch = {.shape = shape, .header = block};
    char *cursor = (char *)block + ARRAY_ALIGNMENT_BYTES;
    for (int kind = 0; kind < LOOKUP_COUNT; kind++) {
        batch.lookups[kind].keys = take_array(&cursor, batch_tokens(shape));
        batch.lookups[kind].order = take_array(&cursor, batch_tokens(shape));
    }
    batch.spans = take_array(&cursor, batch_tokens(shape));
    batch.token_slots = take_array(&cursor, batch_tokens(shape));
    batch.slot_tokens = take_array(&cursor, batch_slots(shape));
    batch.slot_labels = take_array(&cursor, batch_slots(shape));
    return batch;
}

void batch_clear(const Batch *batch, int32_t pad_id)
{
    const BatchShape shape = batch->shape;
    memset(batch->header, 0, (size_t)batch_size_bytes(shape));
    for (int64_t row = 0, token = 0; row < shape.rows; row++) {
        for (int column = 0; column < shape.seq_len; column++, token++) {
            batch->lookups[LOOKUP_WORD].keys[token] = pad_id;
            batch->spans[token] = (Span){(uint16_t)column, (uint16_t)(column + 1)};
        }
    }
    for (int64_t slot = 0; slot < batch_slots(shape); slot++)
        batch->slot_tokens[slot] = batch->slot_labels[slot] = BATCH_SPARE;
}

/* A stable radix sort, with only as many passes as the keys have digits. */
void batch_sort_lookup(const Lookup *lookup, int32_t tokens, int32_t *spare)
{
    enum { BUCKETS = 1 << RADIX_BITS };
    int32_t *from = lookup->order, *to = spare, all_bits = 0;
    for (int32_t i = 0; i < tokens; i++) {
        from[i] = i;
        all_bits |= lookup->keys[i];
    }
    for (int shift = 0; shift < 31 && all_bits >> shift; shift += RADIX_BITS) {
        int32_t starts[BUCKETS + 1] = {0};
        for (int32_t i = 0; i < tokens; i++)
            starts[(lookup->keys[i] >> shift & (BUCKETS - 1)) + 1]++;
        for (int bucket = 0; bucket < BUCKETS; bucket++)
            starts[bucket + 1] += starts[bucket];
        for (int32_t i = 0; i < tokens; i++)
            to[starts[lookup->keys[from[i]] >> shift & (BUCKETS - 1)]++] = from[i];
        int32_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != lookup->order)
        memcpy(lookup->order, from, (size_t)tokens * sizeof *from);
}

void batch_finish(const Batch *batch)
{
    const BatchShape shape = batch->shape;
    const int32_t tokens = (int32_t)batch_tokens(shape);
    for (int64_t row = 0, token = 0; row < shape.rows; row++)
        for (int column = 0; column < shape.seq_len; column++, token++)
            batch->lookups[LOOKUP_POSITION].keys[token] = column - batch->spans[token].begin;
    for (int kind = 0; kind < LOOKUP_COUNT; kind++)
        batch_sort_lookup(&batch->lookups[kind], tokens, batch->token_slots);
    for (int32_t token = 0; token < tokens; token++)
        batch->token_slots[token] = BATCH_SPARE;
    for (int32_t slot = 0; slot < batch_slots(shape); slot++)
        if (batch->slot_tokens[slot] != BATCH_SPARE)
            batch->token_slots[batch->slot_tokens[slot]] = slot;
}
