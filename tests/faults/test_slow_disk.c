/* test_slow_disk.c: a run on a slow disk names what takes its time, and its advice wins the time back. */
#include <stdlib.h>
#include <string.h>

#include "tests/faults/stand_in.h"
#include "tests/support/advice.h"
#include "util/memory.h"

#define TRAIN "LD_PRELOAD=\"$DISK_LIBRARY\" ASAN_OPTIONS=verify_asan_link_order=0 \"$PRETRAIN\" --config run.cfg "

typedef struct {
    const char *warning;
    const char *report; /* one of the last */
} Complaint;

static double percent(const char *report, const char *use)
{
    assert_contains(report, use);
    return strtod(strstr(report, use) + strlen(use), NULL);
}

/* Trains until the first warning, which must be the only one. */
static Complaint await_warning(const char *disk, const char *flags, const char *use)
{
    const Outcome outcome =
        fixture_run("%s " TRAIN "--steps 1000000 --time_limit 60s %s 2>log & run=$!; "
                    "while kill -0 $run && ! grep -q 'warning: .* of the time' log; do sleep 0.1; done; "
                    "kill $run; wait $run; grep 'of the time' log; grep ^step log | tail -n 2 >&2",
                    disk, flags);
    assert_ptr_equal(strchr(outcome.out, '\n'), strrchr(outcome.out, '\n'));
    const Complaint complaint = {outcome.out, outcome.err};
    assert_true(percent(complaint.report, use) > 10);
    return complaint;
}

/* A new run's report at this step. Its shares cover the time since the last report, and each evaluation makes one. */
static const char *report_after(const char *disk, const char *flags, int steps)
{
    const char *command = "rm -rf run; %s " TRAIN "%s --steps %d --log_every %d 2>&1 | grep '^step *%d/'";
    return fixture_run(command, disk, flags, steps + 1, steps, steps).out;
}

/* A busy machine shifts the shares, so this only asks that the share is halved. That an advised period ends the warning
 * is checked with an exact clock, in train/test_watching.c. */
static void assert_relieved(Complaint complaint, const char *disk, const char *flags, int steps, const char *use)
{
    const char *report = report_after(disk, flags, steps);
    if (!(percent(report, use) < percent(complaint.report, use) / 2))
        fail_msg("after %s%s gave %s", complaint.warning, flags, report);
}

static double steps_per_s(const char *report)
{
    assert_contains(report, " steps/s");
    const char *number = strstr(report, " steps/s");
    while (number[-1] != ' ')
        number--;
    return strtod(number, NULL);
}

/* On a busy machine the loader also waits for a core, so the speed tells more than the share does. */
static void assert_faster(Complaint complaint, const char *disk, const char *flags)
{
    assert_true(steps_per_s(report_after(disk, flags, 50)) > 2 * steps_per_s(complaint.report));
}

static void slow_data_is_named_and_moving_it_helps(void **state)
{
    (void)state;
    const char *disk = "DISK_FOLDER=slow/ DISK_READ_MS=20";
    assert_int_equal(fixture_run("pretrain prepare train.txt --vocab vocab.txt --out slow").status, 0);
    const Complaint complaint = await_warning(disk, "--data slow --log_every 4", " data ");
    assert_contains(complaint.warning, "move `data`");
    assert_int_equal(fixture_run("mv slow local").status, 0);
    assert_faster(complaint, disk, "--data local");
}

/* Text is read from its shards in `out`, wherever the text lies. */
static void slow_shards_of_text_are_named_and_moving_out_helps(void **state)
{
    (void)state;
    const char *disk = "DISK_FOLDER=run/ DISK_READ_MS=20";
    const Complaint complaint = await_warning(disk, "--log_every 4", " data ");
    assert_contains(complaint.warning, "move `out`");
    assert_faster(complaint, disk, "--out fast");
}

static void slow_checkpoints_are_named_and_the_advised_period_helps(void **state)
{
    (void)state;
    const char *disk = "DISK_FOLDER=run/checkpoints DISK_SYNC_MS=3";
    const Complaint complaint = await_warning(disk, "--checkpoint_every 1", " save ");
    const int every = advice_number(complaint.warning, "raise checkpoint_every to ");
    char *flags = memory_format("--checkpoint_every %d", every);
    assert_relieved(complaint, disk, flags, 2 * every + 1, " save ");
    free(flags);
}

static void frequent_evaluation_is_named_and_the_advised_period_helps(void **state)
{
    (void)state;
    const char *disk = "DISK_FOLDER=cache/eval DISK_READ_MS=1";
    const Complaint complaint = await_warning(disk, "--eval_data valid.txt --eval_every 1", " eval ");
    const int every = advice_number(complaint.warning, "raise eval_every from 1 to ");
    char *flags = memory_format("--eval_data valid.txt --eval_every %d", every);
    assert_relieved(complaint, disk, flags, 2 * every, " eval ");
    free(flags);
}

static void slow_evaluation_is_named_and_less_data_helps(void **state)
{
    (void)state;
    runs_write_text("much.txt", 200, 2);
    const char *disk = "DISK_FOLDER=cache/eval DISK_READ_MS=1";
    const Complaint complaint = await_warning(disk, "--eval_data much.txt --eval_every 400 --log_every 400", " eval ");
    assert_contains(complaint.warning, "or evaluate on less data");
    assert_int_equal(fixture_run("head -n 2 much.txt >less.txt").status, 0);
    assert_relieved(complaint, disk, "--eval_data less.txt --eval_every 400", 800, " eval ");
}

int main(int argc, char **argv)
{
    (void)argc;
    stand_in_export("DISK_LIBRARY", argv[0], "disk.so");
    const struct CMUnitTest tests[] = {
        runs_test(slow_data_is_named_and_moving_it_helps),
        runs_test(slow_shards_of_text_are_named_and_moving_out_helps),
        runs_test(slow_checkpoints_are_named_and_the_advised_period_helps),
        runs_test(frequent_evaluation_is_named_and_the_advised_period_helps),
        runs_test(slow_evaluation_is_named_and_less_data_helps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
