/* test_half.c: every 16-bit value and every rounding boundary, against the definition of the formats. */
#include "tests/support/fixture.h"
#include "util/half.h"

typedef struct {
    int fraction_bits, bias;
    float (*to_float)(uint16_t half);
    uint16_t (*from_float)(float value);
} Format;

static Format bf16 = {7, 127, bf16_to_float, bf16_from_float}, fp16 = {10, 15, fp16_to_float, fp16_from_float};

static int infinity_bits(const Format *format)
{
    return (2 * format->bias + 1) << format->fraction_bits;
}

/* Reads infinity's bits as the next power of two, which is what rounding goes by. */
static double defined_value(const Format *format, int bits)
{
    const int one = 1 << format->fraction_bits, exponent = bits / one;
    return ldexp(bits % one + (exponent ? one : 0), (exponent ? exponent : 1) - format->bias - format->fraction_bits);
}

static void assert_rounds(const Format *format, float value, int bits)
{
    assert_int_equal(format->from_float(value), bits);
    assert_int_equal(format->from_float(-value), bits | 0x8000);
}

static void finite_values_are_exact_and_ties_go_to_even(void **state)
{
    const Format *format = *state;
    for (int bits = 0; bits < infinity_bits(format); bits++) {
        const float value = (float)defined_value(format, bits);
        assert_int_equal(float_to_bits(format->to_float((uint16_t)bits)), float_to_bits(value));
        assert_int_equal(float_to_bits(format->to_float((uint16_t)(bits | 0x8000))), float_to_bits(-value));
        const float tie = (float)((defined_value(format, bits) + defined_value(format, bits + 1)) / 2);
        assert_rounds(format, value, bits);
        assert_rounds(format, nextafterf(tie, 0), bits);
        assert_rounds(format, tie, bits + bits % 2);
        assert_rounds(format, nextafterf(tie, INFINITY), bits + 1);
    }
}

static void infinity_and_nan_survive(void **state)
{
    const Format *format = *state;
    assert_true(format->to_float((uint16_t)infinity_bits(format)) == INFINITY);
    assert_rounds(format, INFINITY, infinity_bits(format));
    for (int bits = infinity_bits(format) + 1; bits < 0x8000; bits++)
        assert_true(isnan(format->to_float((uint16_t)bits)));
    assert_true(isnan(format->to_float(format->from_float(float_from_bits(0x7f800001)))));
    assert_true(isnan(format->to_float(format->from_float(float_from_bits(0xffffffff)))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(finite_values_are_exact_and_ties_go_to_even, &bf16),
        cmocka_unit_test_prestate(finite_values_are_exact_and_ties_go_to_even, &fp16),
        cmocka_unit_test_prestate(infinity_and_nan_survive, &bf16),
        cmocka_unit_test_prestate(infinity_and_nan_survive, &fp16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
