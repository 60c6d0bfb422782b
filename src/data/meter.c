/* meter.c: the bar is redrawn in place, and stays within 80 columns. */
#include "data/meter.h"

#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/log.h"

enum { BAR_COLUMNS = 20 };

static const double bar_period_s = 0.2, first_line_s = 2, line_period_s = 10;

Meter meter_start(const char *label, const char *unit, int64_t total)
{
    const double now = clock_seconds();
    const bool terminal = isatty(STDERR_FILENO);
    return (Meter){label, unit, total, now, now + (terminal ? bar_period_s : first_line_s), terminal, false};
}

void meter_update(Meter *meter, int64_t done)
{
    const double now = clock_seconds();
    if (now < meter->next_showing || done <= 0)
        return;
    meter->next_showing = now + (meter->terminal ? bar_period_s : line_period_s);
    const double rate = (double)done / (now - meter->started);
    char text[128];
    if (done <= meter->total) {
        const int filled = (int)(BAR_COLUMNS * done / meter->total);
        const long left_s = (long)((double)(meter->total - done) / rate);
        snprintf(text, sizeof text, "%s [%-*.*s] %3.0f%%, %.0f %s/s, %ld:%02ld left", meter->label, BAR_COLUMNS, filled,
                 "####################", 100.0 * (double)done / (double)meter->total, rate / 1e6, meter->unit,
                 left_s / 60, left_s % 60);
    } else {
        snprintf(text, sizeof text, "%s: %.0f %s, %.0f %s/s", meter->label, (double)done / 1e6, meter->unit, rate / 1e6,
                 meter->unit);
    }
    if (meter->terminal)
        fprintf(stderr, "\r%s\033[K", text);
    else
        log_info("%s", text);
    meter->drawn = meter->terminal;
}

void meter_clear(Meter *meter)
{
    if (meter->drawn)
        fputs("\r\033[K", stderr);
    meter->drawn = false;
}
