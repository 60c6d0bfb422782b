/* table_row.h: the cells of one row of a CSV or TSV file, with quoting as in RFC 4180. */
#ifndef PRETRAIN_DATA_INPUT_TABLE_ROW_H
#define PRETRAIN_DATA_INPUT_TABLE_ROW_H

#include "util/text.h"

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

/* Parses the row that `text` starts with. Unless `text_is_all`, more text may follow. */
TableRow table_row_parse(Text text, Table table, bool text_is_all);
/* Steps through the cells of the row that `text` starts with. `cell` starts with an `end` of -1. */
bool table_row_next_cell(Text text, Table table, Cell *cell);
/* Up to the first line end, whether or not it is quoted. */
Text table_row_first_line(Text text);
/* What follows offset `end` and the line ends there. */
Text table_row_after(Text text, int64_t end);

#endif
