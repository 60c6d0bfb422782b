/* pretrained.c: matching a folder's tensors with a model's. The encoder must be whole; heads and adapters may be
 * absent. */
#include "run/checkpoint/pretrained.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/hub_cache.h"
#include "formats/model_folder.h"
#include "model/model.h"
#include "run/checkpoint/checkpoint.h"
#include "run/checkpoint/weights.h"
#include "util/log.h"
#include "util/memory.h"

enum { MOST_LISTED = 12 };

/* The names under which transformers may store the tied decoder too. */
static const char *const ties[][2] = {{"bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"},
                                      {"cls.predictions.bias", "cls.predictions.decoder.bias"},
                                      {"model.embeddings.tok_embeddings.weight", "decoder.weight"},
                                      {"decoder.bias", "decoder.bias"}};

static const char *tied_name(const Tensor *tensor)
{
    for (int i = 0; i < COUNT_OF(ties); i++)
        if (strcmp(tensor->name, ties[i][0]) == 0)
            return ties[i][1];
    return NULL;
}

static const StoredTensor *find_tied(const Pretrained *pretrained, const Tensor *tensor)
{
    return tied_name(tensor) ? model_files_find(pretrained->files, tied_name(tensor)) : NULL;
}

static const StoredTensor *find(const Pretrained *pretrained, const Tensor *tensor)
{
    const StoredTensor *stored = model_files_find(pretrained->files, tensor->name);
    return stored ? stored : find_tied(pretrained, tensor);
}

/* With NULL for `values`, only checks. Once the vocabulary is known to be shorter, its spare rows are left out. */
static bool read_tensor(const StoredTensor *stored, const Tensor *tensor, float *values, Error *error)
{
    TensorInfo info = weights_describe(tensor, stored->name);
    info.may_be_longer = values && tied_name(tensor);
    return safetensors_read(stored->file, &info, values, error);
}

static Parameters list_tensors(const ModelConfig *model)
{
    Parameters parameters = {0};
    Model *described = model_create(&(ModelOptions){.config = *model, .capacity = {1, 1, 1, 1}}, &parameters);
    described->destroy(described);
    return parameters;
}

static bool check_tensors(Pretrained *pretrained, const ModelConfig *model, bool has_adapters, Error *error)
{
    Parameters parameters = list_tensors(model);
    pretrained->has_mlm_head = true;
    pretrained->has_nsp_head = parameters.tensors[parameters.tensor_count - 1].part == PART_NSP_HEAD;
    bool ok = true;
    for (const Tensor *tensor = parameters.tensors; ok && tensor < parameters.tensors + parameters.tensor_count;
         tensor++) {
        const StoredTensor *stored = find(pretrained, tensor);
        pretrained->has_mlm_head &= stored || tensor->part != PART_MLM_HEAD;
        pretrained->has_nsp_head &= stored || tensor->part != PART_NSP_HEAD;
        if (stored)
            ok = read_tensor(stored, tensor, NULL, error);
        else if (tensor->part == PART_ENCODER || (tensor->part == PART_ADAPTER && has_adapters))
            ok = error_set(
                error, ERROR_INPUT,
                "%s: has no tensor %s, which its config.json calls for; copy or download the whole folder again",
                pretrained->folder, tensor->name);
    }
    parameters_free(&parameters);
    return ok;
}

bool pretrained_open(Pretrained *pretrained, Config *config, Error *error)
{
    ModelConfig stored;
    if (!(pretrained->folder = hub_cache_resolve(config->init, error)) ||
        !model_folder_adopt_config(pretrained->folder, config, &stored, error) ||
        !(pretrained->files = model_files_open(pretrained->folder, error)) ||
        !check_tensors(pretrained, &stored, stored.adapter_size > 0, error))
        return false;
    /* One of our own has an NSP head whether or not it was trained. */
    CheckpointState state = {.config = *config};
    state.config.nsp = pretrained->has_nsp_head && stored.type_vocab_size > 1;
    if (!checkpoint_inspect_model(pretrained->folder, &state, error))
        return false;
    if (config_source(config, &config->seq_len) == SOURCE_DEFAULT)
        config->seq_len = (int)min_i64(state.config.seq_len, stored.max_position_embeddings);
    if (config_source(config, &config->nsp) == SOURCE_DEFAULT)
        config->nsp = state.config.nsp;
    return true;
}

void pretrained_close(Pretrained *pretrained)
{
    model_files_close(pretrained->files);
    free(pretrained->folder);
    *pretrained = (Pretrained){0};
}

void pretrained_take_training_defaults(Config *config)
{
    if (config_source(config, &config->batch_size) == SOURCE_DEFAULT)
        config->batch_size = 32;
    if (config_source(config, &config->learning_rate) == SOURCE_DEFAULT)
        config->learning_rate = 5e-5;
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
    Parameters parameters = list_tensors(model);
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
        if (!used[i] && strcmp(all[i].usual_name, "bert.embeddings.position_ids") != 0)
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
    bool ok = read_tensor(copy, tensor, copied, error);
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
    const bool ok = read_tensor(stored, tensor, values, error) &&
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
    const bool has_decoder = parameters->tensors[parameters->tensor_count - 1].part >= PART_MLM_HEAD;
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
