/* fixture.h: cmocka, a scratch folder for each test, and running the built binary as a user would. */
#ifndef PRETRAIN_TESTS_FIXTURE_H
#define PRETRAIN_TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A test that runs with a fresh, empty working folder, which is removed afterwards. */
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_enter_folder, fixture_leave_folder)
int fixture_enter_folder(void **state);
int fixture_leave_folder(void **state);

void fixture_write(const char *path, const char *text);
/* The text lives until the test ends. */
const char *fixture_read(const char *path);

typedef struct {
    int status;            /* the exit status, or 128 + the signal */
    const char *out, *err; /* live until the test ends */
} Outcome;

/* Runs a shell command in which `pretrain` is the binary that $PRETRAIN names. */
Outcome fixture_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define assert_contains(text, part) fixture_assert_contains(text, part, __FILE__, __LINE__)
void fixture_assert_contains(const char *text, const char *part, const char *file, int line);

/* Passes if both values are finite and differ by at most `tolerance`. cmocka's own comparisons of floating-point
 * numbers pass NaN and infinity, so they may not be used. */
#define assert_within(found, expected, tolerance) fixture_assert_within(found, expected, tolerance, __FILE__, __LINE__)
void fixture_assert_within(double found, double expected, double tolerance, const char *file, int line);
bool fixture_is_within(double found, double expected, double tolerance);
#undef assert_float_equal
#undef assert_double_equal

/* cmocka 2 deprecates the only name that earlier versions have. */
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

#endif
