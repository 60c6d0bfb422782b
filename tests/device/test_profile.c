/* test_profile.c: what `bench --profile` counts. Times are only checked against each other. */
#include <jansson.h>
#include <string.h>

#include "tests/support/runs.h"

static double entry_field(const json_t *result, const char *operation, const char *field)
{
    const json_t *entries = json_object_get(result, "profile");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (strcmp(json_string_value(json_object_get(entry, "operation")), operation) == 0)
            return json_number_value(json_object_get(entry, field));
    }
    fail_msg("the profile has no %s", operation);
    return 0;
}

static void counts_are_those_of_one_step(void **state)
{
    (void)state;
    enum { LAYERS = 3, PASSES = 2, TOKENS = 6 * 32, HIDDEN = 32 };
    const Outcome outcome =
        fixture_run("pretrain bench --config run.cfg --num_hidden_layers 3 --nsp false --steps 2 --micro_batch 4 "
                    "--profile --json");
    assert_int_equal(outcome.status, 0);
    json_t *result = json_loads(outcome.out, 0, NULL);
    assert_int_equal(entry_field(result, "update", "calls"), 1);
    assert_int_equal(entry_field(result, "attention", "calls"), PASSES * LAYERS);
    assert_int_equal(entry_field(result, "attention", "flops"), LAYERS * 4 * TOKENS * 32 * HIDDEN);
    assert_int_equal(entry_field(result, "attention backward", "bytes"), LAYERS * 8 * TOKENS * HIDDEN * 4);
    /* Four in each layer, one more for the last layer's queries, and two in the head. */
    assert_int_equal(entry_field(result, "linear", "calls"), PASSES * (4 * LAYERS + 3));
    assert_int_equal(entry_field(result, "linear", "flops"), entry_field(result, "linear weight gradient", "flops"));

    const json_t *entries = json_object_get(result, "profile");
    double next_ms = 0;
    for (size_t i = json_array_size(entries); i-- > 0;) {
        const double ms = json_number_value(json_object_get(json_array_get(entries, i), "ms"));
        assert_true(ms > 0 && ms >= next_ms);
        next_ms = ms;
    }
    assert_true(json_number_value(json_object_get(result, "copy_bytes_per_s")) > 0);
    assert_true(json_number_value(json_object_get(result, "gemm_flops_per_s")) > 0);
    json_decref(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {runs_test(counts_are_those_of_one_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
