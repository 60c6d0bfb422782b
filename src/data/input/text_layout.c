/* text_layout.c: every rule weighs a count against the whole sample, so that no single line decides. */
#include "data/input/text_layout.h"

#include <utf8proc.h>

#include "data/input/format.h"
#include "data/input/sentences.h"
#include "util/chunk.h"

enum {
    MAX_TITLE_BYTES = 1024,
    LONG_LINE_LETTERS = 200, /* more than nearly any sentence */
    LONG_PARAGRAPH_LETTERS = 1500,
    ARTICLE_LETTERS = 2500,
    MAX_WIDTH = 511,
    ENOUGH_LINES = 20, /* for one of them to be called stray */
};

typedef struct {
    int64_t lines, letters, longest; /* not counting blank lines */
    int64_t blocks;                  /* of lines, between blank ones */
    int64_t titles, headings;        /* WikiText's; the second includes the first */
    bool starts_with_title;
    int64_t open_lines, lines_with_sentences;
    int64_t full_lines;                 /* with several sentences, or long: each could be a document */
    int32_t open_widths[MAX_WIDTH + 1]; /* a histogram, in letters */
} LineCounts;

static bool is_heading(Text line)
{
    return line.length >= 5 && line.length <= MAX_TITLE_BYTES && text_starts_with(line, "= ", 2) &&
           memcmp(line.bytes + line.length - 2, " =", 2) == 0;
}

bool text_layout_is_title(Text line)
{
    return is_heading(line) && line.bytes[2] != '=';
}

bool text_layout_is_open(Text line)
{
    int64_t start = line.length - 1;
    while (start > 0 && line.length - start < 4 && is_utf8_continuation(line.bytes[start]))
        start--;
    int32_t code = 0;
    if (utf8proc_iterate((const uint8_t *)line.bytes + start, line.length - start, &code) != line.length - start)
        return false;
    const utf8proc_category_t category = utf8proc_category(code);
    const bool comma = code == ',' || code == 0x060C /* Arabic */ || code == 0x3001 || code == 0xFF0C /* CJK */;
    return comma || category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LO ||
           category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC;
}

/* A length that means the same in every script. A character from U+3000 on, as in Chinese, Japanese and Korean, says
 * about as much as three letters. */
static int64_t count_letters(Text line)
{
    int64_t letters = line.length;
    for (int64_t at = 0; at < line.length; at += CHUNK_BYTES) {
        const int64_t end = min_i64(at + CHUNK_BYTES, line.length);
        if (end - at == CHUNK_BYTES && chunk_first_set(chunk_load(line.bytes + at) & 0x80) == CHUNK_BYTES)
            continue;
        for (int64_t i = at; i < end; i++)
            letters += 2 * ((uint8_t)line.bytes[i] >= 0xE3) - is_utf8_continuation(line.bytes[i]);
    }
    return letters;
}

static bool has_several_sentences(Text line, bool is_other_script)
{
    /* Full stops that sentence_length leaves out for speed: Arabic and Urdu, Armenian, the double danda, Tibetan,
     * Burmese, Ethiopic and Khmer. */
    static const char *const stops[] = {"\u061F", "\u06D4", "\u0589", "\u0965", "\u0F0D", "\u104B", "\u1362", "\u17D4"};
    enum { CLOSING_BYTES = 4 /* room for a quote after the last stop */ };
    for (int i = 0; is_other_script && line.length > CLOSING_BYTES && i < COUNT_OF(stops); i++)
        if (memmem(line.bytes, (size_t)(line.length - CLOSING_BYTES), stops[i], strlen(stops[i])))
            return true;
    return sentence_length(line) < line.length;
}

static LineCounts count_lines(Text sample, char line_end)
{
    LineCounts counts = {0};
    bool after_blank = true, after_title = false, after_heading = false;
    while (sample.length > 0) {
        const Text line = text_take_line(&sample, line_end);
        if (line.length == 0) {
            counts.titles += after_title;
            counts.headings += after_heading;
            counts.starts_with_title |= after_title && counts.lines == 1;
        } else {
            const int64_t letters = count_letters(line);
            counts.lines++;
            counts.letters += letters;
            counts.longest = max_i64(counts.longest, letters);
            counts.blocks += after_blank;
            const bool open = text_layout_is_open(line);
            counts.open_lines += open;
            counts.open_widths[min_i64(letters, MAX_WIDTH)] += open;
            const bool several = has_several_sentences(line, line.length - letters > line.length / 4);
            counts.lines_with_sentences += several;
            counts.full_lines += several || letters > LONG_LINE_LETTERS;
        }
        after_title = after_blank && text_layout_is_title(line);
        after_heading = after_blank && is_heading(line);
        after_blank = line.length == 0;
    }
    if (counts.lines >= ENOUGH_LINES)
        counts.letters = (counts.letters - counts.longest) * counts.lines / (counts.lines - 1);
    return counts;
}

static bool is_running(const LineCounts *counts)
{
    return counts->lines_with_sentences * 4 > counts->lines;
}

static bool has_long_lines(const LineCounts *counts)
{
    return counts->letters > counts->lines * LONG_LINE_LETTERS;
}

/* The width that this share of the open lines, in tenths, does not exceed. */
static int open_width(const LineCounts *counts, int tenths)
{
    int width = 0;
    for (int64_t seen = counts->open_widths[0]; seen * 10 < counts->open_lines * tenths;)
        seen += counts->open_widths[++width];
    return width;
}

/* Lines that were broken to fit a page stop in mid-sentence, at much the same width. Posts and titles do only the
 * first.
 */
static bool is_wrapped(const LineCounts *counts)
{
    return !has_long_lines(counts) && is_running(counts) && counts->open_lines * 2 > counts->lines &&
           open_width(counts, 3) * 10 >= open_width(counts, 8) * 7;
}

bool text_layout_wraps_other_script(Text sample, char line_end)
{
    enum { SCRIPT_SAMPLE_BYTES = 4096 };
    const Text start = {sample.bytes, min_i64(sample.length, SCRIPT_SAMPLE_BYTES)};
    int64_t ascii = 0;
    for (int64_t i = 0; i < start.length; i++)
        ascii += !(start.bytes[i] & 0x80);
    if (ascii * 4 > start.length * 3)
        return false;
    const LineCounts counts = count_lines(sample, line_end);
    return is_wrapped(&counts);
}

/* In WikiText itself, half of the blocks are headings. Copies may lack the sections, or have a blank line after every
 * paragraph, and a part of one may start inside an article. */
static bool is_wikitext(const LineCounts *counts)
{
    if (!counts->starts_with_title)
        return counts->titles > 0 && counts->headings >= 2 && counts->headings * 8 >= counts->blocks;
    if (counts->headings == 1)
        return counts->blocks <= 4 && counts->lines < ENOUGH_LINES;
    return counts->headings * 50 >= counts->blocks;
}

/* The more gaps there are, the rarer they must be to count as accidents: one in 20 lines, two in 180, ten in 7,220. A
 * sample holds few lines if each is a whole article, so their length counts too. Long articles have rare gaps as well,
 * but unlike a document a line, they have headings and other short lines between. */
static bool has_only_stray_gaps(const LineCounts *counts)
{
    const int64_t gaps = counts->blocks - 1;
    const int64_t weight = counts->lines > 2 * counts->blocks ? counts->letters / ARTICLE_LETTERS : 0;
    return gaps <= 0 || (max_i64(counts->lines, weight) >= ENOUGH_LINES * (2 * gaps - 1) * (2 * gaps - 1) &&
                         (gaps == 1 || counts->full_lines * 10 >= counts->lines * 9));
}

int text_layout_detect(Text sample, char line_end, int64_t *stray_gaps)
{
    const LineCounts counts = count_lines(sample, line_end);
    const bool running = is_running(&counts), wrapped = is_wrapped(&counts);
    if (is_wikitext(&counts))
        return format_number("wikitext");
    if (has_only_stray_gaps(&counts)) {
        const bool by_line = !wrapped && (running || has_long_lines(&counts));
        *stray_gaps = by_line ? max_i64(counts.blocks - 1, 0) : 0;
        return format_number(by_line ? "documents" : wrapped ? "prose" : "sentences");
    }
    /* Blank lines between single paragraphs do not separate documents. */
    const bool single_paragraphs = wrapped || (running && counts.lines < counts.blocks * 3 / 2);
    if (single_paragraphs && counts.letters < counts.blocks * LONG_PARAGRAPH_LETTERS)
        return format_number("prose");
    return format_number(running ? "paragraphs" : "sentences");
}
