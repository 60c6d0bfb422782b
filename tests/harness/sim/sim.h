/* sim.h: a CUDA device simulated on the host. Tests set it up; the stand-in headers map CUDA onto the rest. */
#ifndef PRETRAIN_HARNESS_SIM_H
#define PRETRAIN_HARNESS_SIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SIM_WARP_LANES = 32, SIM_MAX_BLOCK_THREADS = 1024, SIM_NAN_BYTE = 0xff };

typedef struct {
    int architecture;         /* 75 or 90 */
    bool reversed;            /* blocks, warps and lanes run from last to first */
    bool no_algorithms;       /* cuBLASLt's heuristic finds none */
    bool faulty_mma;          /* tensor cores give wrong answers */
    bool truncates_fp16_sums; /* instead of rounding them to nearest */
    bool no_graphs;           /* instantiating one fails */
    int launch_status;        /* the next launch fails with this cudaError_t, and only that one */
} SimSettings;

typedef struct {
    int64_t launches, graph_launches, mmas, lt_matmuls, classic_matmuls;
} SimCounts;

extern SimSettings sim_settings;
extern SimCounts sim_counts;

/* For what a real device would hang on or silently get wrong. Prints the message, with the thread's index if in a
 * kernel, and aborts. */
void sim_fault(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

typedef struct {
    unsigned x, y, z;
} SimIndex;

typedef struct {
    const void *kernel;
    SimIndex grid_size, block_size;
    size_t shared_bytes;
    void (*body)(const void *arguments); /* calls the kernel */
} SimLaunch;

/* Runs the body as every thread of every block. */
void sim_run_grid(const SimLaunch *launch, const void *arguments);

/* The rest is for device code. */

extern SimIndex threadIdx, blockIdx, blockDim, gridDim;

/* Exactly as large as the launch asked for, and NaN when a block starts. */
void *sim_shared_memory(void);
void sim_require_shared(const void *address, size_t size_bytes);

/* All of the block's threads that have not exited must reach the same source line. */
void sim_barrier(int line);

/* Waits for all 32 lanes, then calls `act` once with the `operands` of each. */
typedef void SimWarpAction(void *const operands[SIM_WARP_LANES]);
void sim_warp_collective(SimWarpAction *act, void *operands);
int sim_lane(void);

void sim_sync_warp(void);
uint64_t sim_shuffle(uint64_t value, int source_lane);
bool sim_any(bool condition);
/* ldmatrix.x4 */
void sim_load_matrices(uint32_t fragments[4], bool transposed, const void *row);
/* mma.m16n8k16, row by column, with fp32 sums. */
void sim_mma(float sums[4], const uint32_t a[4], const uint32_t b[2], bool bf16);

/* cp.async of up to 16 bytes. The destination is NaN from now until this thread waits. */
void sim_copy_async(void *to, const void *from, size_t size_bytes);
void sim_wait_copies(void);

#ifdef __cplusplus
}
#endif

#endif
