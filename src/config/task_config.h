/* task_config.h: the keys that belong to the tasks in src/task. */
#ifndef PRETRAIN_CONFIG_TASK_CONFIG_H
#define PRETRAIN_CONFIG_TASK_CONFIG_H

#include <stdbool.h>

typedef struct {
    double mask_prob;
    bool whole_word_mask, nsp;
} TaskConfig;

/* Those that `pretrain eval` takes as flags. */
#define TASK_EVALUATION_KEYS "mask_prob nsp"

#endif
