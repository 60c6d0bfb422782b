/* weights.h: a model's tensors and their optimizer state, between the device and the safetensors files of a folder. */
#ifndef PRETRAIN_TRAIN_WEIGHTS_H
#define PRETRAIN_TRAIN_WEIGHTS_H

#include "model/parameters.h"

typedef enum { WEIGHTS_MODEL, WEIGHTS_OPTIMIZER } WeightsFile;

/* Both hold one tensor at a time in host memory, and refuse values that are not finite. */
bool weights_save(const Parameters *parameters, WeightsFile file, const char *folder, Error *error);
bool weights_load(const Parameters *parameters, WeightsFile file, const char *folder, Error *error);

#endif
