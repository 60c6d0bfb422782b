/* memory_plan.h: chooses the micro-batch size. Arithmetic only: no device is touched. */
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

/* Sets options->capacity.rows to `wanted`, or fails if that does not fit. With CONFIG_AUTO it keeps `earlier`, a
 * resumed run's choice (0 for none), if that still fits, and otherwise picks the best size that fits. */
bool memory_plan_micro_batch(EngineOptions *options, PlanDevice device, int wanted, int earlier, Error *error);

/* What to change if the planned pass is too small to fill the GPU, or else NULL. The caller frees it. */
char *memory_plan_hint(const EngineOptions *options, PlanDevice device, bool automatic);

#endif
