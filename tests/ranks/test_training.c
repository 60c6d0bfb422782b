/* test_training.c: several processes train as one does, with dropout on. */
#include <string.h>

#include "tests/support/ranks.h"

/* Seven rows divide evenly among no number of ranks here, and leave short passes. */
#define UNEVEN "--batch_size 7 --micro_batch 2 --eval_data valid.txt --eval_every 4"

static const char *mpi_train(int ranks, const char *flags)
{
    const Outcome outcome = fixture_run(RANKS_MPIRUN " -n %d \"$PRETRAIN\" --config run.cfg %s", ranks, flags);
    if (outcome.status != 0)
        fail_msg("%d ranks with `%s` ended with %d:\n%s", ranks, flags, outcome.status, outcome.err);
    assert_contains(outcome.err, "started by mpirun; gradients are summed over MPI");
    assert_contains(outcome.err, "ranks hold the same weights");
    return outcome.err;
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void two_three_and_four_ranks_match_one_over_mpi(void **state)
{
    (void)state;
    ranks_need_mpi();
    runs_train(UNEVEN " --out alone");
    for (int ranks = 2; ranks <= 4; ranks++) {
        const char *messages = mpi_train(ranks, UNEVEN);
        ranks_assert_follows("alone", "run");
        assert_int_equal(count_of(messages, "device: "), 1);
        assert_int_equal(count_of(messages, "step  1/12"), 1);
        fixture_run("rm -r run");
    }
}

static void a_run_resumes_exactly_on_as_many_ranks_and_closely_on_any(void **state)
{
    (void)state;
    ranks_need_mpi();
    mpi_train(3, UNEVEN " --out whole");
    mpi_train(3, UNEVEN " --stop_after 5");
    assert_contains(mpi_train(3, UNEVEN), "resuming after step 5");
    runs_assert_same("whole", "run");

    mpi_train(4, UNEVEN " --out moved --stop_after 3");
    runs_train(UNEVEN " --out moved --stop_after 6");
    runs_train(UNEVEN " --out moved --gpus 2");
    ranks_assert_follows("whole", "moved");
    assert_contains(runs_train(UNEVEN " --out moved --gpus 2"), "nothing to do");
}

static void every_kind_of_run_matches_one_rank(void **state)
{
    (void)state;
    runs_train("--out first");
    static const char *const kinds[] = {
        "--optimizer lamb --recompute true --nsp false --num_hidden_layers 5", "--init first/latest --adapter_size 8",
        "--batch_size 64 --eval_data valid.txt --mask_prob 0.01", /* a step is longer than the evaluation data */
        "--batch_size 3 --eval_data valid.txt --whole_word_mask true"};
    for (int i = 0; i < 4; i++) {
        runs_train("%s --out alone", kinds[i]);
        const char *messages = runs_train("%s --gpus 3", kinds[i]);
        assert_contains(messages, "ranks: 3 on 1 machine, started by --gpus; gradients are summed over TCP");
        assert_contains(messages, "all 3 ranks hold the same weights");
        ranks_assert_follows("alone", "run");
        fixture_run("rm -r run alone");
    }
}

static void ranks_in_16_bits_resume_exactly(void **state)
{
    (void)state;
    runs_train("--gpus 2 --precision bf16 --out whole");
    runs_train("--gpus 2 --precision bf16 --stop_after 0");
    runs_train("--gpus 2 --precision bf16 --stop_after 7");
    runs_train("--gpus 2 --precision bf16");
    runs_assert_same("whole", "run");
}

static void machines_need_not_share_a_disk(void **state)
{
    (void)state;
    runs_train(UNEVEN " --out alone");
    fixture_run("mkdir other; cp *.txt run.cfg other");
    for (int stop = 6; stop <= 12; stop += 6)
        assert_string_equal(ranks_run("rank 0 2 " UNEVEN " --stop_after %d; cd other; rank 1 2 " UNEVEN
                                      " --stop_after %d; statuses 2",
                                      stop, stop)
                                .out,
                            "0 0 ");
    ranks_assert_follows("alone", "run");
    assert_string_equal(fixture_run("cat other/1.log; ls other/run").out, "cache\n");
}

static void a_copy_of_the_text_leaves_the_cache_of_rank_0_alone(void **state)
{
    (void)state;
    fixture_run("cp train.txt copy.txt");
    const char *command = "rank 0 2 --stop_after %d; rank 1 2 --stop_after %d --data copy.txt; statuses 2";
    assert_string_equal(ranks_run(command, 1, 1).out, "0 0 ");
    assert_contains(fixture_read("0.log"), "prepared");
    assert_string_equal(ranks_run(command, 2, 2).out, "0 0 ");
    assert_null(strstr(fixture_read("0.log"), "prepared"));
}

static void bench_reports_all_ranks_once(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("pretrain bench --config run.cfg --gpus 3 --steps 4 --json --profile");
    assert_int_equal(outcome.status, 0);
    assert_int_equal(count_of(outcome.out, "\n"), 1);
    assert_within(runs_number(outcome.out, "ranks"), 3, 0);
    assert_within(3 * runs_number(outcome.out, "tokens_per_s_per_rank") / runs_number(outcome.out, "tokens_per_s"), 1,
                  1e-6);
    assert_true(runs_number(outcome.out, "exposed_communication_ms") > 0);
    assert_contains(fixture_run("pretrain bench --config run.cfg --gpus 2 --steps 1").out, "ranks        2 over TCP");
}

static void a_dry_run_plans_one_rank_and_starts_no_children(void **state)
{
    (void)state;
    const Outcome outcome = fixture_run("pretrain --config run.cfg --gpus 3 --batch_size 7 --dry-run && ! test -e run");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, "7 rows of 32 over 3 ranks, micro_batch 3");
    assert_contains(runs_fail(2, "--gpus 7"), "leaves some of the 7 without one");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(two_three_and_four_ranks_match_one_over_mpi),
        runs_test(a_run_resumes_exactly_on_as_many_ranks_and_closely_on_any),
        runs_test(every_kind_of_run_matches_one_rank),
        runs_test(ranks_in_16_bits_resume_exactly),
        runs_test(machines_need_not_share_a_disk),
        runs_test(a_copy_of_the_text_leaves_the_cache_of_rank_0_alone),
        runs_test(bench_reports_all_ranks_once),
        runs_test(a_dry_run_plans_one_rank_and_starts_no_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
