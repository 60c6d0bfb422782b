/* trials.h: finding the fastest sound way to run each operation of a training pass, and following that choice.
 *
 * A survey lists the pass's sites. The trials then prove and time each site's candidates on random operands. A faulty
 * kernel may ruin its process, so they run in one of their own, and leave all that they learn in shared memory. */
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
    double seconds;  /* of a sound one, forward and backward together */
    char cause[160]; /* of a crash, if its process could tell */
} Candidate;

/* The calls that have one name, and so take one kernel. A product's name has all its sizes. The others' leave out the
 * rows, so that a short last pass takes their variants too. */
typedef struct {
    char name[SITE_NAME_BYTES];
    Family family;
    int64_t size;                         /* orders calls of one family by their work */
    uint64_t call[SITE_CALL_BYTES / 8];   /* the largest, with addresses that are only looked at */
    Candidate candidates[MAX_CANDIDATES]; /* the baseline first */
    int count, winner;
    bool is_done;
} Site;

/* Nothing that is queued between these two runs. The second returns how many sites there are, in the order in which
 * they are to be tried. */
void gpu_begin_dry_run(Backend *backend, Site sites[MAX_SITES]);
int gpu_end_dry_run(Backend *backend);

typedef struct {
    GpuOptions options;
    Site sites[MAX_SITES];
    int count;
    double matmul_seconds; /* spent on them so far */

    /* For whoever watches: what is on the card, and for how long `heartbeats` may stand still before that has hung. */
    _Atomic int site, candidate, heartbeats;
    _Atomic double timeout_s;
    Error error;

    BatchShape shape;
    _Alignas(16) char batch[]; /* one of the run's own, for its spans and slots */
} Trials;

/* Goes on from where an earlier process stopped, passing over candidates that have been found faulty. Once it has
 * succeeded, each site has its winner. */
bool gpu_run_trials(Trials *trials);

typedef struct {
    char site[SITE_NAME_BYTES];
    Kernel kernel;
} Choice;

/* From now on, training passes take these, and the baseline elsewhere. Graphs keep what they were recorded with. */
void gpu_set_plan(Backend *backend, const Choice *choices, int count);
/* In words, all that a choice depends on besides its site. */
void gpu_fingerprint(Backend *backend, char fingerprint[FINGERPRINT_BYTES]);

#endif
