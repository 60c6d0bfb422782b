/* hub_cache.h: models that Hugging Face's tools have downloaded to this machine. Nothing here uses the network. */
#ifndef PRETRAIN_FORMATS_HUB_CACHE_H
#define PRETRAIN_FORMATS_HUB_CACHE_H

#include "util/error.h"

/* Returns an existing path unchanged, or else the cached snapshot of the main revision of a name such as
 * google-bert/bert-base-uncased. The caller frees it. If it is neither, the error says how to download it. */
char *hub_cache_resolve(const char *path_or_name, Error *error);

#endif
