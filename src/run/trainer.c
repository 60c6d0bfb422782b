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
#include "run/interrupt.h"
#include "run/loop.h"
#include "run/report/summary.h"
#include "run/schedule.h"
#include "run/tuning.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

/* A config of up to LONGEST_TRIAL steps is taken to be meant for the sample. */
enum { LONGEST_TRIAL = 5000, TRIAL_STEPS = 300, TRIAL_EVAL_EVERY = 100, TRIAL_LOG_EVERY = 20 };
/* For a run from `init`. */
enum { CONTINUED_EPOCHS = 3, FEWEST_CONTINUED_STEPS = 10 };

static const ValueSpec path_spec = {.type = VALUE_PATH};

typedef struct {
    Session session;
    RunFolder *folder;
    Resume resume;
    CheckpointState state;
    char typed_init[VALUE_TEXT_BYTES];
    bool dry;
} Trainer;

/* What rank 0 finds in the run's folder, which the others never open. */
typedef struct {
    int64_t step;
    int earlier_micro_batch;
    int steps, decay_steps; /* what `steps = auto` came to in an earlier start, or else as they were given */
    bool resumes;
    Fp8Exponents fp8_scales;
} Start;

static bool is_trial(const Config *config)
{
    return !*config->data;
}

/* A trial keeps out of the folder that the config's real run will want, unless that is already a trial's. */
static bool name_folder(Config *config, Error *error)
{
    const ValueText type = key_format(key_find("model_type"), config);
    const bool typed = *config->out && config_source(config, &config->out) == SOURCE_FLAG;
    const char *file = *config->file   ? basename(config->file)
                       : *config->init ? "continued"
                                       : type.text,
               *dot = strrchr(file, '.');
    char *base = *config->out ? memory_format("%s", config->out)
                              : memory_format("runs/%.*s",
                                              (int)(dot && dot != file ? (size_t)(dot - file) : strlen(file)), file);
    char *sample = memory_format("%s/cache/train/sample.txt", base);
    char *out = memory_format("%s%s", base, is_trial(config) && !typed && !file_exists(sample) ? "-trial" : "");
    const bool ok = value_parse(&path_spec, out, config->out, error);
    free(out);
    free(sample);
    free(base);
    return ok;
}

static void cap_unless_flag(Config *config, int *field, int most)
{
    if (config_source(config, field) != SOURCE_FLAG && *field > most)
        *field = most;
}

/* The rows are left as they are, so that a trial also shows whether the real run would fit and how fast it would go. */
static void shorten_to_trial(Config *config)
{
    if (config->steps <= LONGEST_TRIAL || config->steps == CONFIG_OPEN_STEPS ||
        config_source(config, &config->steps) == SOURCE_FLAG)
        return;
    config->steps = TRIAL_STEPS;
    cap_unless_flag(config, &config->eval_every, TRIAL_EVAL_EVERY);
    cap_unless_flag(config, &config->log_every, TRIAL_LOG_EVERY);
    cap_unless_flag(config, &config->warmup_steps, config->steps / 10);
    cap_unless_flag(config, &config->decay_steps, config->steps / 5);
}

static char *cache_folder(const Trainer *trainer, const char *name)
{
    return trainer->dry ? NULL : memory_format("%s/cache/%s", trainer->session.config.out, name);
}

static bool open_corpora(Trainer *trainer, Error *error)
{
    Session *session = &trainer->session;
    Config *config = &session->config;
    char *cache = cache_folder(trainer, "train");
    bool ok = corpus_open(&session->training, config, cache, error);
    free(cache);
    if (!ok)
        return false;
    const char *held_out = dataset_holdout_path(session->training.dataset);
    if (!*config->eval_data && held_out) {
        log_info("evaluating on the documents that `prepare` held out");
        ok = value_parse(&path_spec, held_out, config->eval_data, error);
    }
    if (!ok || (!*config->eval_data && !is_trial(config)))
        return ok;
    cache = cache_folder(trainer, "eval");
    ok = corpus_open_evaluation(&session->evaluation, config, dataset_vocab(session->training.dataset),
                                SESSION_EVAL_MASK_PROB, cache, error);
    free(cache);
    return ok;
}

/* A run that has a checkpoint no longer needs its `init`, which may have been pruned since. Its own newest good
 * checkpoint then lends the shape and the vocabulary. */
static void replace_missing_init(Config *config)
{
    Error ignored;
    char *found = *config->init ? hub_cache_resolve(config->init, &ignored) : NULL;
    RunFolder *folder = *config->init && !found ? run_folder_peek(config->out, &ignored) : NULL;
    CheckpointState state;
    for (int age = 0; folder && !found && age < run_folder_checkpoint_count(folder); age++) {
        char *path = run_folder_checkpoint(folder, age);
        if (checkpoint_inspect(path, &state, &ignored) == CHECKPOINT_GOOD &&
            strcmp(state.config.init, config->init) == 0)
            snprintf(config->init, sizeof config->init, "%s", found = path);
        else
            free(path);
    }
    run_folder_close(folder);
    free(found);
}

static bool find_checkpoint(Trainer *trainer, Error *error)
{
    Config given = trainer->session.config;
    memcpy(given.init, trainer->typed_init, sizeof given.init);
    trainer->folder = (trainer->dry ? run_folder_peek : run_folder_open)(given.out, error);
    return trainer->folder && (!trainer->dry || run_folder_check_access(trainer->folder, error)) &&
           resume_find(&trainer->resume, trainer->folder, &given, error) &&
           resume_check_settings(&trainer->resume, &given, error);
}

static bool open_files(void *context, Error *error)
{
    Trainer *trainer = context;
    return (!group_is_root(trainer->session.group) || find_checkpoint(trainer, error)) && open_corpora(trainer, error);
}

static bool open_inputs(Trainer *trainer, Error *error)
{
    Config *config = &trainer->session.config;
    memcpy(trainer->typed_init, config->init, sizeof config->init);
    replace_missing_init(config);
    if (!distributed_open(&trainer->session, trainer->dry, error))
        return false;
    if (is_trial(config))
        log_info("no `data` was given, so this is a trial of %s on the built-in sample, in %s",
                 (config->steps == CONFIG_OPEN_STEPS ? units_time(config->time_limit) : units_of(config->steps, "step"))
                     .text,
                 config->out);
    const bool ok = distributed_open_data(&trainer->session, open_files, trainer, error);
    memcpy(config->init, trainer->typed_init, sizeof config->init);
    return ok;
}

static bool counts_epochs(const Config *config)
{
    return *config->init && !is_trial(config) && config_source(config, &config->steps) == SOURCE_DEFAULT;
}

static bool resolve_epochs(Session *session, Error *error)
{
    Config *config = &session->config;
    const int64_t steps =
        divide_up(CONTINUED_EPOCHS * sampler_stats(session->training.sampler).rows, config->batch_size);
    config->steps = (int)min_i64(max_i64(steps, FEWEST_CONTINUED_STEPS), config->steps);
    return schedule_resolve(config, error);
}

static bool identify_data(Trainer *trainer, Error *error)
{
    const Session *session = &trainer->session;
    const Dataset *held_out = session->evaluation.dataset;
    trainer->state = (CheckpointState){.step = trainer->resume.checkpoint ? trainer->resume.state.step : 0,
                                       .vocab_fingerprint = vocab_fingerprint(dataset_vocab(session->training.dataset)),
                                       .data_fingerprint = dataset_fingerprint(session->training.dataset),
                                       .eval_fingerprint = held_out ? dataset_fingerprint(held_out) : 0,
                                       .config = session->config};
    return resume_check_data(&trainer->resume, &trainer->state, error);
}

static Start agree_on_start(Trainer *trainer)
{
    const CheckpointState *saved = &trainer->resume.state;
    const bool resumes = trainer->resume.checkpoint != NULL;
    /* The split into passes decides the last bits, so `auto` keeps its earlier choice on the same kind of device. */
    const bool same_kind = (saved->config.device != DEVICE_CPU) == trainer->session.backend->is_gpu;
    Config *config = &trainer->session.config;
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
    config->steps = start.steps;
    config->decay_steps = start.decay_steps;
    return start;
}

static void announce_start(const Trainer *trainer)
{
    const Session *session = &trainer->session;
    if (trainer->resume.checkpoint) {
        resume_announce(&trainer->resume, &trainer->state);
    } else if (*session->config.init) {
        log_info("starting from the weights in %s, with a fresh optimizer and schedule", session->config.init);
        pretrained_report(&session->pretrained, &session->config.model);
    }
}

static bool print_plan(Trainer *trainer, Start start, Error *error)
{
    Session *session = &trainer->session;
    if (!session_plan(session, start.earlier_micro_batch, error))
        return false;
    trainer->state.config = session->config;
    announce_start(trainer);
    summary_warn(session);
    summary_print_plan(session, trainer->state.step + 1);
    return true;
}

static bool create_engine(Trainer *trainer, Start start, Error *error)
{
    Session *session = &trainer->session;
    const bool automatic = session->config.micro_batch == CONFIG_AUTO;
    if (!session_create_engine(session, start.earlier_micro_batch, error) ||
        !tuning_settle(session, trainer->resume.checkpoint, error))
        return false;
    engine_write_fp8_scales(session->engine, &start.fp8_scales);
    trainer->state.kernel_plans = session->kernel_plans;
    trainer->state.auto_micro_batch = automatic ? session->config.micro_batch : 0;
    trainer->state.config = session->config;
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

/* The folder is still mended, since the last start may have been killed between its checkpoint and its link. */
static bool leave_finished_run(Trainer *trainer, Error *error)
{
    const Config *config = &trainer->session.config;
    const int64_t step = trainer->state.step;
    log_info("nothing to do: %s is at step %" PRId64 "; to train on, %s", trainer->resume.checkpoint, step,
             step >= config->steps ? "give steps a higher number, or start a new run with another --out"
                                   : "raise or drop stop_after");
    return run_folder_rewind(trainer->folder, step, error);
}

/* Settings that are sound for other commands, but not for training. */
static bool check_settings(const Config *config, Error *error)
{
    /* An unset shell variable gives this, and a job that was meant to train must not pass as a trial. */
    if (is_trial(config) && config_source(config, &config->data) == SOURCE_FLAG)
        return error_set(error, ERROR_INPUT,
                         "--data is empty; give text or a shard folder, or leave it out for a trial");
    if (config->mask_prob == 0 && !config->nsp)
        return error_set(error, ERROR_INPUT, "mask_prob = 0 with nsp = false leaves nothing to learn; raise mask_prob");
    /* The training text may take hours to prepare, and the evaluation text comes after it. */
    return !*config->eval_data || dataset_check_path(config->eval_data, error);
}

static bool train(Trainer *trainer, Error *error)
{
    const double start_seconds = clock_seconds();
    Session *session = &trainer->session;
    Config *config = &session->config;
    if (!check_settings(config, error))
        return false;
    if (!trainer->dry)
        interrupt_leave_at_once();
    if (is_trial(config))
        shorten_to_trial(config);
    if (*config->init)
        pretrained_take_training_defaults(config);
    if (!name_folder(config, error) || (!counts_epochs(config) && !schedule_resolve(config, error)) ||
        !open_inputs(trainer, error) || (counts_epochs(config) && !resolve_epochs(session, error)) ||
        !identify_data(trainer, error))
        return false;
    const bool leads = group_is_root(session->group);
    const int typed_steps = config->steps, typed_decay_steps = config->decay_steps;
    const Start start = agree_on_start(trainer);
    if (config->steps == CONFIG_OPEN_STEPS && trainer->state.spent_seconds >= config->time_limit)
        return error_set(
            error, ERROR_INPUT,
            "with steps = auto, time_limit counts all of a run's starts, and this run has had %s; raise it",
            units_time(trainer->state.spent_seconds).text);
    if (trainer->dry)
        return !leads || print_plan(trainer, start, error);
    if (start.resumes && start.step >= loop_last_step(config))
        return !leads || leave_finished_run(trainer, error);
    if (!create_engine(trainer, start, error))
        return false;
    summary_log(session);
    summary_warn(session);
    if (!distributed_load_state(session, load_weights, trainer, error))
        return false;
    interrupt_catch(leads);
    if (!leads)
        return loop_follow(session, start.step, start_seconds, error);
    /* A deadline may choose a length that no config could ask for. */
    Config written = *config;
    written.steps = typed_steps;
    written.decay_steps = typed_decay_steps;
    return run_folder_write_config(trainer->folder, &written, error) &&
           run_folder_write_kernel_plans(trainer->folder, session->kernel_plans, error) &&
           run_folder_rewind(trainer->folder, trainer->state.step, error) &&
           loop_run(session, trainer->folder, &trainer->state, start_seconds, error);
}

static bool run(const Config *config, bool dry, Error *error)
{
    Trainer *trainer = memory_allocate(1, sizeof *trainer);
    trainer->session.config = *config;
    trainer->dry = dry;
    const bool ok = distributed_close(&trainer->session, train(trainer, error), error);
    run_folder_close(trainer->folder);
    free(trainer->resume.checkpoint);
    free(trainer);
    return ok;
}

bool trainer_run(const Config *config, Error *error)
{
    return run(config, false, error);
}

bool trainer_dry_run(const Config *config, Error *error)
{
    return run(config, true, error);
}
