/* runs.h: a very small training run to start from, and reading what a run leaves. */
#ifndef PRETRAIN_TESTS_RUNS_H
#define PRETRAIN_TESTS_RUNS_H

#include <stdbool.h>

#include "tests/support/fixture.h"

enum { RUNS_VOCAB_SIZE = 105 };

/* A test whose folder holds run.cfg, with its train.txt and vocab.txt, and valid.txt. */
#define runs_test(test) cmocka_unit_test_setup_teardown(test, runs_enter_folder, fixture_leave_folder)
int runs_enter_folder(void **state);

/* Text in which each word mostly decides the next. Another seed gives other text. */
void runs_write_text(const char *path, int documents, uint64_t seed);

/* `pretrain --config run.cfg FLAGS`, which must succeed. Gives its standard error. */
const char *runs_train(const char *flags_format, ...) __attribute__((format(printf, 1, 2)));
/* The same, but it must exit with `status`. */
const char *runs_fail(int status, const char *flags_format, ...) __attribute__((format(printf, 2, 3)));

/* A member of the JSON object that starts `text`; NaN for null. It must be there. */
double runs_number(const char *text, const char *key);
/* The same for a step's line in OUT/metrics.jsonl. */
double runs_metric(const char *out, int step, const char *key);
/* The step of OUT/latest. */
int runs_latest_step(const char *out);

/* Weights, moments and metrics, bit for bit, except for the speed. */
void runs_assert_same(const char *out, const char *other_out);

#endif
