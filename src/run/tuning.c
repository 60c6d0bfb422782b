/* tuning.c: kernel autotuning. The micro-batch is fixed before anything is timed. Of the ranks that need the same plan,
 * the lowest finds it and shares it. */
#include "run/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "config/suggest.h"
#include "device/kernel_plan.h"
#include "device/trial_process.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/median.h"
#include "util/memory.h"
#include "util/units.h"

enum { PASS_ROUNDS = 3 };

typedef enum { MODE_AUTO, MODE_BASELINE, MODE_SPECIALIZED, MODE_FILE } Mode;

typedef struct {
    Session *session;
    Mode mode;
    json_t *given, *saved; /* the plans of the file, and of the checkpoint */
    bool resumes;
    const Batch *batch;
    Site sites[MAX_SITES];
    int count;
    PlanKey key;
} Tuning;

static Mode mode_of(const Config *config)
{
    if (!*config->kernels || suggest_same_name(config->kernels, "auto"))
        return MODE_AUTO;
    if (suggest_same_name(config->kernels, "baseline"))
        return MODE_BASELINE;
    return suggest_same_name(config->kernels, "specialized") ? MODE_SPECIALIZED : MODE_FILE;
}

static json_t *read_named_plans(const Config *config, Error *error)
{
    json_t *plans = kernel_plans_read(config->kernels, error);
    if (!plans)
        error_write(error, ERROR_INPUT,
                    "kernels = %s; give baseline, specialized, a run's kernels.json, or auto, which keeps a "
                    "checkpoint's own plan",
                    error->message);
    return plans;
}

bool tuning_check_key(const Session *session, Error *error)
{
    if (!group_is_root(session->group) || mode_of(session->config) != MODE_FILE)
        return true;
    json_t *plans = read_named_plans(session->config, error);
    json_decref(plans);
    return plans != NULL;
}

/* All-gather: concatenates every rank's list of plans, which may be NULL. */
static json_t *all_gather_plans(ProcessGroup *group, const json_t *own)
{
    const int ranks = group_size(group), rank = group_placement(group)->rank;
    char *text = own ? json_dumps(own, JSON_COMPACT) : NULL;
    int64_t *starts = memory_allocate(ranks + 1, sizeof *starts);
    for (int later = rank + 1; text && later <= ranks; later++)
        starts[later] = divide_up((int64_t)strlen(text) + 1, sizeof(int64_t));
    group_all_reduce(group, starts, ranks + 1, ELEMENT_INT64);
    int64_t *words = memory_allocate(starts[ranks] + 1, sizeof *words);
    if (text)
        memcpy(words + starts[rank], text, strlen(text) + 1);
    group_all_reduce(group, words, starts[ranks], ELEMENT_INT64);
    json_t *all = json_array();
    for (int i = 0; i < ranks; i++) {
        json_t *list = starts[i] < starts[i + 1] ? json_loads((const char *)(words + starts[i]), 0, NULL) : NULL;
        json_array_extend(all, list);
        json_decref(list);
    }
    free(words);
    free(starts);
    free(text);
    return all;
}

/* It is not an error for a checkpoint to have no plans. */
static bool share_given_plans(Tuning *tuning, const char *checkpoint, Error *error)
{
    ProcessGroup *group = tuning->session->group;
    json_t *given = NULL, *saved = NULL;
    if (group_is_root(group) && tuning->mode == MODE_FILE) {
        given = read_named_plans(tuning->session->config, error);
        if (!given)
            return false;
    }
    if (checkpoint) {
        char *path = memory_format("%s/state.json", checkpoint);
        saved = kernel_plans_read(path, &(Error){0});
        free(path);
    }
    tuning->given = all_gather_plans(group, given);
    tuning->saved = all_gather_plans(group, saved);
    json_decref(given);
    json_decref(saved);
    return true;
}

static void list_operations(Tuning *tuning)
{
    Session *session = tuning->session;
    gpu_begin_dry_run(session->backend, tuning->sites);
    engine_dry_run(session->engine, tuning->batch, &(Graph *){NULL});
    tuning->count = gpu_end_dry_run(session->backend);
    const RowStats data = sampler_stats(session->training.sampler);
    tuning->key = kernel_plan_key(session->backend, tuning->sites, tuning->count,
                                  data.examples ? data.tokens / data.examples : session->config->seq_len);
}

static bool is_lowest_with_key(const Tuning *tuning)
{
    ProcessGroup *group = tuning->session->group;
    const int rank = group_placement(group)->rank;
    uint64_t *keys = memory_allocate(group_size(group), sizeof *keys);
    keys[rank] = tuning->key.hash;
    group_all_reduce(group, keys, group_size(group), ELEMENT_INT64);
    int lowest = 0;
    while (keys[lowest] != tuning->key.hash)
        lowest++;
    free(keys);
    return lowest == rank;
}

/* A kernel that wins in isolation may lose within a whole pass, so the plan is timed against the baseline. The first
 * round records the graphs. */
static bool time_whole_passes(const Tuning *tuning, json_t *plan, Error *error)
{
    Session *session = tuning->session;
    Backend *backend = session->backend;
    const Config *config = session->config;
    parameters_randomize(engine_parameters(session->engine), NULL, 0, config->model.initializer_range, config->threads);
    Graph *graphs[2] = {0};
    double seconds[2][1 + PASS_ROUNDS] = {0};
    for (int run = 0; run < 2 * (1 + PASS_ROUNDS); run++) {
        const int planned = run % 2;
        kernel_plan_apply(planned ? plan : NULL, backend);
        backend->runtime.timer_start(backend);
        engine_dry_run(session->engine, tuning->batch, &graphs[planned]);
        backend->runtime.timer_stop(backend, &seconds[planned][run / 2]);
    }
    if (!backend->runtime.wait(backend, error))
        return false;
    kernel_plan_record_times(plan, median(seconds[0] + 1, PASS_ROUNDS), median(seconds[1] + 1, PASS_ROUNDS));
    return session_renew_engine(session, error);
}

/* The engine is destroyed to free its memory for the trials. If they cannot run, the plan is the baseline and is not
 * cached. */
static json_t *choose(Tuning *tuning, Error *error)
{
    Session *session = tuning->session;
    log_info("kernels: checking and timing them on this card, once for this model and batch");
    engine_destroy(session->engine);
    session->engine = NULL;
    const GpuOptions options = {.device = session->config->device,
                                .precision = backend_precision(session->backend),
                                .graphs = session->config->cuda_graphs};
    Error failure;
    const bool tried = trial_process_run(&options, tuning->batch, tuning->sites, tuning->count, &failure);
    json_t *plan = kernel_plan_create(&tuning->key, tuning->sites, tried ? tuning->count : 0);
    if (!tried)
        json_object_set_new(plan, "failure", json_string(failure.message));
    if (!session_renew_engine(session, error) ||
        (kernel_plan_apply(plan, session->backend) && !time_whole_passes(tuning, plan, error))) {
        json_decref(plan);
        return NULL;
    }
    if (tried)
        kernel_plan_to_cache(&tuning->key, plan);
    return plan;
}

/* A plan for another shape is used for the operations that both shapes have. */
static json_t *take_from_file(const Tuning *tuning, Error *error)
{
    const char *path = tuning->session->config->kernels;
    json_t *plan = json_incref(kernel_plan_find(tuning->given, &tuning->key, true));
    if (plan)
        return plan;
    plan = json_deep_copy(kernel_plan_find(tuning->given, &tuning->key, false));
    if (!plan) {
        error_write(error, ERROR_INPUT, "kernels = %s: was made for %s, but this is %s; set kernels = auto", path,
                    json_string_value(json_object_get(json_array_get(tuning->given, 0), "fingerprint")),
                    tuning->key.fingerprint);
        return NULL;
    }
    log_warning(
        "kernels = %s: was made for another model, batch or text; the operations that it lacks take the baseline",
        path);
    json_object_set_new(plan, "shape", json_string(tuning->key.shape));
    return plan;
}

static json_t *find_plan(Tuning *tuning, const char **source, Error *error)
{
    const bool has_file = tuning->mode == MODE_FILE;
    json_t *saved = kernel_plan_find(tuning->saved, &tuning->key, true);
    json_t *plan = has_file ? take_from_file(tuning, error) : json_incref(saved);
    *source = has_file ? "from the file" : "as the checkpoint has them";
    if (has_file && !plan)
        return NULL;
    if (tuning->resumes && !(saved && kernel_plans_choose_alike(saved, plan)))
        log_info("the checkpoint has %s kernel plan for this card, build and batch, so from here on the last bits may "
                 "differ from those of an uninterrupted run",
                 saved ? "another" : "no");
    if (plan)
        return plan;
    plan = kernel_plan_from_cache(&tuning->key);
    *source = plan ? "from the cache" : NULL;
    return plan ? plan : choose(tuning, error);
}

static void announce(const json_t *plans, const char *source, double seconds)
{
    const json_t *plan;
    for (size_t i = 0; (plan = json_array_get(plans, i)); i++) {
        kernel_plan_warn(plan);
        if (json_object_get(plan, "failure"))
            log_warning("the faster kernels could not be tried (%s), so they are left out; `make gpu-check` "
                        "or a package's pretrain-gpu-check tests them on this card",
                        json_string_value(json_object_get(plan, "failure")));
    }
    char *description = kernel_plan_describe(json_array_get(plans, 0));
    log_info("kernels, %s%s: %s", source ? source : "chosen in ", source ? "" : units_time(seconds).text, description);
    free(description);
}

static bool agree_on_plans(Tuning *tuning, Error *error)
{
    Session *session = tuning->session;
    const double began = clock_seconds();
    const char *source = NULL;
    json_t *own = json_array();
    list_operations(tuning);
    if (is_lowest_with_key(tuning) && json_array_append_new(own, find_plan(tuning, &source, error)) != 0) {
        json_decref(own);
        return false;
    }
    json_t *plans = all_gather_plans(session->group, own);
    kernel_plan_apply(kernel_plan_find(plans, &tuning->key, true), session->backend);
    if (group_is_root(session->group))
        announce(plans, source, clock_seconds() - began);
    session->kernel_plans = plans;
    json_decref(own);
    return true;
}

bool tuning_choose_kernels(Session *session, const char *checkpoint, Error *error)
{
    struct {
        Mode mode;
        int resumes;
    } root = {mode_of(session->config), checkpoint != NULL};
    if (!session->backend->is_gpu)
        return true;
    group_broadcast(session->group, &root, sizeof root);
    if (root.mode == MODE_BASELINE || root.mode == MODE_SPECIALIZED)
        return true;
    Tuning *tuning = memory_allocate(1, sizeof *tuning);
    tuning->session = session;
    tuning->mode = root.mode;
    tuning->resumes = root.resumes;
    Loader *loader = loader_start(session->training.sampler, session->config->micro_batch, 1, 1, error);
    tuning->batch = loader ? loader_next(loader, error) : NULL;
    group_pause_stall_check(session->group, true);
    const bool ok = tuning->batch && share_given_plans(tuning, checkpoint, error) && agree_on_plans(tuning, error);
    group_pause_stall_check(session->group, false);
    loader_stop(loader);
    json_decref(tuning->given);
    json_decref(tuning->saved);
    free(tuning);
    return ok;
}
