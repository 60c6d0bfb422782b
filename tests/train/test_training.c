/* test_training.c: what a run computes, logs and refuses, through the binary. */
#include <math.h>
#include <string.h>

#include "tests/support/runs.h"
#include "util/base.h"
#include "util/file.h"

static void the_loss_falls_on_held_out_text(void **state)
{
    (void)state;
    const char *messages = runs_train("--steps 100 --eval_data valid.txt");
    assert_true(strncmp(messages, "device: CPU", 11) == 0);
    assert_within(runs_metric("run", 1, "mlm_loss"), log(RUNS_VOCAB_SIZE), 0.1);
    assert_within(runs_metric("run", 1, "nsp_loss"), log(2), 0.05);
    assert_true(runs_metric("run", 1, "loss") == runs_metric("run", 1, "mlm_loss") + runs_metric("run", 1, "nsp_loss"));
    assert_true(runs_metric("run", 1, "learning_rate") == 0);
    assert_true(runs_metric("run", 100, "eval_mlm_loss") < log(RUNS_VOCAB_SIZE) - 0.8);
}

/* |a - b| / |a - origin| over the values of three safetensors files with one header; a NULL origin is zero. */
static double relative_distance(const char *a, const char *b, const char *origin)
{
    const char *paths[] = {a, b, origin ? origin : a};
    FileMap maps[3];
    Error error;
    for (int i = 0; i < 3; i++)
        assert_true(file_map(&maps[i], paths[i], &error));
    double apart = 0, moved = 0;
    for (int64_t at = 2 + *(const int64_t *)maps[0].bytes / 4; at < maps[0].size_bytes / 4; at++) {
        const double value = ((const float *)maps[0].bytes)[at];
        apart += pow(value - ((const float *)maps[1].bytes)[at], 2);
        moved += pow(value - (origin ? ((const float *)maps[2].bytes)[at] : 0), 2);
    }
    for (int i = 0; i < 3; i++)
        file_unmap(&maps[i]);
    return sqrt(apart / moved);
}

/* Dropout stays on: it is keyed by a row's place in the whole batch. */
static void every_split_of_a_batch_gives_the_same_update(void **state)
{
    (void)state;
    const char *flags = "--steps 1 --warmup_steps 0 --epsilon 1e-6";
    runs_train("%s --stop_after 0 --out start", flags);
    runs_train("%s --micro_batch 6 --out whole", flags);
    const char *splits[] = {"3", "1", "4", "2 --recompute true"}, *keys[] = {"mlm_loss", "nsp_loss", "grad_norm"};
    for (int i = 0; i < COUNT_OF(splits); i++) {
        runs_train("%s --micro_batch %s", flags, splits[i]);
        for (int k = 0; k < COUNT_OF(keys); k++)
            assert_within(runs_metric("run", 1, keys[k]) / runs_metric("whole", 1, keys[k]), 1, 1e-6);
        assert_true(relative_distance("whole/latest/optimizer.safetensors", "run/latest/optimizer.safetensors", NULL) <
                    1e-5);
        assert_true(relative_distance("whole/latest/model.safetensors", "run/latest/model.safetensors",
                                      "start/latest/model.safetensors") < 1e-4);
        fixture_run("rm -r run");
    }
}

static void a_loss_without_labels_is_null(void **state)
{
    (void)state;
    assert_contains(runs_train("--mask_prob 0"), "mlm none");
    assert_true(isnan(runs_metric("run", 12, "mlm_loss")));
    assert_true(runs_metric("run", 12, "loss") == runs_metric("run", 12, "nsp_loss"));
    assert_true(runs_metric("run", 12, "grad_norm") > 0);

    runs_train("--nsp false --mask_prob 0.01 --batch_size 1 --steps 40 --out sparse");
    int empty = 0;
    for (int step = 1; step <= 40; step++) {
        const bool has_loss = !isnan(runs_metric("sparse", step, "loss"));
        assert_true(has_loss == (runs_metric("sparse", step, "grad_norm") > 0));
        assert_true(isnan(runs_metric("sparse", step, "nsp_loss")));
        empty += !has_loss;
    }
    assert_in_range(empty, 1, 39);
    assert_true(runs_metric("sparse", 40, "skipped_updates") == 0);
}

static void a_diverged_run_stops_and_keeps_its_good_weights(void **state)
{
    (void)state;
    runs_train("--steps 100 --stop_after 4");
    const char *diverging = "--steps 100 --learning_rate 1e30 --keep_checkpoints 1";
    assert_contains(runs_fail(1, "%s --checkpoint_every 1", diverging), "diverged");
    assert_string_equal(fixture_run("ls run/checkpoints").out, "step-4\n");

    const char *messages = runs_fail(1, "%s --checkpoint_every 50", diverging);
    assert_contains(messages, "step 6 was skipped");
    assert_contains(messages, "after step 15: the run has diverged");
    assert_true(isnan(runs_metric("run", 15, "grad_norm")));
    assert_true(runs_metric("run", 15, "skipped_updates") == 10);
    assert_string_equal(fixture_run("ls run/checkpoints").out, "step-4\n");

    runs_train("--steps 100 --stop_after 8");
    runs_train("--steps 100 --stop_after 8 --out whole");
    runs_assert_same("whole", "run");
}

static void a_finite_but_diverged_loss_stops_the_run_too(void **state)
{
    (void)state;
    runs_train("--steps 100 --stop_after 4");
    const char *messages = runs_fail(1, "--steps 100 --learning_rate 30 --keep_checkpoints 1 --checkpoint_every 1");
    assert_contains(messages, "far above a uniform guess");
    assert_contains(messages, "the run has diverged");
    assert_contains(fixture_run("ls run/checkpoints").out, "step-4\n");
}

static void settings_that_would_waste_the_run_are_named(void **state)
{
    (void)state;
    assert_contains(runs_fail(2, "--mask_prob 0 --nsp false"), "nothing to learn");
    assert_contains(runs_fail(2, "--eval_data nowhere.txt"), "nowhere.txt");
    assert_int_equal(fixture_run("test -e run").status, 1);
    fixture_write("odd.cfg", "hidden_size = 100\n");
    assert_contains(fixture_run("pretrain --config odd.cfg").err, "odd.cfg: hidden_size = 100 is not a multiple of 8");
    assert_contains(runs_train("--hidden_dropout_prob 0.001"), "hidden_dropout_prob = 0.001 acts as 0,");
}

static void evaluation_repeats_and_does_not_alter_training(void **state)
{
    (void)state;
    runs_train("--mask_prob 0.05 --out plain");
    runs_train("--mask_prob 0.05 --eval_data valid.txt --eval_every 1");
    assert_int_equal(fixture_run("cmp plain/latest/model.safetensors run/latest/model.safetensors").status, 0);

    const char *eval = "pretrain eval --model plain/latest --data valid.txt --device cpu --precision fp32 --json";
    const Outcome first = fixture_run("%s", eval), split = fixture_run("%s --micro_batch 5", eval);
    assert_int_equal(first.status, 0);
    assert_string_equal(first.out, fixture_run("%s", eval).out);
    const char *keys[] = {"eval_mlm_loss", "eval_mlm_accuracy", "eval_nsp_loss", "eval_nsp_accuracy"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        assert_within(runs_number(first.out, keys[i] + 5), runs_metric("run", 12, keys[i]), 1e-6);
        assert_within(runs_number(split.out, keys[i] + 5), runs_metric("run", 12, keys[i]), 1e-6);
    }
    const double denser = runs_number(fixture_run("%s --mask_prob 0.3", eval).out, "masked_tokens");
    assert_within(denser / runs_number(first.out, "masked_tokens"), 2, 0.2);
}

static void held_out_documents_are_found(void **state)
{
    (void)state;
    assert_int_equal(
        fixture_run("pretrain prepare train.txt valid.txt --vocab vocab.txt --holdout 0.3 --out shards").status, 0);
    runs_train("--data shards --stop_after 3");
    assert_null(strstr(runs_train("--data shards"), "changed:"));
    assert_true(runs_metric("run", 12, "eval_mlm_loss") > 0);
}

static void empty_data_is_refused_by_name(void **state)
{
    (void)state;
    fixture_write("empty.txt", "");
    fixture_write("blank.txt", "\n  \n\r\n");
    const char *paths[] = {"empty.txt", "blank.txt", "missing.txt"};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        assert_contains(runs_fail(2, "--data %s", paths[i]), paths[i]);
        assert_contains(runs_fail(2, "--eval_data %s", paths[i]), paths[i]);
    }
    assert_contains(runs_fail(2, "--data ''"), "--data");
    assert_false(file_exists("run/metrics.jsonl"));
}

static void vocabularies_must_agree(void **state)
{
    (void)state;
    assert_contains(runs_fail(2, "--vocab_size 30522"), "vocab_size = 30522, but the vocabulary of vocab.txt has 105");
    assert_int_equal(fixture_run("sed '6s/aa/zz/' vocab.txt >other.txt; "
                                 "pretrain prepare train.txt --vocab vocab.txt --out shards")
                         .status,
                     0);
    assert_contains(runs_fail(2, "--data shards --vocab other.txt"), "vocabulary");
    assert_contains(runs_fail(2, "--data shards --vocab= --vocab_size 200"), "shards has 105");

    runs_train("--data shards --vocab= --out first");
    assert_contains(runs_fail(2, "--init first/latest --vocab other.txt"), "trained with another vocabulary");
    runs_train("--out text");
    runs_assert_same("first", "text");
}

static void a_second_phase_takes_a_new_length_batch_and_schedule(void **state)
{
    (void)state;
    assert_contains(runs_fail(2, "--seq_len 65"), "seq_len = 65 exceeds max_position_embeddings = 64");
    assert_contains(runs_train("--steps 60 --out first"), "never trains 32 to 63");
    assert_contains(runs_fail(2, "--init first/latest --hidden_size 64"),
                    "hidden_size = 64, but the model in first/latest has 32");
    assert_contains(runs_fail(2, "--init first"), "such as first/latest");

    const char *second = "pretrain --init first/latest --data train.txt --seq_len 64 --batch_size 4 --schedule cosine "
                         "--steps 8 --log_every 1 --device cpu --threads 1";
    assert_int_equal(fixture_run("%s --out whole", second).status, 0);
    assert_true(runs_metric("whole", 1, "mlm_loss") < runs_metric("first", 1, "mlm_loss") - 0.5);
    assert_true(runs_number(fixture_read("whole/latest/state.json"), "applied_updates") == 8);
    assert_int_equal(fixture_run("%s --out run --stop_after 0", second).status, 0);
    assert_int_equal(fixture_run("cmp first/latest/model.safetensors run/latest/model.safetensors").status, 0);
    assert_int_equal(fixture_run("rm -r first; %s --out run", second).status, 0);
    runs_assert_same("whole", "run");
}

static void a_micro_batch_that_cannot_fit_is_refused_with_the_sizes(void **state)
{
    (void)state;
    const char *messages = runs_fail(2, "--batch_size 100000 --micro_batch 100000 --intermediate_size 65536 "
                                        "--num_hidden_layers 32");
    assert_contains(messages, "micro_batch = 100000 at seq_len = 32 needs");
    assert_contains(messages, "the largest that fits is");
}

static void a_checkpoint_is_a_model_folder(void **state)
{
    (void)state;
    runs_train("--checkpoint_every 2 --hidden_act gelu_pytorch_tanh --layer_norm_eps 1e-5");
    assert_string_equal(fixture_run("cd run; LC_ALL=C ls checkpoints latest/; readlink latest").out,
                        "checkpoints:\nstep-10\nstep-12\nstep-8\n\nlatest/:\nconfig.json\nmodel.safetensors\n"
                        "optimizer.safetensors\nstate.json\ntokenizer_config.json\nvocab.txt\ncheckpoints/step-12\n");
    const char *config = fixture_read("run/latest/config.json");
    assert_true(runs_number(config, "vocab_size") == RUNS_VOCAB_SIZE);
    assert_true(runs_number(config, "layer_norm_eps") == 1e-5);
    assert_contains(config, "\"hidden_act\": \"gelu_new\"");
    assert_contains(config, "\"model_type\": \"bert\"");
    assert_contains(fixture_read("run/latest/model.safetensors") + 8,
                    "\"bert.embeddings.word_embeddings.weight\":{\"dtype\":\"F32\",\"shape\":[105,32]");
    assert_contains(fixture_read("run/latest/optimizer.safetensors") + 8,
                    "\"cls.predictions.bias.exp_avg_sq\":{\"dtype\":\"F32\",\"shape\":[105]");

    const Outcome damaged = fixture_run("printf xy | dd of=run/latest/model.safetensors bs=1 seek=40000 conv=notrunc; "
                                        "pretrain eval --model run/latest --data valid.txt --device cpu");
    assert_int_equal(damaged.status, 2);
    assert_contains(damaged.err, "model.safetensors: does not match its checksum");
}

static void without_data_the_run_is_a_trial_in_a_folder_of_its_own(void **state)
{
    (void)state;
    const Outcome trial = fixture_run("pretrain --config bert_tiny.cfg --device cpu --batch_size 2 --stop_after 2");
    assert_int_equal(trial.status, 0);
    assert_contains(trial.err, "a trial of 300 steps on the built-in sample, in runs/bert_tiny-trial");
    assert_int_equal(fixture_run("pretrain --config runs/bert_tiny-trial/config.cfg --stop_after 3").status, 0);
    assert_int_equal(runs_latest_step("runs/bert_tiny-trial"), 3);
    assert_string_equal(fixture_run("ls runs").out, "bert_tiny-trial\n");

    assert_int_equal(fixture_run("grep -v '^data\\|^vocab' run.cfg >own.cfg; pretrain --config own.cfg").status, 0);
    assert_true(runs_metric("run-trial", 12, "eval_mlm_loss") > 0);
    assert_false(file_exists("run"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(the_loss_falls_on_held_out_text),
        runs_test(every_split_of_a_batch_gives_the_same_update),
        runs_test(a_loss_without_labels_is_null),
        runs_test(a_diverged_run_stops_and_keeps_its_good_weights),
        runs_test(a_finite_but_diverged_loss_stops_the_run_too),
        runs_test(settings_that_would_waste_the_run_are_named),
        runs_test(evaluation_repeats_and_does_not_alter_training),
        runs_test(held_out_documents_are_found),
        runs_test(empty_data_is_refused_by_name),
        runs_test(vocabularies_must_agree),
        runs_test(a_second_phase_takes_a_new_length_batch_and_schedule),
        runs_test(a_micro_batch_that_cannot_fit_is_refused_with_the_sizes),
        runs_test(a_checkpoint_is_a_model_folder),
        runs_test(without_data_the_run_is_a_trial_in_a_folder_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
