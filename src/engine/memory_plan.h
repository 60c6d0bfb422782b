/* memory_plan.h: how many rows a pass takes. Arithmetic only: no device is touched. */
#ifndef PRETRAIN_ENGINE_MEMORY_PLAN_H
#define PRETRAIN_ENGINE_MEMORY_PLAN_H

#include "config/config.h"
#include "engine/engine.h"

typedef struct {
    Precision precision;
    bool is_gpu;
    int64_t available_bytes;
    int multiprocessors; /* of a GPU */
} PlanDevice;

/* Sets options->capacity.rows: to `wanted`, which is refused if it does not fit, or for CONFIG_AUTO to `earlier` while
 * that fits (0 if there is none) and otherwise to the best that does. */
bool memory_plan_micro_batch(EngineOptions *options, PlanDevice device, int wanted, int earlier, Error *error);

/* What to change if the planned pass is too small to fill the GPU, or else NULL. The caller frees it. */
char *memory_plan_hint(const EngineOptions *options, PlanDevice device, bool automatic);

#endif
