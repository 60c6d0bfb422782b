/* vocab_entries.h: a vocabulary as the table of strings that it is, for the code that makes one or searches it. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_ENTRIES_H
#define PRETRAIN_TOKENIZER_VOCAB_ENTRIES_H

#include "tokenizer/string_table.h"
#include "tokenizer/vocab.h"

enum { VOCAB_SPECIAL_COUNT = 5 };

/* In the order of SpecialIds. */
extern const char *const vocab_special_names[VOCAB_SPECIAL_COUNT];

/* Takes over `entries`, also on failure. Fails if a special token is missing. */
Vocab *vocab_create(StringTable entries, bool lower_case, Error *error);
const StringTable *vocab_entries(const Vocab *vocab);
/* Marks it as another kind of tokenizer's, where a word begins with a mark for the space before it. */
void vocab_set_foreign(Vocab *vocab);
bool vocab_is_foreign(const Vocab *vocab);

typedef struct {
    char *bytes; /* NULL for a file that is not carried */
    int64_t size_bytes;
} CarriedFile;

/* Another tool's files, by vocab_tokenizer_files, for a tokenizer that vocab.txt and a casing do not describe. */
CarriedFile *vocab_carried_files(const Vocab *vocab);

#endif
