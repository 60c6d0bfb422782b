/* tokenizer_types.c: the table of tokenizers. */
#include "tokenizer/tokenizer_type.h"

extern const TokenizerType wordpiece_tokenizer;

static const TokenizerType *const types[] = {
    &wordpiece_tokenizer,
};

const TokenizerType *tokenizer_type_default(void)
{
    return types[0];
}

const TokenizerType *tokenizer_type_for_json(const json_t *root)
{
    for (int i = 0; i < COUNT_OF(types); i++)
        if (types[i]->matches_json(root))
            return types[i];
    return NULL;
}
