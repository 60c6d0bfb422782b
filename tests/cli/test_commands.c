/* test_commands.c: flags, help, exit statuses and `bench`, through the binary. */
#include <math.h>
#include <string.h>

#include "config/keys.h"
#include "tests/support/runs.h"
#include "util/file.h"

static void flags_win_wherever_they_stand(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("pretrain --learning-rate=0.5 --steps 1 --config run.cfg --whole_word_mask "
                                        "--nsp false --steps 2");
    assert_int_equal(outcome.status, 0);
    assert_string_equal(outcome.out, "");
    const char *lines[] = {"learning_rate = 0.5\n", "\nsteps = 2\n",      "whole_word_mask = true\n", "nsp = false\n",
                           "hidden_size = 32\n",    "vocab_size = 105\n", "micro_batch = 6\n"};
    for (int i = 0; i < COUNT_OF(lines); i++)
        assert_contains(fixture_read("run/config.cfg"), lines[i]);
}

static void bad_usage_exits_with_2_and_says_what_was_meant(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"", "pretrain --help"},
        {"bnech", "did you mean `pretrain bench`?"},
        {"bert_tiny.cfg", "did you mean `pretrain --config bert_tiny.cfg`?"},
        {"--confg run.cfg", "did you mean --config?"},
        {"--config run.cfg --batchsize 4", "did you mean --batch_size?"},
        {"--config run.cfg --output_dir x", "did you mean --out?"},
        {"--config run.cfg --steps", "--steps needs a value"},
        {"--config run.cfg --steps --seed 1", "--steps needs a value"},
        {"--config run.cfg --steps -5", "--steps: \"-5\" is not allowed"},
        {"--config run.cfg train.txt", "\"train.txt\" belongs to no flag"},
        {"--config nothing.cfg", "nothing.cfg: no such file or preset"},
        {"--config /dev/zero", "is larger than"},
        {"--config run.cfg --out train.txt", "train.txt: is a file"},
        {"eval --data valid.txt", "--model is missing"},
        {"eval --model . --data valid.txt", "is not a model folder"},
        {"eval --model . --data valid.txt --steps 3", "unknown flag --steps"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Outcome outcome = fixture_run("pretrain %s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
        assert_int_equal(outcome.status, 2);
    }
}

static void help_lists_every_key_and_every_command_has_its_own(void **state)
{
    (void)state;
    const Outcome help = fixture_run("pretrain --help");
    assert_int_equal(help.status, 0);
    for (const Key *key = config_keys; key->name; key++)
        assert_contains(help.out, key->name);
    const char *commands[] = {"download", "train",   "doctor", "fill",     "embed",   "version",    "bench",
                              "eval",     "prepare", "vocab",  "tokenize", "batches", "completion", "manual"};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        assert_contains(help.out, commands[i]);
        assert_contains(fixture_run("pretrain %s --help", commands[i]).out, "Examples:");
    }
    assert_contains(fixture_run("pretrain --version").out, "CUDA");
    assert_int_equal(fixture_run("pretrain --version >/dev/full").status, 1);
}

static void gpu_never_falls_back(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("export CUDA_VISIBLE_DEVICES=; pretrain --config run.cfg --device gpu");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "no usable GPU");
    assert_contains(outcome.err, "--device cpu");
    assert_false(file_exists("run"));
    const Outcome doctor = fixture_run("export CUDA_VISIBLE_DEVICES=; pretrain doctor");
    assert_int_equal(doctor.status, 1);
    assert_contains(doctor.out, "verdict     not ready: no usable GPU");
}

static void bench_reports_consistent_figures_and_writes_nothing(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("pretrain bench --config run.cfg --steps 3 --micro_batch 4 --json");
    assert_int_equal(outcome.status, 0);
    assert_true(strncmp(outcome.err, "device: CPU", 11) == 0);
    assert_contains(outcome.out, "\"precision\": \"fp32\"");
    const double steps_per_s = runs_number(outcome.out, "steps_per_s");
    assert_within(runs_number(outcome.out, "tokens_per_s") / steps_per_s, 6 * 32, 1e-3);
    const double total_ms = runs_number(outcome.out, "step_ms_min") + runs_number(outcome.out, "step_ms_median") +
                            runs_number(outcome.out, "step_ms_max");
    assert_within(steps_per_s * total_ms / 1e3, 3, 1e-4);
    assert_true(isnan(runs_number(outcome.out, "mfu")));
    assert_true(runs_number(outcome.out, "peak_memory_bytes") > 0);

    const Outcome table = fixture_run("mkdir tmp; export TMPDIR=tmp; pretrain bench --config run.cfg --data train.txt");
    assert_contains(table.out, "over 5 steps");
    assert_contains(table.out, "V = 105");
    assert_string_equal(fixture_run("ls tmp").out, "");
    assert_false(file_exists("run"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(flags_win_wherever_they_stand),
        runs_test(bad_usage_exits_with_2_and_says_what_was_meant),
        runs_test(help_lists_every_key_and_every_command_has_its_own),
        runs_test(gpu_never_falls_back),
        runs_test(bench_reports_consistent_figures_and_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
