/* model_files.c: model.safetensors, or else the shards that model.safetensors.index.json lists. */
#include "formats/model_files.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"
#include "util/folder.h"
#include "util/memory.h"
#include "util/quote.h"

enum { INDEX_LIMIT_BYTES = 8 << 20 };

struct ModelFiles {
    const char *base_prefix, *const *base_modules;
    Safetensors **files;
    StoredTensor *tensors;
    int file_count, tensor_count;
};

static char *canonical_name(const ModelFiles *files, const char *name)
{
    const char *prefix = "", *dot = strrchr(name, '.'), *ending = dot ? dot : "";
    for (const char *const *module = files->base_modules; *module; module++)
        if (strncmp(name, *module, strlen(*module)) == 0)
            prefix = files->base_prefix;
    const char *canonical_ending = strcmp(ending, ".gamma") == 0  ? ".weight"
                                   : strcmp(ending, ".beta") == 0 ? ".bias"
                                                                  : ending;
    return memory_format("%s%.*s%s", prefix, (int)(strlen(name) - strlen(ending)), name, canonical_ending);
}

static bool add_file(ModelFiles *files, const char *folder, const char *name, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    Safetensors *file = safetensors_open(path, error);
    free(path);
    if (!file)
        return false;
    files->files = memory_resize(files->files, files->file_count + 1, sizeof(Safetensors *));
    files->files[files->file_count++] = file;
    for (const char *stored = NULL; (stored = safetensors_next_name(file, stored));) {
        if ((files->tensor_count & (files->tensor_count - 1)) == 0)
            files->tensors =
                memory_resize(files->tensors, 2 * (int64_t)files->tensor_count + 1, sizeof *files->tensors);
        files->tensors[files->tensor_count++] = (StoredTensor){file, stored, canonical_name(files, stored)};
    }
    return true;
}

static bool add_shards(ModelFiles *files, const char *folder, Error *error)
{
    char *path = memory_format("%s/" MODEL_FILES_WEIGHTS ".index.json", folder);
    int64_t size_bytes = 0;
    char *text = file_read(path, INDEX_LIMIT_BYTES, &size_bytes, error);
    json_t *index = text ? json_loads(text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0), 0, NULL) : NULL;
    json_t *places = json_object_get(index, "weight_map"), *opened = json_object();
    bool ok =
        text && (json_object_size(places) ||
                 error_set(error, ERROR_INPUT, "%s: is not JSON with a weight_map; download the model again", path));
    for (void *at = json_object_iter(places); ok && at; at = json_object_iter_next(places, at)) {
        const char *shard = json_string_value(json_object_iter_value(at));
        if (!shard || strchr(shard, '/'))
            ok = error_set(error, ERROR_INPUT, "%s: places %.200s in no file of its folder; download the model again",
                           path, json_object_iter_key(at));
        else if (!json_object_get(opened, shard))
            ok = json_object_set_new(opened, shard, json_true()) == 0 && add_file(files, folder, shard, error);
    }
    json_decref(opened);
    json_decref(index);
    free(text);
    free(path);
    return ok;
}

static bool add_weights(ModelFiles *files, const char *folder, Error *error)
{
    if (folder_holds(folder, MODEL_FILES_WEIGHTS))
        return add_file(files, folder, MODEL_FILES_WEIGHTS, error);
    if (folder_holds(folder, MODEL_FILES_WEIGHTS ".index.json"))
        return add_shards(files, folder, error);
    if (folder_holds(folder, "pytorch_model.bin") || folder_holds(folder, "pytorch_model.bin.index.json"))
        return error_set(
            error, ERROR_INPUT,
            "%s: has its weights only as a pickle (pytorch_model.bin), which can run code and is not read; "
            "convert it with `python -c \"import sys, pathlib, torch, safetensors.torch as s; "
            "d = pathlib.Path(sys.argv[1]); s.save_file({k: v.contiguous().clone() for f in "
            "d.glob('pytorch_model*.bin') "
            "for k, v in torch.load(f, 'cpu', weights_only=True).items()}, d / 'model.safetensors', {'format': "
            "'pt'})\" %s`",
            folder, quote_for_shell(folder).text);
    return error_set(error, ERROR_INPUT,
                     "%s: has no " MODEL_FILES_WEIGHTS "; download that file too, or write it with transformers' "
                     "save_pretrained",
                     folder);
}

static int compare_tensors(const void *a, const void *b)
{
    return strcmp(((const StoredTensor *)a)->canonical_name, ((const StoredTensor *)b)->canonical_name);
}

ModelFiles *model_files_open(const char *folder, const char *base_prefix, const char *const *base_modules, Error *error)
{
    ModelFiles *files = memory_allocate(1, sizeof *files);
    files->base_prefix = base_prefix;
    files->base_modules = base_modules;
    files->tensors = memory_allocate(1, sizeof *files->tensors);
    bool ok = add_weights(files, folder, error) &&
              (!folder_holds(folder, MODEL_FILES_ADAPTERS) || add_file(files, folder, MODEL_FILES_ADAPTERS, error));
    qsort(files->tensors, (size_t)files->tensor_count, sizeof *files->tensors, compare_tensors);
    for (int i = 1; ok && i < files->tensor_count; i++)
        if (compare_tensors(&files->tensors[i - 1], &files->tensors[i]) == 0)
            ok = error_set(error, ERROR_INPUT,
                           "%s: holds the tensor %.200s twice; save the model again, into a new folder", folder,
                           files->tensors[i].canonical_name);
    if (ok)
        return files;
    model_files_close(files);
    return NULL;
}

void model_files_close(ModelFiles *files)
{
    if (!files)
        return;
    for (int i = 0; i < files->tensor_count; i++)
        free(files->tensors[i].canonical_name);
    for (int i = 0; i < files->file_count; i++)
        safetensors_close(files->files[i]);
    free(files->tensors);
    free(files->files);
    free(files);
}

const StoredTensor *model_files_list(const ModelFiles *files, int *count)
{
    *count = files->tensor_count;
    return files->tensors;
}

const StoredTensor *model_files_find(const ModelFiles *files, const char *name)
{
    const StoredTensor wanted = {.canonical_name = (char *)name};
    return bsearch(&wanted, files->tensors, (size_t)files->tensor_count, sizeof wanted, compare_tensors);
}
