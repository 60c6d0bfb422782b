/* test_runner.c: tests/run.sh counts what passed, failed and was skipped, whichever cmocka the programs use. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/fixture.h"

#define RUNNER "V= CASES= \"$PRETRAIN_SOURCE/tests/run.sh\""
#define ONE_OF_EACH                                                                                                    \
    "[==========] Running 2 test(s).\n[ RUN      ] a\n[       OK ] a\n[ RUN      ] b\nno card\n[  SKIPPED ] b\n"

static Outcome run_log(const char *log, int status)
{
    fixture_write("log", log);
    return fixture_run("printf '#!/bin/sh\\ncat log\\nexit %d\\n' >program && chmod +x program && " RUNNER " ./program",
                       status);
}

static void assert_ends(Outcome outcome, int status, const char *line)
{
    const char *last = memrchr(outcome.out, '\n', strlen(outcome.out) - 1);
    assert_string_equal(last + 1, line);
    assert_int_equal(outcome.status, status);
}

static void a_skip_is_counted_once_under_either_summary(void **state)
{
    (void)state;
    const char *const logs[] = {
        /* cmocka 1.1.5, and then 1.1.6 and later */
        ONE_OF_EACH "[==========] 2 test(s) run.\n[  PASSED  ] 1 test(s).\n"
                    "[  SKIPPED ] 1 test(s), listed below:\n[  SKIPPED ] b\n\n 1 SKIPPED TEST(S)\n",
        ONE_OF_EACH "[==========] tests: 2 test(s) run.\n[  PASSED  ] 1 test(s).\n"
                    "[  SKIPPED ] tests: 1 test(s), listed below:\n[  SKIPPED ] b\n\n 1 SKIPPED TEST(S)\n",
    };
    for (int i = 0; i < 2; i++) {
        const Outcome outcome = run_log(logs[i], 0);
        assert_ends(outcome, 0, "1 passed, 0 failed, 1 skipped\n");
        assert_contains(outcome.out, "skipped b: no card\n");
    }
}

static void a_crash_fails_only_the_test_that_was_running(void **state)
{
    (void)state;
    assert_ends(run_log(ONE_OF_EACH "[ RUN      ] c\n", 139), 1, "1 passed, 1 failed, 1 skipped\n");
}

static void a_bad_status_or_an_empty_log_is_a_failure(void **state)
{
    (void)state;
    assert_ends(run_log(ONE_OF_EACH, 23), 1, "1 passed, 1 failed, 1 skipped\n");
    assert_ends(run_log("", 0), 1, "0 passed, 1 failed\n");
}

static void a_launcher_s_variables_do_not_reach_the_tests(void **state)
{
    (void)state;
    fixture_write("program", "#!/bin/sh\necho \"<$SLURM_PROCID$RANK$PMI_RANK$CUDA_VISIBLE_DEVICES>\"\n");
    fixture_run("chmod +x program; SLURM_PROCID=1 RANK=2 PMI_RANK=3 CUDA_VISIBLE_DEVICES=4 " RUNNER " ./program");
    assert_string_equal(fixture_read("program.log"), "<4>\n");
}

static void passes(void **state)
{
    (void)state;
}

static void skips(void **state)
{
    (void)state;
    print_message("no card\n");
    skip();
}

static void fails(void **state)
{
    (void)state;
    fail();
}

/* This program is run again, as the subject. */
static void the_installed_cmocka_is_counted_rightly(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("ln -s /proc/%d/exe program && AS_SUBJECT=1 " RUNNER " ./program", getpid());
    assert_ends(outcome, 1, "2 passed, 1 failed, 3 skipped\n");
    assert_contains(outcome.out, "skipped skips: no card\n");
}

int main(void)
{
    if (getenv("AS_SUBJECT")) {
        const struct CMUnitTest first[] = {cmocka_unit_test(skips), cmocka_unit_test(passes), cmocka_unit_test(fails)};
        const struct CMUnitTest second[] = {cmocka_unit_test(passes), cmocka_unit_test(skips), cmocka_unit_test(skips)};
        return cmocka_run_group_tests(first, NULL, NULL) + cmocka_run_group_tests(second, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        fixture_test(a_skip_is_counted_once_under_either_summary),
        fixture_test(a_crash_fails_only_the_test_that_was_running),
        fixture_test(a_bad_status_or_an_empty_log_is_a_failure),
        fixture_test(a_launcher_s_variables_do_not_reach_the_tests),
        fixture_test(the_installed_cmocka_is_counted_rightly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
