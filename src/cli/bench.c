/* bench.c: `pretrain bench`: the speed of whole optimizer steps, queued exactly as training queues them. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/bench_profile.h"
#include "cli/commands.h"
#include "device/device.h"
#include "device/kernel_plan.h"
#include "run/distributed.h"
#include "run/tuning.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/median.h"
#include "util/memory.h"
#include "util/units.h"

enum {
    BERT_VOCAB_SIZE = 30522,
    GPU_STEPS = 20,
    CPU_STEPS = 5,
    MOST_WARMUP_STEPS = 3,
    MOST_PROFILED_STEPS = 2,
    MOST_STEPS = 1000000
};

typedef struct {
    int steps;
    double tokens_per_s, steps_per_s;
    double least_ms, median_ms, most_ms;
    double exposed_ms; /* per step: the all-reduce time that compute does not hide */
    int64_t peak_bytes;
    double run_steps; /* of the training run that the config describes, or NaN if that is not known */
} Timing;

static bool open_rows(void *context, Error *error)
{
    Session *session = context;
    const Config *config = session->config;
    if (*config->data && config_source(config, &config->data) == SOURCE_FLAG)
        return corpus_open(&session->training, session->plan, session->objective, NULL, error);
    if (*config->vocab) {
        session->training.given_vocab = corpus_load_vocab(session->plan, error);
        if (!session->training.given_vocab)
            return false;
    }
    if (!config->model.vocab_size)
        plan_take_vocab(session->plan, BERT_VOCAB_SIZE, 0);
    const SamplerOptions rows = corpus_sampler_options(session->plan, session->objective);
    session->training.sampler = sampler_create_synthetic(config->model.vocab_size, &rows);
    return true;
}

static bool start_weights(void *session, Error *error)
{
    return session_start_weights(session, error);
}

/* Stores the time from each report to the next. The only waits are for the reports. */
static bool run_steps(Session *session, Loader *loader, int steps, double *step_ms, Error *error)
{
    double last_seconds = clock_seconds();
    int skipped = 0;
    for (int queued = 1, taken = 0; queued <= steps; queued++) {
        if (!session_queue_step(session, loader, session->config->learning_rate, error))
            return false;
        while (session_has_step(session, queued == steps)) {
            FinishedStep step;
            if (!session_take_step(session, &step, error))
                return false;
            step_ms[taken++] = 1e3 * (step.seconds - last_seconds);
            last_seconds = step.seconds;
            skipped += step.report.decision.skipped;
        }
    }
    if (skipped && group_is_root(session->group))
        log_warning("%d of %d steps skipped their update, which overstates the speed; lower learning_rate", skipped,
                    steps);
    return true;
}

static Timing summarize(const Config *config, double *step_ms, int steps)
{
    double total_ms = 0;
    for (int i = 0; i < steps; i++)
        total_ms += step_ms[i];
    const double median_ms = median(step_ms, steps);
    const double steps_per_s = 1e3 * steps / total_ms;
    return (Timing){.steps = steps,
                    .tokens_per_s = steps_per_s * config->batch_size * config->seq_len,
                    .steps_per_s = steps_per_s,
                    .least_ms = step_ms[0],
                    .median_ms = median_ms,
                    .most_ms = step_ms[steps - 1]};
}

static double count_run_steps(const Session *session, double steps_per_s)
{
    const Config *config = session->config;
    if (config->steps == CONFIG_OPEN_STEPS)
        return config->time_limit > 0 ? floor(config->time_limit * steps_per_s) : NAN;
    /* Without data, `init` would be a trial, which is not the run that the user has in mind. */
    const bool counts_epochs =
        plan_counts_epochs(session->plan) || (*config->init && config_source(config, &config->steps) == SOURCE_DEFAULT);
    if (counts_epochs && !session->training.dataset)
        return NAN;
    return plan_count_steps(session->plan, sampler_stats(session->training.sampler).rows);
}

/* Timers between the operations rule out graphs, so this takes steps of its own. */
static bool run_profiled_steps(Session *session, Loader *loader, BenchProfile *breakdown, double *step_ms, Error *error)
{
    profile_begin(&breakdown->profile, session->backend, parameters_trained_count(engine_parameters(session->engine)));
    const bool ran = run_steps(session, loader, breakdown->steps, step_ms, error);
    return profile_end(session->backend, error) && ran;
}

/* Rank 0's clock decides, so that all ranks take the same steps. */
static bool keep_busy(Session *session, Loader *loader, double seconds, Error *error)
{
    const double ends = clock_seconds() + seconds;
    for (bool goes_on = seconds > 0; goes_on;) {
        double step_ms[MOST_WARMUP_STEPS];
        if (!run_steps(session, loader, MOST_WARMUP_STEPS, step_ms, error))
            return false;
        goes_on = clock_seconds() < ends;
        group_broadcast(session->group, &goes_on, sizeof goes_on);
    }
    return true;
}

/* `steps` is 0 for the default, and `breakdown` may be NULL. */
static bool measure(Session *session, int steps, double heat_s, Timing *timing, BenchProfile *breakdown, Error *error)
{
    const Config *config = session->config;
    Backend *backend = session->backend;
    steps = steps ? steps : backend->is_gpu ? GPU_STEPS : CPU_STEPS;
    group_broadcast(session->group, &steps, sizeof steps);
    /* The first step in fp8 only finds the scales. */
    const int warmup = (backend->is_gpu ? (int)min_i64(steps, MOST_WARMUP_STEPS) : 1) + backend->fp8;
    if (steps > MOST_STEPS)
        return error_set(error, ERROR_INPUT, "--steps: bench times at most %d steps; give fewer", MOST_STEPS);
    log_info("timing %d step%s of %d x %d tokens, micro_batch %d, after %d to warm up", steps, steps == 1 ? "" : "s",
             config->batch_size, config->seq_len, config->micro_batch, warmup);
    const int profiled = breakdown ? (int)min_i64(steps, MOST_PROFILED_STEPS) : 0;
    Loader *loader = loader_start(session->training.sampler, config->micro_batch, 1,
                                  heat_s > 0 ? INT32_MAX : warmup + steps + profiled, error);
    double *step_ms = memory_allocate(max_i64(steps, warmup), sizeof *step_ms);
    bool ok = loader && run_steps(session, loader, warmup, step_ms, error) && keep_busy(session, loader, heat_s, error);
    double exposed_s = 0;
    if (ok) {
        engine_time_all_reduce(session->engine, &exposed_s);
        backend->runtime.set_profiling(backend, true);
        ok = run_steps(session, loader, steps, step_ms, error);
        backend->runtime.set_profiling(backend, false);
        engine_time_all_reduce(session->engine, NULL);
        ok = ok && backend->runtime.wait(backend, error);
    }
    if (ok) {
        *timing = summarize(config, step_ms, steps);
        group_all_reduce(session->group, &exposed_s, 1, ELEMENT_DOUBLE);
        timing->exposed_ms = 1e3 * exposed_s / steps / group_size(session->group);
        timing->run_steps = count_run_steps(session, timing->steps_per_s);
        timing->peak_bytes = backend->runtime.peak_bytes(backend);
    }
    if (ok && breakdown) {
        breakdown->steps = profiled;
        ok = run_profiled_steps(session, loader, breakdown, step_ms, error);
        engine_destroy(session->engine); /* makes room */
        session->engine = NULL;
        ok = ok && roofline_measure(backend, &breakdown->roofline, error);
    }
    free(step_ms);
    loader_stop(loader);
    return ok;
}

static void print_json(const Session *session, const Timing *timing, const BenchProfile *breakdown)
{
    const Config *config = session->config;
    Backend *backend = session->backend;
    const double mfu = session_mfu(session, timing->tokens_per_s);
    json_t *json = json_pack(
        "{s:s, s:s, s:f, s:f, s:o, s:I, s:i, s:i, s:i, s:i, s:f, s:f, s:f, s:f, s:i, s:f, s:f}", "device",
        backend->name, "precision", precision_name(backend_precision(backend)), "steps_per_s", timing->steps_per_s,
        "tokens_per_s", timing->tokens_per_s, "mfu", isnan(mfu) ? json_null() : json_real(mfu), "peak_memory_bytes",
        (json_int_t)timing->peak_bytes, "steps", timing->steps, "batch_size", config->batch_size, "micro_batch",
        config->micro_batch, "seq_len", config->seq_len, "step_ms_min", timing->least_ms, "step_ms_median",
        timing->median_ms, "step_ms_max", timing->most_ms, "flops_per_token", session_flops_per_token(session), "ranks",
        group_size(session->group), "tokens_per_s_per_rank", timing->tokens_per_s / group_size(session->group),
        "exposed_communication_ms", timing->exposed_ms);
    if (!isnan(timing->run_steps))
        json_object_update_new(json, json_pack("{s:I, s:f}", "run_steps", (json_int_t)timing->run_steps, "run_seconds",
                                               timing->run_steps / timing->steps_per_s));
    if (breakdown)
        json_object_update_new(json, bench_profile_to_json(breakdown));
    if (session->kernel_plans)
        json_object_set(json, "kernel_plans", session->kernel_plans);
    json_dumpf(json, stdout, JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(json);
}

static void print_table(const Session *session, const Timing *timing, const BenchProfile *breakdown)
{
    const Config *config = session->config;
    const ModelConfig *model = &config->model;
    Backend *backend = session->backend;
    const double flops = session_flops_per_token(session), peak = device_peak_flops(backend->name, backend->precision);
    printf("device       %s, %s\n", backend->name, precision_name(backend_precision(backend)));
    printf("speed        %s tokens/s, %.3g steps/s\n", units_count(llround(timing->tokens_per_s)).text,
           timing->steps_per_s);
    printf("step         %.1f ms median, from %.1f to %.1f over %d steps\n", timing->median_ms, timing->least_ms,
           timing->most_ms, timing->steps);
    if (isnan(timing->run_steps))
        printf("whole run    unknown, as its length depends on %s\n",
               config->steps == CONFIG_OPEN_STEPS ? "--time_limit" : "--data");
    else
        printf("whole run    %s for %s at the speed measured here, without evaluations\n",
               units_time(timing->run_steps / timing->steps_per_s).text,
               units_of(llround(timing->run_steps), "step").text);
    const int ranks = group_size(session->group);
    if (ranks > 1)
        printf("ranks        %d over %s, %s tokens/s each; a step waits %.1f ms (%.1f%%) for communication\n", ranks,
               session->collective->name, units_count(llround(timing->tokens_per_s / ranks)).text, timing->exposed_ms,
               timing->exposed_ms * timing->steps_per_s / 10);
    printf("peak memory  %s\n", units_bytes(timing->peak_bytes).text);
    printf("compute      %.3g TFLOP/s%s, ", timing->tokens_per_s * flops / ranks / 1e12, ranks > 1 ? " per rank" : "");
    if (peak > 0)
        printf("MFU %.1f%% of %g\n", 100 * session_mfu(session, timing->tokens_per_s), peak / 1e12);
    else
        printf("no MFU, as no peak is known for this device and precision\n");
    printf("FLOPs        %s per token = %s\n", units_count(llround(flops)).text,
           architecture_of(model)->flops_formula(model));
    printf("             with L = %d layers, H = %d, I = %d, S = %d, p = %g masked, V = %d\n", model->num_hidden_layers,
           model->hidden_size, model->intermediate_size, config->seq_len, config->task.mask_prob, model->vocab_size);
    if (breakdown)
        bench_profile_print(breakdown);
    if (session->kernel_plans)
        kernel_plan_print(json_array_get(session->kernel_plans, 0));
}

bool command_bench(int argc, char **argv, Error *error)
{
    Config settings;
    bool json = false, profile = false;
    double heat_s = 0;
    int steps = 0;
    const Option options[] = {
        OPTION_INT("steps", &steps, 1, CONFIG_MAX_STEPS,
                   "How many steps to time. The config's own steps give the length of the whole run."),
        OPTION_SWITCH("json", &json, "Print one JSON object."),
        OPTION_SWITCH("profile", &profile, "Also time each operation, beside the device's measured roofline."),
        OPTION_REAL("heat", &heat_s, 0, 3600,
                    "Train for this many extra seconds before timing, so that a card's throttling shows."),
        {0}};
    Arguments arguments = {.usage = "bench --config FILE [--steps N] [--heat SECONDS] [--profile] [--json]",
                           .summary =
                               "Times N whole optimizer steps after a warm-up: by default 20 on a GPU and 5 on the "
                               "CPU.\nRows are full and random unless --data is given. Nothing is saved.",
                           .examples = "  pretrain bench --config bert_base.cfg --seq_len 512 --profile\n"
                                       "  pretrain bench --config bert_base.cfg --gpus all --batch_size 2048\n"
                                       "  pretrain bench --config bert_mini.cfg --device cpu --batch_size 32 --json\n",
                           .options = options,
                           .config = &settings};
    Timing timing;
    BenchProfile breakdown;
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    Session session = session_begin(&settings);
    const bool ok = distributed_open(&session, false, error) &&
                    distributed_open_data(&session, open_rows, &session, error) &&
                    session_create_engine(&session, 0, error) && tuning_choose_kernels(&session, NULL, error) &&
                    distributed_load_state(&session, start_weights, &session, error) &&
                    measure(&session, steps, heat_s, &timing, profile ? &breakdown : NULL, error);
    if (ok && group_is_root(session.group))
        (json ? print_json : print_table)(&session, &timing, profile ? &breakdown : NULL);
    return distributed_close(&session, ok, error);
}
