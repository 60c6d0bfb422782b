/* test_fixture.c: the comparison that other tests rely on to catch a diverged or missing value. */
#include <math.h>

#include "tests/support/fixture.h"

static void values_are_compared_by_their_difference(void **state)
{
    (void)state;
    assert_true(fixture_is_within(3, 3, 0));
    assert_true(fixture_is_within(1, 1.25, 0.25));
    assert_false(fixture_is_within(1, 1.5, 0.25));
    assert_false(fixture_is_within(1.5, 1, 0.25));
}

static void nan_and_infinity_are_within_nothing(void **state)
{
    (void)state;
    const double values[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; i < 3; i++) {
        assert_false(fixture_is_within(values[i], 1, INFINITY));
        assert_false(fixture_is_within(1, values[i], INFINITY));
        assert_false(fixture_is_within(values[i], values[i], 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_compared_by_their_difference),
        cmocka_unit_test(nan_and_infinity_are_within_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
