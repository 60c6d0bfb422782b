/* vocab.c: a vocabulary in memory. */
#include "tokenizer/vocab_entries.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "util/memory.h"

const char *const vocab_special_names[VOCAB_SPECIAL_COUNT] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
const char *const vocab_tokenizer_files[VOCAB_TOKENIZER_FILES] = {"tokenizer_config.json", "tokenizer.json",
                                                                  "added_tokens.json", "special_tokens_map.json"};

struct Vocab {
    StringTable entries;
    SpecialIds special;
    bool lower_case, is_foreign;
    CarriedFile *carried;
};

Vocab *vocab_create(StringTable entries, bool lower_case, Error *error)
{
    int32_t ids[VOCAB_SPECIAL_COUNT];
    for (int i = 0; i < VOCAB_SPECIAL_COUNT; i++) {
        ids[i] = string_table_find(&entries, vocab_special_names[i], (int)strlen(vocab_special_names[i]));
        if (ids[i] < 0) {
            error_write(error, ERROR_INPUT,
                        "none of its %d entries is %s; a BERT vocabulary has one entry a line, among them [PAD], "
                        "[UNK], [CLS], [SEP] and [MASK]",
                        entries.count, vocab_special_names[i]);
            string_table_destroy(&entries);
            return NULL;
        }
    }
    Vocab *vocab = memory_allocate(1, sizeof *vocab);
    *vocab = (Vocab){entries,
                     {ids[0], ids[1], ids[2], ids[3], ids[4]},
                     lower_case,
                     false,
                     memory_allocate(VOCAB_TOKENIZER_FILES, sizeof(CarriedFile))};
    return vocab;
}

void vocab_free(Vocab *vocab)
{
    if (!vocab)
        return;
    string_table_destroy(&vocab->entries);
    for (int i = 0; i < VOCAB_TOKENIZER_FILES; i++)
        free(vocab->carried[i].bytes);
    free(vocab->carried);
    free(vocab);
}

CarriedFile *vocab_carried_files(const Vocab *vocab)
{
    return vocab->carried;
}

const StringTable *vocab_entries(const Vocab *vocab)
{
    return &vocab->entries;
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

void vocab_set_foreign(Vocab *vocab)
{
    vocab->is_foreign = true;
}

bool vocab_is_foreign(const Vocab *vocab)
{
    return vocab->is_foreign;
}

bool vocab_check_reads_text(const Vocab *vocab, Error *error)
{
    return !vocab->is_foreign ||
           error_set(error, ERROR_INPUT,
                     "the model's tokenizer is not WordPiece, so pretrain cannot apply it to text; tokenize with "
                     "transformers, and give JSON Lines of input_ids to `pretrain prepare --vocab MODEL` (for fill and "
                     "embed, use transformers)");
}

bool vocab_continues_word(const Vocab *vocab, int32_t id)
{
    const char *token = vocab_token(vocab, id);
    /* Byte-level BPE writes a space and a line's end as the first two, and SentencePiece a space as the third. */
    if (vocab->is_foreign)
        return isalnum((uint8_t)*token) || ((*token & 0x80) && strncmp(token, "\u0120", 2) != 0 &&
                                            strncmp(token, "\u010A", 2) != 0 && strncmp(token, "\u2581", 3) != 0);
    return token[0] == '#' && token[1] == '#' && token[2] != '\0';
}

const char *vocab_token_text(const Vocab *vocab, int32_t id)
{
    return vocab_token(vocab, id) + (!vocab->is_foreign && vocab_continues_word(vocab, id) ? 2 : 0);
}

bool vocab_lower_case(const Vocab *vocab)
{
    return vocab->lower_case;
}

uint64_t vocab_fingerprint(const Vocab *vocab)
{
    assert(vocab->entries.text);
    return XXH64(vocab->entries.text, vocab->entries.starts[vocab->entries.count], vocab->lower_case);
}
