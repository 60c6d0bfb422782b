/* unsupported.c: a tokenizer that pretrain cannot run. Its entries are enough to train on token ids, and its files are
 * copied unchanged. */
#include <ctype.h>

#include "tokenizer/tokenizer_type.h"
#include "tokenizer/vocab_json.h"

/* Assumes that a word starts with a marker. Byte-level BPE writes a space as U+0120 and a newline as U+010A, and
 * SentencePiece writes a space as U+2581. */
static bool continues_word(const char *token)
{
    return isalnum((uint8_t)*token) || ((*token & 0x80) && strncmp(token, "\u0120", 2) != 0 &&
                                        strncmp(token, "\u010A", 2) != 0 && strncmp(token, "\u2581", 3) != 0);
}

static bool matches_json(const json_t *root)
{
    return json_is_object(json_object_get(json_object_get(root, "model"), "vocab"));
}

static bool read_json(LoadedVocab *loaded, const char *path, const json_t *root, Error *error)
{
    (void)path;
    loaded->copy_files = true;
    return vocab_json_read_entries(loaded, root, error);
}

const TokenizerType unsupported_tokenizer = {
    .special_tokens = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"},
    .continues_word = continues_word,
    .continuation_prefix = "",
    .split = text_split_at_character,
    .matches_json = matches_json,
    .read_json = read_json,
    .tokenizer_class = "BertTokenizer",
};
