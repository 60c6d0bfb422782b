/* vocab_json.h: parses the parts of Hugging Face's tokenizer files that all types of tokenizer share. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_JSON_H
#define PRETRAIN_TOKENIZER_VOCAB_JSON_H

#include "tokenizer/vocab_internal.h"

enum { VOCAB_MAX_ENTRY_BYTES = 1024 };

/* What has been read from a tokenizer's files so far. */
struct LoadedVocab {
    const TokenizerType *type;
    StringTable entries;
    Blob model;
    StringTable vocab_txt; /* of a vocab.txt beside tokenizer.json, whose repeated lines are gaps in the JSON's ids */
    Casing casing;
    bool from_folder;
    bool copy_files; /* it has added tokens or rules that pretrain does not follow, so its files must be kept */
};

/* Fails if there are too many entries, or this one could not be a line of a vocab.txt. */
bool vocab_add_entry(StringTable *entries, Text entry, Error *error);

bool vocab_json_has_string(const json_t *object, const char *key, const char *expected);

/* These take the contents of a tokenizer.json. */

/* Reads model.vocab and added_tokens. The message does not name the file. */
bool vocab_json_read_entries(LoadedVocab *loaded, const json_t *root, Error *error);
/* For a type that does not match added tokens inside text: warns if model.vocab lacks any of them. */
void vocab_json_check_added_tokens(LoadedVocab *loaded, const char *path, const json_t *root);
/* Reads the casing, and warns about settings that are not followed. */
void vocab_json_read_normalizer(LoadedVocab *loaded, const char *path, const json_t *root);

/* These take the contents of tokenizer_config.json and added_tokens.json. */
bool vocab_json_read_config(LoadedVocab *loaded, const char *path, json_t *root, Error *error);
bool vocab_json_read_added_tokens(LoadedVocab *loaded, const char *path, json_t *root, Error *error);

#endif
