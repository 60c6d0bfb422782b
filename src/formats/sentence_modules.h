/* sentence_modules.h: the files that make a Hugging Face folder a sentence-transformers model: its list of modules, its
 * settings, and a folder for each module after the encoder. They are held in memory, so the model may be moved away. */
#ifndef PRETRAIN_FORMATS_SENTENCE_MODULES_H
#define PRETRAIN_FORMATS_SENTENCE_MODULES_H

#include <stdint.h>

#include "util/error.h"

typedef struct {
    char *name; /* relative to the model's folder */
    char *bytes;
    int64_t size_bytes;
} SentenceFile;

/* Starts zeroed, and stays empty for any other model. */
typedef struct {
    SentenceFile *files;
    int count;
} SentenceModules;

/* Free the modules whatever the result. */
bool sentence_modules_read(SentenceModules *modules, const char *folder, Error *error);
void sentence_modules_free(SentenceModules *modules);

bool sentence_modules_write(const SentenceModules *modules, const char *folder, Error *error);
/* Whether a name in a model's folder is one of these files, or a module's folder. */
bool sentence_modules_own_name(const char *name);

#endif
