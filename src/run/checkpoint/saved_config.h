/* saved_config.h: config.cfg, the settings that a run writes to its folder at each start. */
#ifndef PRETRAIN_RUN_CHECKPOINT_SAVED_CONFIG_H
#define PRETRAIN_RUN_CHECKPOINT_SAVED_CONFIG_H

#include "config/config.h"

#define SAVED_CONFIG_NAME "config.cfg"

/* Whether the folder has a config.cfg that a run wrote, edited since or not. */
bool saved_config_exists(const char *folder);
/* Reads it as config_load does. */
bool saved_config_load(const char *folder, Config *config, Error *error);
/* One that the user may have edited is set aside first. */
bool saved_config_write(const char *folder, const Config *config, Error *error);

#endif
