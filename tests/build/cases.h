/* cases.h: shell commands that use the functions of stand_ins.sh, with what they must print. */
#ifndef PRETRAIN_TESTS_BUILD_CASES_H
#define PRETRAIN_TESTS_BUILD_CASES_H

#include "tests/support/fixture.h"

typedef struct {
    const char *command; /* must succeed, so one that tests a refusal starts that part with ! */
    const char *printed; /* a part of its output and messages, in which the working folder is written as "." */
} BuildCase;

/* Each case starts in an empty folder. */
static inline void run_cases(const BuildCase *cases, int count)
{
    for (int i = 0; i < count; i++) {
        const Outcome outcome = fixture_run("mkdir %d && cd %d && . \"$PRETRAIN_SOURCE/tests/build/stand_ins.sh\"\n"
                                            "(%s) >../printed 2>&1; status=$?\n"
                                            "sed \"s|$here|.|g\" ../printed; (exit $status)",
                                            i, i, cases[i].command);
        if (outcome.status != 0)
            fail_msg("`%s` failed:\n%s%s", cases[i].command, outcome.out, outcome.err);
        assert_contains(outcome.out, cases[i].printed);
    }
}

#endif
