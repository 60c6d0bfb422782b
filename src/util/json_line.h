/* json_line.h: a JSON object on one line, whose numbers each have their own precision. */
#ifndef PRETRAIN_UTIL_JSON_LINE_H
#define PRETRAIN_UTIL_JSON_LINE_H

#include <stdio.h>

typedef struct {
    FILE *file;
    int members;
} JsonLine;

/* Start as {.file = ...}. A whole number is written as an integer, and one that is not finite as null. */
void json_line_add(JsonLine *line, const char *key, double value, int digits);
/* Follows at least one member. The caller checks the file for errors. */
void json_line_end(JsonLine *line);

#endif
