/* aligned_text.c: writes bytes and their origins side by side. */
#include "tokenizer/aligned_text.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "util/memory.h"

void aligned_buffer_free(AlignedBuffer *buffer)
{
    free(buffer->bytes);
    free(buffer->origins);
    *buffer = (AlignedBuffer){0};
}

void aligned_buffer_grow(AlignedBuffer *buffer, int64_t more)
{
    buffer->capacity = 2 * (buffer->length + more) + 1;
    buffer->bytes = memory_resize(buffer->bytes, buffer->capacity, 1);
    buffer->origins = memory_resize(buffer->origins, buffer->capacity, sizeof *buffer->origins);
}

/* Also makes room for `spare` bytes after the copy. */
static void copy_until(Rewrite *rewrite, int64_t end, int64_t spare)
{
    const AlignedText part = aligned_slice(rewrite->source, rewrite->done, end);
    AlignedBuffer *buffer = rewrite->buffer;
    aligned_buffer_reserve(buffer, part.text.length + spare);
    memcpy(buffer->bytes + buffer->length, part.text.bytes, (size_t)part.text.length);
    int32_t *origins = buffer->origins + buffer->length;
    if (part.origins)
        memcpy(origins, part.origins, (size_t)part.text.length * sizeof *origins);
    else
        for (int64_t i = 0; i < part.text.length; i++)
            origins[i] = (int32_t)(part.origin + i);
    buffer->length += part.text.length;
}

/* Accepts the `length` bytes that were written after the buffer's end. */
static void commit(Rewrite *rewrite, int64_t start, int64_t end, int64_t length)
{
    AlignedBuffer *buffer = rewrite->buffer;
    const int32_t origin = aligned_origin(rewrite->source, start);
    for (int64_t i = 0; i < length; i++)
        buffer->origins[buffer->length + i] = origin;
    buffer->length += length;
    rewrite->done = end;
    rewrite->changed = true;
}

void rewrite_replace(Rewrite *rewrite, int64_t start, int64_t end, Text replacement)
{
    copy_until(rewrite, start, replacement.length);
    memcpy(rewrite->buffer->bytes + rewrite->buffer->length, replacement.bytes, (size_t)replacement.length);
    commit(rewrite, start, end, replacement.length);
}

void rewrite_replace_codes(Rewrite *rewrite, int64_t start, int64_t end, const int32_t *codes, int64_t count)
{
    copy_until(rewrite, start, 4 * count);
    uint8_t *bytes = (uint8_t *)rewrite->buffer->bytes + rewrite->buffer->length;
    int64_t length = 0;
    for (int64_t i = 0; i < count; i++)
        length += utf8proc_encode_char(codes[i], bytes + length);
    commit(rewrite, start, end, length);
}

AlignedText rewrite_end(Rewrite *rewrite)
{
    if (!rewrite->changed)
        return *rewrite->source;
    copy_until(rewrite, rewrite->source->text.length, 0);
    return aligned_buffer_text(rewrite->buffer);
}

AlignedText aligned_drop_invalid(Text text, AlignedBuffer *buffer, int64_t *invalid_bytes)
{
    const AlignedText given = {.text = text};
    Rewrite rewrite = rewrite_begin(&given, buffer);
    for (int64_t at = 0, size; (at = text_skip_ascii(text, at)) < text.length; at += max_i64(size, 1)) {
        int32_t code;
        size = utf8proc_iterate((const uint8_t *)text.bytes + at, text.length - at, &code);
        if (size < 0)
            rewrite_replace(&rewrite, at, at + 1, text_of(""));
        *invalid_bytes += size < 0;
    }
    return rewrite_end(&rewrite);
}
