/* test_endurance.c: a run that is killed again and again, and one that goes on for long. */
#include <dirent.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/signals.h"
#include "run/trainer.h"
#include "tests/support/runs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/job.h"
#include "util/memory.h"
#include "util/random.h"

enum { KILLS = 200, SOAK_STEPS = 20000, MAX_SAMPLES = 1 << 16, SAMPLE_PAUSE_US = 5000 };

/* The kills are spread over twice the time that the first checkpoint takes to appear, so they fall in preparing,
 * resuming, steps, evaluations, saves and pruning alike. */
static void two_hundred_kills_change_no_bit(void **state)
{
    (void)state;
    const char *flags =
        "--steps 1000000 --checkpoint_every 2 --keep_checkpoints 1 --eval_data valid.txt --eval_every 5";
    const double began = clock_seconds();
    fixture_run("\"$PRETRAIN\" --config run.cfg %s --out probe & run=$!; "
                "while kill -0 $run && ! test -e probe/latest; do sleep 0.005; done; kill -KILL $run; wait $run",
                flags);
    double span_s = 2 * (clock_seconds() - began);
    RandomStream stream = random_stream(0, RANDOM_SYNTHETIC_ROWS, 0, 0);
    int resumed = 0;
    for (int kill = 1; kill <= KILLS; kill++) {
        const Outcome outcome = fixture_run("\"$PRETRAIN\" --config run.cfg %s & sleep %.4f; kill -KILL $!; wait $!",
                                            flags, span_s * random_uniform(&stream));
        if (outcome.status != 128 + 9 || strstr(outcome.err, "damaged"))
            fail_msg("start %d ended with %d:\n%s", kill, outcome.status, outcome.err);
        resumed += strstr(outcome.err, "resuming after") != NULL;
        /* The machine may have become busier since. */
        span_s *= kill % 10 == 0 && 4 * resumed < kill ? 1.5 : 1;
    }
    assert_true(resumed >= KILLS / 8);
    const int last = runs_latest_step("run") + 9;
    runs_train("%s --stop_after %d", flags, last);
    runs_train("%s --stop_after %d --checkpoint_every 0 --out whole", flags, last);
    runs_assert_same("whole", "run");
    assert_string_equal(fixture_run("find run -name '*partial*' -not -path '*/cache/*'").out, "");
}

typedef struct {
    double heap_bytes, resident_bytes, descriptors, mappings;
} Sample;

static double count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    double count = 0;
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count;
}

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo /* conda's compilers may have older headers */
#endif

static Sample take_sample(void)
{
    const struct mallinfo2 heap = mallinfo2();
    Sample sample = {(double)(heap.uordblks + heap.hblkhd), (double)memory_resident_bytes(),
                     count_entries("/proc/self/fd"), 0};
    FILE *maps = fopen("/proc/self/maps", "re");
    for (int byte; (byte = getc(maps)) != EOF;)
        sample.mappings += byte == '\n';
    fclose(maps);
    return sample;
}

/* The minimum of each field, which leaves out what a save or a plot holds for a moment. */
static Sample minimum_of(const Sample *samples, int count)
{
    Sample least = samples[0];
    for (int i = 1; i < count; i++)
        least = (Sample){fmin(least.heap_bytes, samples[i].heap_bytes),
                         fmin(least.resident_bytes, samples[i].resident_bytes),
                         fmin(least.descriptors, samples[i].descriptors), fmin(least.mappings, samples[i].mappings)};
    return least;
}

static bool train(void *config, Error *error)
{
    return trainer_run(config, &training_signals, error);
}

static void twenty_thousand_steps_leak_nothing(void **state)
{
    (void)state;
    static Sample samples[MAX_SAMPLES];
    Config config = config_defaults();
    Error error = {0};
    assert_true(config_load(&config, "run.cfg", &error));
    strcpy(config.eval_data, "valid.txt"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    config.model.num_hidden_layers = config.batch_size = 1;
    config.steps = SOAK_STEPS;
    config.log_every = 20;
    config.eval_every = config.checkpoint_every.steps = 100;
    config.checkpoint_every.seconds = 0;
    Job job = {0};
    job_start(&job, train, &config);
    int count = 0;
    for (; job_is_running(&job) && count < MAX_SAMPLES; usleep(SAMPLE_PAUSE_US))
        samples[count++] = take_sample();
    if (!job_finish(&job, &error))
        fail_msg("%s", error.message);
    assert_int_equal(runs_latest_step("run"), SOAK_STEPS);

    /* Between the second and the fourth fifth lie some 8,000 steps, 400 reports and 80 saves and evaluations. */
    const int fifth = count / 5;
    assert_true(fifth >= 10);
    const Sample early = minimum_of(samples + fifth, fifth), late = minimum_of(samples + 3 * (size_t)fifth, fifth);
    print_message("heap %+.0f bytes, resident %+.0f, descriptors %+.0f, mappings %+.0f\n",
                  late.heap_bytes - early.heap_bytes, late.resident_bytes - early.resident_bytes,
                  late.descriptors - early.descriptors, late.mappings - early.mappings);
    assert_true(late.heap_bytes - early.heap_bytes < 32e3);
    assert_true(late.descriptors <= early.descriptors);
    /* The first plot may come in between, and malloc keeps its thread's arena and the picture's pages. */
    assert_true(late.mappings - early.mappings <= 12);
    assert_true(late.resident_bytes - early.resident_bytes < 16e6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(two_hundred_kills_change_no_bit),
        runs_test(twenty_thousand_steps_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
