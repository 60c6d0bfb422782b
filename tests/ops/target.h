/* target.h: runs tables of cases on one back end in one precision. $CASES, a pattern such as "*bf16*attention*",
 * chooses among them by name. */
#ifndef PRETRAIN_TESTS_TARGET_H
#define PRETRAIN_TESTS_TARGET_H

#include "kernels/ops.h"
#include "tests/support/fixture.h"

typedef struct Target Target;

struct Target {
    const char *name;
    Precision precision;
    int variant;         /* for `open`: an instruction set or an architecture */
    const char *kernels; /* on a GPU: NULL for the baseline, "specialized", or one variant's name */
    bool only_variants;  /* leaves out the cases that no variant takes, which would repeat the baseline's */
    Backend *(*open)(const Target *target, bool graphs, Error *error);
    Backend *backend; /* open, with graphs, while cases run */

    /* What only a simulated device can do; NULL elsewhere. */
    void (*set_reversed)(bool reversed);                              /* the order of its threads */
    void (*set_forbidden)(void *memory, int64_t size_bytes, bool on); /* makes any access a fault */
};

/* A table of these ends with {0}. A target in fp8 runs the cases with "fp8" in their names, and others run the rest.
 * The cases with "follow the CPU" in their names compare with portable_cpu, so that target does not run them. */
typedef struct {
    const char *name;
    void (*check)(const Target *target, const void *shape);
    const void *shape;
} Case;

/* Each takes a NULL-ended list of tables and returns the number of failures. A target that this machine lacks is
 * reported as one skipped test. */
int target_run(Target target, const Case *const *tables);
int target_run_on_cpu(const Case *const *tables);
/* The baseline runs `tables`. Then each variant, as a target of its own name, runs the cases of `variant_tables` that
 * it supports. If those are NULL, all variants together run `tables`, as the target "specialized". */
int target_run_on_gpu(const Case *const *tables, const Case *const *variant_tables);

/* fp32 in plain C: what whole steps elsewhere are compared with. */
extern const Target portable_cpu;
bool target_is_reference(const Target *target);

Backend *target_open_gpu(const Target *target, bool graphs, Error *error);

#define assert_succeeds(call, error)                                                                                   \
    do {                                                                                                               \
        if (!(call))                                                                                                   \
            fail_msg("%s", (error).message);                                                                           \
    } while (0)

#endif
