/* tokenizer.c: finds special tokens in a prompt, and leaves the rest to the vocabulary's TokenizerType. */
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

#include "tokenizer/vocab_internal.h"
#include "util/memory.h"

struct Tokenizer {
    const Vocab *vocab;
    const TokenizerType *type;
    void *state;
    bool starts_special[UINT8_MAX + 1]; /* by a text's first byte */
};

Tokenizer *tokenizer_create(const Vocab *vocab)
{
    const TokenizerType *type = vocab->type;
    Tokenizer *tokenizer = memory_allocate(1, sizeof *tokenizer);
    *tokenizer = (Tokenizer){.vocab = vocab, .type = type, .state = type->create ? type->create(vocab) : NULL};
    for (int role = 0; role < ROLE_COUNT; role++)
        tokenizer->starts_special[(uint8_t)type->special_tokens[role][0]] = true;
    return tokenizer;
}

void tokenizer_destroy(Tokenizer *tokenizer)
{
    if (tokenizer && tokenizer->state)
        tokenizer->type->destroy(tokenizer->state);
    free(tokenizer);
}

int64_t tokenizer_encode(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    return tokenizer->type->encode(tokenizer->state, text, ids, invalid_bytes);
}

/* The length of the special token that `text` starts with, or 0. */
static int special_length(const TokenizerType *type, Text text)
{
    for (int role = 0; role < ROLE_COUNT; role++) {
        const Text token = text_of(type->special_tokens[role]);
        if (text_starts_with(text, token.bytes, token.length))
            return (int)token.length;
    }
    return 0;
}

int64_t tokenizer_encode_prompt(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    int64_t count = 0, start = 0;
    for (int64_t at = 0; at < text.length; at++) {
        const int size = tokenizer->starts_special[(uint8_t)text.bytes[at]]
                             ? special_length(tokenizer->type, text_from(text, at))
                             : 0;
        if (size == 0)
            continue;
        count += tokenizer_encode(tokenizer, (Text){text.bytes + start, at - start}, ids + count, invalid_bytes);
        ids[count++] = string_table_find(&tokenizer->vocab->entries, text.bytes + at, size);
        start = at + size;
    }
    const Text rest = {text.bytes + start, text.length - start};
    return count + tokenizer_encode(tokenizer, rest, ids + count, invalid_bytes);
}

TextSplitter *tokenizer_splitter(const Tokenizer *tokenizer)
{
    return tokenizer->type->split;
}
