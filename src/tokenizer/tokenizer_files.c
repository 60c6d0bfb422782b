/* tokenizer_files.c: files are known by name, since a model's folder holds much else. */
#include "tokenizer/tokenizer_files.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "util/file.h"
#include "util/folder.h"
#include "util/memory.h"

static const char *const patterns[] = {
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "bpe.codes",
    "entity_vocab.json",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spiece.model",
    "spm.model",
    "tokenizer.model",
    "tokenization_*.py", /* the code that an auto_map names */
};

bool tokenizer_files_match(const char *name)
{
    for (int i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static void adopt(TokenizerFiles *files, const char *name, char *bytes, int64_t size_bytes)
{
    files->files = memory_resize(files->files, files->count + 1, sizeof *files->files);
    files->files[files->count++] = (TokenizerFile){memory_format("%s", name), bytes, size_bytes};
}

static bool read_one(TokenizerFiles *files, const char *folder, const char *name, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    const bool absent = !file_exists(path) || file_is_folder(path);
    int64_t size_bytes = 0;
    char *bytes = absent ? NULL : file_read(path, TOKENIZER_MAX_FILE_BYTES, &size_bytes, error);
    if (bytes)
        adopt(files, name, bytes, size_bytes);
    free(path);
    return absent || bytes;
}

bool tokenizer_files_read_folder(TokenizerFiles *files, const char *folder, Error *error)
{
    PathList names = {0};
    bool ok = folder_list(folder, &names, error);
    for (int i = 0; ok && i < names.count; i++)
        ok = !tokenizer_files_match(names.paths[i]) || read_one(files, folder, names.paths[i], error);
    path_list_free(&names);
    return ok;
}

void tokenizer_files_add(TokenizerFiles *files, const char *name, Text contents)
{
    if (!tokenizer_files_find(files, name))
        adopt(files, name, memcpy(memory_allocate(contents.length + 1, 1), contents.bytes, (size_t)contents.length),
              contents.length);
}

void tokenizer_files_free(TokenizerFiles *files)
{
    for (int i = 0; i < files->count; i++) {
        free(files->files[i].name);
        free(files->files[i].bytes);
    }
    free(files->files);
}

const TokenizerFile *tokenizer_files_find(const TokenizerFiles *files, const char *name)
{
    for (int i = 0; i < files->count; i++)
        if (strcmp(files->files[i].name, name) == 0)
            return &files->files[i];
    return NULL;
}
