/* word_counts.c: a table of words that is pruned to half its size when it is full. */
#include "tokenizer/word_counts.h"

#include <stdlib.h>

#include "util/memory.h"

/* Training needs up to forty bytes for each byte of the words. */
enum { MAX_WORDS = 1 << 20, MAX_TEXT_BYTES = 5 << 20 };

WordCounts word_counts_create(VocabKind kind, bool lower_case)
{
    return (WordCounts){.kind = kind,
                        .lower_case = lower_case,
                        .words = string_table_create(),
                        .counts = memory_allocate(MAX_WORDS, sizeof(int64_t))};
}

void word_counts_destroy(WordCounts *counts)
{
    string_table_destroy(&counts->words);
    word_sample_destroy(&counts->sample);
    free(counts->counts);
}

static bool fits_in_half(const WordCounts *counts, int64_t min_count)
{
    int64_t words = 0, bytes = 0;
    for (int32_t i = 0; i < counts->words.count; i++) {
        words += counts->counts[i] >= min_count;
        bytes += counts->counts[i] >= min_count ? string_table_length(&counts->words, i) + 1 : 0;
    }
    return words <= MAX_WORDS / 2 && bytes <= MAX_TEXT_BYTES / 2;
}

static void drop_rare_words(WordCounts *counts)
{
    int64_t min_count = 2;
    while (!fits_in_half(counts, min_count))
        min_count += min_count / 2;
    StringTable kept = string_table_create();
    for (int32_t i = 0; i < counts->words.count; i++) {
        if (counts->counts[i] < min_count)
            continue;
        counts->counts[kept.count] = counts->counts[i];
        string_table_append(&kept, string_table_text(&counts->words, i), string_table_length(&counts->words, i));
    }
    string_table_destroy(&counts->words);
    counts->words = kept;
}

void word_counts_add(WordCounts *counts, const char *word, int length)
{
    const int32_t index = string_table_find(&counts->words, word, length);
    if (index >= 0) {
        counts->counts[index]++;
        return;
    }
    if (counts->words.count == MAX_WORDS || counts->words.starts[counts->words.count] > MAX_TEXT_BYTES)
        drop_rare_words(counts);
    counts->counts[string_table_append(&counts->words, word, length)] = 1;
}
