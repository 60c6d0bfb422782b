/* test_manual.c: the page that `pretrain manual` prints says all that --help says, and groff sets it cleanly. */
#include <stdio.h>
#include <string.h>

#include "cli/version.h"
#include "config/keys.h"
#include "config/preset.h"
#include "tests/support/fixture.h"

#define LIST_COMMANDS "pretrain --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'"

/* Leaves the page in `page`, without fonts and escapes. */
static const char *write_plain_page(void)
{
    const Outcome outcome = fixture_run("pretrain manual | sed -e 's/\\\\f[BR]//g' -e 's/\\\\-/-/g' "
                                        "-e \"s/\\\\\\\\(aq/'/g\" -e 's/\\\\(dq/\"/g' >page");
    assert_string_equal(outcome.err, "");
    return fixture_read("page");
}

static void every_flag_of_a_command_is_in_its_section(void **state)
{
    (void)state;
    write_plain_page();
    const Outcome outcome = fixture_run(
        "for command in $(" LIST_COMMANDS "); do "
        "awk -v name=$command '/^\\.S[HS] / { inside = $2 == name } inside' page >section; "
        "grep -q '^Examples:' section || echo \"$command has no examples\" >&2; "
        "grep -q '^It takes every' section && sed -n '/^.SH KEYS/,/^.SH PRESETS/p' page >>section; "
        "for flag in $(pretrain $command --help | sed -n 's/^  \\(--[^ ]*\\).*/\\1/p'); do echo $command $flag; "
        "grep -qE -e \"^$flag( |$)\" -e \"^It .* $flag[,.]\" section || echo \"$command lacks $flag\" >&2; done; done");
    assert_string_equal(outcome.err, "");
    assert_contains(outcome.out, "fill --top-k\n");
    assert_contains(outcome.out, "batches --seq_len\n");
}

static void keys_presets_and_the_version_are_there(void **state)
{
    (void)state;
    const char *page = write_plain_page();
    assert_contains(page, "\"pretrain " PRETRAIN_VERSION "\"");
    const char *keys = strstr(page, ".SH KEYS");
    assert_non_null(keys);
    char entry[512];
    for (const Key *key = config_keys; key->name; key++) {
        snprintf(entry, sizeof entry, "\n--%s %s", key->name, key->default_text);
        const char *found = strstr(keys, entry);
        assert_non_null(found);
        assert_null(strstr(found + 1, entry));
        assert_memory_equal(strchr(found + 1, '\n') + 1, key->help, strlen(key->help));
    }
    for (int i = 0; preset_at(i).name; i++) {
        assert_memory_equal(preset_at(i).text, "# ", 2);
        snprintf(entry, sizeof entry, "\n%s\n%.4s", preset_at(i).name, preset_at(i).text + 2);
        assert_contains(page, entry);
    }
    assert_contains(page, "\nbert_tiny.cfg\nBERT-Tiny: ");
    assert_contains(page, "\n--learning_rate 5e-5\n");
    assert_string_equal(fixture_run("sed -n 's/^.SH //p' page").out,
                        "NAME\nSYNOPSIS\nDESCRIPTION\nCOMMANDS\nKEYS\nPRESETS\nENVIRONMENT\nEXIT STATUS\nSEE ALSO\n");
}

static void groff_warns_of_nothing_and_the_examples_can_be_copied(void **state)
{
    (void)state;
    if (fixture_run("command -v groff").status != 0) {
        print_message("groff is not installed\n");
        skip();
    }
    const Outcome outcome = fixture_run("pretrain manual | groff -man -ww -Tutf8 -P-cbou -rLL=78n >page");
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, 0);
    assert_string_equal(fixture_run("grep -E '.{81}' page").out, "");

#define JOIN_LINES "sed -e ':a' -e '/\\\\$/{N;s/\\\\\\n//;ba' -e '}' -e 's/  # .*//' -e 's/  */ /g' -e 's/ $//'"
    const Outcome examples = fixture_run("for command in $(" LIST_COMMANDS "); do pretrain $command --help | "
                                         "sed -n '/^Examples:/,/^$/{/^  /p}'; done | " JOIN_LINES " | tee examples");
    assert_contains(examples.out, " 'wiki/train-*.parquet' ");
    assert_string_equal(fixture_run(JOIN_LINES " page >joined; grep -vxFf joined examples").out, "");
}

static void installing_needs_only_bin_but_a_package_needs_the_page_too(void **state)
{
    (void)state;
#define INSTALL "\"$PRETRAIN_SOURCE/scripts/install.sh\" \"$PRETRAIN\" "
    assert_int_equal(fixture_run(INSTALL "'a b' && pretrain manual | cmp - 'a b/share/man/man1/pretrain.1'").status, 0);
    const Outcome outcome =
        fixture_run("mkdir only && touch only/share && " INSTALL "only && test -x only/bin/pretrain");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.err, "only/share/man/man1/pretrain.1 is left out. `pretrain manual` prints it.");
    assert_int_equal(fixture_run(INSTALL "only --all").status, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_flag_of_a_command_is_in_its_section),
        fixture_test(keys_presets_and_the_version_are_there),
        fixture_test(groff_warns_of_nothing_and_the_examples_can_be_copied),
        fixture_test(installing_needs_only_bin_but_a_package_needs_the_page_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
