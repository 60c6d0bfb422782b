/* trials.h: autotuning. Finds the fastest correct kernel for each operation of a training pass, and applies the result.
 *
 * A dry run lists the pass's call sites. The trials then verify and time each site's candidates on random operands. A
 * faulty kernel can crash or hang its process, so the trials run in a child process and write their results to shared
 * memory. */
#ifndef PRETRAIN_KERNELS_CUDA_TRIALS_H
#define PRETRAIN_KERNELS_CUDA_TRIALS_H

#include "kernels/cuda/gpu.h"

enum { SITE_NAME_BYTES = 160, SITE_CALL_BYTES = 512, MAX_SITES = 96, MAX_CANDIDATES = 8, FINGERPRINT_BYTES = 320 };

/* A variant, by its name, or one of cuBLASLt's algorithms. */
typedef struct {
    char name[32];
    uint64_t algorithm[8];
} Kernel;

typedef enum {
    VERDICT_UNTRIED,
    VERDICT_PASSED,
    VERDICT_WRONG,
    VERDICT_UNREPEATABLE,
    VERDICT_CRASHED,
    VERDICT_HUNG,
    VERDICT_COUNT
} Verdict;

typedef struct {
    Kernel kernel;
    Verdict verdict;
    double seconds;  /* if it passed: forward and backward together */
    char cause[160]; /* of a crash, if its process could tell */
} Candidate;

/* A site is all the calls with the same name, which all use the same kernel. A matmul's name includes all its sizes.
 * Other names omit the number of rows, so that a short last pass uses the same variants. */
typedef struct {
    char name[SITE_NAME_BYTES];
    Family family;
    int64_t size;                         /* orders calls of one family by their work */
    uint64_t call[SITE_CALL_BYTES / 8];   /* the largest call; its pointers are never dereferenced */
    Candidate candidates[MAX_CANDIDATES]; /* the baseline first */
    int count, winner;
    bool is_done;
} Site;

/* Work queued between these two calls is recorded but not run. The second returns the number of sites, and sorts them
 * into the order in which to try them. */
void gpu_begin_dry_run(Backend *backend, Site sites[MAX_SITES]);
int gpu_end_dry_run(Backend *backend);

typedef struct {
    GpuOptions options;
    Site sites[MAX_SITES];
    int count;
    double matmul_seconds; /* spent on matmul trials so far */

    /* For the parent process: what is running, and how long `heartbeats` may stay unchanged before that counts as a
     * hang. */
    _Atomic int site, candidate, heartbeats;
    _Atomic double timeout_s;
    Error error;

    BatchShape shape;
    _Alignas(16) char batch[]; /* a real batch of the run, for its spans and slots */
} Trials;

/* Resumes where an earlier process stopped, skipping candidates already found faulty. On success, each site has its
 * winner. */
bool gpu_run_trials(Trials *trials);

typedef struct {
    char site[SITE_NAME_BYTES];
    Kernel kernel;
} Choice;

/* From now on, training passes use these kernels, and the baseline at all other sites. Graphs that are already captured
 * do not change. */
void gpu_set_plan(Backend *backend, const Choice *choices, int count);
/* A readable description of everything besides the site that a choice depends on. */
void gpu_fingerprint(Backend *backend, char fingerprint[FINGERPRINT_BYTES]);

#endif
