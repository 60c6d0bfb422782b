/* gpus_key.h: how many ranks the `gpus` key makes of a process. Under a launcher it makes several only if every machine
 * has one process. Otherwise each process is one rank. */
#ifndef PRETRAIN_RANKS_GPUS_KEY_H
#define PRETRAIN_RANKS_GPUS_KEY_H

#include "config/config.h"
#include "ranks/placement.h"

/* What one of a launcher's processes asks for. The fields are all int64_t, so that an all-reduce can gather them. */
typedef struct {
    int64_t ranks;
    int64_t gpus;   /* that it sees from `device` on, or 0 if they were not counted */
    int64_t device; /* its first */
    int64_t host;   /* a hash of its machine's name if other processes may be there unannounced, or else 0 */
} GpuRequest;

#define GPU_REQUEST_FIELDS ((int64_t)(sizeof(GpuRequest) / sizeof(int64_t)))

/* The ranks of a process that has its machine to itself. */
int gpus_key_count(const Config *config, int (*count_gpus)(void));
GpuRequest gpus_key_request(const Config *config, const Placement *placement, int (*count_gpus)(void));
/* Given every process's request, expands the placement, unless they turn out to be one process for each GPU. */
void gpus_key_expand(Placement *placement, const GpuRequest *requests);

/* Refuses more ranks than GPUs. */
bool gpus_key_check_request(GpuRequest request, Error *error);
/* For a process that stays one rank: refuses a number that contradicts the launcher. */
bool gpus_key_check_unused(const Config *config, const Placement *placement, Error *error);

#endif
