/* test_init_changes.c: what a new run may change about the model that it starts from, and what it carries along. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/safetensors.h"
#include "tests/support/runs.h"
#include "util/base.h"

enum { WIDTH = 32, MOST_ROWS = 256 };

#define WORDS "bert.embeddings.word_embeddings.weight"
#define CONTINUE "pretrain --data train.txt --device cpu --precision fp32 --batch_size 6 --log_every 1 "

typedef struct {
    float rows[MOST_ROWS][WIDTH];
} Table;

static Table read_table(const char *path, const char *name, int rows)
{
    Error error = {0};
    Table table = {0};
    TensorInfo info = {.rank = 2, .shape = {rows, WIDTH}};
    snprintf(info.name, sizeof info.name, "%s", name);
    Safetensors *file = safetensors_open(path, &error);
    if (!file || !safetensors_read(file, &info, &table.rows[0][0], &error))
        fail_msg("%s", error.message);
    safetensors_close(file);
    return table;
}

static const char *succeed(const char *command)
{
    const Outcome outcome = fixture_run("%s", command);
    if (outcome.status != 0)
        fail_msg("`%s` ended with %d:\n%s", command, outcome.status, outcome.err);
    return outcome.err;
}

static void every_architecture_trains_resumes_and_serves_every_command(void **state)
{
    (void)state;
    const char *types[] = {"roberta", "xlm-roberta", "camembert", "distilbert"};
    for (int i = 0; i < COUNT_OF(types); i++) {
        fixture_run("rm -rf run whole next");
        runs_train("--model_type %s --out whole", types[i]);
        runs_train("--model_type %s --stop_after 5", types[i]);
        succeed("pretrain --out run");
        runs_assert_same("whole", "run");
        succeed(CONTINUE "--init run/latest --adapter_size 8 --steps 2 --out next");
        succeed("pretrain eval --model next/latest --data valid.txt --device cpu");
        succeed("pretrain fill --model next/latest --device cpu 'aa [MASK]'");
        succeed("head -n 20 train.txt | tr '\\n' ' ' | pretrain embed --model next/latest --device cpu - --out x.npy");
    }
    assert_contains(fixture_read("run/latest/config.json"), "\"n_heads\": 2");
}

static void roberta_s_positions_count_from_the_padding_id(void **state)
{
    (void)state;
    fixture_run("sed -i '1s/.*/[UNK]/; 2s/.*/[PAD]/' vocab.txt");
    assert_contains(runs_fail(2, "--model_type roberta --seq_len 63"), "raise max_position_embeddings to 65");
    runs_train("--model_type roberta --seq_len 62 --warmup_steps 0 --steps 1");
    const Table moments =
        read_table("run/latest/optimizer.safetensors", "roberta.embeddings.position_embeddings.weight.exp_avg", 64);
    assert_true(moments.rows[0][0] == 0 && moments.rows[1][0] == 0 && moments.rows[2][0] != 0 &&
                moments.rows[63][0] != 0);
    assert_contains(fixture_read("run/latest/tokenizer_config.json"), "\"model_max_length\": 62");
    assert_contains(fixture_run("sed -i 's/\"pad_token_id\": 1/\"pad_token_id\": 62/' run/latest/config.json; "
                                "pretrain embed --model run/latest --device cpu train.txt --out x.npy")
                        .err,
                    "pad_token_id");
}

static void a_position_table_grows_by_repeating_itself(void **state)
{
    (void)state;
    runs_train("--model_type roberta --out base");
    assert_contains(fixture_run(CONTINUE "--init base/latest --seq_len 150").err,
                    "raise max_position_embeddings to 151");
    assert_contains(fixture_run(CONTINUE "--init base/latest --max_position_embeddings 48").err,
                    "the model in base/latest has 64");
    const char *messages =
        succeed(CONTINUE "--init base/latest --seq_len 150 --max_position_embeddings 151 --stop_after 0 --out run");
    assert_contains(messages, "max_position_embeddings was 64 and is now 151");
    assert_contains(messages, "positions 63 to 149 start as copies of the first 63");
    const char *name = "roberta.embeddings.position_embeddings.weight";
    const Table old = read_table("base/latest/model.safetensors", name, 64),
                grown = read_table("run/latest/model.safetensors", name, 151);
    for (int row = 0; row < 151; row++)
        assert_memory_equal(grown.rows[row], old.rows[row ? 1 + (row - 1) % 63 : 0], sizeof *old.rows);
    assert_contains(fixture_read("run/latest/tokenizer_config.json"), "\"model_max_length\": 150");
    succeed("rm -r base; pretrain --out run");
}

static void modernbert_takes_another_length_and_other_thetas(void **state)
{
    (void)state;
    runs_train("--model_type modernbert --global_rope_theta 10000 --out base");
    const char *messages = succeed(CONTINUE "--init base/latest --seq_len 256 --max_position_embeddings 256 "
                                            "--global_rope_theta 160000 --local_rope_theta 500 --steps 1 --out run");
    assert_contains(messages, "global_rope_theta was 10000 and is now 160000");
    assert_true(runs_number(fixture_read("run/latest/config.json"), "local_rope_theta") == 500);
    assert_true(runs_number(fixture_read("run/latest/config.json"), "max_position_embeddings") == 256);
    assert_true(runs_number(fixture_read("run/latest/tokenizer_config.json"), "model_max_length") == 256);
}

static void added_entries_start_from_the_mean_of_the_rest(void **state)
{
    (void)state;
    runs_train("--out base");
    fixture_run("{ cat vocab.txt; echo xx; echo yy; } >more.txt; { echo xx; cat vocab.txt; } >shifted.txt");
    assert_contains(fixture_run(CONTINUE "--init base/latest --vocab shifted.txt").err, "only at its end");
    assert_contains(succeed(CONTINUE "--init base/latest --vocab more.txt --init_optimizer --stop_after 0 --out run"),
                    "lacks 2 tokens of the vocabulary, whose embeddings start from the mean of the other 105");
    const Table old = read_table("base/latest/model.safetensors", WORDS, RUNS_VOCAB_SIZE);
    const Table grown = read_table("run/latest/model.safetensors", WORDS, RUNS_VOCAB_SIZE + 2);
    assert_memory_equal(grown.rows, old.rows, RUNS_VOCAB_SIZE * sizeof *old.rows);
    for (int column = 0; column < WIDTH; column++) {
        double sum = 0;
        for (int row = 0; row < RUNS_VOCAB_SIZE; row++)
            sum += old.rows[row][column];
        assert_within(grown.rows[RUNS_VOCAB_SIZE + 1][column], sum / RUNS_VOCAB_SIZE, 1e-8);
    }
    succeed("pretrain --out run");
    assert_string_equal(fixture_run("echo yy | pretrain tokenize --vocab run/latest").out, "[106]\n");
}

static void lower_case_overrules_the_model_s_casing(void **state)
{
    (void)state;
    runs_train("--lower_case false --out base");
    fixture_run("tr a-j A-J <train.txt >capitals && mv capitals train.txt");
    assert_contains(succeed(CONTINUE "--init base/latest --steps 1 --out cased"), "100.00% [UNK]");
    const char *messages = succeed(CONTINUE "--init base/latest --lower_case true --steps 1 --out run");
    assert_contains(messages, " 0.00% [UNK]");
    assert_contains(messages, "warning: base/latest");
    assert_string_equal(fixture_run("echo AB | pretrain tokenize --vocab run/latest").out, "[6]\n");

    succeed("pretrain prepare train.txt --vocab base/latest --lower_case true --out shards");
    succeed("pretrain --init base/latest --data shards --lower_case true --device cpu --steps 1 --out next");
    assert_contains(fixture_run(CONTINUE "--init base/latest --vocab vocab.txt").err, "set lower_case");
    assert_contains(succeed(CONTINUE "--init base/latest --vocab vocab.txt --lower_case true --steps 1"), "overrules");
}

/* A step at a rate of 0 with beta1 = 0.5 leaves (the old moment + the gradient) / 2. */
static void init_optimizer_keeps_the_moments_and_their_age(void **state)
{
    (void)state;
    runs_train("--nsp false --out base");
    const char *stage = "--init base/latest --seq_len 16 --batch_size 3 --steps 1 --beta1 0.5 --learning_rate 0";
    const char *messages = runs_train("%s --init_optimizer --nsp true --out kept", stage);
    assert_contains(messages, "with its optimizer's moments");
    assert_contains(messages, "without moments: bert.pooler.dense.weight");
    assert_contains(messages, "raise warmup_steps to 500");
    assert_null(
        strstr(runs_train("%s --init_optimizer --nsp true --warmup_steps 500 --out warm", stage), "no moments yet"));
    runs_train("%s --nsp true --out fresh", stage);
    const Table old = read_table("base/latest/optimizer.safetensors", WORDS ".exp_avg", RUNS_VOCAB_SIZE);
    const Table kept = read_table("kept/latest/optimizer.safetensors", WORDS ".exp_avg", RUNS_VOCAB_SIZE);
    const Table fresh = read_table("fresh/latest/optimizer.safetensors", WORDS ".exp_avg", RUNS_VOCAB_SIZE);
    assert_true(old.rows[9][0] != 0);
    for (int row = 0; row < RUNS_VOCAB_SIZE; row++)
        assert_within(kept.rows[row][0] - fresh.rows[row][0], old.rows[row][0] / 2, 1e-7);
    assert_true(runs_number(fixture_read("kept/latest/state.json"), "applied_updates") == 13);
    runs_train("--init base/latest --init_optimizer --stop_after 0 --out copy");
    succeed("cmp base/latest/optimizer.safetensors copy/latest/optimizer.safetensors");

    assert_contains(runs_fail(2, "--init_optimizer"), "give --init");
    fixture_run("rm base/latest/optimizer.safetensors");
    assert_contains(runs_fail(2, "--init base/latest --init_optimizer --dry-run"), "leave init_optimizer out");
    fixture_run("rm base/latest/state.json");
    assert_contains(runs_fail(2, "--init base/latest --init_optimizer"), "has no moments");
}

static void a_sentence_transformers_model_keeps_its_modules(void **state)
{
    (void)state;
    assert_null(strstr(runs_train("--out base"), "sentence-transformers"));
    fixture_run(
        "cp -rL base/latest model; mkdir -p parts/1_Pooling parts/2_Dense; cd parts; echo {} >1_Pooling/config.json; "
        "head -c 999 /dev/urandom >2_Dense/model.safetensors; echo '{\"max_seq_length\": 9}' "
        ">sentence_bert_config.json; "
        "echo '[{\"path\": \"\"}, {\"path\": \"1_Pooling\"}, {\"path\": \"../own\"}]' >modules.json; cp -r * ../model");
    const char *messages = runs_train("--init model --stop_after 4 --keep_checkpoints 1");
    assert_contains(messages, "can harm its embeddings");
    assert_contains(messages, "the module in \"../own\" is not carried");
    fixture_run("rm -r model");
    runs_train("--init model --keep_checkpoints 1");
    succeed("cd parts; for file in $(find . -type f); do cmp $file ../run/latest/$file || exit; done");
    assert_string_equal(fixture_run("ls run/checkpoints").out, "step-12\n");
    fixture_write("run/latest/sentence_bert_config.json", "{}");
    assert_contains(runs_train("--init model --steps 13"), "resuming after step 12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(every_architecture_trains_resumes_and_serves_every_command),
        runs_test(roberta_s_positions_count_from_the_padding_id),
        runs_test(a_position_table_grows_by_repeating_itself),
        runs_test(modernbert_takes_another_length_and_other_thetas),
        runs_test(added_entries_start_from_the_mean_of_the_rest),
        runs_test(lower_case_overrules_the_model_s_casing),
        runs_test(init_optimizer_keeps_the_moments_and_their_age),
        runs_test(a_sentence_transformers_model_keeps_its_modules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
