/* word_counts.c: counts on one thread, so that what is forgotten is the same on every run. */
#include "tokenizer/word_counts.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/characters.h"
#include "tokenizer/words.h"
#include "util/log.h"
#include "util/memory.h"

/* The learner needs up to forty bytes for each byte of the words. */
enum { MAX_WORDS = 1 << 20, MAX_TEXT_BYTES = 5 << 20 };
/* From Devanagari on, most scripts spell vowels or voicing with marks. Latin and Greek letters lie among them. */
enum { FIRST_INDIC = 0x900, FIRST_LATIN = 0x1E00, END_OF_GREEK = 0x2000, SAMPLED_CHARACTERS = 1 << 20 };

static bool fits_in_half(const WordCounts *counts, int64_t least_count)
{
    int64_t words = 0, bytes = 0;
    for (int32_t i = 0; i < counts->words.count; i++) {
        words += counts->counts[i] >= least_count;
        bytes += counts->counts[i] >= least_count ? string_table_length(&counts->words, i) + 1 : 0;
    }
    return words <= MAX_WORDS / 2 && bytes <= MAX_TEXT_BYTES / 2;
}

static void forget_rare_words(WordCounts *counts)
{
    int64_t least_count = 2;
    while (!fits_in_half(counts, least_count))
        least_count += least_count / 2;
    StringTable kept = string_table_create();
    for (int32_t i = 0; i < counts->words.count; i++) {
        if (counts->counts[i] < least_count)
            continue;
        counts->counts[kept.count] = counts->counts[i];
        string_table_append(&kept, string_table_text(&counts->words, i), string_table_length(&counts->words, i));
    }
    string_table_destroy(&counts->words);
    counts->words = kept;
}

static void sample_marks(WordCounts *counts, Text text)
{
    for (int64_t at = 0, size; at < text.length && counts->sampled < SAMPLED_CHARACTERS; at += max_i64(size, 1)) {
        int32_t code = 0, parts[CHARACTER_MAX_PARTS];
        size = utf8proc_iterate((const uint8_t *)text.bytes + at, text.length - at, &code);
        counts->sampled++;
        if (code >= FIRST_INDIC && (code < FIRST_LATIN || code >= END_OF_GREEK))
            counts->marked += character_is_accent(parts[character_decompose(code, parts) - 1]);
    }
}

static void warn_of_lost_text(const WordCounts *counts)
{
    if (counts->lower_case && 100 * counts->marked > counts->sampled)
        log_warning("an uncased vocabulary strips marks, and this text spells with them (%.0f%% of its characters), so "
                    "different words become one; add --lower-case false",
                    100.0 * (double)counts->marked / (double)counts->sampled);
    if (100 * counts->long_words > counts->all_words)
        log_warning("%.0f%% of the words have over %d characters, and each is one [UNK] under any vocabulary; put "
                    "spaces between the words first, with a segmenter for the language",
                    100.0 * (double)counts->long_words / (double)counts->all_words, WORD_MAX_CHARACTERS);
}

static bool count_passage(void *context, Passage passage, Error *error)
{
    (void)error;
    WordCounts *counts = context;
    sample_marks(counts, passage.text);
    WordScanner scanner = words_start(passage.text, counts->lower_case);
    for (Word word; words_next(&scanner, &word);) {
        counts->all_words++;
        counts->long_words += word.too_long;
        if (word.too_long)
            continue;
        const int32_t index = string_table_find(&counts->words, word.text, word.length);
        if (index >= 0) {
            counts->counts[index]++;
            continue;
        }
        if (counts->words.count == MAX_WORDS || counts->words.starts[counts->words.count] > MAX_TEXT_BYTES)
            forget_rare_words(counts);
        counts->counts[string_table_append(&counts->words, word.text, word.length)] = 1;
    }
    return true;
}

bool word_counts_read(WordCounts *counts, const Inputs *inputs, const ReadOptions *options, bool lower_case,
                      Error *error)
{
    *counts = (WordCounts){.words = string_table_create(),
                           .counts = memory_allocate(MAX_WORDS, sizeof(int64_t)),
                           .lower_case = lower_case};
    const Sink sink = {.context = counts, .take_text = count_passage};
    ReadCounts read;
    const bool ok = reader_run(inputs, options, &sink, "counting words", &read, error) &&
                    (counts->words.count > 0 || reader_found_nothing(inputs, error));
    warn_of_lost_text(counts);
    if (!ok)
        word_counts_free(counts);
    return ok;
}

void word_counts_free(WordCounts *counts)
{
    string_table_destroy(&counts->words);
    free(counts->counts);
}
