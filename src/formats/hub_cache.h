/* hub_cache.h: models that Hugging Face's tools have downloaded to this machine. Nothing here uses the network. */
#ifndef PRETRAIN_FORMATS_HUB_CACHE_H
#define PRETRAIN_FORMATS_HUB_CACHE_H

#include "util/error.h"

/* A path that exists, as it is; or else the cached main revision of a name such as google-bert/bert-base-uncased. The
 * caller frees it. NULL, with how to download it, if it is neither. */
char *hub_cache_resolve(const char *path_or_name, Error *error);

#endif
