/* train_vocab.c: connects the reader to the tokenizer's word counts. */
#include "data/store/train_vocab.h"

#include "tokenizer/vocab_trainer.h"

static bool count_passage(void *counts, Passage passage, Error *error)
{
    (void)error;
    vocab_trainer_count(counts, passage.text);
    return true;
}

Vocab *train_vocab(const Inputs *inputs, const ReadOptions *options, int size, Casing casing, Error *error)
{
    if (!vocab_trainer_check_size(size, error))
        return NULL;
    WordCounts counts = word_counts_create(tokenizer_type_default(), casing != CASING_KEEP);
    const Sink sink = {.context = &counts, .take_text = count_passage, .split = vocab_trainer_splitter(&counts)};
    ReadCounts read;
    const bool ok = reader_run(inputs, options, &sink, "counting words", &read, error) &&
                    (counts.words.count > 0 || reader_found_nothing(inputs, error));
    if (ok)
        vocab_trainer_warn(&counts);
    Vocab *vocab = ok ? vocab_trainer_train(&counts, size, error) : NULL;
    word_counts_destroy(&counts);
    return vocab;
}
