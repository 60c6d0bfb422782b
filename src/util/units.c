/* units.c: formatting of counts, sizes and times. */
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

UnitText units_count(int64_t count)
{
    UnitText result = {""};
    char digits[24], *to = result.text;
    const int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return result;
}

UnitText units_of(int64_t count, const char *noun)
{
    UnitText result = units_count(count);
    const size_t used = strlen(result.text);
    snprintf(result.text + used, sizeof result.text - used, " %s%s", noun, count == 1 ? "" : "s");
    return result;
}

UnitText units_bytes(int64_t size_bytes)
{
    UnitText result;
    if (size_bytes >= 1000000000)
        snprintf(result.text, sizeof result.text, "%.2f GB", (double)size_bytes / 1e9);
    else
        snprintf(result.text, sizeof result.text, "%.1f MB", (double)size_bytes / 1e6);
    return result;
}

UnitText units_time(double seconds)
{
    UnitText result;
    const int whole = (int)fmin(seconds + 0.5, INT32_MAX), minutes = whole / 60, hours = minutes / 60;
    if (hours >= 48)
        snprintf(result.text, sizeof result.text, "%dd %02dh", hours / 24, hours % 24);
    else if (hours)
        snprintf(result.text, sizeof result.text, "%dh %02dm", hours, minutes % 60);
    else if (minutes)
        snprintf(result.text, sizeof result.text, "%dm %02ds", minutes, whole % 60);
    else
        snprintf(result.text, sizeof result.text, "%ds", whole);
    return result;
}

UnitText units_real(double value, int digits, const char *absent)
{
    UnitText result;
    if (isfinite(value))
        snprintf(result.text, sizeof result.text, "%.*g", digits, value);
    else
        snprintf(result.text, sizeof result.text, "%s", absent);
    return result;
}

double units_round_up(double value)
{
    const double power = pow(10, floor(log10(value))), lead = value / power;
    return power * (lead <= 1 ? 1 : lead <= 2 ? 2 : lead <= 5 ? 5 : 10);
}
