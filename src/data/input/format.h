/* format.h: the input formats by number and by the name that --layout takes. */
#ifndef PRETRAIN_DATA_INPUT_FORMAT_H
#define PRETRAIN_DATA_INPUT_FORMAT_H

#include "util/error.h"

/* The other numbers run from 1 to format_count() - 1. */
enum { FORMAT_AUTO };

int format_count(void);
const char *format_name(int number);
/* -1 if no format has that name. */
int format_number(const char *name);
/* The same for a name that a user gave. The error lists the layouts. */
bool format_find(const char *name, int *format, Error *error);

#endif
