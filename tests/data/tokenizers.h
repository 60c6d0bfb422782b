/* tokenizers.h: the small tokenizers in tests/data/tokenizer-files. */
#ifndef PRETRAIN_TESTS_DATA_TOKENIZERS_H
#define PRETRAIN_TESTS_DATA_TOKENIZERS_H

#include "tests/data/commands.h"
#include "tests/data/corpora.h"

/* Copies bpe.json, unigram.json and wordpiece.json to the current folder. */
static inline void copy_tokenizers(void)
{
    succeed("cp \"$PRETRAIN_SOURCE\"/tests/data/tokenizer-files/*.json .");
}

static inline Vocab *load_tokenizer(const char *path)
{
    Error error = {0};
    Vocab *vocab = vocab_load_quietly(path, &error);
    assert_ok(vocab, &error);
    return vocab;
}

#endif
