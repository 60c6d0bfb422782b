/* weights.h: a model's tensors and their optimizer state, between the device and the safetensors files of a folder. */
#ifndef PRETRAIN_RUN_CHECKPOINT_WEIGHTS_H
#define PRETRAIN_RUN_CHECKPOINT_WEIGHTS_H

#include "formats/safetensors.h"
#include "model/parameters.h"

#define WEIGHTS_OPTIMIZER_NAME "optimizer.safetensors"

/* Both hold one tensor at a time in host memory, and refuse values that are not finite. */
bool weights_save(const Parameters *parameters, const char *folder, Error *error);
bool weights_load(const Parameters *parameters, const char *folder, Error *error);

/* The tensor as a file has it, under `name`. */
TensorInfo weights_describe(const Tensor *tensor, const char *name);
/* Under the name that a checkpoint gives its weights or one of its moments. */
TensorInfo weights_describe_store(const Tensor *tensor, Store store);
/* `place` is where the values were read from. */
bool weights_check_finite(const float *values, const Tensor *tensor, const char *place, Error *error);

#endif
