/* test_modernbert.c: the second architecture through every command, and training to a deadline. */
#include <math.h>
#include <string.h>

#include "config/keys.h"
#include "run/deadline.h"
#include "run/plan.h"
#include "run/schedule.h"
#include "tests/support/ranks.h"

#define MODERN "--model_type modernbert --num_hidden_layers 4 --local_attention 8 "
#define DROPOUT "--embedding_dropout 0.1 --attention_dropout 0.1 --mlp_dropout 0.1 "
#define DEADLINE MODERN "--steps auto --schedule wsd --log_every 50 "

static Outcome expect(int status, Outcome outcome)
{
    if (outcome.status != status)
        fail_msg("ended with %d, not %d:\n%s", outcome.status, status, outcome.err);
    return outcome;
}

static void it_learns_resumes_and_serves_every_command(void **state)
{
    (void)state;
    const char *flags = MODERN DROPOUT "--steps 150 --eval_data valid.txt --eval_every 1";
    runs_train("%s --out whole", flags);
    assert_true(runs_metric("whole", 150, "eval_mlm_loss") < runs_metric("whole", 1, "eval_mlm_loss") - 1);
    runs_train("%s --stop_after 7 --recompute true", flags);
    expect(0, fixture_run("cp run/config.cfg again.cfg; pretrain --config again.cfg --stop_after never"));
    runs_assert_same("whole", "run");

    const char *scores = expect(0, fixture_run("pretrain eval --model run/latest --data valid.txt --json --device cpu "
                                               "--precision fp32"))
                             .out;
    assert_within(runs_number(scores, "mlm_loss"), runs_metric("run", 150, "eval_mlm_loss"), 1e-5);
    assert_true(isnan(runs_number(scores, "nsp_loss")));
    assert_contains(expect(0, fixture_run("pretrain fill --model run/latest --device cpu 'ad [MASK]'")).out, "%");
    assert_contains(expect(0, fixture_run("pretrain embed --model run/latest --device cpu valid.txt --out x.npy")).err,
                    "vectors of 32");
    expect(0, fixture_run("pretrain --init run/latest --data train.txt --device cpu --seq_len 64 --out longer"));
    assert_contains(fixture_read("longer/config.cfg"), "local_attention = 8\n");
    assert_contains(expect(0, fixture_run("pretrain bench --config run.cfg " MODERN "--steps 1 --profile")).out,
                    "gate backward");
}

static void a_vocabulary_that_repeats_lines_survives_a_checkpoint(void **state)
{
    (void)state;
    expect(0, fixture_run("sed -n 6,17p vocab.txt >more; cat more >>vocab.txt; pretrain prepare train.txt --vocab "
                          "vocab.txt --out shards"));
    runs_train(MODERN "--steps 1 --data shards");
    assert_null(strstr(expect(0, fixture_run("pretrain eval --model run/latest --data shards --device cpu")).err,
                       "added tokens"));
}

static void several_ranks_follow_one(void **state)
{
    (void)state;
    runs_train(MODERN DROPOUT "--batch_size 7 --micro_batch 2 --out alone");
    assert_contains(runs_train(MODERN DROPOUT "--batch_size 7 --micro_batch 2 --gpus 3"), "hold the same weights");
    ranks_assert_follows("alone", "run");
}

static void the_other_architecture_s_keys_are_refused(void **state)
{
    (void)state;
    assert_contains(runs_fail(2, MODERN "--layer_norm_eps 1e-5"), "use norm_eps");
    assert_contains(runs_fail(2, MODERN "--adapter_size 8"), "leave it out");
    assert_contains(runs_fail(2, "--mlp_dropout 0.1"), "use hidden_dropout_prob");
    assert_contains(runs_fail(2, MODERN "--nsp true"), "no next-sentence head");
    assert_contains(runs_fail(2, MODERN "--hidden_size 24 --num_attention_heads 8"), "even size");
    runs_train("--stop_after 1");
    assert_contains(runs_fail(2, "--model_type modernbert"), "model_type was bert");
}

static bool parse(Config *config, const char *members, Error *error)
{
    const char *text = fixture_run("printf '{%s, \"model_type\": \"modernbert\"}'", members).out;
    *config = config_defaults();
    return config_parse(config, "config.json", text, (int64_t)strlen(text), error) && config_check(config, error);
}

static void both_forms_of_config_json_are_read(void **state)
{
    (void)state;
    Config config;
    Error error;
    assert_true(
        parse(&config, "\"layer_norm_eps\": 0.5, \"global_rope_theta\": 7, \"local_rope_theta\": null", &error));
    assert_true(config.model.norm_eps == 1e-5 && config.model.local_rope_theta == 7);
    assert_true(config.model.num_hidden_layers == 22 && config.model.intermediate_size == 1152 && !config.task.nsp);
    assert_true(parse(&config,
                      "\"rope_parameters\": {\"sliding_attention\": {\"rope_theta\": 9, \"rope_type\": \"default\"}}, "
                      "\"layer_types\": [\"full_attention\", \"sliding_attention\", \"full_attention\"]",
                      &error));
    assert_true(config.model.local_rope_theta == 9 && config.model.global_attn_every_n_layers == 2);
    static const char *const refused[] = {"\"mlp_bias\": true", "\"layer_types\": [\"sliding_attention\"]",
                                          "\"rope_parameters\": {\"full_attention\": {\"rope_type\": \"yarn\"}}",
                                          "\"rope_scaling\": {\"factor\": 2}", "\"classifier_activation\": \"silu\""};
    for (int i = 0; i < COUNT_OF(refused); i++) {
        assert_false(parse(&config, refused[i], &error));
        assert_contains(error.message, "supported");
    }
}

/* With a clock of its own, on which each step takes `step_s`. */
static Config race(double limit_s, double step_s, int decay_steps)
{
    Config config = config_defaults();
    config.schedule = SCHEDULE_WSD, config.steps = CONFIG_OPEN_STEPS, config.time_limit = limit_s;
    config.decay_steps = decay_steps, config.eval_every = 0, config.warmup_steps = 200;
    Plan *plan = plan_create(&config);
    assert_true(plan_for_training(plan, &(Error){0}));
    config = *plan_config(plan);
    plan_destroy(plan);
    Deadline deadline = {.ends = limit_s, .evaluation_steps = 20, .checkpoint_bytes = 500000000};
    for (int step = 1;; step++) {
        deadline_note_step(&deadline, step, step * step_s);
        const int decay = deadline_decay_steps(&deadline, &config, step);
        assert_true(step <= config.warmup_steps || schedule_rate(&config, step) == config.learning_rate);
        if (!decay)
            continue;
        config.steps = step + (config.decay_steps = decay);
        return config;
    }
}

static void the_decay_ends_just_before_the_time_does(void **state)
{
    (void)state;
    Config config = race(3600, 0.1, CONFIG_AUTO);
    assert_in_range(config.steps, 35500, 36000 - 60); /* the evaluation and the save take 60 */
    assert_within((double)config.decay_steps / config.steps, 0.2, 1e-3);
    assert_true(schedule_rate(&config, config.steps) < 1e-6 * config.learning_rate);
    config = race(3600, 0.1, 500);
    assert_true(config.decay_steps == 500 && config.steps > 35900 && config.steps < 36000 - 60);

    config = race(20, 0.1, CONFIG_AUTO);
    assert_true(config.steps < config.warmup_steps);
    assert_true(schedule_rate(&config, config.steps) < 0.01 * config.learning_rate);
    assert_int_equal(race(1, 0.1, CONFIG_AUTO).steps, 3);

    /* Neither an evaluation nor a slow step just after a resume is mistaken for the training speed. */
    config.steps = CONFIG_OPEN_STEPS, config.decay_steps = CONFIG_AUTO, config.eval_every = 1000;
    Deadline deadline = {.ends = 1000};
    deadline_note_step(&deadline, 1000, 1);
    deadline_note_evaluation(&deadline, 100);
    for (int step = 1001; step < 2000; step++) {
        deadline_note_step(&deadline, step, 110 + 0.1 * (step - 1000));
        assert_int_equal(deadline_decay_steps(&deadline, &config, step), 0);
    }
}

/* How many steps fit depends on the machine, so nothing here depends on the number. */
static void the_chosen_steps_are_saved_and_the_run_is_that_of_a_fixed_length(void **state)
{
    (void)state;
    assert_contains(runs_fail(2, DEADLINE), "--time_limit");
    assert_contains(runs_fail(2, MODERN "--steps auto --time_limit 1h"), "--schedule wsd");
    assert_contains(runs_train(DEADLINE "--time_limit 1h --stop_after 3 --gpus 2"), "step    1/auto");
    assert_contains(runs_fail(2, DEADLINE "--time_limit 0.0001"), "counts all of a run's starts");
    assert_contains(runs_train(DEADLINE "--time_limit 3s --decay_steps 40 --keep_checkpoints all --gpus 2"),
                    "the decay begins");
    const char *messages = runs_train(DEADLINE "--time_limit 1h --keep_checkpoints all --gpus 2");
    assert_null(strstr(messages, "changed: steps"));
    assert_null(strstr(messages, "the decay begins"));
    const int steps = runs_latest_step("run");
    runs_train(DEADLINE
               "--steps %d --decay_steps $(grep decay_steps run/latest/state.json | tr -dc 0-9) --gpus 2 --out fixed",
               steps);
    runs_assert_same("fixed", "run");

    /* As if it had been killed just after it chose. */
    fixture_run("rm -r run/checkpoints/step-%d", steps);
    runs_train(DEADLINE "--time_limit 1h --gpus 2");
    runs_assert_same("fixed", "run");
    assert_contains(runs_train(DEADLINE "--time_limit 1h"), "nothing to do");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(it_learns_resumes_and_serves_every_command),
        runs_test(a_vocabulary_that_repeats_lines_survives_a_checkpoint),
        runs_test(several_ranks_follow_one),
        runs_test(the_other_architecture_s_keys_are_refused),
        fixture_test(both_forms_of_config_json_are_read),
        cmocka_unit_test(the_decay_ends_just_before_the_time_does),
        runs_test(the_chosen_steps_are_saved_and_the_run_is_that_of_a_fixed_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
