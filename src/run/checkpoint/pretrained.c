/* pretrained.c: matching a folder's tensors with a model's. The encoder must be complete; heads and adapters may be
 * absent. */
#include "run/checkpoint/pretrained.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "formats/hub_cache.h"
#include "model/model.h"
#include "run/checkpoint/checkpoint.h"
#include "run/checkpoint/hf_config.h"
#include "run/checkpoint/weights.h"
#include "util/log.h"
#include "util/memory.h"

enum { MOST_LISTED = 12 };

static const StoredTensor *find_tied(const Pretrained *pretrained, const Tensor *tensor)
{
    const char *name = architecture_tied_name(pretrained->architecture, tensor->name);
    return name ? model_files_find(pretrained->files, name) : NULL;
}

static const StoredTensor *find(const Pretrained *pretrained, const Tensor *tensor)
{
    const StoredTensor *stored = model_files_find(pretrained->files, tensor->name);
    return stored ? stored : find_tied(pretrained, tensor);
}

/* With NULL for `values`, only checks. When loading, rows beyond the vocabulary's size are dropped. */
static bool read_tensor(const Pretrained *pretrained, const StoredTensor *stored, const Tensor *tensor, float *values,
                        Error *error)
{
    TensorInfo info = weights_describe(tensor, stored->name);
    info.may_be_longer = values && architecture_tied_name(pretrained->architecture, tensor->name);
    return safetensors_read(stored->file, &info, values, error);
}

static Parameters list_tensors(const Pretrained *pretrained, const ModelConfig *model)
{
    Parameters parameters = {0};
    model_destroy(
        model_create(&(EncoderOptions){.config = *model}, objective_heads(pretrained->objective), &parameters));
    return parameters;
}

static bool check_tensors(Pretrained *pretrained, const ModelConfig *model, Error *error)
{
    Parameters parameters = list_tensors(pretrained, model);
    bool is_incomplete[BATCH_SLOT_GROUPS] = {0};
    bool ok = true;
    for (const Tensor *tensor = parameters.tensors; ok && tensor < parameters.tensors + parameters.tensor_count;
         tensor++) {
        const StoredTensor *stored = find(pretrained, tensor);
        if (tensor->part == PART_HEAD) {
            is_incomplete[tensor->slot_group] |= !stored;
            pretrained->has_head[tensor->slot_group] = !is_incomplete[tensor->slot_group];
        }
        if (stored)
            ok = read_tensor(pretrained, stored, tensor, NULL, error);
        else if (tensor->part == PART_ENCODER || (tensor->part == PART_ADAPTER && model->adapter_size))
            ok = error_set(
                error, ERROR_INPUT,
                "%s: has no tensor %s, which its config.json calls for; copy or download the whole folder again",
                pretrained->folder, tensor->name);
    }
    parameters_free(&parameters);
    return ok;
}

/* Our own checkpoints record their settings, and hold every head whether or not it was trained. Any other model is
 * taken to have been trained on each task whose head it has. */
static bool take_trained_keys(const Pretrained *pretrained, Plan *plan, Error *error)
{
    const Objective *objective = pretrained->objective;
    const Config *config = plan_config(plan);
    CheckpointState state = {.config = config_defaults()};
    for (int group = 0; group < objective->count; group++) {
        const Task *task = objective->tasks[group];
        const bool usable = pretrained->has_head[group] && config->model.type_vocab_size >= task->segment_types;
        if (task->key && !key_set(key_find(task->key), &state.config, usable ? "true" : "false", SOURCE_FILE, error))
            return false;
    }
    if (!checkpoint_inspect_model(pretrained->folder, &state, error))
        return false;
    plan_default_seq_len(plan, state.config.seq_len);
    for (int group = 0; group < objective->count; group++)
        if (objective->tasks[group]->key)
            plan_take_trained_key(plan, objective->tasks[group]->key, &state.config);
    return true;
}

bool pretrained_open(Pretrained *pretrained, Plan *plan, const Objective *objective, Error *error)
{
    Config stored;
    pretrained->folder = hub_cache_resolve(plan_model_path(plan), error);
    if (!pretrained->folder || !hf_config_read(pretrained->folder, &stored, error) ||
        !plan_take_model(plan, &stored, pretrained->folder, error))
        return false;
    pretrained->objective = objective;
    pretrained->architecture = architecture_of(&stored.model);
    const TensorNames *names = &pretrained->architecture->names;
    pretrained->files = model_files_open(pretrained->folder, names->base_prefix, names->base_modules, error);
    return pretrained->files && check_tensors(pretrained, &stored.model, error) &&
           take_trained_keys(pretrained, plan, error);
}

const Task *pretrained_find_missing_head(const Pretrained *pretrained, const TaskConfig *config)
{
    const Objective *objective = pretrained->objective;
    for (int group = 0; group < objective->count; group++)
        if (task_is_on(objective->tasks[group], config) && !pretrained->has_head[group])
            return objective->tasks[group];
    return NULL;
}

void pretrained_close(Pretrained *pretrained)
{
    model_files_close(pretrained->files);
    free(pretrained->folder);
    *pretrained = (Pretrained){0};
}

typedef struct {
    char text[MOST_LISTED * 104];
    int count;
} NameList;

static void list_name(NameList *list, const char *name)
{
    const size_t used = strlen(list->text);
    if (++list->count <= MOST_LISTED)
        snprintf(list->text + used, sizeof list->text - used, "%s%.100s", used ? ", " : "", name);
}

static void log_names(const char *what, const NameList *list)
{
    if (list->count > MOST_LISTED)
        log_info("%s: %s, and %d more", what, list->text, list->count - MOST_LISTED);
    else if (list->count)
        log_info("%s: %s", what, list->text);
}

void pretrained_report(const Pretrained *pretrained, const ModelConfig *model)
{
    Parameters parameters = list_tensors(pretrained, model);
    int count = 0;
    const StoredTensor *all = model_files_list(pretrained->files, &count);
    bool *used = memory_allocate(count, sizeof *used), fresh_adapters = false;
    NameList drawn = {0}, unused = {0};
    for (const Tensor *tensor = parameters.tensors; tensor < parameters.tensors + parameters.tensor_count; tensor++) {
        const StoredTensor *stored = find(pretrained, tensor), *copy = find_tied(pretrained, tensor);
        if (stored)
            used[stored - all] = used[(copy ? copy : stored) - all] = true;
        else if (tensor->part == PART_ADAPTER)
            fresh_adapters = true;
        else
            list_name(&drawn, tensor->name);
    }
    if (fresh_adapters)
        list_name(&drawn, "all adapters");
    for (int i = 0; i < count; i++)
        if (!used[i] && !strstr(all[i].canonical_name, ".embeddings.position_ids")) /* a buffer, not a weight */
            list_name(&unused, all[i].name);
    log_names("starting from random values", &drawn);
    log_names("not carried over", &unused);
    free(used);
    parameters_free(&parameters);
}

static bool check_tie(const Pretrained *pretrained, const StoredTensor *copy, const Tensor *tensor, const float *values,
                      Error *error)
{
    float *copied = memory_allocate(tensor_elements(tensor), sizeof *copied);
    bool ok = read_tensor(pretrained, copy, tensor, copied, error);
    const bool differs = ok && memcmp(copied, values, (size_t)tensor_elements(tensor) * sizeof *copied) != 0;
    free(copied);
    if (differs)
        ok = error_set(error, ERROR_INPUT,
                       "%s: %s differs from %s, so the model is untied, and pretrain ties them; to drop the former, "
                       "remove it from the file",
                       pretrained->folder, copy->name, tensor->name);
    return ok;
}

static bool load_tensor(const Pretrained *pretrained, const Parameters *parameters, const Tensor *tensor,
                        bool has_decoder, Error *error)
{
    const StoredTensor *stored = find(pretrained, tensor), *copy = find_tied(pretrained, tensor);
    float *values = memory_allocate(tensor_elements(tensor), sizeof *values);
    const bool ok = read_tensor(pretrained, stored, tensor, values, error) &&
                    weights_check_finite(values, tensor, pretrained->folder, error) &&
                    (!has_decoder || !copy || copy == stored || check_tie(pretrained, copy, tensor, values, error));
    if (ok)
        parameters_write(parameters, STORE_MASTER, tensor, values);
    free(values);
    return ok;
}

bool pretrained_load(const Pretrained *pretrained, const Parameters *parameters, const Config *config, Error *error)
{
    bool *fresh = memory_allocate(parameters->tensor_count, sizeof *fresh);
    const bool has_decoder = parameters->tensors[parameters->tensor_count - 1].part == PART_HEAD;
    bool ok = true;
    for (int i = 0; ok && i < parameters->tensor_count; i++) {
        fresh[i] = !find(pretrained, &parameters->tensors[i]);
        ok = fresh[i] || load_tensor(pretrained, parameters, &parameters->tensors[i], has_decoder, error);
    }
    if (ok)
        parameters_randomize(parameters, fresh, (uint64_t)config->seed, config->model.initializer_range,
                             config->threads);
    free(fresh);
    return ok;
}
