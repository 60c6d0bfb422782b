/* aligned_text.h: valid UTF-8 that knows where each of its bytes came from, however often it has been rewritten. */
#ifndef PRETRAIN_TOKENIZER_ALIGNED_TEXT_H
#define PRETRAIN_TOKENIZER_ALIGNED_TEXT_H

#include "util/chunk.h"
#include "util/text.h"

/* An origin is an offset in the text that was given to the tokenizer. */
typedef struct {
    Text text;
    const int32_t *origins; /* by byte; NULL for a run of the given text, which starts at `origin` */
    int64_t origin;
} AlignedText;

static inline int32_t aligned_origin(const AlignedText *text, int64_t at)
{
    return text->origins ? text->origins[at] : (int32_t)(text->origin + at);
}

static inline AlignedText aligned_slice(const AlignedText *text, int64_t start, int64_t end)
{
    return (AlignedText){
        {text->text.bytes + start, end - start}, text->origins ? text->origins + start : NULL, text->origin + start};
}

typedef struct {
    int32_t code, size;
} Character;

/* The text must be valid. */
static inline Character character_at(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return (Character){bytes[0], 1};
    const int size = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    int32_t code = bytes[0] & (0x7F >> size);
    for (int i = 1; i < size; i++)
        code = code << 6 | (bytes[i] & 0x3F);
    return (Character){code, size};
}

/* The character that ends at `end`. */
static inline Character character_before(const char *end)
{
    while (is_utf8_continuation(*--end))
        continue;
    return character_at(end);
}

/* The first offset from `at` on whose byte is not ASCII, or the text's length. */
static inline int64_t text_skip_ascii(Text text, int64_t at)
{
    for (int run = CHUNK_BYTES; run == CHUNK_BYTES && at + CHUNK_BYTES <= text.length; at += run)
        run = chunk_first_set(chunk_load(text.bytes + at) & 0x80);
    while (at < text.length && !(text.bytes[at] & 0x80))
        at++;
    return at;
}

/* Where text is written. Starts zeroed. */
typedef struct {
    char *bytes;
    int32_t *origins;
    int64_t length, capacity;
} AlignedBuffer;

/* Leaves it zeroed. */
void aligned_buffer_free(AlignedBuffer *buffer);
void aligned_buffer_grow(AlignedBuffer *buffer, int64_t more);

static inline void aligned_buffer_reserve(AlignedBuffer *buffer, int64_t more)
{
    if (buffer->length + more >= buffer->capacity)
        aligned_buffer_grow(buffer, more);
}

static inline AlignedText aligned_buffer_text(const AlignedBuffer *buffer)
{
    return (AlignedText){{buffer->bytes, buffer->length}, buffer->origins, 0};
}

/* A pass over a text that replaces parts of it, from left to right. Nothing is copied until a part is replaced. */
typedef struct {
    const AlignedText *source;
    AlignedBuffer *buffer;
    int64_t done; /* bytes of the source */
    bool changed;
} Rewrite;

static inline Rewrite rewrite_begin(const AlignedText *source, AlignedBuffer *buffer)
{
    buffer->length = 0;
    return (Rewrite){.source = source, .buffer = buffer};
}

/* The replacement gets the origin of the byte at `start`, which must exist. With `end` equal to that, it is inserted.
 */
void rewrite_replace(Rewrite *rewrite, int64_t start, int64_t end, Text replacement);
/* The same, with code points. */
void rewrite_replace_codes(Rewrite *rewrite, int64_t start, int64_t end, const int32_t *codes, int64_t count);
/* Returns the source itself if nothing was replaced. */
AlignedText rewrite_end(Rewrite *rewrite);

/* Makes any bytes valid UTF-8 by dropping some, and adds their number to `invalid_bytes`. */
AlignedText aligned_drop_invalid(Text text, AlignedBuffer *buffer, int64_t *invalid_bytes);

#endif
