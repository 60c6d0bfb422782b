/* model_folder.h: the config.json of a Hugging Face model folder. */
#ifndef PRETRAIN_FORMATS_MODEL_FOLDER_H
#define PRETRAIN_FORMATS_MODEL_FOLDER_H

#include "config/config.h"

/* The ids are those of [CLS] and [SEP]. */
bool model_folder_write_config(const char *folder, const Config *config, int cls_id, int sep_id, Error *error);

/* Takes the model's keys from the folder. A key that was given stands if the weights allow it, as dropout does, and is
 * refused if it contradicts them. Adapters may be added to a model that has none. `stored` gets the folder's own. */
bool model_folder_adopt_config(const char *folder, Config *config, ModelConfig *stored, Error *error);

#endif
