/* resume.c: finding the checkpoint, and comparing it with the present settings and data. */
#include "run/checkpoint/resume.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"

static bool find_newest(Resume *resume, const RunFolder *folder, const char *out, Error *error)
{
    for (int age = 0; age < run_folder_checkpoint_count(folder); age++) {
        char *path = run_folder_checkpoint(folder, age);
        const CheckpointHealth health = checkpoint_inspect(path, &resume->state, error);
        if (health == CHECKPOINT_GOOD) {
            resume->checkpoint = path;
            return true;
        }
        free(path);
        if (health == CHECKPOINT_UNSUPPORTED)
            return error_set(error, ERROR_INPUT, "%s; resume with the version of pretrain that wrote it",
                             error->message);
        log_warning("passing over a damaged checkpoint: %s", error->message);
    }
    if (run_folder_checkpoint_count(folder))
        return error_set(
            error, ERROR_INPUT,
            "%s: all its checkpoints are damaged; restore one from a copy, or start again with another --out", out);
    if (run_folder_was_used(folder))
        log_info("the earlier run in %s left no checkpoint, so this one starts from the beginning", out);
    return true;
}

/* Resuming from an older checkpoint would overwrite the later ones, so the named checkpoint must be the run folder's
 * newest, unless the folder has none. */
static bool find_named(Resume *resume, const RunFolder *folder, const Config *config, Error *error)
{
    if (!file_is_folder(config->resume))
        return error_set(error, ERROR_INPUT,
                         "resume = %s: no such folder; give auto, never or a checkpoint such as %s/latest",
                         config->resume, config->out);
    if (checkpoint_inspect(config->resume, &resume->state, error) != CHECKPOINT_GOOD)
        return error_set(error, ERROR_INPUT, "%s; resume from another checkpoint", error->message);
    char *newest = run_folder_checkpoint_count(folder) ? run_folder_checkpoint(folder, 0) : NULL;
    const bool ok = !newest || file_is_same(newest, config->resume) ||
                    error_set(error, ERROR_INPUT,
                              "resume = %s, but %s already has the checkpoint %s; set resume = auto to go on from "
                              "that, or choose another --out",
                              config->resume, config->out, newest);
    free(newest);
    resume->checkpoint = ok ? memory_format("%s", config->resume) : NULL;
    return ok;
}

bool resume_find(Resume *resume, const RunFolder *folder, const Config *config, Error *error)
{
    if (suggest_same_name(config->resume, "auto") || !*config->resume)
        return find_newest(resume, folder, config->out, error);
    if (!suggest_same_name(config->resume, "never"))
        return find_named(resume, folder, config, error);
    return !run_folder_was_used(folder) ||
           error_set(error, ERROR_INPUT,
                     "%s: already holds a run, and resume = never; choose another --out, or remove the folder",
                     config->out);
}

/* "seed was 1 and is now 2", or false if the key is as it was. A path that was not saved counts as unchanged. */
static bool describe_change(const Key *key, const Config *before, const Config *now, ValueText *change)
{
    const ValueText old = key_format(key, before), new = key_format(key, now);
    if (strcmp(old.text, new.text) == 0 ||
        (key->spec.type == VALUE_PATH &&
         (key_source(key, before) == SOURCE_DEFAULT || file_is_same(old.text, new.text))))
        return false;
    snprintf(change->text, sizeof change->text, "%s was %.400s and is now %.400s", key->name,
             *old.text ? old.text : "unset", *new.text ? new.text : "unset");
    return true;
}

static bool refuse(const Resume *resume, const char *differences, Error *error)
{
    return error_set(error, ERROR_INPUT,
                     "cannot resume from %s: %s. Go back to what the run had, or start a new run with another --out "
                     "(--init %s carries the weights over)",
                     resume->checkpoint, differences, resume->checkpoint);
}

bool resume_check_settings(const Resume *resume, const Config *config, Error *error)
{
    if (!resume->checkpoint)
        return true;
    /* The vocabulary's fingerprint already covers its size. */
    Config now = *config;
    now.model.vocab_size = resume->state.config.model.vocab_size;
    char *all = memory_format("%s", "");
    for (const Key *key = config_keys; key->name; key++) {
        ValueText change;
        if (key->change != CHANGE_REFUSED || !describe_change(key, &resume->state.config, &now, &change))
            continue;
        memory_append(&all, "%s%s", *all ? "; " : "", change.text);
    }
    const bool ok = !*all || refuse(resume, all, error);
    free(all);
    return ok;
}

static const char *data_name(const Config *config)
{
    return *config->data ? config->data : "the built-in sample";
}

bool resume_check_data(const Resume *resume, const CheckpointState *now, Error *error)
{
    const CheckpointState *before = &resume->state;
    if (!resume->checkpoint || before->data_fingerprint == now->data_fingerprint)
        return true;
    char *difference = memory_format("the data (%s) is not what the run was trained on (%s as it was then)",
                                     data_name(&now->config), data_name(&before->config));
    if (before->vocab_fingerprint != now->vocab_fingerprint)
        memory_append(&difference, ", as the vocabulary or its casing differs (%d entries then, %d now)",
                      before->config.model.vocab_size, now->config.model.vocab_size);
    refuse(resume, difference, error);
    free(difference);
    return false;
}

void resume_announce(const Resume *resume, const CheckpointState *now)
{
    log_info("resuming after step %" PRId64 " from %s", resume->state.step, resume->checkpoint);
    for (const Key *key = config_keys; key->name; key++) {
        ValueText change;
        if (key->change == CHANGE_APPLIED && describe_change(key, &resume->state.config, &now->config, &change))
            log_info("changed: %s", change.text);
    }
    if (resume->state.eval_fingerprint && now->eval_fingerprint &&
        resume->state.eval_fingerprint != now->eval_fingerprint)
        log_info("changed: the evaluation data, so its scores will not compare with the earlier ones");
}
