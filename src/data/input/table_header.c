/* table_header.c: a header counts only if the rows below it agree, since a sentence can hold commas and the word
 * "text". */
#include "data/input/table_header.h"

#include <stdlib.h>

#include "data/input/reader_internal.h"

enum { MAX_HEADER_ROWS = 20, HEADER_SAMPLE_BYTES = 64 << 10, MAX_COLUMN_NUMBER = 1 << 20 };
enum { TITLE_BYTES = 256, ENOUGH_ROWS = 3, TRIAL_ROWS = 5 };

static const char separators[] = ",\t;|";

int table_column_number(const char *field)
{
    if (!field)
        return 0;
    const size_t prefix = strlen(TABLE_COLUMN_PREFIX);
    char *end = NULL;
    const long number = strtol(field + (strncmp(field, TABLE_COLUMN_PREFIX, prefix) == 0 ? prefix : 0), &end, 10);
    return number > 0 && number <= MAX_COLUMN_NUMBER && !*end ? (int)number : 0;
}

/* Looks for a cell of that name in the row that `text` starts with, under each separator in turn. */
static bool match_header(Text text, const char *name, const char *candidates, Table *table)
{
    Table best = {0};
    for (const char *separator = candidates; *separator; separator++) {
        Table found = {*separator, -1, 0, 0};
        for (Cell cell = {.end = -1}; table_row_next_cell(text, found, &cell); found.columns++)
            if (found.column < 0 && text_same_name(cell.text, text_of(name)))
                found.column = found.columns;
        if (found.column >= 0 && found.columns > best.columns)
            best = found;
    }
    *table = best;
    table->width = best.columns;
    return best.columns > 0;
}

/* Spreadsheets may put a title, or a "sep=;" line, above the header. A row that is as wide as the header is no
 * title: it is data, or the real header. */
static bool holds_only_titles(Text above, Table table)
{
    for (; above.length > 0; above = table_row_after(above, table_row_first_line(above).length))
        if (table_row_parse(table_row_first_line(above), table, true).filled_cells >= max_i64(table.columns, 2))
            return false;
    return true;
}

static int64_t find_header(Text sample, const char *name, const char *candidates, int64_t last_offset, Table *table)
{
    sample.length = min_i64(sample.length, HEADER_SAMPLE_BYTES);
    Text rest = sample;
    for (int row = 0; row < (table_column_number(name) ? 1 : MAX_HEADER_ROWS) && rest.length > 0; row++) {
        const Text above = {sample.bytes, rest.bytes - sample.bytes};
        if (above.length > last_offset)
            break;
        if (match_header(rest, name, candidates, table) && holds_only_titles(above, *table))
            return above.length;
        rest = table_row_after(rest, table_row_first_line(rest).length);
    }
    return -1;
}

int64_t table_header_find(Text sample, const char *name, bool prefer_tabs, Table *table)
{
    return find_header(sample, name, prefer_tabs ? "\t,;|" : separators, INT64_MAX, table);
}

/* The separator is the one that makes the most cells of the first row. */
Table table_without_header(Text sample, int column_number, bool is_tsv)
{
    sample = table_row_after(sample, 0);
    const int commas = table_row_parse(sample, (Table){.separator = ','}, true).cells;
    const int semicolons = table_row_parse(sample, (Table){.separator = ';'}, true).cells;
    Table table = {.separator = (char)(is_tsv ? '\t' : semicolons > commas ? ';' : ','), .column = column_number - 1};
    table.width = table_row_parse(table_row_first_line(text_trim(sample)), table, true).cells;
    return table;
}

int table_header_count(Text text, Table table, const char *name)
{
    int count = 0;
    for (Cell cell = {.end = -1}; table_row_next_cell(text, table, &cell);)
        count += text_same_name(cell.text, text_of(name));
    return count;
}

static int count_numbers(Text text, Table table)
{
    int count = 0;
    for (Cell cell = {.end = -1}; table_row_next_cell(text, table, &cell);) {
        const Text value = text_trim(cell.text);
        bool is_number = value.length > 0;
        for (int64_t i = 0; is_number && i < value.length; i++)
            is_number = value.bytes[i] && strchr("0123456789.-", value.bytes[i]);
        count += is_number;
    }
    return count;
}

bool table_header_is_likely(Text sample, Table table)
{
    sample = table_row_after(sample, 0);
    const Text second = table_row_after(sample, table_row_parse(sample, table, true).end);
    return table_header_count(sample, table, "text") > 0 ||
           (count_numbers(sample, table) == 0 && count_numbers(second, table) > 0);
}

typedef struct {
    int rows;
    int wide, exact; /* rows with at least, and with just, the table's width */
    int tight;       /* rows whose first separator is between cells with no space, as it never is in a sentence */
} RowCounts;

static RowCounts count_rows(Text text, Table table, int limit)
{
    RowCounts counts = {0};
    for (text = table_row_after(text, 0); text.length > 0 && counts.rows < limit;) {
        table.column = 0;
        const TableRow row = table_row_parse(text, table, true);
        const int64_t next = row.wanted.end + 1;
        counts.rows += row.filled_cells > 0;
        counts.wide += row.filled_cells > 0 && row.cells >= table.width;
        counts.exact += row.filled_cells > 0 && row.cells == table.width;
        counts.tight += row.filled_cells > 1 && text_trim(row.wanted.text).length > 0 &&
                        (table.separator == '\t' || text.bytes[next] != ' ');
        text = table_row_after(text, row.end);
    }
    return counts;
}

static char kind_of(char separator)
{
    return separator == '\t' ? '\t' : ',';
}

static bool has_even_rows(Text sample, Table table)
{
    if (table.width < 2 || count_rows(sample, table, TRIAL_ROWS).tight < ENOUGH_ROWS)
        return false;
    const RowCounts counts = count_rows(sample, table, READER_SAMPLE_RECORDS);
    return min_i64(counts.exact, counts.tight) * 10 >= counts.rows * INT64_C(8);
}

/* The second row gives the width, as the first may be a title. */
char table_detect_any(Text sample)
{
    sample.length = min_i64(sample.length, HEADER_SAMPLE_BYTES);
    sample = table_row_after(sample, 0);
    const Text second = table_row_after(sample, table_row_first_line(sample).length),
               line = table_row_first_line(second);
    for (const char *separator = "\t,;|"; *separator; separator++) {
        Table table = {.separator = *separator};
        if (memchr(line.bytes, *separator, (size_t)line.length))
            table.width = table_row_parse(second, table, true).cells;
        if (has_even_rows(sample, table))
            return kind_of(*separator);
    }
    return 0;
}

/* Every file of plain text comes here without a field, so that search is kept short. */
static char detect_by_header(Text sample, const char *field)
{
    Table table;
    const int64_t offset =
        find_header(sample, field ? field : "text", separators, field ? INT64_MAX : TITLE_BYTES, &table);
    if (offset < 0 || (!field && table.columns < 2))
        return 0;
    const Text header = text_from(sample, offset), line = table_row_first_line(header);
    const RowCounts below =
        count_rows(table_row_after(header, table_row_parse(header, table, true).end), table, READER_SAMPLE_RECORDS);
    /* "id, text" may be a header, but "Sound, text, and pictures" is none. */
    const bool doubtful = text_trim((Text){sample.bytes, offset}).length > 0 ||
                          (table.separator == ',' && memmem(line.bytes, (size_t)line.length, ", ", 2));
    const int strays = below.rows > ENOUGH_ROWS ? (int)max_i64(below.rows / 10, 1) : 0;
    const bool agree = doubtful ? below.rows > 0 && below.wide + strays >= below.rows
                                : below.wide == below.rows || max_i64(below.tight, below.exact) * 2 >= below.rows;
    return (char)(agree ? kind_of(table.separator) : 0);
}

static char detect_by_number(Text sample, int number)
{
    const Text line = table_row_first_line(text_trim(sample));
    const Table table = table_without_header(sample, number, memchr(line.bytes, '\t', (size_t)line.length) != NULL);
    const RowCounts counts = count_rows(sample, table, READER_SAMPLE_RECORDS);
    const bool agree = counts.tight * 2 > counts.rows || (counts.exact == counts.rows && table.width >= number);
    return (char)(agree ? kind_of(table.separator) : 0);
}

/* A table that lacks the field is still a table, so that a mistyped name is an error. */
char table_detect(Text sample, const char *field)
{
    char kind = detect_by_header(sample, field);
    if (!kind && field)
        kind = detect_by_number(sample, table_column_number(field) ? table_column_number(field) : 2);
    if (!kind && field)
        kind = table_detect_any(sample);
    return kind;
}
