/* test_resume.c: however a run is stopped, the same command takes it to the same bits as an uninterrupted one. */
#include <math.h>
#include <string.h>

#include "tests/support/runs.h"
#include "util/file.h"

/* Starts a run in the background as $run, and returns once its metrics hold a step. */
#define START_AND_AWAIT_STEP                                                                                           \
    "\"$PRETRAIN\" --config run.cfg %s & run=$!; "                                                                     \
    "while kill -0 $run && ! grep -qs '\"step\": %d,' run/metrics.jsonl; do sleep 0.01; done; "

static void stops_within_at_the_end_of_and_after_an_epoch(void **state)
{
    (void)state;
    runs_train("--steps 1 --out probe");
    const int rows = (int)lround(6 / runs_metric("probe", 1, "epoch"));
    int batch = 6;
    while (rows % batch)
        batch--;
    const int epoch = rows / batch, steps = 3 * epoch;
    const char *flags = "--eval_data valid.txt --eval_every 5 --log_every 3";
    runs_train("%s --batch_size %d --steps %d --out whole", flags, batch, steps);
    assert_within(runs_metric("whole", steps, "epoch"), 3, 0);

    const int stops[] = {0, epoch / 2, epoch, 2 * epoch + 1, steps};
    for (int i = 0; i < 5; i++) {
        const char *messages =
            runs_train("%s --batch_size %d --steps %d --stop_after %d", flags, batch, steps, stops[i]);
        assert_int_equal(runs_latest_step("run"), stops[i]);
        assert_true((strstr(messages, "resuming after step") != NULL) == (i > 0));
        assert_null(strstr(messages, "changed:"));
    }
    runs_assert_same("whole", "run");
}

static void lamb_in_bf16_with_a_short_pass_resumes_on_more_threads(void **state)
{
    (void)state;
    const char *flags = "--optimizer lamb --precision bf16 --micro_batch 4 --schedule wsd --nsp false";
    runs_train("%s --out whole", flags);
    runs_train("%s --stop_after 5", flags);
    runs_train("%s --threads 3", flags);
    runs_assert_same("whole", "run");
}

static void signals_and_the_time_limit_finish_the_step_and_save(void **state)
{
    (void)state;
    const char *flags = "--steps 1000000 --checkpoint_every 0", *signals[] = {"INT", "TERM", "USR1"};
    assert_contains(runs_train("%s --time_limit 0.001s", flags), "(time_limit)");
    int step = runs_latest_step("run");
    for (int i = 0; i < 3; i++) {
        const Outcome outcome =
            fixture_run(START_AND_AWAIT_STEP "kill -%s $run; wait $run", flags, step + 2, signals[i]);
        assert_int_equal(outcome.status, 0);
        assert_contains(outcome.err, signals[i]);
        assert_true(runs_latest_step("run") >= step + 2);
        step = runs_latest_step("run");
    }
    runs_train("%s --stop_after %d --out whole", flags, step);
    runs_assert_same("whole", "run");
}

static void a_signal_before_the_first_step_is_a_clean_stop(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("mkfifo slow; \"$PRETRAIN\" --config run.cfg --data slow & run=$!; "
                                        "exec 3>slow; kill -USR1 $run; wait $run");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.err, "stopped before the first step");
}

static void a_folder_takes_one_run_at_a_time(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run(START_AND_AWAIT_STEP "pretrain --config run.cfg; second=$?; "
                                                             "kill $run; wait $run && exit $second",
                                        "--steps 1000000 --log_every 1000", 1);
    assert_int_equal(outcome.status, 2);
    assert_contains(outcome.err, "run: another run is using this folder");
}

static void a_damaged_checkpoint_is_passed_over(void **state)
{
    (void)state;
    const char *flags = "--checkpoint_every 4";
    const char *damage[][2] = {
        {"truncate -s -1 model.safetensors", "step-8/model.safetensors"},
        {"printf xy | dd of=optimizer.safetensors bs=1 seek=40000 conv=notrunc", "step-8/optimizer.safetensors"},
        {"rm optimizer.safetensors", "step-8/optimizer.safetensors"},
        {"sed -i 's/\"applied_updates\": 8/\"applied_updates\": 9/' state.json", "step-8/state.json"},
    };
    runs_train("%s --out whole", flags);
    for (int i = 0; i < 4; i++) {
        runs_train("%s --stop_after 8", flags);
        assert_int_equal(
            fixture_run("printf '{\"step\": 9, \"lo' >>run/metrics.jsonl; cd run/latest && %s", damage[i][0]).status,
            0);
        const char *messages = runs_train("%s", flags);
        assert_contains(messages, "passing over a damaged checkpoint");
        assert_contains(messages, damage[i][1]);
        assert_contains(messages, "resuming after step 4");
        assert_true(file_exists("run/checkpoints/step-8.damaged/config.json"));
        runs_assert_same("whole", "run");
        fixture_run("rm -r run");
    }
}

static void a_run_without_a_good_checkpoint_is_not_started_over(void **state)
{
    (void)state;
    runs_train("--stop_after 4");
    fixture_run("truncate -s 100 run/latest/model.safetensors");
    assert_contains(runs_fail(2, "--stop_after 8"), "all its checkpoints are damaged");
    assert_true(runs_metric("run", 4, "loss") > 0);
}

static void a_failed_save_leaves_the_previous_checkpoint(void **state)
{
    (void)state;
    runs_train("--out whole");
    runs_train("--keep_checkpoints 1 --stop_after 4");
    const Outcome outcome = fixture_run("ulimit -f 64; pretrain --config run.cfg --keep_checkpoints 1");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "model.safetensors: cannot write it");
    assert_contains(outcome.err, "run/checkpoints/step-4, is intact");
    assert_string_equal(fixture_run("ls run/checkpoints").out, "step-4\n");
    runs_train("--keep_checkpoints 1");
    assert_string_equal(fixture_run("ls run/checkpoints").out, "step-12\n");
    runs_assert_same("whole", "run");
}

static void changed_settings_are_named_and_applied_or_refused(void **state)
{
    (void)state;
    runs_train("--schedule constant --stop_after 4");
    const char *messages = runs_fail(2, "--seed 7 --batch_size 4 --num_attention_heads 4");
    assert_contains(messages, "seed was 42 and is now 7");
    assert_contains(messages, "batch_size was 6 and is now 4");
    assert_contains(messages, "num_attention_heads was 2 and is now 4");
    assert_contains(fixture_read("run/config.cfg"), "seed = 42\n");

    assert_contains(runs_train("--schedule constant --learning_rate 0.001"),
                    "learning_rate was 0.003 and is now 0.001");
    assert_true(runs_metric("run", 4, "learning_rate") == 0.003);
    assert_true(runs_metric("run", 5, "learning_rate") == 0.001);
}

static void data_is_known_by_its_contents(void **state)
{
    (void)state;
    runs_train("--out whole");
    runs_train("--stop_after 4");
    fixture_run("mv train.txt moved.txt; sed '6s/aa/zz/' vocab.txt >other.txt");
    runs_write_text("train.txt", 16, 3);
    assert_contains(runs_fail(2, "--steps 12"), "the data (train.txt) is not what the run was trained on");
    assert_contains(runs_fail(2, "--data moved.txt --vocab other.txt"), "vocabulary");
    assert_contains(runs_train("--data moved.txt"), "data was train.txt and is now moved.txt");
    runs_assert_same("whole", "run");
}

static void nothing_is_overwritten(void **state)
{
    (void)state;
    runs_train("--resume never --checkpoint_every 4");
    fixture_run("cp -a run before");
    assert_contains(runs_fail(2, "--resume never"), "already holds a run");
    assert_contains(runs_fail(2, "--resume run/checkpoints/step-4"), "already has the checkpoint");
    assert_contains(runs_train("--learning_rate 1"), "nothing to do");
    assert_int_equal(fixture_run("diff -r before run").status, 0);

    fixture_run("mkdir mine; cp run.cfg mine/config.cfg");
    assert_contains(runs_fail(2, "--out mine"), "mine/config.cfg: was not written by a run");
    assert_int_equal(fixture_run("cmp run.cfg mine/config.cfg").status, 0);
}

static void a_named_checkpoint_branches_into_another_folder(void **state)
{
    (void)state;
    runs_train("--checkpoint_every 4");
    assert_contains(runs_train("--resume run/checkpoints/step-4 --out branch"), "resuming after step 4");
    assert_int_equal(fixture_run("cmp run/latest/model.safetensors branch/latest/model.safetensors").status, 0);
}

static void a_branch_is_resumed_by_the_same_command(void **state)
{
    (void)state;
    runs_train("--checkpoint_every 4");
    runs_train("--resume run/checkpoints/step-4 --out branch --stop_after 6");
    fixture_run("rm -r run/checkpoints/step-4");
    assert_contains(runs_train("--resume run/checkpoints/step-4 --out branch"), "resuming after step 6 from branch/");
    assert_int_equal(fixture_run("cmp run/latest/model.safetensors branch/latest/model.safetensors").status, 0);
    assert_contains(runs_fail(2, "--resume run/checkpoints/step-8 --out branch"), "already has the checkpoint");
}

static void out_alone_resumes_with_the_run_s_own_settings(void **state)
{
    (void)state;
    runs_train("--seed 5 --out whole");
    runs_train("--seed 5 --stop_after 3 --resume never");
    assert_int_equal(fixture_run("pretrain --out run --stop_after 7").status, 0);
    assert_int_equal(runs_latest_step("run"), 7);
    assert_contains(fixture_run("mkdir elsewhere; cd elsewhere; pretrain --out ../run").err,
                    "where the run was started");
    const Outcome outcome = fixture_run("pretrain --out run");
    assert_int_equal(outcome.status, 0);
    assert_null(strstr(outcome.err, "changed:"));
    runs_assert_same("whole", "run");
    assert_contains(fixture_run("pretrain --out rnu --dry-run --device cpu").err, "rnu: holds no run to resume");
    assert_contains(fixture_run("pretrain --out run --steps 14").err, "steps was 12 and is now 14");

    fixture_run("sed -i /^vocab/d run.cfg");
    runs_train("--stop_after 1 --out trained");
    assert_null(strstr(fixture_run("pretrain --out trained").err, "prepared"));
}

static void the_saved_config_resumes_the_run(void **state)
{
    (void)state;
    runs_train("--out whole");
    runs_train("--stop_after 5");
    const Outcome outcome = fixture_run("pretrain --config run/config.cfg --stop_after never");
    assert_int_equal(outcome.status, 0);
    assert_null(strstr(outcome.err, "changed:"));
    runs_assert_same("whole", "run");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(stops_within_at_the_end_of_and_after_an_epoch),
        runs_test(lamb_in_bf16_with_a_short_pass_resumes_on_more_threads),
        runs_test(signals_and_the_time_limit_finish_the_step_and_save),
        runs_test(a_signal_before_the_first_step_is_a_clean_stop),
        runs_test(a_folder_takes_one_run_at_a_time),
        runs_test(a_damaged_checkpoint_is_passed_over),
        runs_test(a_run_without_a_good_checkpoint_is_not_started_over),
        runs_test(a_failed_save_leaves_the_previous_checkpoint),
        runs_test(changed_settings_are_named_and_applied_or_refused),
        runs_test(data_is_known_by_its_contents),
        runs_test(nothing_is_overwritten),
        runs_test(a_named_checkpoint_branches_into_another_folder),
        runs_test(a_branch_is_resumed_by_the_same_command),
        runs_test(out_alone_resumes_with_the_run_s_own_settings),
        runs_test(the_saved_config_resumes_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
