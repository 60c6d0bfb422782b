/* kernel_plan.h: the autotuner's result, as JSON: which kernel each operation of a training pass uses. docs/formats.md
 * has the layout.
 *
 * A plan is for one fingerprint (kernels/cuda/trials.h) and one shape of pass. Files hold a list of plans, since the
 * ranks of a run may differ in either. */
#ifndef PRETRAIN_DEVICE_KERNEL_PLAN_H
#define PRETRAIN_DEVICE_KERNEL_PLAN_H

#include <jansson.h>

#include "kernels/cuda/trials.h"

typedef struct {
    char fingerprint[FINGERPRINT_BYTES];
    char shape[17];
    uint64_t hash; /* of both */
} PlanKey;

/* `example_tokens` is the mean length of the data's examples, and only its power of two matters. */
PlanKey kernel_plan_key(Backend *backend, const Site *sites, int count, int64_t example_tokens);

json_t *kernel_plan_create(const PlanKey *key, const Site *sites, int count);
/* Records a whole pass's time without the plan and with it. If the plan is slower, every operation goes back to the
 * baseline. */
void kernel_plan_record_times(json_t *plan, double baseline_s, double planned_s);
/* Makes the back end use the plan's kernels. Returns how many differ from the baseline. `plan` may be NULL. */
int kernel_plan_apply(const json_t *plan, Backend *backend);
bool kernel_plans_choose_alike(const json_t *plan, const json_t *other);

/* Searches a list, which may be NULL. Without `same_shape`, the fingerprint alone must match. */
json_t *kernel_plan_find(const json_t *plans, const PlanKey *key, bool same_shape);
/* Reads and validates a file's list of plans. NULL on failure. */
json_t *kernel_plans_read(const char *path, Error *error);
bool kernel_plans_write(const char *path, const json_t *plans, Error *error);

/* The user's cache. Losing it costs only time, so reading never fails, and a failure to write is a warning. */
json_t *kernel_plan_from_cache(const PlanKey *key);
void kernel_plan_to_cache(const PlanKey *key, json_t *plan);

/* A warning for each faulty candidate. */
void kernel_plan_warn(const json_t *plan);
/* One line: the chosen kernels and their speed-up. The caller frees it. */
char *kernel_plan_describe(const json_t *plan);
/* Each candidate's time, on standard output. */
void kernel_plan_print(const json_t *plan);

#endif
