/* read_text.c: the layouts of plain text, which differ in what a line and a blank line mean. */
#include "data/input/reader_internal.h"

enum { MAX_BLANK_LINE_BYTES = 64, MAX_TITLE_LINE_BYTES = 2048 };

static bool next_line_is_blank(Source *source)
{
    const Text next = source_peek(source, MAX_BLANK_LINE_BYTES);
    for (int64_t at = 0; at < min_i64(next.length, MAX_BLANK_LINE_BYTES) && is_ascii_space(next.bytes[at]); at++)
        if (next.bytes[at] == source->line_end)
            return true;
    return false;
}

static Boundary line_boundary(Layout layout, int64_t blank_lines)
{
    const bool new_document = layout == LAYOUT_DOCUMENTS || (layout == LAYOUT_PROSE && blank_lines >= 2) ||
                              ((layout == LAYOUT_SENTENCES || layout == LAYOUT_PARAGRAPHS) && blank_lines >= 1);
    return new_document ? BOUNDARY_DOCUMENT : BOUNDARY_SENTENCE;
}

static bool stops_in_mid_sentence(Text line)
{
    const char last = line.bytes[line.length - 1];
    return (last >= 'a' && last <= 'z') || last == ',' || last == ';';
}

bool read_text(Reading *reading, Error *error)
{
    Source *source = &reading->source;
    const Layout layout = reading->layout;
    const bool may_wrap = layout == LAYOUT_PROSE || layout == LAYOUT_PARAGRAPHS;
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
            reading_announce(reading, "");
        Boundary boundary = first ? BOUNDARY_DOCUMENT : line_boundary(layout, blank_lines);
        if (line_begun || (may_wrap && sentence_open && blank_lines == 0))
            boundary = BOUNDARY_WORD;
        /* Legends of tables look like titles, but lack the blank lines. Looking ahead may move the line. */
        if (layout == LAYOUT_WIKITEXT && blank_lines > 0 && line.length <= MAX_TITLE_LINE_BYTES &&
            layout_is_wikitext_title(line)) {
            line.bytes = memcpy(title, line.bytes, (size_t)line.length);
            if (next_line_is_blank(source))
                boundary = BOUNDARY_DOCUMENT;
        }
        if (!reading_put_text(reading, (Passage){line, boundary, layout == LAYOUT_SENTENCES}, error))
            return false;
        sentence_open = stops_in_mid_sentence(line);
        blank_lines = 0;
        first = false;
        line_begun = true;
    }
    return true;
}
