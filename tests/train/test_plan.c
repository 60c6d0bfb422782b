/* test_plan.c: schedules, the choice of micro-batch and the FLOP count, which are arithmetic alone. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/memory_plan.h"
#include "run/plan.h"
#include "run/schedule.h"
#include "run/session.h"
#include "task/task.h"
#include "tests/support/advice.h"

/* What transformers' schedulers give over 8 steps with 2 of warm-up, and for wsd 4 of decay. */
static void schedules_follow_transformers(void **state)
{
    (void)state;
    const double expected[][8] = {
        [SCHEDULE_LINEAR] = {0, 0.5, 1, 0.83333333, 0.66666667, 0.5, 0.33333333, 0.16666667},
        [SCHEDULE_COSINE] = {0, 0.5, 1, 0.93301270, 0.75, 0.5, 0.25, 0.06698730},
        [SCHEDULE_CONSTANT] = {0, 0.5, 1, 1, 1, 1, 1, 1},
        [SCHEDULE_WSD] = {0, 0.5, 1, 1, 1, 0.85355339, 0.5, 0.14644661},
    };
    Config config = {.learning_rate = 2, .steps = 8, .warmup_steps = 2, .decay_steps = 4};
    for (config.schedule = SCHEDULE_LINEAR; config.schedule <= SCHEDULE_WSD; config.schedule++)
        for (int step = 1; step <= 8; step++)
            assert_true(fabs(schedule_rate(&config, step) - 2 * expected[config.schedule][step - 1]) < 1e-7);
    config.warmup_steps = 0;
    assert_true(schedule_rate(&config, 1) == 2);
}

static void automatic_phases_follow_the_length_of_the_run(void **state)
{
    (void)state;
    Config settings = config_defaults();
    Error error;
    snprintf(settings.data, sizeof settings.data, "corpus.txt");
    settings.schedule = SCHEDULE_WSD;
    settings.steps = 500000;
    Plan *plan = plan_create(&settings);
    assert_true(plan_for_training(plan, &error));
    assert_int_equal(plan_config(plan)->warmup_steps, 10000);
    assert_int_equal(plan_config(plan)->decay_steps, 100000);
    assert_true(settings.warmup_steps == CONFIG_AUTO && settings.decay_steps == CONFIG_AUTO && !*settings.out);
    plan_destroy(plan);

    settings.steps = 105000;
    settings.decay_steps = 100000;
    plan = plan_create(&settings);
    assert_false(plan_for_training(plan, &error));
    assert_contains(error.message, "decay_steps = 100000");
    plan_destroy(plan);
}

static EngineOptions bert_base(int batch_size, int seq_len)
{
    EngineOptions options = {.model = config_defaults().model,
                             .heads = objective_heads(&pretraining_objective),
                             .capacity = {1, seq_len, {seq_len / 6, 2}},
                             .training = true,
                             .batch_size = batch_size};
    options.model.vocab_size = 30522;
    return options;
}

static int chosen_rows(EngineOptions options, double gigabytes, int wanted, int earlier, Error *error)
{
    const PlanDevice device = {PRECISION_BF16, true, (int64_t)(gigabytes * 1e9), 132};
    if (!memory_plan_micro_batch(&options, device, wanted, earlier, error))
        return 0;
    const EnginePlan plan = engine_plan(&options, device.precision);
    assert_true(plan.state_bytes + plan.activation_bytes < device.available_bytes * 0.99);
    return options.capacity.rows;
}

static void auto_fills_the_gpu_with_equal_passes(void **state)
{
    (void)state;
    Error error;
    assert_int_equal(chosen_rows(bert_base(256, 512), 80, CONFIG_AUTO, 0, &error), 128);
    assert_int_equal(chosen_rows(bert_base(256, 128), 80, CONFIG_AUTO, 0, &error), 256);
    assert_int_equal(chosen_rows(bert_base(200, 512), 80, CONFIG_AUTO, 0, &error), 100);
    assert_int_equal(chosen_rows(bert_base(131, 512), 80, CONFIG_AUTO, 0, &error), 66);
    assert_in_range(chosen_rows(bert_base(256, 512), 8, CONFIG_AUTO, 0, &error), 16, 63);
}

static void auto_keeps_its_earlier_choice_while_that_fits(void **state)
{
    (void)state;
    Error error;
    assert_int_equal(chosen_rows(bert_base(256, 512), 80, CONFIG_AUTO, 24, &error), 24);
    assert_in_range(chosen_rows(bert_base(256, 512), 8, CONFIG_AUTO, 64, &error), 16, 63);
    assert_int_equal(chosen_rows(bert_base(256, 512), 80, 8, 24, &error), 8);
}

static void a_refusal_gives_the_largest_that_fits(void **state)
{
    (void)state;
    Error error;
    int rows = 1;
    while (chosen_rows(bert_base(256, 512), 8, rows + 1, 0, &error))
        rows++;
    char expected[64];
    snprintf(expected, sizeof expected, "the largest that fits is %d,", rows);
    assert_contains(error.message, expected);
    assert_int_equal(chosen_rows(bert_base(256, 512), 1, CONFIG_AUTO, 0, &error), 0);
    assert_contains(error.message, "use a smaller model");
    assert_null(strstr(error.message, "--mem"));
    EngineOptions options = bert_base(256, 512);
    assert_false(memory_plan_micro_batch(&options, (PlanDevice){PRECISION_FP32, false, 1000000000, 0}, 1, 0, &error));
    assert_contains(error.message, "Slurm's --mem");
}

static void each_remedy_for_a_row_that_does_not_fit_is_enough(void **state)
{
    (void)state;
    int recomputed = 0, shortened = 0, neither = 0;
    Error error, ignored;
    for (int megabytes = 2000; !chosen_rows(bert_base(256, 512), megabytes / 1e3, 1, 0, &error); megabytes += 5) {
        EngineOptions recomputing = bert_base(256, 512);
        recomputing.recompute = true;
        const bool recomputes = strstr(error.message, "set recompute = true");
        assert_int_equal(chosen_rows(recomputing, megabytes / 1e3, CONFIG_AUTO, 0, &ignored) > 0, recomputes);
        const int seq_len = advice_number(error.message, "lower seq_len to ");
        assert_true(!seq_len || chosen_rows(bert_base(256, seq_len), megabytes / 1e3, CONFIG_AUTO, 0, &ignored));
        recomputed += recomputes;
        shortened += seq_len > 0;
        neither += !recomputes && !seq_len;
    }
    assert_true(recomputed && shortened && neither);
    assert_int_equal(chosen_rows(bert_base(256, 512), 1, 8, 0, &error), 0);
    assert_contains(error.message, "set micro_batch = auto, and also ");
}

/* Whether there was a hint. The first choice is passed on, as a resume would. */
static bool follow_hint(EngineOptions options, PlanDevice device, int micro_batch)
{
    Error error;
    if (!memory_plan_micro_batch(&options, device, micro_batch, 0, &error))
        return false;
    char *hint = memory_plan_hint(&options, device, micro_batch == CONFIG_AUTO);
    if (!hint)
        return false;
    const int rows = options.capacity.rows, advised = advice_number(hint, "micro_batch to ");
    options.recompute = strstr(hint, "set recompute = true");
    options.batch_size = (int)max_i64(options.batch_size, advice_number(hint, "batch_size to "));
    if (advised <= rows || !memory_plan_micro_batch(&options, device, advised, rows, &error) ||
        options.capacity.rows != advised || memory_plan_hint(&options, device, false))
        fail_msg("following this leads to a pass of %d rows, or to another hint: %s", options.capacity.rows, hint);
    free(hint);
    return true;
}

static void following_a_hint_gives_a_larger_pass_and_no_further_hint(void **state)
{
    (void)state;
    static const int batch_sizes[] = {2, 5, 8, 256}, micro_batches[] = {CONFIG_AUTO, 1, 4};
    int hints = 0;
    for (int64_t megabytes = 2400; megabytes < 12000; megabytes += megabytes / 4) {
        const PlanDevice device = {PRECISION_BF16, true, megabytes * 1000000, 132};
        for (int i = 0; i < COUNT_OF(batch_sizes); i++) {
            EngineOptions options = bert_base(batch_sizes[i], 512);
            for (options.ranks = 1; options.ranks <= 2; options.ranks++)
                for (int j = 0; j < COUNT_OF(micro_batches); j++)
                    hints += follow_hint(options, device, micro_batches[j]);
        }
    }
    assert_true(hints > 100);
    assert_false(follow_hint(bert_base(256, 512), (PlanDevice){PRECISION_BF16, true, 80000000000, 132}, CONFIG_AUTO));
}

/* 138 x 512 x 30,522 logits are more than 2^31. */
static void sizes_are_64_bit(void **state)
{
    (void)state;
    EngineOptions options = bert_base(138, 512);
    options.capacity = (BatchShape){138, 512, {512, 0}};
    const EnginePlan plan = engine_plan(&options, PRECISION_BF16);
    options.capacity.slots_per_row[0] = 1;
    const int64_t for_logits = plan.activation_bytes - engine_plan(&options, PRECISION_BF16).activation_bytes;
    assert_int_equal(plan.parameters, 110106428);
    assert_true(for_logits >= 2LL * 138 * 511 * 30522);
}

/* By hand: 6 x 84,934,656 in the layers' matrices, 56,623,104 in attention and 0.9 x 24,030,720 in the head. */
static void bert_base_costs_588_megaflops_a_token(void **state)
{
    (void)state;
    Config config = config_defaults();
    config.model.vocab_size = 30522;
    config.seq_len = 512;
    assert_int_equal(llround(session_flops_per_token(&(Session){.config = &config})), 587858688);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schedules_follow_transformers),
        cmocka_unit_test(automatic_phases_follow_the_length_of_the_run),
        cmocka_unit_test(auto_fills_the_gpu_with_equal_passes),
        cmocka_unit_test(auto_keeps_its_earlier_choice_while_that_fits),
        cmocka_unit_test(a_refusal_gives_the_largest_that_fits),
        cmocka_unit_test(each_remedy_for_a_row_that_does_not_fit_is_enough),
        cmocka_unit_test(following_a_hint_gives_a_larger_pass_and_no_further_hint),
        cmocka_unit_test(sizes_are_64_bit),
        cmocka_unit_test(bert_base_costs_588_megaflops_a_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
