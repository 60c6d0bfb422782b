/* table_row.c: cells are found in place, and nothing is copied. */
#include "data/input/table_row.h"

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

TableRow table_row_parse(Text text, Table table, bool text_is_all)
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

bool table_row_next_cell(Text text, Table table, Cell *cell)
{
    if (cell->end >= 0 && !row_continues(text, *cell, table.separator))
        return false;
    *cell = parse_cell(text, cell->end + 1, table, true);
    return true;
}

Text table_row_first_line(Text text)
{
    int64_t length = 0;
    while (length < text.length && !ends_cell(text.bytes[length], '\n'))
        length++;
    return (Text){text.bytes, length};
}

Text table_row_after(Text text, int64_t end)
{
    while (end < text.length && ends_cell(text.bytes[end], '\n'))
        end++;
    return text_from(text, end);
}
