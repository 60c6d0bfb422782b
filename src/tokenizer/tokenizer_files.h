/* tokenizer_files.h: the files of a tokenizer, kept in memory so that shards and checkpoints can carry them unchanged.
 */
#ifndef PRETRAIN_TOKENIZER_TOKENIZER_FILES_H
#define PRETRAIN_TOKENIZER_TOKENIZER_FILES_H

#include "util/error.h"
#include "util/text.h"

enum { TOKENIZER_MAX_FILE_BYTES = 128 << 20 };

typedef struct {
    char *name, *bytes;
    int64_t size_bytes;
} TokenizerFile;

/* Starts zeroed. */
typedef struct {
    TokenizerFile *files;
    int count;
} TokenizerFiles;

/* Whether a tokenizer of transformers may read a file of this name. */
bool tokenizer_files_match(const char *name);

/* Adds all such files of a folder. */
bool tokenizer_files_read_folder(TokenizerFiles *files, const char *folder, Error *error);
/* Copies the contents. Does nothing if there is a file of that name already. */
void tokenizer_files_add(TokenizerFiles *files, const char *name, Text contents);
void tokenizer_files_free(TokenizerFiles *files);

/* NULL if it is absent. */
const TokenizerFile *tokenizer_files_find(const TokenizerFiles *files, const char *name);

#endif
