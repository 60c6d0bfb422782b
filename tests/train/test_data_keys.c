/* test_data_keys.c: what `data`, `eval_data` and the keys for reading them do, and the advice that they give. */
#include <string.h>

#include "tests/support/runs.h"
#include "util/base.h"
#include "util/file.h"

static Outcome expect(int status, Outcome outcome)
{
    if (outcome.status != status)
        fail_msg("ended with %d, not %d:\n%s", outcome.status, status, outcome.err);
    return outcome;
}

static int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (const char *at = text; (at = strstr(at, part)); at++)
        count++;
    return count;
}

/* Records in a file whose name and first line hide its format, with a bad one among them. */
static void write_records(void)
{
    expect(0, fixture_run("for f in train valid; do { echo broken; sed '/^$/d; s/.*/{\"body\": \"&\"}/' $f.txt; } "
                          ">$f.dat; done"));
}

#define READ "--layout jsonl --field body --skip_bad_records"

static void text_is_read_as_prepare_reads_it(void **state)
{
    (void)state;
    write_records();
    expect(0, fixture_run("for f in train valid; do pretrain prepare $f.dat --vocab vocab.txt --out $f " READ
                          " || exit; done"));
    runs_train("--data train --eval_data valid --out prepared");
    assert_null(strstr(runs_train("--data train.dat --eval_data valid.dat " READ), "no effect"));
    runs_assert_same("prepared", "run");
    for (int evaluation = 0; evaluation < 2; evaluation++) {
        const char *batches = evaluation ? "pretrain batches --config run.cfg --evaluation --eval_data train"
                                         : "pretrain batches --config run.cfg --data train";
        assert_string_equal(expect(0, fixture_run("%s.dat " READ, batches)).out,
                            expect(0, fixture_run("%s", batches)).out);
    }
    assert_contains(expect(0, fixture_run("pretrain bench --config run.cfg --steps 1 --data train.dat " READ)).err,
                    "in 128 documents");
    const char *eval = "pretrain eval --model run/latest --device cpu --data valid";
    assert_string_equal(expect(0, fixture_run("%s.dat " READ, eval)).out, expect(0, fixture_run("%s", eval)).out);
    assert_contains(runs_fail(2, "--data train.dat --layout jsonl --field body --out strict"), "train.dat:1");
}

static void holdout_trains_and_evaluates_as_after_prepare(void **state)
{
    (void)state;
    expect(0, fixture_run("pretrain prepare train.txt --vocab vocab.txt --holdout 0.25 --out shards"));
    runs_train("--data shards --out prepared");
    runs_train("--holdout 0.25 --stop_after 5");
    assert_null(strstr(expect(0, fixture_run("pretrain --config run/config.cfg --stop_after 12")).err, "no effect"));
    runs_assert_same("prepared", "run");
    assert_true(runs_metric("run", 12, "eval_mlm_loss") > 0);
    assert_string_equal(expect(0, fixture_run("pretrain batches --config run.cfg --evaluation --holdout 0.25")).out,
                        expect(0, fixture_run("pretrain batches --config run.cfg --evaluation --data shards")).out);
}

static void an_encoding_applies_to_training_and_evaluation_text(void **state)
{
    (void)state;
    expect(0, fixture_run("for f in train valid; do iconv -t IBM037 $f.txt >$f.dat || exit; done"));
    runs_train("--eval_data valid.txt --out plain");
    runs_train("--data train.dat --eval_data valid.dat --encoding IBM037");
    runs_assert_same("plain", "run");
}

static void naming_the_held_out_folder_is_no_change(void **state)
{
    (void)state;
    expect(0, fixture_run("pretrain prepare train.txt --vocab vocab.txt --holdout 0.25 --out 'a,b/shards'"));
    runs_train("--data 'a,b/*' --eval_data 'a,b/shards/eval' --stop_after 1");
    assert_null(strstr(runs_train("--data 'a,b/*'"), "changed:"));
}

static void a_key_without_effect_is_named_once(void **state)
{
    (void)state;
    expect(0, fixture_run("pretrain prepare train.txt --vocab vocab.txt --out shards; sed -i '/^data/d' run.cfg"));
    static const char *const cases[][2] = {
        {"--data shards --layout prose", "layout = prose has no effect, since shards holds shards"},
        {"--data shards --eval_data shards --field body", "field = body has no effect"},
        {"--data shards --encoding cp1252", "encoding = cp1252 has no effect"},
        {"--data shards --skip_bad_records", "skip_bad_records = true has no effect"},
        {"--data shards --holdout 0.1", "holdout = 0.1 has no effect, since shards holds shards"},
        {"--data train.txt --eval_data valid.txt --holdout 0.1", "holdout = 0.1 has no effect, since eval_data"},
        {"--layout csv", "layout = csv has no effect on the built-in sample"},
        {"--holdout 0.1", "holdout = 0.1 has no effect on the built-in sample"},
        {"--data shards,shards --vocab '' --vocab_size 500", "vocab_size = 500 has no effect"},
        {"--data shards --eval_data valid.txt --layout sentences", NULL},
        {"--data train.txt --eval_data shards --layout sentences", NULL},
        {"--data shards --layout auto --holdout 0 --skip_bad_records false", NULL}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *messages = runs_train("--dry-run %s", cases[i][0]);
        assert_int_equal(occurrences(messages, "no effect"), cases[i][1] != NULL);
        assert_contains(messages, cases[i][1] ? cases[i][1] : "");
        assert_null(strstr(messages, "held out"));
    }
    runs_train("--data shards --stop_after 1");
    assert_null(strstr(expect(0, fixture_run("pretrain --config run/config.cfg --stop_after 2")).err, "no effect"));
}

static void a_trained_vocabulary_may_come_out_smaller_and_says_so(void **state)
{
    (void)state;
    expect(0, fixture_run("mkdir set; cp train.txt vocab.txt set"));
    assert_contains(runs_train("--data set --vocab '' --vocab_size 900 --steps 1"), "and not vocab_size = 900");
}

static void an_unknown_layout_is_refused_before_any_text_is_read(void **state)
{
    (void)state;
    expect(0, fixture_run("pretrain prepare train.txt --vocab vocab.txt --out shards"));
    assert_contains(runs_fail(2, "--layout lines"), "layout \"lines\" is unknown");
    assert_contains(runs_fail(2, "--layout lines --data shards --eval_data valid.txt"), "layout \"lines\" is unknown");
    assert_false(file_exists("run/cache"));
    assert_string_equal(fixture_run("find shards -name '*.rows'").out, "");
}

static void training_reports_and_warns_as_prepare_does(void **state)
{
    (void)state;
    expect(0, fixture_run("sed 's/ad/unknown/' train.txt >odd.txt"));
    const Outcome prepared = expect(0, fixture_run("pretrain prepare odd.txt --vocab vocab.txt --out shards 2>&1 | "
                                                   "grep -v '^input\\|^train with' >lines"));
    assert_string_equal(prepared.err, "");
    assert_contains(fixture_read("lines"), "of the tokens are [UNK]");
    assert_contains(fixture_read("lines"), "documents   16, with 128 sentences");
    static const char *const flags[] = {"--data odd.txt --out a", "--eval_data odd.txt --out b"};
    for (int i = 0; i < COUNT_OF(flags); i++) {
        const char *messages = runs_train("--steps 1 %s", flags[i]);
        assert_contains(messages, "odd.txt: prepared 1");
        fixture_write("log", messages);
        assert_string_equal(fixture_run("while read -r l; do grep -qF -- \"$l\" log || echo \"$l\"; done <lines").out,
                            "");
    }
}

static void thousands_of_folders_with_any_names_fit_in_few_descriptors(void **state)
{
    (void)state;
    expect(0, fixture_run("pretrain prepare valid.txt --vocab vocab.txt --holdout 0.3 --out one && mkdir all && "
                          "seq -f 'all/part,%%g [*]' 1100 | tr '\\n' '\\0' | xargs -0 -n 1 cp -rl one"));
    const char *train = "pretrain --config run.cfg --data 'all/*' --batch_size 32 --steps 4";
    expect(0, fixture_run("ulimit -n 1024; %s --stop_after 2", train));
    assert_null(strstr(expect(0, fixture_run("ulimit -n 64; %s", train)).err, "changed:"));
    expect(0, fixture_run("%s --eval_data 'all/*/eval' --out named", train));
    runs_assert_same("named", "run");
    assert_true(runs_metric("run", 4, "eval_mlm_loss") > 0);
}

static void the_command_that_turns_mixed_text_into_shards_works(void **state)
{
    (void)state;
    expect(0,
           fixture_run("pretrain prepare train.txt --vocab vocab.txt --out 'my $shards'; cp valid.txt \"O'B $.txt\""));
    const char *command = strchr(runs_fail(2, "--data 'my $shards,'\"O'B $.txt\""), '`') + 1;
    expect(0, fixture_run("%.*s", (int)strcspn(command, "`"), command));
    runs_train("--data 'my $shards,DIR' --steps 1");
}

static void advice_on_a_mismatched_vocabulary_works(void **state)
{
    (void)state;
    runs_train("--steps 1 --out model");
    expect(0, fixture_run("pretrain prepare train.txt --vocab vocab.txt --out shards; sed -i '/^vocab/d' run.cfg; "
                          "sed s/jj/zz/ vocab.txt >other.txt; pretrain prepare valid.txt --vocab other.txt --out odd"));
    static const char *const cases[][3] = {
        {"--data shards --vocab_size 500", "set vocab_size = auto", "--data shards --vocab_size auto"},
        {"--data shards --lower_case false", "leave that key out", "--data shards"},
        {"--init model/latest --vocab other.txt", "leave out vocab to use", "--init model/latest"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(runs_fail(2, "--dry-run %s", cases[i][0]), cases[i][1]);
        runs_train("--dry-run %s", cases[i][2]);
    }
    assert_contains(runs_fail(2, "--data shards,odd"), "run `pretrain prepare` again with --overwrite");
    expect(0, fixture_run("pretrain prepare valid.txt --vocab shards --out odd --overwrite"));
    runs_train("--data shards,odd --steps 1");
    assert_contains(expect(2, fixture_run("pretrain batches --data shards --evaluation")).err, "add --eval_data PATH");
    expect(0, fixture_run("pretrain batches --data shards --evaluation --eval_data valid.txt"));
}

static void batches_shows_no_raw_control_codes(void **state)
{
    (void)state;
    expect(0, fixture_run("printf '\\033[2Ja\\n##\\033]0;b\\n' >>vocab.txt; "
                          "yes '{\"input_ids\": [105, 106, 105, 106, 105, 106]}' | head -n 20 >ids.jsonl"));
    const char *shown = expect(0, fixture_run("pretrain batches --config run.cfg --data ids.jsonl")).out;
    assert_contains(shown, " \\x1b[2Ja\\x1b]0;b");
    assert_contains(shown, "=> \\x1b[2Ja}");
    assert_null(strchr(shown, '\033'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(text_is_read_as_prepare_reads_it),
        runs_test(holdout_trains_and_evaluates_as_after_prepare),
        runs_test(an_encoding_applies_to_training_and_evaluation_text),
        runs_test(naming_the_held_out_folder_is_no_change),
        runs_test(a_key_without_effect_is_named_once),
        runs_test(a_trained_vocabulary_may_come_out_smaller_and_says_so),
        runs_test(an_unknown_layout_is_refused_before_any_text_is_read),
        runs_test(training_reports_and_warns_as_prepare_does),
        runs_test(thousands_of_folders_with_any_names_fit_in_few_descriptors),
        runs_test(the_command_that_turns_mixed_text_into_shards_works),
        runs_test(advice_on_a_mismatched_vocabulary_works),
        runs_test(batches_shows_no_raw_control_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
