/* weights.c: model.safetensors has each tensor under its name, and optimizer.safetensors its two moments under the
 * suffixes that PyTorch's Adam gives them. */
#include "train/weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/safetensors.h"
#include "util/memory.h"

static const struct {
    const char *name;
    Store first_store;
    int store_count;
} files[] = {[WEIGHTS_MODEL] = {"model.safetensors", STORE_MASTER, 1},
             [WEIGHTS_OPTIMIZER] = {"optimizer.safetensors", STORE_FIRST_MOMENT, 2}};

static const char *const suffixes[STORE_COUNT] = {
    [STORE_MASTER] = "", [STORE_FIRST_MOMENT] = ".exp_avg", [STORE_SECOND_MOMENT] = ".exp_avg_sq"};

typedef struct {
    const Tensor *tensor;
    Store store;
} Origin;

/* What a file holds, in its order. */
typedef struct {
    char *path;
    int count;
    TensorInfo *infos;
    Origin *origins;
    float *values; /* room for the largest tensor */
} Contents;

static Contents list_contents(const Parameters *parameters, WeightsFile file, const char *folder)
{
    const int stores = files[file].store_count, count = parameters->tensor_count * stores;
    Contents contents = {.path = memory_format("%s/%s", folder, files[file].name),
                         .count = count,
                         .infos = memory_allocate(count, sizeof(TensorInfo)),
                         .origins = memory_allocate(count, sizeof(Origin))};
    int64_t largest = 0;
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &parameters->tensors[i / stores];
        const Store store = files[file].first_store + i % stores;
        contents.origins[i] = (Origin){tensor, store};
        contents.infos[i] =
            (TensorInfo){.rank = tensor->role == TENSOR_MATRIX ? 2 : 1, .shape = {tensor->rows, tensor->columns}};
        snprintf(contents.infos[i].name, sizeof contents.infos[i].name, "%s%s", tensor->name, suffixes[store]);
        largest = max_i64(largest, tensor_elements(tensor));
    }
    contents.values = memory_allocate(largest, sizeof(float));
    return contents;
}

static void free_contents(const Contents *contents)
{
    free(contents->path);
    free(contents->infos);
    free(contents->origins);
    free(contents->values);
}

static bool all_finite(const float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

bool weights_save(const Parameters *parameters, WeightsFile file, const char *folder, Error *error)
{
    const Contents contents = list_contents(parameters, file, folder);
    FileWriter *writer = safetensors_begin(contents.path, contents.infos, contents.count, error);
    bool ok = writer != NULL;
    for (int i = 0; i < contents.count && ok; i++) {
        const Origin origin = contents.origins[i];
        const int64_t count = tensor_elements(origin.tensor);
        ok = parameters_read(parameters, origin.store, origin.tensor, contents.values, error) &&
             (all_finite(contents.values, count) ||
              error_set(error, ERROR_SYSTEM, "the run has diverged: %s is not finite; lower learning_rate",
                        contents.infos[i].name)) &&
             file_writer_append(writer, contents.values, count * (int64_t)sizeof(float), error);
    }
    if (ok)
        ok = file_writer_commit(writer, error);
    else
        file_writer_discard(writer);
    free_contents(&contents);
    return ok;
}

bool weights_load(const Parameters *parameters, WeightsFile file, const char *folder, Error *error)
{
    const Contents contents = list_contents(parameters, file, folder);
    Safetensors *reader = safetensors_open(contents.path, error);
    bool ok = reader != NULL;
    for (int i = 0; i < contents.count && ok; i++) {
        const Origin origin = contents.origins[i];
        ok = safetensors_read(reader, &contents.infos[i], contents.values, error) &&
             (all_finite(contents.values, tensor_elements(origin.tensor)) ||
              error_set(error, ERROR_INPUT, "%s: the tensor %s is not finite; use an earlier checkpoint", contents.path,
                        contents.infos[i].name));
        if (ok)
            parameters_write(parameters, origin.store, origin.tensor, contents.values);
    }
    safetensors_close(reader);
    free_contents(&contents);
    return ok;
}
