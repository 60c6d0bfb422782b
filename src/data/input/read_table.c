/* read_table.c: one column of a CSV or TSV file, a document a row, with quoting as in RFC 4180. */
#include <stdio.h>
#include <stdlib.h>

#include "data/input/reader_internal.h"
#include "util/memory.h"

enum { MAX_HEADER_ROWS = 20, HEADER_SAMPLE_BYTES = 64 << 10, MAX_COLUMN_NUMBER = 1 << 20 };

static const char separators[] = ",\t;|";

typedef struct {
    char separator;
    int column;  /* from 0 */
    int columns; /* in the header; 0 without one */
    int width;   /* cells in the first row, header or not */
} Table;

typedef struct {
    Text text;
    bool quoted; /* then quotes inside are doubled */
    bool unclosed;
    int64_t end; /* offset of its separator or line end; the text's length if the cell may be incomplete */
} Cell;

typedef struct {
    Cell wanted;
    int cells, filled_cells; /* the second counts up to the last cell that is not empty */
    bool unclosed;
    int64_t end; /* as for a cell */
} TableRow;

static bool ends_cell(char byte, char separator)
{
    return byte == separator || byte == '\n' || byte == '\r';
}

/* Whether a pair of quotes in a TSV file runs from one row to the same column of a later row. Such quotes are text. */
static bool spans_rows(Text quoted, Table table)
{
    int64_t tabs = 0, lines = 0;
    for (int64_t at = 0; table.separator == '\t' && at < quoted.length; at++) {
        tabs += quoted.bytes[at] == '\t';
        lines += ends_cell(quoted.bytes[at], '\n') && !ends_cell(quoted.bytes[at + 1], '\n');
    }
    return tabs > 0 && tabs == lines * (table.width - 1);
}

/* Quotes count as quoting only if they enclose the whole cell, because many TSV files use them as ordinary text. */
static Cell parse_cell(Text text, int64_t start, Table table, bool text_is_all)
{
    const char separator = table.separator;
    int64_t open = start, end = start;
    while (open < text.length && text.bytes[open] == ' ')
        open++;
    while (end < text.length && !ends_cell(text.bytes[end], separator))
        end++;
    Cell cell = {.text = {text.bytes + start, end - start}, .end = end};
    if (open == text.length || text.bytes[open] != '"')
        return cell;
    int64_t close = open + 1;
    for (;; close += 2) {
        const char *quote = memchr(text.bytes + close, '"', (size_t)(text.length - close));
        close = quote ? quote - text.bytes : text.length;
        if (close + 1 >= text.length || text.bytes[close + 1] != '"')
            break;
    }
    int64_t after = min_i64(close + 1, text.length);
    while (after < text.length && text.bytes[after] == ' ')
        after++;
    if (after == text.length && !text_is_all)
        cell.end = after;
    else if (close < text.length && (after == text.length || ends_cell(text.bytes[after], separator)) &&
             !spans_rows((Text){text.bytes + open + 1, close - open - 1}, table))
        cell = (Cell){.text = {text.bytes + open + 1, close - open - 1}, .quoted = true, .end = after};
    else
        cell.unclosed = separator != '\t' && close >= end;
    return cell;
}

static bool row_continues(Text text, Cell cell, char separator)
{
    return cell.end < text.length && text.bytes[cell.end] == separator;
}

static TableRow parse_row(Text text, Table table, bool text_is_all)
{
    TableRow row = {.wanted.text = {text.bytes, 0}};
    for (int64_t start = 0;; start = row.end + 1) {
        const Cell cell = parse_cell(text, start, table, text_is_all);
        if (row.cells++ == table.column)
            row.wanted = cell;
        if (text_trim(cell.text).length > 0)
            row.filled_cells = row.cells;
        row.unclosed |= cell.unclosed;
        row.end = cell.end;
        if (!row_continues(text, cell, table.separator))
            return row;
    }
}

/* Looks for a cell of that name in the row that `text` starts with, under each separator in turn. */
static bool match_header(Text text, const char *name, const char *candidates, Table *table)
{
    Table best = {0};
    for (const char *separator = candidates; *separator; separator++) {
        Table found = {*separator, -1, 0, 0};
        for (Cell cell = {.end = -1}; cell.end < 0 || row_continues(text, cell, *separator); found.columns++) {
            cell = parse_cell(text, cell.end + 1, found, true);
            if (found.column < 0 && text_same_name(cell.text, text_of(name)))
                found.column = found.columns;
        }
        if (found.column >= 0 && found.columns > best.columns)
            best = found;
    }
    *table = best;
    table->width = best.columns;
    return best.columns > 0;
}

/* From 1; 0 if the field is a name. */
static int column_number(const char *field)
{
    char *end = NULL;
    const long number = field ? strtol(field, &end, 10) : 0;
    return number > 0 && number <= MAX_COLUMN_NUMBER && !*end ? (int)number : 0;
}

static Text first_line(Text text)
{
    int64_t length = 0;
    while (length < text.length && !ends_cell(text.bytes[length], '\n'))
        length++;
    return (Text){text.bytes, length};
}

/* The separator that makes the most cells of the first row. */
static char likely_separator(Text text, const char *candidates)
{
    char best = candidates[0];
    for (const char *separator = candidates; *separator; separator++)
        if (parse_row(text, (Table){.separator = *separator}, true).cells >
            parse_row(text, (Table){.separator = best}, true).cells)
            best = *separator;
    return best;
}

/* If the first line is the header of a table that has the wanted column, returns a tab for TSV or a comma for CSV.
 * Otherwise returns 0. */
static char detect_table(Text sample, const char *field)
{
    const Text line = first_line(text_trim(sample));
    Table table;
    /* --field applies only to records, so with it the file is assumed to be a table. */
    if (field)
        return memchr(line.bytes, '\t', (size_t)line.length) ? '\t' : ',';
    if (!match_header(line, "text", separators, &table) || table.columns < 2)
        return 0;
    /* A sentence such as "Sound, text, and pictures" is no header. */
    if (memmem(line.bytes, (size_t)line.length, ", ", 2))
        return 0;
    return table.separator == '\t' ? '\t' : ',';
}

/* Skips a row and its line end. `line` is then the number of the last line that it took. */
static void skip_row(Source *source, Text text, int64_t end)
{
    const char *stop = text.bytes + end;
    for (const char *at = text.bytes; (at = memchr(at, source->line_end, (size_t)(stop - at))); at++)
        source->line++;
    source_skip(source, end);
    const Text next = source_peek(source, 2);
    source_skip(source, text_starts_with(next, "\r\n", 2) ? 2 : next.length > 0);
}

/* Spreadsheets may put a title, or a "sep=;" line, above the header. A row that is as wide as the header is no
 * title: it is data, or the real header. */
static bool holds_only_titles(Text above, Table table)
{
    for (; above.length > 0; above = text_from(above, min_i64(first_line(above).length + 1, above.length)))
        if (parse_row(first_line(above), table, true).filled_cells >= max_i64(table.columns, 2))
            return false;
    return true;
}

static bool read_header(Reader *reader, bool is_tsv, Table *table, Error *error)
{
    Source *source = &reader->source;
    const char *field = reader->options->field ? reader->options->field : "text";
    const char *candidates = is_tsv ? "\t,;|" : separators;
    Text text = source_peek(source, HEADER_SAMPLE_BYTES);
    text.length = min_i64(text.length, HEADER_SAMPLE_BYTES);
    const Text top = first_line(text_trim(text));
    Text rest = text;
    for (int row = 0; row < (column_number(field) ? 1 : MAX_HEADER_ROWS) && rest.length > 0; row++) {
        if (match_header(rest, field, candidates, table) &&
            holds_only_titles((Text){text.bytes, rest.bytes - text.bytes}, *table)) {
            source->line++;
            skip_row(source, text, rest.bytes - text.bytes + parse_row(rest, *table, true).end);
            return true;
        }
        rest = text_from(rest, first_line(rest).length);
        while (rest.length > 0 && ends_cell(rest.bytes[0], '\n'))
            rest = text_from(rest, 1);
    }
    *table = (Table){likely_separator(text, is_tsv ? "\t" : ",;"), column_number(field) - 1, 0, 0};
    table->width = parse_row(top, *table, true).cells;
    return column_number(field) || top.length == 0 ||
           error_set(error, ERROR_INPUT,
                     "%s: has no column \"%s\"; its first row is `%.*s`; give `prepare --field` a column's name or, if "
                     "there is no header, its number from 1",
                     source->name, field, (int)min_i64(top.length, 200), top.bytes);
}

static bool check_row(TableRow row, Table table, Error *error)
{
    if (row.unclosed)
        return error_set(error, ERROR_INPUT, "a quoted cell is not closed, or holds a quote that is not doubled");
    if (row.cells <= table.column)
        return error_set(error, ERROR_INPUT, "the row ends after %d cell%s, before column %d", row.cells,
                         row.cells == 1 ? "" : "s", table.column + 1);
    return table.columns == 0 || row.filled_cells <= table.columns ||
           error_set(error, ERROR_INPUT,
                     "the row has %d cells and the header %d; a cell that holds the separator needs quotes",
                     row.filled_cells, table.columns);
}

static bool put_cell(Reader *reader, Cell cell, Error *error)
{
    if (!cell.quoted || !memchr(cell.text.bytes, '"', (size_t)cell.text.length))
        return reader_put_text(reader, (Passage){cell.text, BOUNDARY_DOCUMENT, false}, error);
    char *plain = memory_resize(NULL, cell.text.length, 1);
    int64_t length = 0;
    for (int64_t at = 0; at < cell.text.length; at += 1 + (cell.text.bytes[at] == '"'))
        plain[length++] = cell.text.bytes[at];
    const bool ok = reader_put_text(reader, (Passage){{plain, length}, BOUNDARY_DOCUMENT, false}, error);
    free(plain);
    return ok;
}

/* Peeks further until `text` holds a whole row or reaches the size limit. */
static TableRow next_row(Source *source, Table table, Text *text)
{
    for (int64_t wanted = 1;; wanted = min_i64(2 * text->length, READER_MAX_RECORD_BYTES)) {
        *text = source_peek(source, wanted);
        const bool all = text->length < wanted || text->length >= READER_MAX_RECORD_BYTES;
        const TableRow row = parse_row(*text, table, all);
        if (all || row.end < text->length)
            return row;
    }
}

static bool read_table(Reader *reader, bool is_tsv, Error *error)
{
    Source *source = &reader->source;
    Table table;
    if (!read_header(reader, is_tsv, &table, error))
        return false;
    char detail[64];
    snprintf(detail, sizeof detail, "column %d, %s", table.column + 1, table.columns ? "under a header" : "no header");
    reader_announce(reader, detail);
    while (source_peek(source, 1).length > 0) {
        Text text;
        const TableRow row = next_row(source, table, &text);
        source->line++;
        if (row.end >= READER_MAX_RECORD_BYTES) {
            error_write(error, ERROR_INPUT, "the row is longer than the limit of %d MiB; split it",
                        READER_MAX_RECORD_BYTES >> 20);
            return source_blame(source, error);
        }
        if (row.filled_cells > 0 &&
            !(check_row(row, table, error) ? put_cell(reader, row.wanted, error) : reader_skip_line(reader, error)))
            return false;
        skip_row(source, text, row.end);
    }
    return true;
}

static bool looks_like_csv(const Reader *reader, Text sample)
{
    return detect_table(sample, reader->options->field) == ',';
}

static bool read_csv(Reader *reader, Error *error)
{
    return read_table(reader, false, error);
}

const Format csv_format = {
    .name = "csv",
    .description = "a document a row",
    .extensions = {".csv"},
    .looks_like = looks_like_csv,
    .read = read_csv,
};

static bool looks_like_tsv(const Reader *reader, Text sample)
{
    return detect_table(sample, reader->options->field) == '\t';
}

static bool read_tsv(Reader *reader, Error *error)
{
    return read_table(reader, true, error);
}

const Format tsv_format = {
    .name = "tsv",
    .description = "a document a row",
    .extensions = {".tsv"},
    .looks_like = looks_like_tsv,
    .read = read_tsv,
};
