/* commands.h: running the binary in tests of what it says. The texts live until the test ends. */
#ifndef PRETRAIN_TESTS_DATA_COMMANDS_H
#define PRETRAIN_TESTS_DATA_COMMANDS_H

#include <string.h>

#include "tests/support/fixture.h"

static inline Outcome expect_status(int status, const char *command)
{
    const Outcome outcome = fixture_run("%s", command);
    if (outcome.status != status)
        fail_msg("status %d from %s\n%s%s", outcome.status, command, outcome.out, outcome.err);
    return outcome;
}

/* Gives standard output. */
static inline const char *succeed(const char *command)
{
    return expect_status(0, command).out;
}

/* These give standard error. */
static inline const char *messages(const char *command)
{
    return expect_status(0, command).err;
}

static inline const char *refusal(const char *command)
{
    return expect_status(2, command).err;
}

static inline void assert_lacks(const char *text, const char *part)
{
    if (strstr(text, part))
        fail_msg("\"%s\" is in:\n%s", part, text);
}

#endif
