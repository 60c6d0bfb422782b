/* vocab.c: a vocabulary in memory. */
#include "tokenizer/vocab_internal.h"

#include <assert.h>
#include <stdlib.h>

#include "util/memory.h"

const char *const vocab_tokenizer_files[VOCAB_TOKENIZER_FILES] = {"tokenizer_config.json", "tokenizer.json",
                                                                  "added_tokens.json", "special_tokens_map.json"};

Vocab *vocab_create(const TokenizerType *type, StringTable entries, Blob model, bool lower_case, Error *error)
{
    Vocab *vocab = memory_allocate(1, sizeof *vocab);
    *vocab = (Vocab){.type = type, .entries = entries, .model = model, .lower_case = lower_case};
    const char *const *names = type->special_tokens;
    int32_t ids[ROLE_COUNT];
    for (int role = 0; role < ROLE_COUNT; role++) {
        ids[role] = string_table_find(&entries, names[role], (int)strlen(names[role]));
        if (ids[role] < 0) {
            error_write(
                error, ERROR_INPUT,
                "none of its %d entries is %s; a vocabulary has one entry a line, among them %s, %s, %s, %s and %s",
                entries.count, names[role], names[ROLE_PAD], names[ROLE_UNK], names[ROLE_CLS], names[ROLE_SEP],
                names[ROLE_MASK]);
            vocab_free(vocab);
            return NULL;
        }
    }
    vocab->special = (SpecialIds){ids[ROLE_PAD], ids[ROLE_UNK], ids[ROLE_CLS], ids[ROLE_SEP], ids[ROLE_MASK]};
    return vocab;
}

void vocab_free(Vocab *vocab)
{
    if (!vocab)
        return;
    string_table_destroy(&vocab->entries);
    free(vocab->model.bytes);
    for (int i = 0; i < VOCAB_TOKENIZER_FILES; i++)
        free(vocab->copied_files[i].bytes);
    free(vocab);
}

int32_t vocab_size(const Vocab *vocab)
{
    return vocab->entries.count;
}

const char *vocab_token(const Vocab *vocab, int32_t id)
{
    return string_table_text(&vocab->entries, id);
}

SpecialIds vocab_special_ids(const Vocab *vocab)
{
    return vocab->special;
}

bool vocab_is_special(const Vocab *vocab, int32_t id)
{
    const SpecialIds special = vocab->special;
    return id == special.pad || id == special.unk || id == special.cls || id == special.sep || id == special.mask;
}

bool vocab_check_reads_text(const Vocab *vocab, Error *error)
{
    return vocab->type->encode ||
           error_set(error, ERROR_INPUT,
                     "the model's tokenizer is not WordPiece, so pretrain cannot apply it to text; tokenize with "
                     "transformers, and give JSON Lines of input_ids to `pretrain prepare --vocab MODEL` (for fill and "
                     "embed, use transformers)");
}

bool vocab_continues_word(const Vocab *vocab, int32_t id)
{
    return vocab->type->continues_word(vocab_token(vocab, id));
}

const char *vocab_token_text(const Vocab *vocab, int32_t id)
{
    return vocab_token(vocab, id) + (vocab_continues_word(vocab, id) ? strlen(vocab->type->continuation_prefix) : 0);
}

bool vocab_lower_case(const Vocab *vocab)
{
    return vocab->lower_case;
}

uint64_t vocab_fingerprint(const Vocab *vocab)
{
    assert(vocab->entries.text);
    const uint64_t hash = XXH64(vocab->entries.text, vocab->entries.starts[vocab->entries.count], vocab->lower_case);
    return vocab->model.bytes ? XXH64(vocab->model.bytes, (size_t)vocab->model.size_bytes, hash) : hash;
}

bool vocab_starts_with(const Vocab *vocab, const Vocab *other)
{
    const Blob model = vocab->model;
    if (vocab->type != other->type || vocab_size(vocab) < vocab_size(other) ||
        model.size_bytes != other->model.size_bytes ||
        (model.bytes && memcmp(model.bytes, other->model.bytes, (size_t)model.size_bytes) != 0))
        return false;
    for (int32_t id = 0; id < vocab_size(other); id++)
        if (strcmp(vocab_token(vocab, id), vocab_token(other, id)) != 0)
            return false;
    return true;
}

bool vocab_owns_file(const char *name)
{
    for (int i = 0; i < VOCAB_TOKENIZER_FILES; i++)
        if (strcmp(name, vocab_tokenizer_files[i]) == 0)
            return true;
    return strcmp(name, "vocab.txt") == 0;
}
