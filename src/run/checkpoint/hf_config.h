/* hf_config.h: the config.json of a Hugging Face model folder. */
#ifndef PRETRAIN_RUN_CHECKPOINT_HF_CONFIG_H
#define PRETRAIN_RUN_CHECKPOINT_HF_CONFIG_H

#include "config/config.h"

/* The ids are those of [CLS] and [SEP]. */
bool hf_config_write(const char *folder, const Config *config, int cls_id, int sep_id, Error *error);
/* Gives a config in which only the model's keys mean anything. */
bool hf_config_read(const char *folder, Config *stored, Error *error);

#endif
