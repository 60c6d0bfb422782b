/* test_length.c: how long a run is, how long it will take, and what it says at the end. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/runs.h"

#define DEADLINE "--steps auto --schedule wsd "

static double setting(const char *out, const char *key)
{
    return strtod(fixture_run("sed -n 's/^%s = //p' %s/config.cfg", key, out).out, NULL);
}

static void epochs_and_warmup_ratio_become_steps(void **state)
{
    (void)state;
    runs_train("--epochs 2.5 --warmup_ratio 0.25 --stop_after 3");
    const int steps = (int)ceil(2.5 / runs_metric("run", 1, "epoch") - 1e-6), warmup = (int)ceil(steps / 4.0);
    assert_null(strstr(runs_train("--epochs 2.5 --warmup_ratio 0.25 --stop_after 6"), "changed"));
    assert_int_equal(fixture_run("pretrain --out run").status, 0);
    runs_train("--steps %d --warmup_steps %d --out fixed", steps, warmup);
    runs_assert_same("fixed", "run");

    runs_train("--steps 100 --warmup_ratio 0.07 --stop_after 0 --out exact");
    assert_within(setting("exact", "warmup_steps"), 7, 0);
    assert_contains(runs_fail(2, "--epochs 1e9 --out long"), "the limit is");
}

static void a_flag_overrides_the_file_s_way_of_saying_it(void **state)
{
    (void)state;
    assert_contains(runs_fail(2, "--epochs 2 --steps 5"), "steps and epochs are both set");
    assert_contains(runs_fail(2, "--warmup_ratio 0.1 --warmup_steps 5"), "warmup_steps and warmup_ratio are both set");
    assert_contains(runs_fail(2, "--warmup_steps 0.1"), "set warmup_ratio");
    fixture_run("sed -i 's/^steps.*/epochs = 9/; s/^warmup_steps.*/warmup_ratio = 0.5/' run.cfg");
    runs_train("--steps 4 --warmup_steps 1");
    assert_true(runs_latest_step("run") == 4 && setting("run", "warmup_steps") == 1);
}

/* How many steps fit depends on the machine, so only what holds on any is asserted. */
static void a_deadline_fits_the_warmup_once(void **state)
{
    (void)state;
    runs_train(DEADLINE "--time_limit 100d --warmup_steps auto --stop_after 0 --out long");
    assert_within(setting("long", "warmup_steps"), 10000, 0);
    runs_train(DEADLINE "--time_limit 0.001 --warmup_steps auto --out short");
    assert_within(setting("short", "warmup_steps"), 0, 0);
    runs_train(DEADLINE "--time_limit 0.001 --out from_file");
    assert_within(setting("from_file", "warmup_steps"), 0, 0);
    runs_train(DEADLINE "--time_limit 0.001 --warmup_steps 7 --out from_flag");
    assert_within(setting("from_flag", "warmup_steps"), 7, 0);

    runs_train(DEADLINE "--time_limit 1h --warmup_ratio 0.001 --stop_after 2 --gpus 2");
    const int warmup = (int)setting("run", "warmup_steps");
    assert_true(warmup > 0);
    assert_null(strstr(runs_train(DEADLINE "--time_limit 9h --warmup_ratio 0.001 --stop_after 4 --gpus 2"), "changed"));
    runs_train(DEADLINE "--time_limit 1h --warmup_steps %d --stop_after 4 --gpus 2 --out given", warmup);
    runs_assert_same("given", "run");
}

static void the_plan_says_how_long_the_run_takes_and_why(void **state)
{
    (void)state;
    const char *plan = fixture_run("pretrain --config run.cfg --dry-run").out;
    assert_contains(plan, "for 12 steps, without evaluations\n");
    assert_contains(plan, "a rough estimate from the FLOPs");
    runs_train("--stop_after 4");
    fixture_run("sed -i 's/\"tokens_per_s\": .*/\"tokens_per_s\": 2}/' run/metrics.jsonl");
    plan = fixture_run("pretrain --config run.cfg --dry-run").out;
    assert_contains(plan, "about 12m 48s for 8 steps"); /* 8 x 6 x 32 / 2 seconds */
    assert_contains(plan, "at the 2 tokens/s that this run last logged");
}

static void bench_says_how_long_the_config_s_run_takes(void **state)
{
    (void)state;
    const char *json = fixture_run("pretrain bench --config run.cfg --steps 3 --json").out;
    assert_true(runs_number(json, "steps") == 3 && runs_number(json, "run_steps") == 12);
    assert_within(runs_number(json, "run_seconds") * runs_number(json, "steps_per_s"), 12, 1e-6);
    assert_contains(fixture_run("pretrain bench --config run.cfg").out, "for 12 steps at the speed measured here");
    assert_contains(fixture_run("pretrain bench --config run.cfg --epochs 2").out, "depends on --data");
    runs_train("--epochs 2");
    json = fixture_run("pretrain bench --config run.cfg --epochs 2 --data train.txt --json").out;
    assert_within(runs_number(json, "run_steps"), runs_latest_step("run"), 0);
}

static double scored(const char *model, const char *key)
{
    return runs_number(
        fixture_run("pretrain eval --model %s --data valid.txt --device cpu --precision fp32 --json", model).out, key);
}

static void a_continued_run_compares_before_and_after(void **state)
{
    (void)state;
    assert_null(strstr(runs_train("--eval_data valid.txt --out base"), "before"));
    const char *flags = "--init base/latest --eval_data valid.txt";
    assert_contains(runs_train("%s --stop_after 5", flags), "evaluation at step 0: mlm loss");
    const char *messages = runs_train("%s", flags);
    assert_null(strstr(messages, "evaluation at step 0"));
    char expected[256];
    const double before = scored("base/latest", "mlm_loss"), after = scored("run/latest", "mlm_loss");
    snprintf(expected, sizeof expected,
             "model folder. The validation loss was %.4f before and is %.4f after (mlm %.4f and %.4f); with only %.0f "
             "tokens",
             before + scored("base/latest", "nsp_loss"), after + scored("run/latest", "nsp_loss"), before, after,
             scored("run/latest", "masked_tokens"));
    assert_contains(messages, expected);

    runs_write_text("long.txt", 600, 9);
    messages = runs_train("--init base/latest --eval_data long.txt --gpus 2 --out many");
    assert_contains(messages, " after (mlm ");
    assert_null(strstr(messages, "with only"));
    assert_contains(runs_train("--init base/latest --out unscored"), "hint: with --eval_data");
}

static void settings_without_an_effect_are_named(void **state)
{
    (void)state;
    assert_null(strstr(runs_train("--steps 1"), "no effect"));
    const char *messages =
        runs_train("--decay_steps 3 --eval_every 2 --mask_prob 0 --whole_word_mask --kernels baseline "
                   "--time_limit 90 --out idle");
    const char *parts[] = {"decay_steps has no effect", "eval_every has no effect", "whole_word_mask has no effect",
                           "kernels has no effect", "stopping after 1m 30s"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        assert_contains(messages, parts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(epochs_and_warmup_ratio_become_steps),
        runs_test(a_flag_overrides_the_file_s_way_of_saying_it),
        runs_test(a_deadline_fits_the_warmup_once),
        runs_test(the_plan_says_how_long_the_run_takes_and_why),
        runs_test(bench_says_how_long_the_config_s_run_takes),
        runs_test(a_continued_run_compares_before_and_after),
        runs_test(settings_without_an_effect_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
