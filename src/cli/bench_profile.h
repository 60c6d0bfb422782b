/* bench_profile.h: what `bench --profile` prints: a step's time by operation, beside the device's measured roofline. */
#ifndef PRETRAIN_CLI_BENCH_PROFILE_H
#define PRETRAIN_CLI_BENCH_PROFILE_H

#include <jansson.h>

#include "device/profile.h"
#include "device/roofline.h"

typedef struct {
    Profile profile;
    int steps; /* that the profile covers */
    Roofline roofline;
} BenchProfile;

void bench_profile_print(const BenchProfile *measured);
/* A new object with the keys `profile`, `copy_bytes_per_s` and `gemm_flops_per_s`. */
json_t *bench_profile_to_json(const BenchProfile *measured);

#endif
