/* ranks.c: shell functions that stand for a launcher. */
#include "tests/support/ranks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ranks/open_mpi.h"
#include "ranks/socket.h"
#include "util/memory.h"

static const char functions[] =
    "rank() { r=$1 n=$2; shift 2; RANK=$r LOCAL_RANK=$r WORLD_SIZE=$n MASTER_ADDR=127.0.0.1 "
    "\"$PRETRAIN\" --config run.cfg \"$@\" 2>$r.log & eval pid$r=$!; }\n"
    "await() { while kill -0 $pid0 && ! grep -qs \"\\\"step\\\": $1,\" run/metrics.jsonl; do sleep 0.01; done; }\n"
    "statuses() { for r in $(seq 0 $(($1 - 1))); do eval wait \\$pid$r; printf '%s ' $?; done; }\n";

Outcome ranks_run(const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    const int listener = socket_listen("127.0.0.1", 0), port = socket_port(listener);
    socket_close(listener);
    return fixture_run("export MASTER_PORT=%d\n%s%s", port - 1, functions, command);
}

void ranks_need_mpi(void)
{
    if (open_mpi_is_built() && strstr(fixture_run("mpirun --version").out, "Open MPI"))
        return;
    print_message("Open MPI is not installed, or was left out of the build\n");
    skip();
}

static const char *read_metrics(const char *out)
{
    char *path = memory_format("%s/metrics.jsonl", out);
    const char *text = fixture_read(path);
    free(path);
    return text;
}

void ranks_assert_follows(const char *out, const char *other_out)
{
    static const char *const keys[] = {"step",          "mlm_loss",      "nsp_loss",         "grad_norm",
                                       "eval_mlm_loss", "eval_nsp_loss", "eval_mlm_accuracy"};
    const char *line = read_metrics(out), *other = read_metrics(other_out);
    assert_true(*line);
    for (; *line && *other; line += strcspn(line, "\n") + 1, other += strcspn(other, "\n") + 1) {
        const bool evaluates = memmem(line, strcspn(line, "\n"), "eval_", 5) != NULL;
        for (int i = 0; i < (evaluates ? COUNT_OF(keys) : 4); i++) {
            const double ours = runs_number(line, keys[i]), theirs = runs_number(other, keys[i]);
            if (!(fabs(ours - theirs) <= 1e-4 * fabs(ours)) && !(isnan(ours) && isnan(theirs)))
                fail_msg("%s at step %.0f is %.9g in %s and %.9g in %s", keys[i], runs_number(line, "step"), ours, out,
                         theirs, other_out);
        }
    }
    assert_true(!*line && !*other);
}
