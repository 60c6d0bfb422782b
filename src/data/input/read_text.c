/* read_text.c: the formats of plain text, which differ in what a line and a blank line mean. */
#include "data/input/reader_internal.h"
#include "data/input/text_layout.h"

enum { MAX_BLANK_LINE_BYTES = 64, MAX_TITLE_LINE_BYTES = 2048 };

typedef struct {
    int64_t document_gap; /* a line after at least this many blank lines begins a document */
    bool has_titles;      /* so does a WikiText title */
    bool may_wrap;        /* a sentence may continue on the next line */
    bool line_is_sentence;
} TextRules;

static bool next_line_is_blank(Source *source)
{
    const Text next = source_peek(source, MAX_BLANK_LINE_BYTES);
    for (int64_t at = 0; at < min_i64(next.length, MAX_BLANK_LINE_BYTES) && is_ascii_space(next.bytes[at]); at++)
        if (next.bytes[at] == source->line_end)
            return true;
    return false;
}

/* Letters beyond ASCII count only in text that is known to be wrapped, since some scripts have no full stop. */
static bool stops_in_mid_sentence(Text line, bool wrapped)
{
    const char last = line.bytes[line.length - 1];
    return last == ';' || ((wrapped || !(last & 0x80)) && text_layout_is_open(line));
}

static bool put_blank_line(Reader *reader, Error *error)
{
    return reader_put_text(reader, (Passage){.text = text_of(""), .boundary = BOUNDARY_DOCUMENT}, error);
}

/* A line that is a document is taken as it stands, and any other without the whitespace at its ends. `part` is what
 * source_line gave. */
static Text text_of_line(Text part, TextRules rules, bool is_first_part, bool is_last_part)
{
    if (rules.document_gap == 0)
        return part;
    while (is_first_part && part.length > 0 && is_ascii_space(part.bytes[0]))
        part = text_from(part, 1);
    return is_last_part ? text_trim_end(part) : part;
}

static bool read_text(Reader *reader, TextRules rules, Error *error)
{
    Source *source = &reader->source;
    const bool wrapped = rules.may_wrap && text_layout_wraps_other_script(reader_sample(reader), source->line_end);
    const bool keeps_blank_lines = reader->options->aligned && rules.document_gap == 0;
    int64_t blank_lines = 0;
    bool first = true, line_begun = false, sentence_open = false;
    char title[MAX_TITLE_LINE_BYTES];
    for (Text part; source_line(source, READER_MAX_PASSAGE_BYTES, &part); line_begun &= source->inside_line) {
        const Text line = text_trim(part);
        if (line.length == 0 && !line_begun) {
            const bool blank = !source->inside_line;
            blank_lines += blank;
            if (blank && keeps_blank_lines && !put_blank_line(reader, error))
                return false;
            continue;
        }
        if (first)
            reader_announce(reader, "");
        Boundary boundary = first || blank_lines >= rules.document_gap ? BOUNDARY_DOCUMENT : BOUNDARY_SENTENCE;
        if (line_begun || (rules.may_wrap && sentence_open && blank_lines == 0))
            boundary = BOUNDARY_WORD;
        Text text = text_of_line(part, rules, !line_begun, !source->inside_line);
        sentence_open = line.length > 0 ? stops_in_mid_sentence(line, wrapped) : sentence_open;
        /* Table legends look like titles, but have no blank lines around them. The line is copied because peeking
         * may invalidate it. */
        if (rules.has_titles && blank_lines > 0 && text.length <= MAX_TITLE_LINE_BYTES && text_layout_is_title(line)) {
            text.bytes = memcpy(title, text.bytes, (size_t)text.length);
            if (next_line_is_blank(source))
                boundary = BOUNDARY_DOCUMENT;
        }
        const Passage passage = {
            .text = text, .boundary = boundary, .one_sentence = rules.line_is_sentence, .is_rest = line_begun};
        if (!reader_put_text(reader, passage, error))
            return false;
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
