/* units.h: numbers as people read them. Use as units_count(n).text within one expression. */
#ifndef PRETRAIN_UTIL_UNITS_H
#define PRETRAIN_UTIL_UNITS_H

#include <stdint.h>

typedef struct {
    char text[48];
} UnitText;

UnitText units_count(int64_t count);                /* 1,234,567; not negative */
UnitText units_of(int64_t count, const char *noun); /* 1 row; 1,234 rows */
UnitText units_bytes(int64_t size_bytes);           /* 1.23 GB */
UnitText units_time(double seconds);                /* 2h 05m */
/* With `digits` significant digits, or as `absent` if it is not finite. */
UnitText units_real(double value, int digits, const char *absent);

/* Rounds a positive value up to 1, 2 or 5 times a power of ten. */
double units_round_up(double value);

#endif
