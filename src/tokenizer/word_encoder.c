/* word_encoder.c: the cache has one place for each word, which a later word takes over. A place is one cache line. */
#include "tokenizer/word_encoder.h"

#include <stdlib.h>

#include "tokenizer/string_table.h"
#include "util/memory.h"

enum { CACHE_WORDS = 1 << 16, CACHED_BYTES = 30, CACHED_PIECES = 8, ID_BITS = 24, USUAL_WORD_BYTES = 1 << 14 };

typedef struct {
    uint8_t length, count;
    char bytes[CACHED_BYTES];
    uint32_t pieces[CACHED_PIECES]; /* start << ID_BITS | id */
} CachedWord;

_Static_assert(sizeof(CachedWord) == 64 && VOCAB_MAX_SIZE <= 1 << ID_BITS, "a word fits a cache line");

struct WordEncoder {
    const TokenizerType *type;
    const void *model;
    void *cache_block;
    CachedWord *cache; /* aligned within the block */
    Piece *pieces;
    void *scratch;
    int64_t capacity; /* in bytes of a word */
};

static void resize(WordEncoder *encoder, int64_t capacity)
{
    free(encoder->pieces);
    free(encoder->scratch);
    encoder->pieces = memory_allocate(capacity, sizeof *encoder->pieces);
    encoder->scratch = memory_allocate(capacity + 1, MODEL_SCRATCH_BYTES);
    encoder->capacity = capacity;
}

WordEncoder *word_encoder_create(const TokenizerType *type, const void *model)
{
    WordEncoder *encoder = memory_allocate(1, sizeof *encoder);
    char *block = memory_allocate(CACHE_WORDS + 1, sizeof(CachedWord));
    *encoder = (WordEncoder){.type = type,
                             .model = model,
                             .cache_block = block,
                             .cache = (CachedWord *)(block + -(uintptr_t)block % sizeof(CachedWord))};
    resize(encoder, USUAL_WORD_BYTES);
    return encoder;
}

void word_encoder_destroy(WordEncoder *encoder)
{
    if (!encoder)
        return;
    free(encoder->cache_block);
    free(encoder->pieces);
    free(encoder->scratch);
    free(encoder);
}

/* The memory that a very long word took is given back at the next word. */
static int64_t run_model(WordEncoder *encoder, Text word)
{
    const int64_t capacity = max_i64(word.length, USUAL_WORD_BYTES);
    if (capacity != encoder->capacity)
        resize(encoder, capacity);
    return encoder->type->encode_word(encoder->model, word, encoder->pieces, encoder->scratch);
}

const Piece *word_encoder_run(WordEncoder *encoder, Text word, int64_t *count)
{
    CachedWord *cached = word.length <= CACHED_BYTES
                             ? &encoder->cache[string_table_hash(word.bytes, (int)word.length) % CACHE_WORDS]
                             : NULL;
    if (cached && cached->length == word.length && memcmp(cached->bytes, word.bytes, (size_t)word.length) == 0) {
        *count = cached->count;
        for (int i = 0; i < cached->count; i++)
            encoder->pieces[i] =
                (Piece){(int32_t)(cached->pieces[i] & ((1 << ID_BITS) - 1)), (int32_t)(cached->pieces[i] >> ID_BITS)};
        return encoder->pieces;
    }
    *count = run_model(encoder, word);
    if (cached && *count <= CACHED_PIECES) {
        cached->length = (uint8_t)word.length;
        cached->count = (uint8_t)*count;
        memcpy(cached->bytes, word.bytes, (size_t)word.length);
        for (int i = 0; i < *count; i++)
            cached->pieces[i] = (uint32_t)encoder->pieces[i].start << ID_BITS | (uint32_t)encoder->pieces[i].id;
    }
    return encoder->pieces;
}
