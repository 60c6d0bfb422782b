/* meter.h: progress of slow work on standard error: a bar on a terminal, an occasional line in a log. Quick work
 * shows nothing. */
#ifndef PRETRAIN_UTIL_METER_H
#define PRETRAIN_UTIL_METER_H

#include "util/base.h"
#include "util/units.h"

typedef struct {
    const char *label, *unit;
    int64_t total;
    double started, next_showing;
    bool terminal, drawn;
} Meter;

/* `unit` is the name for a million of the things counted, such as "MB"; NULL shows no rate. A `total` of 0 is unknown.
 */
Meter meter_start(const char *label, const char *unit, int64_t total);
void meter_update(Meter *meter, int64_t done);
/* Clears the bar. An update draws it again. */
void meter_clear(Meter *meter);

/* [#####     ]  50%, with up to 32 columns between the brackets. */
UnitText meter_bar(int64_t done, int64_t total, int columns);

#endif
