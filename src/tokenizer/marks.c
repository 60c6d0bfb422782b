/* marks.c: counts the spellings in a sample, and groups them by what is left without their marks. Nothing here depends
 * on the script. */
#include "tokenizer/marks.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/characters.h"
#include "tokenizer/string_table.h"
#include "util/memory.h"

/* Text without spaces, such as Thai, has whole phrases for words, and those seldom recur. So a word of more than
 * LONGEST_WORD letters is cut into pieces about as long as that text's real words. */
enum { LONGEST_WORD = 16, PIECE_LETTERS = 3, MAX_SPELLING_BYTES = 255 };

/* English has marks on 0.1% of its words. German has them on 8% and merges 0.2%, French merges 1.5%, and Vietnamese
 * 14%. Where most words have marks, as in Tamil, they are the spelling itself, however few words merge in a sample. */
static const double least_marked_share = 0.02, least_merged_share = 0.005, high_marked_share = 0.2;

typedef struct {
    char text[MAX_SPELLING_BYTES + 1];
    int length;
} Spelling;

typedef struct {
    StringTable spellings;
    int64_t *counts;
} Tally;

/* Takes one character, and returns how many code points it decomposes into. They are lower-cased. */
static int take_character(Text *text, int32_t parts[CHARACTER_MAX_PARTS])
{
    int32_t code = 0;
    const int64_t size = utf8proc_iterate((const uint8_t *)text->bytes, text->length, &code);
    *text = text_from(*text, max_i64(size, 1));
    if (size < 0 || character_kind(code) != CHARACTER_LETTER)
        return 0;
    const int count = character_decompose(code, parts);
    for (int i = 0; i < count; i++)
        parts[i] = character_lower(parts[i]);
    return count;
}

static void append(Spelling *spelling, int32_t code)
{
    if (spelling->length + 4 <= MAX_SPELLING_BYTES)
        spelling->length += (int)utf8proc_encode_char(code, (uint8_t *)spelling->text + spelling->length);
}

/* The code points that stripping keeps, or with `marks` those that it drops. */
static int count_code_points(Text text, bool marks)
{
    int count = 0;
    while (text.length > 0) {
        int32_t parts[CHARACTER_MAX_PARTS];
        for (int i = take_character(&text, parts); i-- > 0;)
            count += character_is_accent(parts[i]) == marks;
    }
    return count;
}

bool marks_occur_in(Text text)
{
    return count_code_points(text, true) > 0;
}

/* A word, or a piece of one, takes at least a byte of the sample. */
static Tally tally_create(const WordSample *sample)
{
    return (Tally){string_table_create(), memory_allocate(sample->size_bytes, sizeof(int64_t))};
}

static void tally_destroy(Tally *tally)
{
    string_table_destroy(&tally->spellings);
    free(tally->counts);
}

static void tally_add(Tally *tally, const char *text, int length, int64_t count)
{
    if (length == 0)
        return;
    const int32_t index = string_table_find(&tally->spellings, text, length);
    tally->counts[index >= 0 ? index : string_table_append(&tally->spellings, text, length)] += count;
}

/* Adds it lower-cased and decomposed. */
static void count_word(Tally *tally, Text word, int64_t times)
{
    const bool is_phrase = word.length > LONGEST_WORD && count_code_points(word, false) > LONGEST_WORD;
    Spelling spelling = {.length = 0};
    for (int letters = 0; word.length > 0;) {
        int32_t parts[CHARACTER_MAX_PARTS];
        const int count = take_character(&word, parts);
        for (int i = 0; i < count; i++) {
            if (is_phrase && !character_is_accent(parts[i]) && letters++ % PIECE_LETTERS == 0) {
                tally_add(tally, spelling.text, spelling.length, times);
                spelling.length = 0;
            }
            append(&spelling, parts[i]);
        }
    }
    tally_add(tally, spelling.text, spelling.length, times);
}

static Spelling strip_marks(Text text)
{
    Spelling stripped = {.length = 0};
    while (text.length > 0) {
        int32_t parts[CHARACTER_MAX_PARTS];
        const int count = take_character(&text, parts);
        for (int i = 0; i < count; i++)
            if (!character_is_accent(parts[i]))
                append(&stripped, parts[i]);
    }
    return stripped;
}

/* Composed again, as the text most likely had it. */
static void write_example(char example[256], const char *spelling)
{
    char *composed = (char *)utf8proc_NFC((const uint8_t *)spelling);
    snprintf(example, 256, "%s", composed ? composed : spelling);
    free(composed);
}

static MarkLoss compare_spellings(const Tally *tally)
{
    const StringTable *spellings = &tally->spellings;
    const int64_t *counts = tally->counts;
    StringTable groups = string_table_create();
    int32_t *commonest = memory_allocate(spellings->count, sizeof *commonest), example[2] = {-1, -1};
    MarkLoss loss = {0};
    for (int32_t i = 0; i < spellings->count; i++) {
        const Text spelling = {string_table_text(spellings, i), string_table_length(spellings, i)};
        const Spelling stripped = strip_marks(spelling);
        loss.words += counts[i];
        loss.marked_words += stripped.length < spelling.length ? counts[i] : 0;
        const int32_t group = string_table_find(&groups, stripped.text, stripped.length);
        if (group < 0) {
            commonest[string_table_append(&groups, stripped.text, stripped.length)] = i;
            continue;
        }
        const int32_t rarer = counts[i] > counts[commonest[group]] ? commonest[group] : i;
        commonest[group] = rarer == i ? commonest[group] : i;
        loss.merged_words += counts[rarer];
        if (example[0] < 0 || counts[rarer] > counts[example[0]]) {
            example[0] = rarer;
            example[1] = commonest[group];
        }
    }
    for (int i = 0; example[0] >= 0 && i < 2; i++)
        write_example(loss.example[i], string_table_text(spellings, example[i]));
    free(commonest);
    string_table_destroy(&groups);
    return loss;
}

MarkLoss marks_measure_loss(const WordSample *sample)
{
    Tally written = tally_create(sample), normalized = tally_create(sample);
    for (int64_t at = 0, length; at < sample->size_bytes; at += length + 1) {
        length = (int64_t)strlen(sample->text + at);
        tally_add(&written, sample->text + at, (int)length, 1);
    }
    for (int32_t i = 0; i < written.spellings.count; i++)
        count_word(&normalized, text_of(string_table_text(&written.spellings, i)), written.counts[i]);
    const MarkLoss loss = compare_spellings(&normalized);
    tally_destroy(&written);
    tally_destroy(&normalized);
    return loss;
}

bool marks_loss_matters(const MarkLoss *loss)
{
    if (loss->merged_words < 2)
        return false;
    const double marked = (double)loss->marked_words / (double)loss->words;
    const double merged = (double)loss->merged_words / (double)loss->words;
    return marked >= high_marked_share || (marked >= least_marked_share && merged >= least_merged_share);
}
