/* wordpiece_trainer.c: starts from single characters and merges pairs of them, as Hugging Face's WordPiece trainer
 * does. */
#include "tokenizer/wordpiece_trainer.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/bert_tokenizer.h"
#include "tokenizer/marks.h"
#include "tokenizer/pair_merging.h"
#include "tokenizer/words.h"
#include "util/log.h"
#include "util/memory.h"

enum { NONE = -1 };

void wordpiece_warn_about_words(const WordCounts *counts)
{
    const MarkLoss loss = marks_measure_loss(&counts->sample);
    if (marks_loss_matters(&loss))
        log_warning(
            "an uncased vocabulary strips marks, and this text spells with them (%.0f%% of its words), so %.1f%% "
            "of its words become the same as another, such as \"%s\" and \"%s\"; add --lower-case false",
            100.0 * (double)loss.marked_words / (double)loss.words,
            100.0 * (double)loss.merged_words / (double)loss.words, loss.example[0], loss.example[1]);
    if (100 * counts->long_words > counts->all_words)
        log_warning("%.0f%% of the words have over %d characters, and each is one [UNK] under any vocabulary; put "
                    "spaces between the words first, with a segmenter for the language",
                    100.0 * (double)counts->long_words / (double)counts->all_words, WORD_MAX_CHARACTERS);
}

void wordpiece_count_words(WordCounts *counts, Text text)
{
    WordScanner scanner = words_start(text, counts->lower_case);
    const uint8_t *start = scanner.at;
    for (Word word; words_next(&scanner, &word); start = scanner.at) {
        counts->all_words++;
        counts->long_words += word.too_long;
        if (!word.too_long)
            word_counts_add(counts, word.text, word.length);
        if (counts->lower_case)
            word_sample_offer(&counts->sample, (Text){(const char *)start, scanner.at - start});
    }
}

static int compare_ranked(const void *a, const void *b)
{
    return ranks_before(*(const Ranked *)b, *(const Ranked *)a) - ranks_before(*(const Ranked *)a, *(const Ranked *)b);
}

/* Splits every word into characters, numbered in `characters`: "a" at a word's start and "##a" within it. */
static void split_into_characters(SplitWords *split, StringTable *characters)
{
    const StringTable *words = &split->words->words;
    for (int32_t word = 0, start = 0; word < words->count; start += split->segmentations[word++].length) {
        const char *text = string_table_text(words, word);
        Segmentation *segmentation = &split->segmentations[word];
        segmentation->start = start;
        for (int at = 0, size; text[at]; at += size) {
            char piece[8] = "##";
            size = (uint8_t)utf8proc_utf8class[(uint8_t)text[at]];
            memcpy(piece + 2, text + at, (size_t)size);
            split->pieces[start + segmentation->length++] = at ? string_table_intern(characters, piece, size + 2)
                                                               : string_table_intern(characters, piece + 2, size);
        }
    }
}

/* So that a vocabulary trained on little text can still spell any English word. */
static void add_ascii(StringTable *entries, bool lower_case)
{
    for (int byte = '!'; byte <= '~'; byte++) {
        const bool capital = byte >= 'A' && byte <= 'Z';
        const char piece[] = {'#', '#', (char)byte};
        if (capital && lower_case)
            continue;
        string_table_intern(entries, piece + 2, 1);
        if (capital || (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9'))
            string_table_intern(entries, piece, 3);
    }
}

/* Adds the most frequent characters as entries, and renumbers the words' pieces to match. A word with a character that
 * does not fit in the vocabulary will always be [UNK], so it is left out. */
static void choose_alphabet(SplitWords *split, int size)
{
    StringTable characters = string_table_create();
    split_into_characters(split, &characters);
    Ranked *ranking = memory_allocate(characters.count, sizeof *ranking);
    for (int32_t i = 0; i < characters.count; i++)
        ranking[i].index = i;
    for (int32_t word = 0; word < split->words->words.count; word++)
        for (int32_t i = 0; i < split->segmentations[word].length; i++)
            ranking[split->pieces[split->segmentations[word].start + i]].count += split->words->counts[word];
    qsort(ranking, (size_t)characters.count, sizeof *ranking, compare_ranked);

    if (size >= WORDPIECE_MIN_SIZE_FOR_ASCII)
        add_ascii(split->entries, split->words->lower_case);
    int32_t *entry_of = memory_allocate(characters.count, sizeof *entry_of);
    for (int32_t i = 0; i < characters.count; i++) {
        const char *text = string_table_text(&characters, ranking[i].index);
        const int length = string_table_length(&characters, ranking[i].index);
        entry_of[ranking[i].index] =
            split->entries->count < size ? string_table_intern(split->entries, text, length) : NONE;
    }
    for (int32_t word = 0; word < split->words->words.count; word++) {
        Segmentation *segmentation = &split->segmentations[word];
        int32_t *pieces = split->pieces + segmentation->start;
        for (int32_t i = 0; i < segmentation->length; i++)
            if ((pieces[i] = entry_of[pieces[i]]) == NONE)
                segmentation->length = 0;
    }
    free(entry_of);
    free(ranking);
    string_table_destroy(&characters);
}

void wordpiece_train(const WordCounts *counts, int size, int64_t min_frequency, Vocab *vocab)
{
    vocab->type = &wordpiece_tokenizer;
    vocab->rules = bert_tokenizer_rules();
    json_object_set_new(json_object_get(vocab->rules, "normalizer"), "lowercase", json_boolean(counts->lower_case));
    vocab->strips_accents = counts->lower_case;
    vocab->type->read_json(vocab, json_object_get(vocab->rules, "model"));
    vocab->model.unk = vocab->roles[ROLE_UNK];
    SplitWords split = split_words_create(counts, &vocab->entries);
    choose_alphabet(&split, size);
    free(pair_merging_run(&split, (MergeLimits){size, min_frequency, (int)strlen(vocab->model.prefix)}, &(int32_t){0}));
    split_words_destroy(&split);
}
