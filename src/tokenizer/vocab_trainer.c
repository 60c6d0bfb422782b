/* vocab_trainer.c: the table of trainers, and the limits and defaults that they share. */
#include "tokenizer/vocab_trainer.h"

#include "tokenizer/bpe_trainer.h"
#include "tokenizer/pattern.h"
#include "tokenizer/vocab_internal.h"
#include "tokenizer/wordpiece_trainer.h"
#include "tokenizer/words.h"

static const struct {
    int min_size;
    bool lower_case; /* by default */
    TextSplitter *split;
    /* Normalizes and pre-tokenizes text, and calls word_counts_add for each word. */
    void (*count_words)(WordCounts *counts, Text text);
    /* Reports text that this tokenizer would lose. May be NULL. */
    void (*warn_about_words)(const WordCounts *counts);
    /* Gives a vocabulary that holds the special tokens its type, its rules and entries up to `size`. Adds none for a
     * piece that occurs fewer than `min_frequency` times. */
    void (*train)(const WordCounts *counts, int size, int64_t min_frequency, Vocab *vocab);
} trainers[] = {
    [VOCAB_WORDPIECE] = {VOCAB_TRAINER_MIN_SIZE, true, words_find_split, wordpiece_count_words,
                         wordpiece_warn_about_words, wordpiece_train},
    [VOCAB_BPE] = {BPE_MIN_SIZE, false, text_split_before_space, bpe_count_words, NULL, bpe_train},
};

bool vocab_trainer_check_size(VocabKind kind, int size, Error *error)
{
    return size == 0 || (size >= trainers[kind].min_size && size <= VOCAB_MAX_SIZE) ||
           error_set(error, ERROR_INPUT,
                     "a vocabulary of %d entries cannot be trained; set vocab_size (for `vocab`, --size) to between %d "
                     "and %d",
                     size, trainers[kind].min_size, VOCAB_MAX_SIZE);
}

bool vocab_trainer_lower_case(VocabKind kind, Casing casing)
{
    return casing == CASING_AUTO ? trainers[kind].lower_case : casing == CASING_LOWER;
}

void vocab_trainer_count(WordCounts *counts, Text text)
{
    trainers[counts->kind].count_words(counts, text);
}

TextSplitter *vocab_trainer_splitter(const WordCounts *counts)
{
    return trainers[counts->kind].split;
}

void vocab_trainer_warn(const WordCounts *counts)
{
    if (trainers[counts->kind].warn_about_words)
        trainers[counts->kind].warn_about_words(counts);
}

Vocab *vocab_trainer_train(const WordCounts *counts, int size)
{
    Vocab *vocab = vocab_create();
    for (int role = 0; role < ROLE_COUNT; role++) {
        const char *token = bert_special_tokens[role];
        vocab->roles[role] = string_table_append(&vocab->entries, token, (int)strlen(token));
    }
    vocab->lower_case = vocab->fingerprint_seed = counts->lower_case;
    trainers[counts->kind].train(counts, size ? size : VOCAB_TRAINER_DEFAULT_SIZE, size ? 1 : 2, vocab);
    vocab_finish(vocab);
    return vocab;
}
