/* read_table.c: one column of a CSV or TSV file, a document a row. */
#include <stdio.h>
#include <stdlib.h>

#include "data/input/reader_internal.h"
#include "data/input/table_header.h"
#include "util/memory.h"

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

static void warn_of_ambiguous_name(Reader *reader, Text header, Table table, const char *field)
{
    const int namesakes = table_header_count(header, table, field);
    if (table_column_number(field))
        reader_warn(
            reader,
            "--field %s could be a name or a number; the first row is taken for a header, in which column %d has "
            "that name; if there is no header, give --field " TABLE_COLUMN_PREFIX "%d",
            field, table.column + 1, table_column_number(field));
    else if (namesakes > 1)
        reader_warn(reader,
                    "has %d columns named \"%s\", and the first, column %d, is read; rename all but the right one",
                    namesakes, field, table.column + 1);
}

static bool read_header(Reader *reader, bool is_tsv, Table *table, Error *error)
{
    Source *source = &reader->source;
    const char *field = reader->options->field ? reader->options->field : "text";
    const Text sample = reader_sample(reader), top = table_row_first_line(text_trim(sample));
    reader->used_field = true;
    const int64_t offset = table_header_find(sample, field, is_tsv, table);
    if (offset >= 0) {
        const Text header = text_from(sample, offset);
        warn_of_ambiguous_name(reader, header, *table, field);
        source->line++;
        skip_row(source, sample, offset + table_row_parse(header, *table, true).end);
        return true;
    }
    const int number = table_column_number(field);
    *table = table_without_header(sample, number, is_tsv);
    if (number && table_header_is_likely(sample, *table))
        reader_warn(reader, "its first row looks like a header, but a column's number reads it as data; if it is one, "
                            "give --field the column's name");
    return number || top.length == 0 ||
           error_set(error, ERROR_INPUT,
                     "%s: has no column \"%s\"; its first row is `%.*s`; give --field a column's name or, if there is "
                     "no header, its number from 1",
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
        return reader_put_text(reader, (Passage){.text = cell.text, .boundary = BOUNDARY_DOCUMENT}, error);
    char *plain = memory_resize(NULL, cell.text.length, 1);
    int64_t length = 0;
    for (int64_t at = 0; at < cell.text.length; at += 1 + (cell.text.bytes[at] == '"'))
        plain[length++] = cell.text.bytes[at];
    const bool ok = reader_put_text(reader, (Passage){.text = {plain, length}, .boundary = BOUNDARY_DOCUMENT}, error);
    free(plain);
    return ok;
}

/* Peeks further until `text` holds a whole row or reaches the size limit. */
static TableRow next_row(Source *source, Table table, Text *text)
{
    for (int64_t wanted = 1;; wanted = min_i64(2 * text->length, READER_MAX_RECORD_BYTES)) {
        *text = source_peek(source, wanted);
        const bool all = text->length < wanted || text->length >= READER_MAX_RECORD_BYTES;
        const TableRow row = table_row_parse(*text, table, all);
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
        /* A row of empty cells is a record, as it is to pandas, and a blank line is not. */
        const bool is_record = reader->options->aligned
                                   ? row.cells > 1 || text_trim((Text){text.bytes, row.end}).length > 0
                                   : row.filled_cells > 0;
        if (is_record &&
            !(check_row(row, table, error) ? put_cell(reader, row.wanted, error) : reader_skip_line(reader, error)))
            return false;
        skip_row(source, text, row.end);
    }
    return true;
}

static bool looks_like_csv(const Reader *reader, Text sample)
{
    return table_detect(sample, reader->options->field) == ',';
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
    return table_detect(sample, reader->options->field) == '\t';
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
