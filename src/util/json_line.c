/* json_line.c: jansson takes one precision for a whole dump, so each member is dumped by itself. */
#include "util/json_line.h"

#include <jansson.h>
#include <math.h>

static json_t *number(double value)
{
    if (!isfinite(value))
        return json_null();
    return value == floor(value) && fabs(value) <= 0x1p53 ? json_integer((json_int_t)value) : json_real(value);
}

void json_line_add(JsonLine *line, const char *key, double value, int digits)
{
    json_t *member = json_pack("{s:o}", key, number(value));
    fputs(line->members++ ? ", " : "{", line->file);
    json_dumpf(member, line->file, JSON_EMBED | JSON_REAL_PRECISION(digits));
    json_decref(member);
}

void json_line_end(JsonLine *line)
{
    fputs("}\n", line->file);
}
