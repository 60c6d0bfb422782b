/* test_weights_kept.c: healthy weights are saved before any exit, diverged ones never, and the links tell the truth. */
#include <math.h>
#include <string.h>

#include "tests/support/runs.h"
#include "util/base.h"
#include "util/file.h"

#define START_AND_AWAIT_STEP_3                                                                                         \
    "\"$PRETRAIN\" --config run.cfg --steps 1000000 %s & run=$!; "                                                     \
    "while kill -0 $run && ! grep -qs '\"step\": 3,' run/metrics.jsonl; do sleep 0.01; done; "
/* A high rate on little text, so that the validation loss falls and then rises. */
#define OVERFITS "--data little.txt --eval_data valid.txt --eval_every 10 --steps 400 --schedule constant --nsp false "

static const char *checkpoints(const char *out)
{
    return fixture_run("ls -v %s/checkpoints | tr '\\n' ' '", out).out;
}

static void a_diverged_run_goes_on_from_its_last_healthy_weights(void **state)
{
    (void)state;
    const char *flags = "--steps 100 --keep_checkpoints 1";
    runs_train("%s --out whole", flags);
    runs_train("%s --stop_after 4", flags);
    const char *ways_to_save[] = {"--checkpoint_every 5", "--stop_after 5", "--stop_after 8",
                                  "--eval_data valid.txt --eval_every 5"};
    for (int i = 0; i < COUNT_OF(ways_to_save); i++) {
        const char *messages = runs_fail(1, "%s --learning_rate 30 %s", flags, ways_to_save[i]);
        assert_contains(messages, "the run has diverged");
        assert_contains(messages, "run/checkpoints/step-4, is intact");
        assert_string_equal(checkpoints("run"), "step-4 ");
    }
    runs_train("%s --learning_rate 3e-3", flags);
    runs_assert_same("whole", "run");
}

static void the_limit_on_the_loss_is_that_of_the_first_start(void **state)
{
    (void)state;
    runs_train("--initializer_range 2 --stop_after 1");
    const double limit = runs_number(fixture_read("run/latest/state.json"), "loss_limit");
    assert_within(limit, 2 * runs_metric("run", 1, "loss"), 1e-9);
    runs_train("--initializer_range 2");
    assert_within(runs_number(fixture_read("run/latest/state.json"), "loss_limit"), limit, 0);
    assert_contains(runs_train("--init run/latest --out next"), "far above a uniform guess's; if they come from");
}

static void a_closed_terminal_and_schedulers_signals_save(void **state)
{
    (void)state;
    const char *signals[] = {"HUP", "USR2", "XCPU"};
    for (int i = 0; i < COUNT_OF(signals); i++) {
        const Outcome outcome = fixture_run(
            "rm -rf run; env --default-signal=HUP " START_AND_AWAIT_STEP_3 "kill -%s $run; wait $run", "", signals[i]);
        assert_int_equal(outcome.status, 0);
        assert_contains(outcome.err, signals[i]);
        assert_true(runs_latest_step("run") >= 3);
    }
    const Outcome outcome =
        fixture_run("rm -r run; nohup " START_AND_AWAIT_STEP_3 "kill -HUP $run; kill $run; wait $run", "");
    assert_contains(outcome.err, "(SIGTERM)");
}

/* The shard is damaged under the running job. Once it is mended, the run goes on as if nothing had happened. */
static void assert_survives_damage(const char *flags, const char *shard)
{
    fixture_run("rm -rf run whole; pretrain prepare train.txt --vocab vocab.txt --out t; "
                "pretrain prepare valid.txt --vocab vocab.txt --out v; cp %s good",
                shard);
    const Outcome outcome =
        fixture_run(START_AND_AWAIT_STEP_3 "printf xxxx | dd of=%s bs=1 seek=600 conv=notrunc 2>/dev/null; wait $run",
                    flags, shard);
    assert_int_equal(outcome.status, 2);
    assert_contains(outcome.err, shard);
    assert_contains(outcome.err, "is intact");
    const int step = runs_latest_step("run");
    assert_within(runs_number(fixture_run("tail -n 1 run/metrics.jsonl").out, "step"), step, 0);
    fixture_run("cp good %s", shard);
    runs_train("--steps 1000000 %s --stop_after %d", flags, step + 2);
    runs_train("--steps 1000000 %s --stop_after %d --out whole", flags, step + 2);
    assert_int_equal(fixture_run("cmp run/latest/optimizer.safetensors whole/latest/optimizer.safetensors").status, 0);
}

static void a_damaged_training_shard_saves_first(void **state)
{
    (void)state;
    assert_survives_damage("--data t --micro_batch 2", "t/00000.shard");
    assert_survives_damage("--data t --micro_batch 2 --gpus 2", "t/00000.shard");
}

static void a_damaged_evaluation_shard_saves_first(void **state)
{
    (void)state;
    assert_survives_damage("--data t --eval_data v --eval_every 50", "v/00000.shard");
    assert_survives_damage("--data t --eval_data v --eval_every 50 --gpus 2", "v/00000.shard");
}

static void a_copy_that_follows_links_gets_true_links_again(void **state)
{
    (void)state;
    runs_train("--eval_data valid.txt --eval_every 2 --stop_after 5");
    fixture_run("cp -rL run copy; cp -rL run only; rm -r only/checkpoints");
    const char *outs[] = {"copy", "only"};
    for (int i = 0; i < COUNT_OF(outs); i++) {
        const char *messages = runs_train("--eval_data valid.txt --eval_every 2 --out %s", outs[i]);
        assert_contains(messages, "resuming after step 5");
        assert_contains(messages, "/latest is a Hugging Face model folder");
        assert_int_equal(runs_latest_step(outs[i]), 12);
        assert_int_equal(fixture_run("test -L %s/best && diff -r run/latest %s/latest.old", outs[i], outs[i]).status,
                         0);
    }
}

static int best_step(const char *out)
{
    return (int)runs_number(fixture_run("cat %s/best/state.json", out).out, "step");
}

static void the_best_checkpoint_is_never_pruned(void **state)
{
    (void)state;
    runs_write_text("little.txt", 2, 1);
    const char *messages = runs_train(OVERFITS "--checkpoint_every 75 --keep_checkpoints 2 --out whole");
    int best = 10;
    for (int step = 10; step <= 400; step += 10)
        best = runs_metric("whole", step, "eval_loss") < runs_metric("whole", best, "eval_loss") ? step : best;
    assert_in_range(best, 10, 290);
    assert_int_equal(best_step("whole"), best);
    assert_string_equal(checkpoints("whole"), fixture_run("printf 'step-%d step-375 step-400 '", best).out);
    assert_contains(messages, "the validation loss keeps rising");
    assert_contains(messages, "those weights are in whole/best\n");
    const char *scores =
        fixture_run("pretrain eval --model whole/best --data valid.txt --device cpu --precision fp32 --json").out;
    assert_within(runs_number(scores, "mlm_loss"), runs_metric("whole", best, "eval_loss"), 1e-5);

    runs_train(OVERFITS "--keep_checkpoints 1 --stop_after %d", best + 15);
    runs_train(OVERFITS "--keep_checkpoints 1");
    assert_int_equal(best_step("run"), best);

    /* Losses on other data do not compare with the best one. */
    runs_write_text("valid.txt", 6, 3);
    runs_train(OVERFITS "--steps 410");
    assert_int_equal(best_step("run"), 410);
}

static void saving_the_best_leaves_the_other_checkpoints_as_they_were(void **state)
{
    (void)state;
    const char *flags = "--checkpoint_every 5 --keep_checkpoints all";
    runs_train("%s --out plain", flags);
    assert_false(file_is_link("plain/best"));
    assert_null(strstr(runs_train("%s --eval_data train.txt --eval_every 2", flags), "keeps rising"));
    assert_int_equal(best_step("run"), 12);
    assert_string_equal(checkpoints("run"), checkpoints("plain"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(a_diverged_run_goes_on_from_its_last_healthy_weights),
        runs_test(the_limit_on_the_loss_is_that_of_the_first_start),
        runs_test(a_closed_terminal_and_schedulers_signals_save),
        runs_test(a_damaged_training_shard_saves_first),
        runs_test(a_damaged_evaluation_shard_saves_first),
        runs_test(a_copy_that_follows_links_gets_true_links_again),
        runs_test(the_best_checkpoint_is_never_pruned),
        runs_test(saving_the_best_leaves_the_other_checkpoints_as_they_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
