/* test_starting.c: each launcher's variables, and what the rendezvous refuses. */
#include <stdlib.h>
#include <string.h>

#include "ranks/rendezvous.h"
#include "tests/support/ranks.h"

#define SLURM "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=12 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x3) SLURM_JOB_ID=77 "
#define OPEN_MPI                                                                                                       \
    "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4 "
#define TORCHRUN "RANK=9 WORLD_SIZE=16 LOCAL_RANK=1 LOCAL_WORLD_SIZE=8 MASTER_ADDR=head MASTER_PORT=29500 "

/* With the variables of "A=1 B=2" set. */
static Placement place(const char *variables, Error *error)
{
    Placement placement;
    for (int pass = 0; pass < 2; pass++) {
        char *copy = strdup(variables), *rest = NULL;
        for (char *name = strtok_r(copy, "= ", &rest); name; name = strtok_r(NULL, "= ", &rest)) {
            const char *value = strtok_r(NULL, " ", &rest);
            (void)(pass ? unsetenv(name) : setenv(name, value, true));
        }
        free(copy);
        if (!pass && !placement_read(&placement, error))
            placement.ranks = 0;
    }
    return placement;
}

static void the_innermost_launcher_wins(void **state)
{
    (void)state;
    static const struct {
        const char *variables, *launcher, *host;
        int rank, ranks, local_rank, local_ranks;
    } cases[] = {
        {SLURM "SLURM_STEP_NODELIST=gpu[03-04,09]", "srun", "gpu03", 5, 12, 1, 4},
        {SLURM "SLURM_STEP_NODELIST=r[2,3]-n[7-8].ib,big", "srun", "r2-n7.ib", 5, 12, 1, 4},
        {SLURM "SLURM_STEP_NODELIST=a1,b[2-3] PMI_RANK=5 PMI_SIZE=12", "srun", "a1", 5, 12, 1, 4},
        {SLURM "SLURM_STEP_NODELIST=a1 MASTER_ADDR=10.0.0.1", "srun", "10.0.0.1", 5, 12, 1, 4},
        {SLURM "SLURM_STEP_TASKS_PER_NODE=4(x2),3,1 SLURM_NODEID=2", "srun", "", 5, 12, 1, 3},
        {SLURM OPEN_MPI, "mpirun", "127.0.0.1", 3, 4, 3, 4},
        {SLURM OPEN_MPI TORCHRUN, "torchrun", "head", 9, 16, 1, 8},
        {"PMI_RANK=2 PMI_SIZE=4 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2", "mpiexec", "", 2, 4, 0, 2},
        {"SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0", "nothing", "", 0, 1, 0, 1}, /* a batch script */
        {SLURM "SLURM_PROCID=0 SLURM_PTY_PORT=4000", "nothing", "", 0, 1, 0, 1},      /* the shell of `srun --pty` */
        {SLURM "SLURM_PROCID=0 SLURM_PTY_PORT=4000 " OPEN_MPI, "mpirun", "127.0.0.1", 3, 4, 3, 4},
        {SLURM "SLURM_PTY_PORT=4000", "srun", "", 5, 12, 1, 4},
        {SLURM "RANK=0 WORLD_SIZE=1", "nothing", "", 0, 1, 0, 1},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Placement found = place(cases[i].variables, &(Error){0});
        assert_string_equal(placement_launcher_name(&found), cases[i].launcher);
        assert_string_equal(found.host, cases[i].host);
        assert_true(found.rank == cases[i].rank && found.ranks == cases[i].ranks);
        assert_true(found.local_rank == cases[i].local_rank && found.local_ranks == cases[i].local_ranks);
    }
    Error error;
    assert_int_equal(place(TORCHRUN, &error).port, 29501);
    assert_true(place(SLURM, &error).job != place(SLURM "SLURM_RESTART_COUNT=1", &error).job);
    assert_true(place(TORCHRUN, &error).job == place(TORCHRUN "TORCHELASTIC_RESTART_COUNT=1", &error).job);
    assert_int_equal(place("RANK=4 WORLD_SIZE=4", &error).ranks, 0);
    assert_contains(error.message, "RANK is \"4\", and must be a whole number from 0 to 3");
}

static void ranks_are_formatted_as_ranges(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"..x.", "rank 2"}, {"xx..", "ranks 0 and 1"}, {".x..xxxx.x", "ranks 1, 4 to 7 and 9"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        bool chosen[16];
        for (size_t rank = 0; rank < strlen(cases[i][0]); rank++)
            chosen[rank] = cases[i][0][rank] == 'x';
        char *names = rendezvous_format_ranks(chosen, (int)strlen(cases[i][0]));
        assert_string_equal(names, cases[i][1]);
        free(names);
    }
}

static void the_timeout_names_the_missing_ranks(void **state)
{
    (void)state;
    assert_string_equal(ranks_run("for i in 0 1; do rank $i 5 --rank_timeout 2; done; rank 3 5; statuses 2; "
                                  "wait $pid3; echo $?")
                            .out,
                        "1 1 1\n");
    assert_contains(fixture_read("0.log"), "ranks 2 and 4 of 5 did not arrive within 2s");
    assert_contains(fixture_read("3.log"), "ranks 2 and 4 of 5 did not arrive");
    assert_int_equal(ranks_run("rank 1 2 --rank_timeout 1; wait $pid1").status, 1);
    assert_contains(fixture_read("1.log"), "rank 0 did not answer rank 1 within 1s");
}

static void stale_ranks_of_an_earlier_attempt_are_ignored(void **state)
{
    (void)state;
    const Outcome outcome = ranks_run("export TORCHELASTIC_RESTART_COUNT=0; rank 0 3 --out stale; a=$pid0; "
                                      "rank 1 3 --out stale; b=$pid1; sleep 0.5; export TORCHELASTIC_RESTART_COUNT=1; "
                                      "for i in 2 1 0; do rank $i 3; done; statuses 3; kill -9 $a $b; ls");
    assert_contains(outcome.out, "0 0 0 ");
    assert_null(strstr(outcome.out, "stale"));
    assert_int_equal(runs_latest_step("run"), 12);
}

static void a_rank_whose_torchrun_was_killed_stops_waiting(void **state)
{
    (void)state;
    ranks_run("export TORCHELASTIC_RUN_ID=none; (rank 0 2 --rank_timeout 60; sleep 1); "
              "for i in $(seq 300); do test -s 0.log && break; sleep 0.1; done; sleep 0.1");
    assert_contains(fixture_read("0.log"), "the process that started rank 0 has gone");
}

static void ranks_that_differ_are_refused(void **state)
{
    (void)state;
    runs_write_text("other.txt", 16, 9);
    static const char *const cases[][2] = {
        {"--learning_rate 0.5 --seed 1", "learning_rate = 0.5 here, but learning_rate = 0.003 on rank 0; seed = 1"},
        {"--precision bf16", "precision = bf16 here, but precision = fp32 on rank 0"},
        {"--data other.txt --out elsewhere", "data = tokens"},
        {"--eval_data valid.txt", "eval_data = tokens"},
        {"--data absent.txt", "absent.txt"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(ranks_run("rank 0 3; rank 1 3; rank 2 3 %s; statuses 3", cases[i][0]).out, "2 2 2 ");
        assert_contains(fixture_read("0.log"), "error: rank 2, on ");
        assert_contains(fixture_read("0.log"), cases[i][1]);
        assert_contains(fixture_read("1.log"), cases[i][1]);
    }
    assert_int_equal(fixture_run("test -e run/metrics.jsonl").status, 1);

    assert_int_equal(ranks_run("rank 0 2; rank 1 3; wait $pid0; s=$?; kill -9 $pid1; exit $s").status, 2);
    assert_contains(fixture_read("0.log"), "counts 3 ranks and rank 0 counts 2");
    assert_int_equal(
        ranks_run("rank 0 3; rank 1 3; a=$pid1; rank 1 3; wait $pid0; s=$?; kill -9 $a $pid1; exit $s").status, 2);
    assert_contains(fixture_read("0.log"), "two processes are rank 1");
    assert_int_equal(ranks_run("rank 0 2 --gpus 4; wait $pid0").status, 2);
    assert_contains(fixture_read("0.log"), "torchrun has started 2 already");
}

/* Their local counts are hidden, so that they assume they are on different machines. */
static void ranks_of_mpirun_get_the_master_address_from_mpi(void **state)
{
    (void)state;
    ranks_need_mpi();
    if (fixture_run("getent hosts \"$(hostname)\"").status != 0) {
        print_message("this machine's name does not resolve\n");
        skip();
    }
    assert_int_equal(
        fixture_run(RANKS_MPIRUN
                    " -n 2 env -u OMPI_COMM_WORLD_LOCAL_SIZE \"$PRETRAIN\" --config run.cfg --rank_timeout 60")
            .status,
        0);
    assert_int_equal(runs_latest_step("run"), 12);
    assert_contains(fixture_run(RANKS_MPIRUN
                                " -n 2 env -u OMPI_COMM_WORLD_LOCAL_SIZE sh -c 'sleep $((OMPI_COMM_WORLD_RANK * 60)); "
                                "exec \"$PRETRAIN\" --config run.cfg --rank_timeout 1'")
                        .err,
                    "not all ranks had joined MPI within 1s");
}

static void the_slurm_script_requeues_until_the_run_is_done(void **state)
{
    (void)state;
    fixture_write("srun", "#!/bin/sh\nshift\n"
                          "export SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NODELIST=localhost SLURM_STEP_ID=0\n"
                          "SLURM_PROCID=1 SLURM_LOCALID=1 \"$@\" & SLURM_PROCID=0 SLURM_LOCALID=0 \"$@\" && wait $!\n");
    fixture_write("scontrol", "#!/bin/sh\necho \"$@\" >>requeued\n");
    const char *job = "chmod +x srun scontrol; : >>requeued; PATH=$PWD:$PATH SLURM_JOB_ID=41 "
                      "\"$PRETRAIN_SOURCE/scripts/slurm.sh\" --config run.cfg";
    assert_contains(ranks_run("%s --time_limit 0.001", job).out, "started by srun");
    assert_string_equal(fixture_read("requeued"), "requeue 41\n");
    assert_int_equal(ranks_run("%s --seed 5", job).status, 2);
    assert_int_equal(ranks_run("%s", job).status, 0);
    assert_string_equal(fixture_read("requeued"), "requeue 41\n");
    assert_int_equal(runs_latest_step("run"), 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_launcher_wins),
        cmocka_unit_test(ranks_are_formatted_as_ranges),
        runs_test(the_timeout_names_the_missing_ranks),
        runs_test(stale_ranks_of_an_earlier_attempt_are_ignored),
        runs_test(a_rank_whose_torchrun_was_killed_stops_waiting),
        runs_test(ranks_that_differ_are_refused),
        runs_test(ranks_of_mpirun_get_the_master_address_from_mpi),
        runs_test(the_slurm_script_requeues_until_the_run_is_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
