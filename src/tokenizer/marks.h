/* marks.h: what text loses when an uncased tokenizer strips its accents and other combining marks. */
#ifndef PRETRAIN_TOKENIZER_MARKS_H
#define PRETRAIN_TOKENIZER_MARKS_H

#include "tokenizer/word_sample.h"

typedef struct {
    int64_t words;
    int64_t marked_words;
    /* Those that become the same as a commoner word. Differences of case do not count. */
    int64_t merged_words;
    char example[2][256]; /* the commonest merged word, and the word that it merges with; empty if there is none */
} MarkLoss;

MarkLoss marks_measure_loss(const WordSample *sample);
/* Whether the text spells with marks, rather than borrowing a few words that have them. */
bool marks_loss_matters(const MarkLoss *loss);
/* Whether an uncased tokenizer would strip anything from the text. */
bool marks_occur_in(Text text);

#endif
