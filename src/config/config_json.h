/* config_json.h: Hugging Face's config.json and Google's bert_config.json, for config_file.c. */
#ifndef PRETRAIN_CONFIG_CONFIG_JSON_H
#define PRETRAIN_CONFIG_CONFIG_JSON_H

#include "config/config.h"

/* With `model_only`, only model keys are read: a member named like one of our training keys is ignored. */
bool config_parse_json(Config *config, const char *name, const char *text, bool model_only, Error *error);

#endif
