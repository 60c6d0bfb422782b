/* vocab_trainer.c: the limits and defaults of training, which all types of tokenizer share. */
#include "tokenizer/vocab_trainer.h"

#include "tokenizer/tokenizer_type.h"

bool vocab_trainer_check_size(int size, Error *error)
{
    return size == 0 || (size >= VOCAB_TRAINER_MIN_SIZE && size <= VOCAB_MAX_SIZE) ||
           error_set(error, ERROR_INPUT,
                     "a vocabulary of %d entries cannot be trained; set vocab_size (for `vocab`, --size) to between %d "
                     "and %d",
                     size, VOCAB_TRAINER_MIN_SIZE, VOCAB_MAX_SIZE);
}

void vocab_trainer_count(WordCounts *counts, Text text)
{
    counts->type->count_words(counts, text);
}

TextSplitter *vocab_trainer_splitter(const WordCounts *counts)
{
    return counts->type->split;
}

void vocab_trainer_warn(const WordCounts *counts)
{
    if (counts->type->warn_about_words)
        counts->type->warn_about_words(counts);
}

Vocab *vocab_trainer_train(const WordCounts *counts, int size, Error *error)
{
    return counts->type->train(counts, size ? size : VOCAB_TRAINER_DEFAULT_SIZE, size ? 1 : 2, error);
}
