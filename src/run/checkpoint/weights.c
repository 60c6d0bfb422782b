/* weights.c: model.safetensors and adapters.safetensors have each tensor under its name, and optimizer.safetensors the
 * two moments of each that trains, under the suffixes that PyTorch's Adam gives them. */
#include "run/checkpoint/weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/model_files.h"
#include "util/memory.h"

typedef enum { WEIGHTS_MODEL, WEIGHTS_ADAPTERS, WEIGHTS_OPTIMIZER, WEIGHTS_FILES } WeightsFile;

static const struct {
    const char *name;
    Store first_store;
    int store_count;
} files[] = {[WEIGHTS_MODEL] = {MODEL_FILES_WEIGHTS, STORE_MASTER, 1},
             [WEIGHTS_ADAPTERS] = {MODEL_FILES_ADAPTERS, STORE_MASTER, 1},
             [WEIGHTS_OPTIMIZER] = {WEIGHTS_OPTIMIZER_NAME, STORE_FIRST_MOMENT, 2}};

static const char *const suffixes[STORE_COUNT] = {
    [STORE_MASTER] = "", [STORE_FIRST_MOMENT] = ".exp_avg", [STORE_SECOND_MOMENT] = ".exp_avg_sq"};

typedef struct {
    const Tensor *tensor;
    Store store;
} Stored;

/* What a file holds, in its order. */
typedef struct {
    char *path;
    int count;
    TensorInfo *infos;
    Stored *items;
    float *values; /* room for the largest tensor */
} Contents;

TensorInfo weights_describe(const Tensor *tensor, const char *name)
{
    TensorInfo info = {.rank = tensor->role == TENSOR_MATRIX ? 2 : 1, .shape = {tensor->rows, tensor->columns}};
    snprintf(info.name, sizeof info.name, "%s", name);
    return info;
}

TensorInfo weights_describe_store(const Tensor *tensor, Store store)
{
    char name[sizeof(TensorInfo){0}.name];
    snprintf(name, sizeof name, "%s%s", tensor->name, suffixes[store]);
    return weights_describe(tensor, name);
}

static bool belongs(const Tensor *tensor, WeightsFile file)
{
    return file == WEIGHTS_OPTIMIZER ? !tensor->frozen : (tensor->part == PART_ADAPTER) == (file == WEIGHTS_ADAPTERS);
}

static Contents list_contents(const Parameters *parameters, WeightsFile file, const char *folder)
{
    const int stores = files[file].store_count, count = parameters->tensor_count * stores;
    Contents contents = {.path = memory_format("%s/%s", folder, files[file].name),
                         .infos = memory_allocate(count, sizeof(TensorInfo)),
                         .items = memory_allocate(count, sizeof(Stored))};
    int64_t largest = 0;
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &parameters->tensors[i / stores];
        const Store store = files[file].first_store + i % stores;
        if (!belongs(tensor, file))
            continue;
        contents.items[contents.count] = (Stored){tensor, store};
        contents.infos[contents.count++] = weights_describe_store(tensor, store);
        largest = max_i64(largest, tensor_elements(tensor));
    }
    contents.values = memory_allocate(largest, sizeof(float));
    return contents;
}

static void free_contents(const Contents *contents)
{
    free(contents->path);
    free(contents->infos);
    free(contents->items);
    free(contents->values);
}

static bool all_finite(const float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

bool weights_check_finite(const float *values, const Tensor *tensor, const char *place, Error *error)
{
    return all_finite(values, tensor_elements(tensor)) ||
           error_set(error, ERROR_INPUT, "%s: the tensor %s is not finite; use an earlier checkpoint, or another model",
                     place, tensor->name);
}

static bool save_file(const Parameters *parameters, Contents contents, Error *error)
{
    FileWriter *writer = safetensors_begin(contents.path, contents.infos, contents.count, error);
    bool ok = writer != NULL;
    for (int i = 0; i < contents.count && ok; i++) {
        const Stored item = contents.items[i];
        const int64_t count = tensor_elements(item.tensor);
        ok = parameters_read(parameters, item.store, item.tensor, contents.values, error) &&
             (all_finite(contents.values, count) ||
              error_set(error, ERROR_SYSTEM, "the run has diverged: %s is not finite; lower learning_rate",
                        contents.infos[i].name)) &&
             file_writer_append(writer, contents.values, count * (int64_t)sizeof(float), error);
    }
    if (ok)
        ok = file_writer_commit(writer, error);
    else
        file_writer_discard(writer);
    return ok;
}

static bool load_file(const Parameters *parameters, Contents contents, Error *error)
{
    Safetensors *reader = safetensors_open(contents.path, error);
    bool ok = reader != NULL;
    for (int i = 0; i < contents.count && ok; i++) {
        const Stored item = contents.items[i];
        ok = safetensors_read(reader, &contents.infos[i], contents.values, error) &&
             weights_check_finite(contents.values, item.tensor, contents.path, error);
        if (ok)
            parameters_write(parameters, item.store, item.tensor, contents.values);
    }
    safetensors_close(reader);
    return ok;
}

static bool for_each_file(bool (*act)(const Parameters *parameters, Contents contents, Error *error),
                          const Parameters *parameters, const char *folder, Error *error)
{
    bool ok = true;
    for (WeightsFile file = 0; ok && file < WEIGHTS_FILES; file++) {
        const Contents contents = list_contents(parameters, file, folder);
        ok = !contents.count || act(parameters, contents, error);
        free_contents(&contents);
    }
    return ok;
}

bool weights_save(const Parameters *parameters, const char *folder, Error *error)
{
    return for_each_file(save_file, parameters, folder, error);
}

bool weights_load(const Parameters *parameters, const char *folder, Error *error)
{
    return for_each_file(load_file, parameters, folder, error);
}
