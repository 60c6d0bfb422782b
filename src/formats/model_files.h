/* model_files.h: the tensors of a Hugging Face model folder, in one file or in shards, with legacy names normalized. */
#ifndef PRETRAIN_FORMATS_MODEL_FILES_H
#define PRETRAIN_FORMATS_MODEL_FILES_H

#include "formats/safetensors.h"

#define MODEL_FILES_WEIGHTS "model.safetensors"
#define MODEL_FILES_ADAPTERS "adapters.safetensors"

typedef struct ModelFiles ModelFiles;

typedef struct {
    const Safetensors *file;
    const char *name; /* as the file has it */
    /* With the base prefix before an encoder's tensors, and a layernorm's gamma and beta as weight and bias. */
    char *canonical_name;
} StoredTensor;

/* Checks every header. A folder that has only pickles, or another framework's files, is refused, with the fix. A tensor
 * whose name starts with one of `base_modules`, a list that ends with NULL, gets `base_prefix` before it. */
ModelFiles *model_files_open(const char *folder, const char *base_prefix, const char *const *base_modules,
                             Error *error);
/* Accepts NULL. */
void model_files_close(ModelFiles *files);

/* Sorted by canonical name. */
const StoredTensor *model_files_list(const ModelFiles *files, int *count);
/* NULL if there is none. */
const StoredTensor *model_files_find(const ModelFiles *files, const char *canonical_name);

#endif
