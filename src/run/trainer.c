/* trainer.c: the start of a run. The quick checks come before the slow work, and nothing of an earlier run is changed
 * until all have passed. */
#include "run/trainer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "formats/hub_cache.h"
#include "run/checkpoint/resume.h"
#include "run/checkpoint/weights.h"
#include "run/distributed.h"
#include "run/report/summary.h"
#include "run/training_data.h"
#include "run/tuning.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

typedef struct {
    Session session;
    RunFolder *folder;
    Resume resume;
    CheckpointState state;
    const RunSignals *signals;
    bool dry;
} Trainer;

/* What rank 0 finds in the run's folder, which the others never open. */
typedef struct {
    int64_t step;
    int earlier_micro_batch;
    int steps, decay_steps; /* as `steps = auto` chose them in an earlier invocation, or else as given */
    bool resumes;
    Fp8Exponents fp8_scales;
} Start;

/* A run that has a checkpoint no longer needs its `init`, which may have been pruned since. Its own newest good
 * checkpoint then gives the shape and the vocabulary. */
static void replace_missing_init(Plan *plan)
{
    const Config *config = plan_config(plan);
    Error ignored;
    char *found = *config->init ? hub_cache_resolve(config->init, &ignored) : NULL;
    RunFolder *folder = *config->init && !found ? run_folder_peek(config->out, &ignored) : NULL;
    CheckpointState state;
    for (int age = 0; folder && !found && age < run_folder_checkpoint_count(folder); age++) {
        char *path = run_folder_checkpoint(folder, age);
        if (checkpoint_inspect(path, &state, &ignored) == CHECKPOINT_GOOD &&
            strcmp(state.config.init, config->init) == 0)
            plan_take_model_path(plan, found = path);
        else
            free(path);
    }
    run_folder_close(folder);
    free(found);
}

static bool find_checkpoint(Trainer *trainer, Error *error)
{
    const Config *config = trainer->session.config;
    trainer->folder = (trainer->dry ? run_folder_peek : run_folder_open)(config->out, error);
    return trainer->folder && (!trainer->dry || run_folder_check_access(trainer->folder, error)) &&
           resume_find(&trainer->resume, trainer->folder, config, error) &&
           resume_check_settings(&trainer->resume, config, error);
}

static bool open_files(void *context, Error *error)
{
    Trainer *trainer = context;
    return (!group_is_root(trainer->session.group) || find_checkpoint(trainer, error)) &&
           training_data_open(&trainer->session, trainer->dry, error);
}

static bool open_inputs(Trainer *trainer, Error *error)
{
    const Config *config = trainer->session.config;
    replace_missing_init(trainer->session.plan);
    if (!distributed_open(&trainer->session, trainer->dry, error))
        return false;
    if (plan_is_trial(trainer->session.plan))
        log_info("no `data` was given, so this is a trial of %s on the built-in sample, in %s",
                 (config->steps == CONFIG_OPEN_STEPS ? units_time(config->time_limit) : units_of(config->steps, "step"))
                     .text,
                 config->out);
    return distributed_open_data(&trainer->session, open_files, trainer, error);
}

static bool identify_data(Trainer *trainer, Error *error)
{
    const Session *session = &trainer->session;
    const Dataset *held_out = session->evaluation.dataset;
    trainer->state = (CheckpointState){.step = trainer->resume.checkpoint ? trainer->resume.state.step : 0,
                                       .vocab_fingerprint = vocab_fingerprint(dataset_vocab(session->training.dataset)),
                                       .data_fingerprint = dataset_fingerprint(session->training.dataset),
                                       .eval_fingerprint = held_out ? dataset_fingerprint(held_out) : 0,
                                       .config = *session->config};
    return resume_check_data(&trainer->resume, &trainer->state, error);
}

static Start agree_on_start(Trainer *trainer)
{
    const CheckpointState *saved = &trainer->resume.state;
    const bool resumes = trainer->resume.checkpoint != NULL;
    /* The micro-batch size affects rounding, so `auto` keeps its earlier choice on the same kind of device. */
    const bool same_kind = (saved->config.device != DEVICE_CPU) == trainer->session.backend->is_gpu;
    const Config *config = trainer->session.config;
    const bool is_open = config->steps == CONFIG_OPEN_STEPS;
    trainer->state.chose_steps = resumes && saved->chose_steps && (is_open || config->steps == saved->config.steps);
    trainer->state.spent_seconds = resumes && is_open ? saved->spent_seconds : 0;
    const Config *length = trainer->state.chose_steps && is_open ? &saved->config : config;
    Start start = {trainer->state.step,
                   resumes && same_kind ? saved->auto_micro_batch : 0,
                   length->steps,
                   length->decay_steps,
                   resumes,
                   resumes ? saved->fp8_scales : (Fp8Exponents){0}};
    group_broadcast(trainer->session.group, &start, sizeof start);
    plan_take_length(trainer->session.plan, start.steps, start.decay_steps);
    return start;
}

static void announce_start(const Trainer *trainer)
{
    const Session *session = &trainer->session;
    if (trainer->resume.checkpoint) {
        resume_announce(&trainer->resume, &trainer->state);
    } else if (*session->config->init) {
        log_info("starting from the weights in %s, with a fresh optimizer and schedule", session->config->init);
        pretrained_report(&session->pretrained, &session->config->model);
    }
}

static bool print_plan(Trainer *trainer, Start start, Error *error)
{
    Session *session = &trainer->session;
    if (!session_plan(session, start.earlier_micro_batch, error))
        return false;
    trainer->state.config = *session->config;
    announce_start(trainer);
    summary_warn(session);
    summary_print_plan(session, trainer->state.step + 1);
    return true;
}

static bool create_engine(Trainer *trainer, Start start, Error *error)
{
    Session *session = &trainer->session;
    const bool automatic = session->config->micro_batch == CONFIG_AUTO;
    if (!session_create_engine(session, start.earlier_micro_batch, error) ||
        !tuning_choose_kernels(session, trainer->resume.checkpoint, error))
        return false;
    engine_write_fp8_scales(session->engine, &start.fp8_scales);
    trainer->state.kernel_plans = session->kernel_plans;
    trainer->state.auto_micro_batch = automatic ? session->config->micro_batch : 0;
    trainer->state.config = *session->config;
    return true;
}

static bool load_weights(void *context, Error *error)
{
    Trainer *trainer = context;
    Session *session = &trainer->session;
    const Resume *resume = &trainer->resume;
    announce_start(trainer);
    if (!resume->checkpoint)
        return session_start_weights(session, error);
    Scaler scaler = resume->state.scaler;
    if (resume->state.config.precision != PRECISION_FP16)
        scaler.loss_scale = 0;
    engine_write_scaler(session->engine, &scaler);
    return weights_load(engine_parameters(session->engine), resume->checkpoint, error);
}

/* The folder is still repaired, since the last invocation may have been killed between saving its checkpoint and
 * updating `latest`. */
static bool exit_finished_run(Trainer *trainer, Error *error)
{
    const Config *config = trainer->session.config;
    const int64_t step = trainer->state.step;
    log_info("nothing to do: %s is at step %" PRId64 "; to train on, %s", trainer->resume.checkpoint, step,
             step >= config->steps ? "give steps a higher number, or start a new run with another --out"
                                   : "raise or drop stop_after");
    return run_folder_rewind(trainer->folder, step, error);
}

static void mention_newest_checkpoint(const RunFolder *folder, Error *error)
{
    if (!run_folder_checkpoint_count(folder))
        return;
    char *path = run_folder_checkpoint(folder, 0);
    error_write(error, error->kind, "%s. The newest checkpoint, %s, is intact", error->message, path);
    free(path);
}

static void announce_end(const Trainer *trainer, const char *reason, double start_seconds)
{
    const Config *config = trainer->session.config;
    const int64_t step = trainer->state.step;
    if (step == config->steps)
        log_info("done in %s; %s/latest is a Hugging Face model folder%s",
                 units_time(clock_seconds() - start_seconds).text, config->out,
                 config->model.adapter_size ? ", whose adapters need scripts/load_adapters.py" : "");
    else
        log_info("stopped after step %" PRId64 " of %s (%s); to go on, run the same command%s", step,
                 key_format(key_find("steps"), config).text, reason,
                 step == config->stop_after ? " without stop_after" : " again");
}

/* The first change to an earlier run's folder. */
static Recorder *start_recording(Trainer *trainer, double start_seconds, Error *error)
{
    Session *session = &trainer->session;
    const Config written = plan_config_for_file(session->plan);
    const bool ok = run_folder_write_config(trainer->folder, &written, error) &&
                    run_folder_write_kernel_plans(trainer->folder, session->kernel_plans, error) &&
                    run_folder_rewind(trainer->folder, trainer->state.step, error);
    return ok ? recorder_open(session, trainer->folder, &trainer->state, start_seconds, error) : NULL;
}

static bool run_loop(Trainer *trainer, int64_t step, double start_seconds, Error *error)
{
    const bool is_root = group_is_root(trainer->session.group);
    trainer->signals->defer_signals(is_root);
    const LoopOptions options = {step, start_seconds, trainer->signals,
                                 is_root ? start_recording(trainer, start_seconds, error) : NULL};
    if (is_root && !options.recorder)
        return false;
    const char *reason = NULL;
    const bool ok = loop_run(&trainer->session, &options, &reason, error);
    recorder_close(options.recorder);
    if (is_root && ok)
        announce_end(trainer, reason, start_seconds);
    else if (is_root)
        mention_newest_checkpoint(trainer->folder, error);
    return ok;
}

static bool train(Trainer *trainer, Error *error)
{
    const double start_seconds = clock_seconds();
    Session *session = &trainer->session;
    const Config *config = session->config;
    /* The training text may take hours to prepare, and the evaluation text comes after it. */
    if (!config_check_training(config, error) || (*config->eval_data && !dataset_check_path(config->eval_data, error)))
        return false;
    if (!trainer->dry)
        trainer->signals->exit_on_signal();
    if (!plan_for_training(session->plan, error) || !open_inputs(trainer, error) ||
        !plan_take_epoch_rows(session->plan, sampler_stats(session->training.sampler).rows, error) ||
        !identify_data(trainer, error))
        return false;
    const bool is_root = group_is_root(session->group);
    const Start start = agree_on_start(trainer);
    if (config->steps == CONFIG_OPEN_STEPS && trainer->state.spent_seconds >= config->time_limit)
        return error_set(
            error, ERROR_INPUT,
            "with steps = auto, time_limit counts all of a run's starts, and this run has had %s; raise it",
            units_time(trainer->state.spent_seconds).text);
    if (trainer->dry)
        return !is_root || print_plan(trainer, start, error);
    if (start.resumes && start.step >= loop_last_step(config))
        return !is_root || exit_finished_run(trainer, error);
    if (!create_engine(trainer, start, error))
        return false;
    summary_log(session);
    summary_warn(session);
    return distributed_load_state(session, load_weights, trainer, error) &&
           run_loop(trainer, start.step, start_seconds, error);
}

/* A dry run has no `signals`. */
static bool run(const Config *settings, const RunSignals *signals, Error *error)
{
    Trainer *trainer = memory_allocate(1, sizeof *trainer);
    trainer->session = session_begin(settings);
    trainer->signals = signals;
    trainer->dry = !signals;
    const bool ok = distributed_close(&trainer->session, train(trainer, error), error);
    run_folder_close(trainer->folder);
    free(trainer->resume.checkpoint);
    free(trainer);
    return ok;
}

bool trainer_run(const Config *settings, const RunSignals *signals, Error *error)
{
    return run(settings, signals, error);
}

bool trainer_dry_run(const Config *settings, Error *error)
{
    return run(settings, NULL, error);
}
