/* fixture.c: scratch folders and child processes for tests. */
#include "tests/support/fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/file.h"
#include "util/memory.h"

static char *home, *scratch;
static char **texts;
static int text_count;

int fixture_enter_folder(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    home = getcwd(NULL, 0);
    scratch = memory_format("%s/pretrain-test-XXXXXX", parent ? parent : "/tmp");
    return home && mkdtemp(scratch) ? chdir(scratch) : -1;
}

int fixture_leave_folder(void **state)
{
    (void)state;
    Error error = {0};
    const bool ok = chdir(home) == 0 && file_remove_tree(scratch, &error);
    while (text_count)
        free(texts[--text_count]);
    free(home);
    free(scratch);
    return ok ? 0 : -1;
}

void fixture_write(const char *path, const char *text)
{
    Error error = {0};
    if (!file_write(path, text, (int64_t)strlen(text), &error))
        fail_msg("%s", error.message);
}

const char *fixture_read(const char *path)
{
    Error error = {0};
    int64_t size_bytes = 0;
    char *text = file_read(path, INT32_MAX, &size_bytes, &error);
    if (!text)
        fail_msg("%s", error.message);
    texts = memory_resize(texts, text_count + 1, sizeof *texts);
    return texts[text_count++] = text;
}

Outcome fixture_run(const char *format, ...)
{
    char command[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    char *script = memory_format("pretrain() { \"${PRETRAIN:?name the binary}\" \"$@\"; }\n"
                                 "{ %s\n} </dev/null >.stdout 2>.stderr",
                                 command);
    const int status = system(script); /* NOLINT(cert-env33-c): tests are written as shell commands */
    free(script);
    return (Outcome){.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                     .out = fixture_read(".stdout"),
                     .err = fixture_read(".stderr")};
}

void fixture_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in:\n%s\n", part, text);
    _fail(file, line);
}

bool fixture_is_within(double found, double expected, double tolerance)
{
    return isfinite(found) && isfinite(expected) && fabs(found - expected) <= tolerance;
}

void fixture_assert_within(double found, double expected, double tolerance, const char *file, int line)
{
    if (fixture_is_within(found, expected, tolerance))
        return;
    print_error("%.9g is not within %g of %.9g\n", found, tolerance, expected);
    _fail(file, line);
}
