/* resize.h: fitting a pretrained model's tables to a run with more tokens or more positions. */
#ifndef PRETRAIN_RUN_CHECKPOINT_RESIZE_H
#define PRETRAIN_RUN_CHECKPOINT_RESIZE_H

#include "config/model_config.h"
#include "model/parameters.h"

typedef struct {
    const ModelConfig *stored;
    int known_tokens; /* the first entries of the run's vocabulary, which the stored model has trained */
} Resize;

/* How many of the first rows of one of the run's tensors come from the stored one. */
int32_t resize_kept_rows(Resize resize, const Tensor *tensor);
/* Fills the other rows. A new token takes the mean of the known ones, and new positions repeat the old ones in order.
 */
void resize_fill(Resize resize, const Tensor *tensor, float *values);

#endif
