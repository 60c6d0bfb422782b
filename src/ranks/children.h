/* children.h: the ranks that `--gpus` starts on this machine. They are forks, so the process must have started no
 * thread and made no CUDA call yet. */
#ifndef PRETRAIN_RANKS_CHILDREN_H
#define PRETRAIN_RANKS_CHILDREN_H

#include <sys/types.h>

#include "ranks/placement.h"

typedef struct {
    pid_t *processes;
    int count;
} Offspring;

/* The GPUs that CUDA sees, asked in a process of its own. */
int offspring_count_gpus(void);

/* Returns in placement->ranks processes, each with its rank in `placement`. Only rank 0 has offspring. */
bool offspring_start(Offspring *offspring, Placement *placement, Error *error);
/* Of any child of this process. It does not wait for long. */
void offspring_kill(pid_t process);
/* Waits for them, or after a failure kills them. Accepts a zeroed one. */
void offspring_end(Offspring *offspring, bool failed);

#endif
