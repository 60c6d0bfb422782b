/* vocab_internal.h: the inside of a Vocab, for the code that builds, searches or saves one. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_INTERNAL_H
#define PRETRAIN_TOKENIZER_VOCAB_INTERNAL_H

#include "tokenizer/string_table.h"
#include "tokenizer/tokenizer_type.h"

typedef struct {
    char *bytes; /* owned; NULL if absent */
    int64_t size_bytes;
} Blob;

struct Vocab {
    const TokenizerType *type;
    StringTable entries;
    Blob model; /* whatever else decides the ids, such as BPE's merges, in a form of the type's choosing */
    SpecialIds special;
    bool lower_case;
    Blob copied_files[VOCAB_TOKENIZER_FILES]; /* in the order of vocab_tokenizer_files; saved unchanged */
};

/* Takes ownership of `entries` and `model`, also on failure. Fails if a special token is missing. */
Vocab *vocab_create(const TokenizerType *type, StringTable entries, Blob model, bool lower_case, Error *error);

#endif
