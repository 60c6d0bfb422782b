/* events.h: scalars and settings for TensorBoard. Each start of a run writes a file of its own. */
#ifndef PRETRAIN_FORMATS_EVENTS_H
#define PRETRAIN_FORMATS_EVENTS_H

#include <stdint.h>

#include "util/error.h"

enum { EVENTS_MOST_SCALARS = 32 };

typedef struct {
    const char *tag;
    double value; /* left out unless it is finite */
} Scalar;

typedef struct {
    const char *name, *text; /* in UTF-8, on one line */
    double number;           /* NaN unless the text is a number */
} Setting;

typedef struct Events Events;

/* TensorBoard purges the events of earlier files from `first_step` on. */
Events *events_open(const char *folder, int64_t first_step, Error *error);
/* Accepts NULL. */
void events_close(Events *events);

bool events_write(Events *events, int64_t step, const Scalar *scalars, int count, Error *error);
/* They appear in the Text tab, and as the run's row in the HParams tab. */
bool events_write_settings(Events *events, int64_t step, const Setting *settings, int count, Error *error);

#endif
