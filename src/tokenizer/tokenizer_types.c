/* tokenizer_types.c: the table of models, and what they share. */
#include <stdio.h>
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/vocab_internal.h"
#include "util/memory.h"

static const TokenizerType *const types[] = {&wordpiece_tokenizer, &bpe_tokenizer, &unigram_tokenizer};

/* Older files have no model.type. */
static const TokenizerType *type_by_fields(const json_t *model)
{
    if (json_object_get(model, "merges"))
        return &bpe_tokenizer;
    if (json_is_array(json_object_get(model, "vocab")))
        return &unigram_tokenizer;
    return field_is_set(model, "continuing_subword_prefix") ? &wordpiece_tokenizer : NULL;
}

const TokenizerType *tokenizer_type_for_json(const json_t *model)
{
    for (int i = 0; i < COUNT_OF(types); i++)
        if (field_is(model, "type", types[i]->name))
            return types[i];
    return field_is_set(model, "type") ? NULL : type_by_fields(model);
}

Trie tokenizer_type_trie(const Vocab *vocab, const bool *usable)
{
    TrieKey *keys = memory_allocate(vocab_size(vocab), sizeof *keys);
    int32_t count = 0;
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        if (usable[id])
            keys[count++] = (TrieKey){vocab_entry(vocab, id), id};
    const Trie trie = trie_create(keys, count);
    free(keys);
    return trie;
}

void tokenizer_type_write_ids(const Vocab *vocab, json_t *model)
{
    json_t *ids = json_object();
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        if (!(vocab->flags[id] & TOKEN_OUTSIDE_MODEL))
            json_object_set_new(ids, vocab_token(vocab, id), json_integer(id));
    json_object_set_new(model, "vocab", ids);
}

ByteFallback byte_fallback_create(const Vocab *vocab)
{
    ByteFallback fallback;
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        char entry[8];
        snprintf(entry, sizeof entry, "<0x%02X>", byte);
        fallback.ids[byte] = vocab->model.byte_fallback ? vocab_find(vocab, entry) : NO_TOKEN;
    }
    return fallback;
}

bool byte_fallback_covers(const ByteFallback *fallback, Text text)
{
    for (int64_t at = 0; at < text.length; at++)
        if (fallback->ids[(uint8_t)text.bytes[at]] == NO_TOKEN)
            return false;
    return true;
}
