/* ranks.h: starting runs.h's run on several ranks, and comparing it with one rank's. */
#ifndef PRETRAIN_TESTS_RANKS_H
#define PRETRAIN_TESTS_RANKS_H

#include "tests/support/runs.h"

#define RANKS_MPIRUN "mpirun --allow-run-as-root --oversubscribe --bind-to none"

/* fixture_run with these shell functions, and a free MASTER_PORT:
 *   rank R N FLAGS   starts rank R of N in the background as torchrun would, as $pidR and with its messages in R.log
 *   await STEP       returns once run/metrics.jsonl has that step, or rank 0 has gone
 *   statuses N       waits for the N ranks and prints their exit statuses, such as "0 0 0" */
Outcome ranks_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Skips the test without Open MPI. */
void ranks_need_mpi(void);

/* Each logged step's losses and gradient norm, and its evaluation if it has one, agree to 1e-4. */
void ranks_assert_follows(const char *out, const char *other_out);

#endif
