/* table_header.h: whether text is a table, and where in it the wanted column is. */
#ifndef PRETRAIN_DATA_INPUT_TABLE_HEADER_H
#define PRETRAIN_DATA_INPUT_TABLE_HEADER_H

#include "data/input/table_row.h"

/* Before a number, says that it is no column's name. */
#define TABLE_COLUMN_PREFIX "column:"

/* From 1; 0 if the field is a name. */
int table_column_number(const char *field);

/* Looks for a row near the top with a cell of that name. Returns its offset, or -1. */
int64_t table_header_find(Text sample, const char *name, bool prefer_tabs, Table *table);
/* For a table that is read by a column's number. */
Table table_without_header(Text sample, int column_number, bool is_tsv);
/* How many cells of the row that `text` starts with have that name. */
int table_header_count(Text text, Table table, const char *name);
/* Whether the first row seems to name the columns. */
bool table_header_is_likely(Text sample, Table table);

/* These return a tab for TSV, a comma for CSV with any separator, or 0 if the bulk of the sample is not such a table.
 */

/* A table that `field` can be looked for in. If it is NULL, one with a column "text". */
char table_detect(Text sample, const char *field);
/* Any table. */
char table_detect_any(Text sample);

#endif
