/* meter.c: the bar stays within 80 columns. */
#include "util/meter.h"

#include <stdio.h>

#include "util/clock.h"
#include "util/log.h"

enum { BAR_COLUMNS = 20 };

static const double first_bar_s = 0.5, bar_period_s = 0.2, first_line_s = 5, line_period_s = 10;

Meter meter_start(const char *label, const char *unit, int64_t total)
{
    const double now = clock_seconds();
    const bool terminal = log_columns() > 0;
    return (Meter){label, unit, total, now, now + (terminal ? first_bar_s : first_line_s), terminal, false};
}

UnitText meter_bar(int64_t done, int64_t total, int columns)
{
    UnitText bar;
    snprintf(bar.text, sizeof bar.text, "[%-*.*s] %3d%%", columns, (int)(columns * done / total),
             "################################", (int)(100 * done / total));
    return bar;
}

void meter_update(Meter *meter, int64_t done)
{
    const double now = clock_seconds();
    if (now < meter->next_showing || done <= 0)
        return;
    meter->next_showing = now + (meter->terminal ? bar_period_s : line_period_s);
    const double rate = (double)done / (now - meter->started);
    char speed[48] = "", text[256];
    if (meter->unit)
        snprintf(speed, sizeof speed, ", %.0f %s/s", rate / 1e6, meter->unit);
    if (done <= meter->total)
        snprintf(text, sizeof text, "%s %s%s, %s left", meter->label, meter_bar(done, meter->total, BAR_COLUMNS).text,
                 speed, units_time((double)(meter->total - done) / rate).text);
    else
        snprintf(text, sizeof text, "%s: %.0f %s%s", meter->label, (double)done / 1e6,
                 meter->unit ? meter->unit : "million", speed);
    if (meter->terminal)
        log_status(text);
    else
        log_info("%s", text);
    meter->drawn = meter->terminal;
}

void meter_clear(Meter *meter)
{
    if (meter->drawn)
        log_status("");
    meter->drawn = false;
}
