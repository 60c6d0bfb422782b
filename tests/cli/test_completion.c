/* test_completion.c: what each shell offers with the script that `pretrain completion` prints. */
#include <stdio.h>
#include <string.h>

#include "data/input/records.h"
#include "tests/support/fixture.h"
#include "util/quote.h"

#define LIST_COMMANDS "pretrain --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'"
#define FILES "baseline.json\nbert_mine.cfg\nit's here.txt\nmy folder\nruns\n"
#define FOLDERS "my folder\nruns\n"

static const char *need_shell(void **state)
{
    const char *shell = *state;
    const int length = (int)strcspn(shell, "-");
    if (fixture_run("command -v %.*s", length, shell).status != 0) {
        print_message("%.*s is not installed\n", length, shell);
        skip();
    }
    return shell;
}

/* `line` is a command line up to the cursor. */
static const char *offers(const char *shell, const char *line)
{
    const Outcome outcome =
        fixture_run("\"$PRETRAIN_SOURCE\"/tests/cli/offers.sh %s %s", shell, quote_for_shell(line).text);
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, 0);
    return outcome.out;
}

static const char *offers_after(const char *shell, const char *command, const char *rest)
{
    char line[256];
    snprintf(line, sizeof line, "pretrain %s %s", command, rest);
    return offers(shell, line);
}

static const char *flags_in_help(const char *command, const char *more)
{
    return fixture_run(
               "{ pretrain %s --help | sed -n 's/^  \\(--[^ ]*\\).*/\\1/p'; printf '%%s\\n' %s; } | LC_ALL=C sort",
               command, more)
        .out;
}

static void commands_and_flags_are_those_of_the_help(void **state)
{
    const char *shell = need_shell(state);
    assert_string_equal(offers(shell, "pretrain "),
                        fixture_run("{ " LIST_COMMANDS "; echo help; } | LC_ALL=C sort").out);
    assert_string_equal(offers(shell, "pretrain --"), flags_in_help("train", "--help --version"));
    char *commands = (char *)fixture_run(LIST_COMMANDS " | LC_ALL=C sort").out, *rest = NULL;
    assert_contains(commands, "completion\n");
    assert_string_equal(offers(shell, "pretrain help "), commands);
    for (char *command = strtok_r(commands, "\n", &rest); command; command = strtok_r(NULL, "\n", &rest))
        assert_string_equal(offers_after(shell, command, "--"), flags_in_help(command, "--help"));
}

static void values_and_operands_are_of_the_right_kind(void **state)
{
    const char *shell = need_shell(state);
    fixture_run("mkdir 'my folder' runs; touch baseline.json bert_mine.cfg \"it's here.txt\" 'my folder/a b'");
    const char *cases[][2] = {
        {"pretrain fine", "finetune\n"},
        {".home/bin/pretrain fine", "finetune\n"},
        {"pretrain --dry-run --learning_r", "--learning_rate\n"},
        {"pretrain --learning-r", strcmp(shell, "fish") == 0 ? "--learning-rate\n" : "--learning_rate\n"},
        {"pretrain doctor ", "--device\n--help\n--list\n--precision\n"},
        {"pretrain doctor --list ", "--device\n--help\n--list\n--precision\n"},
        {"pretrain nonsense ", ""},
        {"pretrain --precision ", "auto\nbf16\nfp16\nfp32\nfp8\n"},
        {"pretrain --precision=fp", "fp16\nfp32\nfp8\n"},
        {"pretrain --steps=5 --device=", "auto\ncpu\ngpu\n"},
        {"pretrain bench --device gpu:1 --whole-word-mask ", "false\ntrue\n"},
        {"pretrain --nsp --recom", "--recompute\n"},
        {"pretrain --seed ", ""},
        {"pretrain --seed=", ""},
        {"pretrain --gpus ", "all\n"},
        {"pretrain bench --steps ", ""},
        {"pretrain prepare --field ", ""},
        {"pretrain embed --pooling ", "cls\nmean\n"},
        {"pretrain --layout parq", "parquet\n"},
        {"pretrain predict --layout con", "conll\n"},
        {"pretrain --config bert_mi", "bert_mine.cfg\nbert_mini.cfg\n"},
        {"pretrain finetune --config=roberta", "roberta_base.cfg\n"},
        {"pretrain --kernels bas", "baseline\nbaseline.json\n"},
        {"pretrain --resume ", "auto\nmy folder\nnever\nruns\n"},
        {"pretrain --data ", FILES},
        {"pretrain --eval-data it", "it's here.txt\n"},
        {"pretrain --data=my\\ folder/a", "my folder/a b\n"},
        {"pretrain --out ", FOLDERS},
        {"pretrain --out=my\\ f", "my folder\n"},
        {"pretrain eval --model ", FOLDERS},
        {"pretrain vocab --out ", FILES},
        {"pretrain prepare --overwrite ", FILES},
        {"pretrain prepare -- --field ", FILES},
        {"pretrain compare ", FOLDERS},
        {"pretrain download ", ""},
        {"pretrain completion ", "bash\nfish\nzsh\n"},
    };
    int failures = 0;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *found = offers(shell, cases[i][0]);
        if (strcmp(found, cases[i][1]) != 0) {
            print_error("`%s` offers:\n%sinstead of:\n%s", cases[i][0], found, cases[i][1]);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

static void zsh_finds_the_script_on_its_fpath(void **state)
{
    assert_string_equal(offers(need_shell(state), "pretrain --optimizer "), "adamw\nlamb\n");
}

/* Flags are read in order, so an error about the last one shows that the others were accepted, and nothing runs. */
static void every_offered_flag_and_word_is_accepted(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run(
        "pretrain completion bash >script; for command in $(" LIST_COMMANDS "); do "
        "bash -c 'source ./script; _pretrain_rows $0; printf \"%%s\\n\" \"${rows[@]:1}\"' $command | "
        "while IFS=: read -r flag kind words help; do case $flag:$kind:$words in "
        "--help:*) ;; *:none:*) echo $flag ;; *:) echo $flag=@ ;; *) for w in $words; do echo $flag=$w; done ;; "
        "esac; done >flags; "
        "pretrain $command $(grep -v @ flags) --the-end 2>&1 | grep -v 'unknown flag --the-end' >&2; "
        "for flag in $(grep @ flags); do pretrain $command $flag --the-end 2>&1 | "
        "grep -v -e 'unknown flag --the-end' -e '\"@\" is not allowed' >&2; done; cat flags; done");
    assert_string_equal(outcome.err, "");
    assert_contains(outcome.out, "--config=bert_tiny.cfg\n");
    assert_contains(outcome.out, "--top-k=@\n");

    /* The parser takes any layout, and the reader checks it. */
    char *layouts = (char *)offers("bash", "pretrain finetune --layout "), *rest = NULL;
    assert_contains(layouts, "csv\n");
    for (char *name = strtok_r(layouts, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest))
        assert_true(records_find_layout(name, &(RecordLayout){0}, &(Error){0}));
}

static void a_missing_or_unknown_shell_is_refused(void **state)
{
    (void)state;
    const char *cases[][2] = {{"", "the shell is missing; usage: pretrain completion bash|zsh|fish"},
                              {"tcsh", "\"tcsh\" is not allowed; give bash, zsh or fish"},
                              {"bash zsh", "leave out \"zsh\""}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Outcome outcome = fixture_run("pretrain completion %s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
        assert_string_equal(outcome.out, "");
        assert_int_equal(outcome.status, 2);
    }
}

#define shell_test(shell, test)                                                                                        \
    {                                                                                                                  \
        shell ": " #test, test, fixture_enter_folder, fixture_leave_folder, shell                                      \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test("bash", commands_and_flags_are_those_of_the_help),
        shell_test("zsh", commands_and_flags_are_those_of_the_help),
        shell_test("fish", commands_and_flags_are_those_of_the_help),
        shell_test("bash", values_and_operands_are_of_the_right_kind),
        shell_test("zsh", values_and_operands_are_of_the_right_kind),
        shell_test("fish", values_and_operands_are_of_the_right_kind),
        shell_test("zsh-autoload", zsh_finds_the_script_on_its_fpath),
        fixture_test(every_offered_flag_and_word_is_accepted),
        fixture_test(a_missing_or_unknown_shell_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
