/* time_breakdown.h: where a run's wall time goes, and whether too much goes to one thing. It reads no clock itself. */
#ifndef PRETRAIN_RUN_REPORT_TIME_BREAKDOWN_H
#define PRETRAIN_RUN_REPORT_TIME_BREAKDOWN_H

#include "config/config.h"

/* Compute is the time that remains after the other categories. */
typedef enum { TIME_COMPUTE, TIME_DATA, TIME_EVALUATION, TIME_CHECKPOINTS, TIME_CATEGORIES } TimeCategory;

typedef struct {
    double at;
    double spent[TIME_CATEGORIES];
} TimeMark;

typedef struct {
    TimeMark latest, reported;
    TimeMark watched[TIME_CATEGORIES]; /* the start of each category's current measuring interval */
    bool watching[TIME_CATEGORIES], warned[TIME_CATEGORIES];
} TimeBreakdown;

TimeBreakdown time_breakdown_start(double now);
/* Records `seconds` that ended by `now`. Returns true, at most once per category, when the category has taken over a
 * tenth of a long enough interval, and stores that share. */
bool time_breakdown_record(TimeBreakdown *breakdown, TimeCategory category, double seconds, double now, double *share);
/* The shares since the last call. They add up to 1. */
void time_breakdown_split(TimeBreakdown *breakdown, double now, double shares[TIME_CATEGORIES]);

/* What to change when a category takes this share of the time. The caller frees it. */
char *time_breakdown_advise(const Config *config, TimeCategory category, double share);

#endif
