/* preset.h: the configs that are compiled into the binary. */
#ifndef PRETRAIN_CONFIG_PRESET_H
#define PRETRAIN_CONFIG_PRESET_H

#include "util/embedded.h"

/* They are sorted by name, such as bert_tiny.cfg. Past the last one, the name is NULL. The manual page describes each
 * by the comment on its first line. */
EmbeddedFile preset_at(int number);

#endif
