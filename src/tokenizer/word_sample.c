/* word_sample.c: when the sample is full, half of its words are dropped, and from then on half as many are taken. */
#include "tokenizer/word_sample.h"

#include <stdlib.h>

#include "util/memory.h"

enum { CAPACITY_BYTES = 2 << 20, MAX_WORD_BYTES = 2048 };

void word_sample_destroy(WordSample *sample)
{
    free(sample->text);
}

/* SplitMix64. Taking every Nth word instead would see only a part of text that repeats. */
static uint64_t draw(WordSample *sample)
{
    uint64_t bits = (uint64_t)++sample->draws * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
}

static void halve(WordSample *sample)
{
    int64_t kept_bytes = 0;
    for (int64_t at = 0, size; at < sample->size_bytes; at += size) {
        size = (int64_t)strlen(sample->text + at) + 1;
        if (draw(sample) & 1)
            continue;
        memmove(sample->text + kept_bytes, sample->text + at, (size_t)size);
        kept_bytes += size;
    }
    sample->size_bytes = kept_bytes;
    sample->halvings++;
}

void word_sample_take(WordSample *sample, Text word)
{
    sample->skip = (int64_t)(draw(sample) % ((2ull << sample->halvings) - 1));
    if (word.length > MAX_WORD_BYTES || memchr(word.bytes, '\0', (size_t)word.length))
        return;
    if (!sample->text)
        sample->text = memory_allocate(CAPACITY_BYTES + MAX_WORD_BYTES + 1, 1);
    memcpy(sample->text + sample->size_bytes, word.bytes, (size_t)word.length);
    sample->size_bytes += word.length;
    sample->text[sample->size_bytes++] = '\0';
    while (sample->size_bytes > CAPACITY_BYTES)
        halve(sample);
}
