/* bpe_trainer.c: words are split as GPT-2 splits them, and start as their bytes. Every byte is an entry, so no text is
 * ever unknown. Nothing is normalized, unless the vocabulary is to be uncased. */
#include "tokenizer/bpe_trainer.h"

#include "tokenizer/byte_level.h"
#include "tokenizer/pair_merging.h"
#include "tokenizer/pattern.h"
#include "tokenizer/vocab_json.h"

/* A longer word is counted in parts, which keeps training linear and each entry within its limit. */
enum { MAX_WORD_BYTES = 256 };

static json_t *lowercase_normalizer(void)
{
    return json_pack("{s:s}", "type", "Lowercase");
}

static void count_valid_text(WordCounts *counts, Text text)
{
    const Pattern words = {.kind = PATTERN_GPT2};
    for (Match word = {0}; (word = pattern_find(&words, text, word.end)).start < text.length;)
        for (int64_t at = word.start; at < word.end; at += MAX_WORD_BYTES)
            word_counts_add(counts, text.bytes + at, (int)min_i64(word.end - at, MAX_WORD_BYTES));
}

void bpe_count_words(WordCounts *counts, Text text)
{
    character_classes_prepare();
    AlignedBuffer buffers[3] = {{0}};
    AlignedText valid = aligned_drop_invalid(text, &buffers[2], &(int64_t){0});
    if (counts->lower_case) {
        json_t *json = lowercase_normalizer();
        Normalizer *normalizer = normalizer_read(json, &(Error){0});
        valid = normalizer_apply(normalizer, valid, buffers);
        normalizer_free(normalizer);
        json_decref(json);
    }
    count_valid_text(counts, valid.text);
    for (int i = 0; i < COUNT_OF(buffers); i++)
        aligned_buffer_free(&buffers[i]);
}

void bpe_train(const WordCounts *counts, int size, int64_t min_frequency, Vocab *vocab)
{
    vocab->type = &bpe_tokenizer;
    vocab->rules = vocab_json_byte_level_rules();
    if (counts->lower_case)
        json_object_set_new(vocab->rules, "normalizer", lowercase_normalizer());
    const int32_t first_byte = vocab_size(vocab);
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        char spelling[2];
        string_table_append(&vocab->entries, spelling, byte_level_spell((uint8_t)byte, spelling));
    }
    SplitWords split = split_words_create(counts, &vocab->entries);
    for (int32_t word = 0, start = 0; word < counts->words.count; start += split.segmentations[word++].length) {
        const uint8_t *bytes = (const uint8_t *)string_table_text(&counts->words, word);
        split.segmentations[word] = (Segmentation){start, string_table_length(&counts->words, word)};
        for (int32_t i = 0; i < split.segmentations[word].length; i++)
            split.pieces[start + i] = first_byte + bytes[i];
    }
    vocab->model.merges = pair_merging_run(&split, (MergeLimits){size, min_frequency, 0}, &vocab->model.merge_count);
    split_words_destroy(&split);
}
