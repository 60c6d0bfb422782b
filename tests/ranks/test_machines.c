/* test_machines.c: `gpus` under a launcher that starts one process for each machine. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/advice.h"
#include "tests/support/ranks.h"
#include "util/base.h"
#include "util/pool.h"

/* `machine R N FLAGS` is ranks.h's `rank` with the variables of Kubeflow, which gives no local rank. */
#define MACHINE                                                                                                        \
    "machine() { r=$1 n=$2; shift 2; RANK=$r WORLD_SIZE=$n MASTER_ADDR=127.0.0.1 "                                     \
    "\"$PRETRAIN\" --config run.cfg --rank_timeout 60 \"$@\" 2>$r.log & eval pid$r=$!; }; "
#define WAIT_FOR_TWO "; statuses 2 >statuses; cat 0.log 1.log >&2; grep -qx '0 0 ' statuses"

static void machines_of_any_sizes_train_as_that_many_ranks(void **state)
{
    (void)state;
    runs_train("--gpus 4 --out four");
    static const int first_sizes[] = {2, 1, 3};
    for (int i = 0; i < COUNT_OF(first_sizes); i++) {
        assert_string_equal(ranks_run(MACHINE "rm -rf run; machine 0 2 --gpus %d; machine 1 2 --gpus %d; statuses 2",
                                      first_sizes[i], 4 - first_sizes[i])
                                .out,
                            "0 0 ");
        assert_contains(fixture_read("0.log"), "ranks: 4 on 2 machines, started by torchrun and --gpus;");
        assert_string_equal(fixture_read("1.log"), "");
        runs_assert_same("four", "run");
    }
}

/* mpirun has one machine here, so the variables are changed to claim two. */
static void mpirun_s_processes_fork_and_still_find_rank_0_through_mpi(void **state)
{
    (void)state;
    ranks_need_mpi();
    if (fixture_run("getent hosts \"$(hostname)\"").status != 0) {
        print_message("this machine's name does not resolve\n");
        skip();
    }
    runs_train("--gpus 4 --out four");
    const Outcome outcome = fixture_run(
        RANKS_MPIRUN " -n 2 env OMPI_COMM_WORLD_LOCAL_SIZE=1 "
                     "OMPI_COMM_WORLD_LOCAL_RANK=0 \"$PRETRAIN\" --config run.cfg --gpus 2 --rank_timeout 60");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.err, "ranks: 4 on 2 machines, started by mpirun and --gpus;");
    runs_assert_same("four", "run");
}

#define LONG_RUN "--gpus 2 --steps 1000000 --log_every 1"
#define START_LONG_RUN                                                                                                 \
    MACHINE "rm -rf run; machine 0 2 " LONG_RUN "; machine 1 2 " LONG_RUN "; await 2; "                                \
            "child=$(cat /proc/$pid1/task/$pid1/children); "

static void a_signal_to_a_forked_rank_or_its_death_ends_all(void **state)
{
    (void)state;
    assert_string_equal(ranks_run(START_LONG_RUN "kill -USR1 $child; statuses 2").out, "0 0 ");
    assert_contains(fixture_read("0.log"), "(SIGUSR1)");
    assert_string_equal(ranks_run(START_LONG_RUN "kill -9 $child; statuses 2").out, "1 1 ");
    assert_contains(fixture_read("0.log"), "error: rank 3, on ");
}

static void a_dry_run_takes_every_machine_to_be_like_its_own(void **state)
{
    (void)state;
    assert_contains(fixture_run("RANK=0 WORLD_SIZE=2 pretrain --config run.cfg --gpus 3 --dry-run").out,
                    "over 6 ranks");
}

static void ranks_that_share_one_of_several_cores_are_told(void **state)
{
    (void)state;
    if (pool_available_threads() < 2) {
        print_message("this needs two cores\n");
        skip();
    }
    const char *command = "%s\"$PRETRAIN\" --config run.cfg --gpus 2 --dry-run";
    char pinned[32];
    snprintf(pinned, sizeof pinned, "taskset -c %d ", sched_getcpu());
    assert_contains(fixture_run(command, pinned).err, "2 ranks share 1 CPU core");
    assert_null(strstr(fixture_run(command, "").err, "ranks share"));
}

#define UNEVEN_TORCHRUN(flags)                                                                                         \
    "LOCAL_WORLD_SIZE=2 rank 0 3 " flags "; LOCAL_WORLD_SIZE=2 rank 1 3 " flags "; "                                   \
    "RANK=2 WORLD_SIZE=3 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 MASTER_ADDR=127.0.0.1 pretrain --config run.cfg " flags       \
        WAIT_FOR_TWO
#define WITH_LOCAL_RANK_0 MACHINE "export LOCAL_RANK=0; machine 0 2 --gpus 2; machine 1 2 --gpus 2" WAIT_FOR_TWO

static void advice_on_machines_works(void **state)
{
    (void)state;
    static const AdviceCase cases[] = {
        {"", UNEVEN_TORCHRUN("--gpus 2"), "leave gpus out", UNEVEN_TORCHRUN("")},
        {"", WITH_LOCAL_RANK_0, "set LOCAL_WORLD_SIZE=1", "export LOCAL_WORLD_SIZE=1; " WITH_LOCAL_RANK_0},
        {"", MACHINE "for r in 0 1; do machine $r 2 --gpus 2 --batch_size 3; done" WAIT_FOR_TWO,
         "leaves some of the 4 without one; raise it",
         MACHINE "for r in 0 1; do machine $r 2 --gpus 2 --batch_size 4; done" WAIT_FOR_TWO},
    };
    advice_follow_each(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(machines_of_any_sizes_train_as_that_many_ranks),
        runs_test(mpirun_s_processes_fork_and_still_find_rank_0_through_mpi),
        runs_test(a_signal_to_a_forked_rank_or_its_death_ends_all),
        runs_test(a_dry_run_takes_every_machine_to_be_like_its_own),
        runs_test(ranks_that_share_one_of_several_cores_are_told),
        runs_test(advice_on_machines_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
