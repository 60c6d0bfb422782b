/* vocab_trainer.h: trains a vocabulary from word counts, with the same result on every run. The caller reads the
 * corpus. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_TRAINER_H
#define PRETRAIN_TOKENIZER_VOCAB_TRAINER_H

#include "tokenizer/word_counts.h"
#include "util/text.h"

enum { VOCAB_TRAINER_MIN_SIZE = 8, VOCAB_TRAINER_DEFAULT_SIZE = 30522 };

/* Separate from training, so that a bad size is refused before the corpus is read. */
bool vocab_trainer_check_size(VocabKind kind, int size, Error *error);
/* Whether that kind is trained uncased. With CASING_AUTO, WordPiece is and BPE is not. */
bool vocab_trainer_lower_case(VocabKind kind, Casing casing);

/* Counts the words of `text`, as the counts' kind of tokenizer finds them. */
void vocab_trainer_count(WordCounts *counts, Text text);
/* Splits long text without changing its words. */
TextSplitter *vocab_trainer_splitter(const WordCounts *counts);
/* Warns if the tokenizer would lose much of the counted text. */
void vocab_trainer_warn(const WordCounts *counts);

/* Returns `size` entries, or fewer if every word is already an entry. A `size` of 0 means the default size, without
 * pieces that occur only once. The special tokens are entries 0 to 4. */
Vocab *vocab_trainer_train(const WordCounts *counts, int size);

#endif
