/* word_counts.c: counts on one thread, so that what is forgotten is the same on every run. */
#include "data/word_counts.h"

#include <stdlib.h>

#include "data/words.h"
#include "util/memory.h"

/* The learner needs some twenty bytes for each of these. */
enum { MAX_WORDS = 1 << 20, MAX_TEXT_BYTES = 8 << 20 };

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

static bool count_passage(void *context, Passage passage, Error *error)
{
    (void)error;
    WordCounts *counts = context;
    WordScanner scanner = words_start(passage.text, counts->lower_case);
    for (Word word; words_next(&scanner, &word);) {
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
    *counts = (WordCounts){string_table_create(), memory_allocate(MAX_WORDS, sizeof(int64_t)), lower_case};
    const Sink sink = {.context = counts, .take_text = count_passage};
    ReadCounts read;
    const bool ok = reader_run(inputs, options, &sink, "counting words", &read, error) &&
                    (counts->words.count > 0 || reader_found_nothing(inputs, error));
    if (!ok)
        word_counts_free(counts);
    return ok;
}

void word_counts_free(WordCounts *counts)
{
    string_table_destroy(&counts->words);
    free(counts->counts);
}
