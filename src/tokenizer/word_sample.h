/* word_sample.h: a uniform sample of a corpus's words as they were written, in bounded memory. It is the same on every
 * run. */
#ifndef PRETRAIN_TOKENIZER_WORD_SAMPLE_H
#define PRETRAIN_TOKENIZER_WORD_SAMPLE_H

#include "util/text.h"

/* Starts zeroed. */
typedef struct {
    char *text; /* each word is followed by a NUL */
    int64_t size_bytes;
    int halvings;  /* one word in 2^halvings is kept */
    int64_t skip;  /* words to pass over before the next one is taken */
    int64_t draws; /* of random numbers */
} WordSample;

void word_sample_destroy(WordSample *sample);
void word_sample_take(WordSample *sample, Text word);

/* Inline, since it is called for every word of the corpus. */
static inline void word_sample_offer(WordSample *sample, Text word)
{
    if (sample->skip-- == 0)
        word_sample_take(sample, word);
}

#endif
