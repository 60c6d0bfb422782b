/* read_text.c: the formats of plain text, which differ in what a line and a blank line mean. */
#include "data/input/reader_internal.h"
#include "data/input/sentences.h"

enum {
    MAX_BLANK_LINE_BYTES = 64,
    MAX_TITLE_BYTES = 1024,
    MAX_TITLE_LINE_BYTES = 2048,
    LONG_LINE_BYTES = 200, /* more than nearly any sentence */
    LONG_PARAGRAPH_BYTES = 1500,
};

typedef struct {
    int64_t document_gap; /* a line after at least this many blank lines begins a document */
    bool has_titles;      /* so does a WikiText title */
    bool may_wrap;        /* a sentence may continue on the next line */
    bool line_is_sentence;
} TextRules;

/* ` = Title = `, but not ` = = Section = = `. */
static bool is_wikitext_title(Text line)
{
    line = text_trim(line);
    return line.length >= 5 && line.length <= MAX_TITLE_BYTES && text_starts_with(line, "= ", 2) &&
           line.bytes[2] != '=' && memcmp(line.bytes + line.length - 2, " =", 2) == 0;
}

static bool next_line_is_blank(Source *source)
{
    const Text next = source_peek(source, MAX_BLANK_LINE_BYTES);
    for (int64_t at = 0; at < min_i64(next.length, MAX_BLANK_LINE_BYTES) && is_ascii_space(next.bytes[at]); at++)
        if (next.bytes[at] == source->line_end)
            return true;
    return false;
}

static bool stops_in_mid_sentence(Text line)
{
    const char last = line.bytes[line.length - 1];
    return (last >= 'a' && last <= 'z') || last == ',' || last == ';';
}

static bool read_text(Reader *reader, TextRules rules, Error *error)
{
    Source *source = &reader->source;
    int64_t blank_lines = 0;
    bool first = true, line_begun = false, sentence_open = false;
    char title[MAX_TITLE_LINE_BYTES];
    for (Text line; source_line(source, READER_MAX_PASSAGE_BYTES, &line); line_begun &= source->inside_line) {
        line = text_trim(line);
        if (line.length == 0) {
            blank_lines += !line_begun && !source->inside_line;
            continue;
        }
        if (first)
            reader_announce(reader, "");
        Boundary boundary = first || blank_lines >= rules.document_gap ? BOUNDARY_DOCUMENT : BOUNDARY_SENTENCE;
        if (line_begun || (rules.may_wrap && sentence_open && blank_lines == 0))
            boundary = BOUNDARY_WORD;
        /* Table legends look like titles, but have no blank lines around them. The line is copied because peeking
         * may invalidate it. */
        if (rules.has_titles && blank_lines > 0 && line.length <= MAX_TITLE_LINE_BYTES && is_wikitext_title(line)) {
            line.bytes = memcpy(title, line.bytes, (size_t)line.length);
            if (next_line_is_blank(source))
                boundary = BOUNDARY_DOCUMENT;
        }
        if (!reader_put_text(reader, (Passage){line, boundary, rules.line_is_sentence}, error))
            return false;
        sentence_open = stops_in_mid_sentence(line);
        blank_lines = 0;
        first = false;
        line_begun = true;
    }
    return true;
}

static bool read_sentences(Reader *reader, Error *error)
{
    return read_text(reader, (TextRules){.document_gap = 1, .line_is_sentence = true}, error);
}

const Format sentences_format = {
    .name = "sentences",
    .description = "a sentence a line, a blank line between documents",
    .read = read_sentences,
};

static bool read_paragraphs(Reader *reader, Error *error)
{
    return read_text(reader, (TextRules){.document_gap = 1, .may_wrap = true}, error);
}

const Format paragraphs_format = {
    .name = "paragraphs",
    .description = "running text, a blank line between documents",
    .read = read_paragraphs,
};

static bool read_wikitext(Reader *reader, Error *error)
{
    return read_text(reader, (TextRules){.document_gap = INT64_MAX, .has_titles = true}, error);
}

const Format wikitext_format = {
    .name = "wikitext",
    .description = "a paragraph a line, a \"= Title =\" line before each document",
    .read = read_wikitext,
};

static bool read_prose(Reader *reader, Error *error)
{
    return read_text(reader, (TextRules){.document_gap = 2, .may_wrap = true}, error);
}

const Format prose_format = {
    .name = "prose",
    .description = "running text, a document a file or up to two blank lines",
    .read = read_prose,
};

static bool read_documents(Reader *reader, Error *error)
{
    return read_text(reader, (TextRules){.document_gap = 0}, error);
}

const Format documents_format = {
    .name = "documents",
    .description = "a document a line",
    .read = read_documents,
};

typedef struct {
    int64_t lines, bytes; /* not counting blank lines */
    int64_t blocks;       /* of lines, between blank ones */
    int64_t titles, open_lines, lines_with_sentences;
} LineCounts;

static LineCounts count_lines(Text sample, char line_end)
{
    LineCounts counts = {0};
    bool after_blank = true, after_title = false;
    while (sample.length > 0) {
        const Text line = text_take_line(&sample, line_end);
        counts.titles += after_title && line.length == 0;
        after_title = after_blank && is_wikitext_title(line);
        if (line.length > 0) {
            const char last = line.bytes[line.length - 1];
            counts.lines++;
            counts.bytes += line.length;
            counts.blocks += after_blank;
            counts.open_lines += (last >= 'a' && last <= 'z') || last == ',';
            counts.lines_with_sentences += sentence_length(line) < line.length;
        }
        after_blank = line.length == 0;
    }
    return counts;
}

const Format *read_text_detect(Text sample, char line_end)
{
    const LineCounts counts = count_lines(sample, line_end);
    const bool running = counts.lines_with_sentences * 4 > counts.lines;
    const bool long_lines = counts.bytes > counts.lines * LONG_LINE_BYTES;
    /* Lines that were broken to fit a page stop in mid-sentence. */
    const bool wrapped = !long_lines && running && counts.open_lines * 2 > counts.lines;
    if (counts.titles > 0)
        return &wikitext_format;
    if (counts.blocks <= 1)
        return wrapped ? &prose_format : running || long_lines ? &documents_format : &sentences_format;
    /* Blank lines between single paragraphs do not separate documents. */
    const bool single_paragraphs = wrapped || (running && counts.lines < counts.blocks * 3 / 2);
    if (single_paragraphs && counts.bytes < counts.blocks * LONG_PARAGRAPH_BYTES)
        return &prose_format;
    return running ? &paragraphs_format : &sentences_format;
}
