/* time_breakdown.c: a use is judged from the end of one of its bookings to the end of a later one, which is a whole
 * number of its periods. That also leaves out the first, which loads kernels and takes memory. */
#include "run/report/time_breakdown.h"

#include <math.h>

#include "util/memory.h"
#include "util/units.h"

static const double most_share = 0.1, advised_share = 0.03, shortest_stretch_s = 3;

TimeBreakdown time_breakdown_start(double now)
{
    return (TimeBreakdown){.latest = {.at = now}, .reported = {.at = now}};
}

static double share_since(const TimeBreakdown *sheet, const TimeMark *mark, TimeUse use)
{
    return fmin((sheet->latest.spent[use] - mark->spent[use]) / fmax(sheet->latest.at - mark->at, 1e-9), 1);
}

bool time_breakdown_book(TimeBreakdown *sheet, TimeUse use, double seconds, double now, double *share)
{
    sheet->latest.at = now;
    sheet->latest.spent[use] += seconds;
    if (sheet->warned[use] || (sheet->watching[use] && now - sheet->watched[use].at < shortest_stretch_s))
        return false;
    *share = share_since(sheet, &sheet->watched[use], use);
    sheet->warned[use] = sheet->watching[use] && *share > most_share;
    sheet->watched[use] = sheet->latest;
    sheet->watching[use] = true;
    return sheet->warned[use];
}

void time_breakdown_split(TimeBreakdown *sheet, double now, double shares[TIME_USES])
{
    sheet->latest.at = now;
    shares[TIME_COMPUTE] = 1;
    for (TimeUse use = TIME_DATA; use < TIME_USES; use++) {
        shares[use] = fmin(share_since(sheet, &sheet->reported, use), shares[TIME_COMPUTE]);
        shares[TIME_COMPUTE] -= shares[use];
    }
    sheet->reported = sheet->latest;
}

char *time_breakdown_advise(const Config *config, TimeUse use, double share)
{
    const double rarer = share / fmax(1 - share, 1e-3) / advised_share;
    if (use == TIME_DATA)
        return memory_format("the device waits for data %.0f%% of the time; move `data` to a faster, local disk, or "
                             "give the job another CPU core",
                             100 * share);
    if (use == TIME_EVALUATION)
        return memory_format("evaluation takes %.0f%% of the time; raise eval_every from %d to %.0f, or evaluate on "
                             "less data",
                             100 * share, config->eval_every, units_round_up(config->eval_every * rarer));
    const Period every = config->checkpoint_every;
    return memory_format("checkpoints take %.0f%% of the time; raise checkpoint_every to %.0f%s, or choose an "
                         "`out` on a faster disk",
                         100 * share, units_round_up(fmax(rarer * (every.steps + every.seconds / 60), 1)),
                         every.steps ? "" : "m");
}
