/* trials.c: a site's candidates are verified one by one, and those that pass are timed in interleaved rounds. */
#include "kernels/cuda/trials.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/runtime/operands.h"
#include "util/clock.h"
#include "util/median.h"

enum { ROUNDS = 5, MAX_REPEATS = 16 };

static const double warm_up_s = 1, round_s = 500e-6, winning_ratio = 0.97;
/* After this time the remaining matmuls, which are the smallest, keep the heuristic's choice. */
static const double matmul_limit_s = 6;
/* The baseline's timeout allows for JIT compilation on a card that the binary has no code for. */
static const double baseline_timeout_s = 300, min_timeout_s = 15, timeout_ratio = 50;

typedef struct {
    Trials *trials;
    Backend *backend;
    Batch batch;
    bool is_warm;

    Site *site;
    Operands *operands;
    double baseline_s; /* wall time of the baseline's reference run */
    int repeats;       /* calls per timed graph */
} Bench;

static bool is_faulty(const Candidate *candidate)
{
    return candidate->verdict > VERDICT_PASSED;
}

/* A variant that has failed at one site is not used at any. */
static bool is_trusted(const Trials *trials, const Site *site, const Candidate *candidate)
{
    for (const Site *other = trials->sites; site->family != FAMILY_MATMUL && other < trials->sites + trials->count;
         other++)
        for (int i = 0; i < other->count; i++)
            if (is_faulty(&other->candidates[i]) &&
                strcmp(other->candidates[i].kernel.name, candidate->kernel.name) == 0)
                return false;
    return !is_faulty(candidate);
}

static void pick_winner(const Trials *trials, Site *site)
{
    double best_seconds = site->candidates[0].seconds * winning_ratio;
    site->winner = 0;
    for (int i = 1; i < site->count; i++) {
        const Candidate *candidate = &site->candidates[i];
        if (candidate->verdict == VERDICT_PASSED && is_trusted(trials, site, candidate) &&
            candidate->seconds < best_seconds) {
            best_seconds = candidate->seconds;
            site->winner = i;
        }
    }
}

/* Sets a plan of this candidate and the winners so far, and sends the parent process a heartbeat. */
static void select_candidate(Bench *bench, int candidate)
{
    Trials *trials = bench->trials;
    Choice choices[MAX_SITES];
    int count = 0;
    for (const Site *site = trials->sites; site < trials->sites + trials->count; site++) {
        const int taken = site == bench->site ? candidate : site->winner;
        if (!taken)
            continue;
        memcpy(choices[count].site, site->name, sizeof site->name);
        choices[count++].kernel = site->candidates[taken].kernel;
    }
    gpu_set_plan(bench->backend, choices, count);
    trials->site = (int)(bench->site - trials->sites);
    trials->candidate = candidate;
    trials->timeout_s = candidate ? min_timeout_s + timeout_ratio * bench->baseline_s : baseline_timeout_s;
    trials->heartbeats++;
}

static bool finish_queue(const Bench *bench)
{
    return bench->backend->runtime.wait(bench->backend, &bench->trials->error);
}

static bool run_reference(Bench *bench)
{
    select_candidate(bench, 0);
    const double began = clock_seconds();
    operands_fill(bench->operands, true);
    operands_run(bench->operands);
    const bool ok = finish_queue(bench);
    bench->baseline_s = clock_seconds() - began;
    bench->site->candidates[0].verdict = VERDICT_PASSED;
    return ok;
}

/* Runs the candidate twice against the reference. The verdict stays VERDICT_UNTRIED unless it fails. */
static bool verify(Bench *bench, int candidate)
{
    Outcome outcomes[2];
    for (int i = 0; i < COUNT_OF(outcomes); i++) {
        select_candidate(bench, candidate);
        operands_fill(bench->operands, false);
        operands_run(bench->operands);
        if (!operands_compare(bench->operands, &outcomes[i], &bench->trials->error))
            return false;
    }
    bench->site->candidates[candidate].verdict = !outcomes[0].agrees || !outcomes[1].agrees ? VERDICT_WRONG
                                                 : outcomes[0].hash != outcomes[1].hash     ? VERDICT_UNREPEATABLE
                                                                                            : VERDICT_UNTRIED;
    return true;
}

static bool awaits_verdict(const Bench *bench, int candidate)
{
    const Candidate *own = &bench->site->candidates[candidate];
    return own->verdict == VERDICT_UNTRIED && is_trusted(bench->trials, bench->site, own);
}

static bool verify_all(Bench *bench, bool is_short)
{
    operands_shorten(bench->operands, is_short);
    bool ok = run_reference(bench);
    for (int i = 1; ok && i < bench->site->count; i++)
        ok = !awaits_verdict(bench, i) || verify(bench, i);
    return ok;
}

static void record_repeats(void *context)
{
    const Bench *bench = context;
    for (int i = 0; i < bench->repeats; i++)
        operands_run(bench->operands);
}

/* Measures the time per call. The operands are refilled first, because in-place calls would make their values drift;
 * the fill also hides the graph's launch latency. */
static bool time_once(Bench *bench, int candidate, Graph **graph, double *seconds)
{
    Backend *backend = bench->backend;
    double all_seconds = 0;
    select_candidate(bench, candidate);
    operands_fill(bench->operands, false);
    backend->runtime.timer_start(backend);
    backend->runtime.replay(backend, graph, record_repeats, bench);
    backend->runtime.timer_stop(backend, &all_seconds);
    const bool ok = finish_queue(bench);
    *seconds = all_seconds / bench->repeats;
    return ok;
}

/* Warms up the card's clocks, and finds how many calls fill a round. A graph's first use only captures it. */
static bool warm_up(Bench *bench)
{
    Graph *graph = NULL;
    double seconds = 0;
    const double ends = clock_seconds() + (bench->is_warm ? 0 : warm_up_s);
    bench->is_warm = true;
    bench->repeats = 1;
    for (int uses = 0; uses < 2 || clock_seconds() < ends; uses++)
        if (!time_once(bench, 0, &graph, &seconds))
            return false;
    bench->repeats = (int)fmin(ceil(round_s / fmax(seconds, DBL_MIN)), MAX_REPEATS);
    return true;
}

static bool time_passed_candidates(Bench *bench)
{
    Site *site = bench->site;
    Graph *graphs[MAX_CANDIDATES] = {0};
    double seconds[MAX_CANDIDATES][1 + ROUNDS] = {0};
    for (int round = 0; round <= ROUNDS; round++)
        for (int i = 0; i < site->count; i++)
            if (site->candidates[i].verdict == VERDICT_PASSED && !time_once(bench, i, &graphs[i], &seconds[i][round]))
                return false;
    for (int i = 0; i < site->count; i++)
        site->candidates[i].seconds = median(seconds[i] + 1, ROUNDS);
    return true;
}

/* A variant also runs its site's shorter calls, which end inside a tile, so it is verified on one of those too. */
static bool try_candidates(Bench *bench)
{
    Site *site = bench->site;
    if ((site->family != FAMILY_MATMUL && !verify_all(bench, true)) || !verify_all(bench, false))
        return false;
    for (int i = 1; i < site->count; i++)
        if (awaits_verdict(bench, i))
            site->candidates[i].verdict = VERDICT_PASSED;
    return warm_up(bench) && time_passed_candidates(bench);
}

/* A site whose operands do not fit keeps the baseline. */
static bool try_site(Bench *bench, Site *site)
{
    Trials *trials = bench->trials;
    const bool is_matmul = site->family == FAMILY_MATMUL;
    if (site->is_done || (is_matmul && trials->matmul_seconds > matmul_limit_s))
        return true;
    const double began = clock_seconds();
    bench->site = site;
    select_candidate(bench, 0);
    bench->operands = operands_create((Gpu *)bench->backend, site, &bench->batch);
    if (!bench->operands)
        return finish_queue(bench);
    if (is_matmul && site->count == 1)
        operands_list_algorithms(bench->operands, site);
    const bool ok = site->count == 1 || try_candidates(bench);
    if (!ok)
        return false;
    operands_destroy(bench->operands);
    pick_winner(trials, site);
    site->is_done = true;
    trials->matmul_seconds += is_matmul ? clock_seconds() - began : 0;
    return true;
}

static bool upload_batch(Bench *bench)
{
    Trials *trials = bench->trials;
    Backend *backend = bench->backend;
    int32_t *token_slots = batch_view(trials->batch, trials->shape).token_slots;
    for (int32_t token = 0; token < batch_tokens(trials->shape); token++)
        token_slots[token] = token_slots[token] == BATCH_SPARE ? BATCH_SPARE : token;
    void *block = backend->runtime.allocate(backend, batch_size_bytes(trials->shape), &trials->error);
    if (!block)
        return false;
    backend->runtime.upload(backend, block, trials->batch, batch_size_bytes(trials->shape));
    bench->batch = batch_view(block, trials->shape);
    return true;
}

/* After a failure nothing is released, since the card may never respond again. */
bool gpu_run_trials(Trials *trials)
{
    trials->candidate = 0;
    trials->timeout_s = baseline_timeout_s;
    trials->heartbeats++;
    Bench bench = {.trials = trials, .backend = gpu_open(&trials->options, &trials->error)};
    if (!bench.backend || !upload_batch(&bench))
        return false;
    bench.backend->in_training_pass = true;
    for (int i = 0; i < trials->count; i++)
        if (!try_site(&bench, &trials->sites[i]))
            return false;
    for (int i = 0; i < trials->count; i++)
        pick_winner(trials, &trials->sites[i]);
    trials->candidate = 0;
    bench.backend->runtime.close(bench.backend);
    return true;
}
