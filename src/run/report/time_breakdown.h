/* time_breakdown.h: where a run's wall time goes, and whether too much goes to one thing. It reads no clock itself. */
#ifndef PRETRAIN_RUN_REPORT_TIME_BREAKDOWN_H
#define PRETRAIN_RUN_REPORT_TIME_BREAKDOWN_H

#include "config/config.h"

/* Compute is whatever the others leave. */
typedef enum { TIME_COMPUTE, TIME_DATA, TIME_EVALUATION, TIME_CHECKPOINTS, TIME_USES } TimeUse;

typedef struct {
    double at;
    double spent[TIME_USES];
} TimeMark;

typedef struct {
    TimeMark latest, reported;
    TimeMark watched[TIME_USES]; /* the start of the stretch by which each use is next judged */
    bool watching[TIME_USES], warned[TIME_USES];
} TimeBreakdown;

TimeBreakdown time_breakdown_start(double now);
/* Books `seconds`, which had ended by `now`. Returns true, once for each use, when it has taken over a tenth of a
 * stretch that is long enough to judge, and stores that share. */
bool time_breakdown_book(TimeBreakdown *sheet, TimeUse use, double seconds, double now, double *share);
/* The shares since the last call. They add up to 1. */
void time_breakdown_split(TimeBreakdown *sheet, double now, double shares[TIME_USES]);

/* What to change when a use takes such a share. The caller frees it. */
char *time_breakdown_advise(const Config *config, TimeUse use, double share);

#endif
