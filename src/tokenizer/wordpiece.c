/* wordpiece.c: the WordPiece model, which splits a word greedily, longest piece first. A word with a part that matches
 * nothing is one unknown token. bert_tokenizer.c does the same faster when the other rules are BERT's. */
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/vocab_internal.h"
#include "tokenizer/words.h"
#include "util/memory.h"

typedef struct {
    const ModelSettings *settings;
    Trie trie;
    int32_t prefix_node; /* TRIE_NONE if no entry continues a word */
} WordPiece;

static void read_json(Vocab *vocab, const json_t *model)
{
    ModelSettings *settings = &vocab->model;
    const char *prefix = field_string(model, "continuing_subword_prefix");
    prefix = prefix ? prefix : "##";
    if (strlen(prefix) < sizeof settings->prefix)
        memcpy(settings->prefix, prefix, strlen(prefix) + 1);
    else
        vocab_refuse_text(vocab, "a continuing_subword_prefix of over %zu bytes", sizeof settings->prefix - 1);
    const json_t *limit = json_object_get(model, "max_input_chars_per_word");
    const double characters = json_is_number(limit) ? json_number_value(limit) : WORD_MAX_CHARACTERS;
    settings->max_word_characters = characters < 0 ? 0 : characters < INT32_MAX ? (int)characters : INT32_MAX;
    settings->unk = vocab_find(vocab, field_string(model, "unk_token"));
}

static void *create(const Vocab *vocab, const bool *usable)
{
    WordPiece *model = memory_allocate(1, sizeof *model);
    *model = (WordPiece){&vocab->model, tokenizer_type_trie(vocab, usable), TRIE_ROOT};
    for (const char *at = vocab->model.prefix; *at && model->prefix_node != TRIE_NONE; at++)
        model->prefix_node = trie_child(&model->trie, model->prefix_node, *at);
    return model;
}

static void destroy(void *state)
{
    WordPiece *model = state;
    trie_destroy(&model->trie);
    free(model);
}

static int64_t encode_word(const void *state, Text word, Piece *pieces, void *scratch)
{
    (void)scratch;
    const WordPiece *model = state;
    int64_t characters = 0, count = 0;
    for (int64_t at = 0; at < word.length; at++)
        characters += !is_utf8_continuation(word.bytes[at]);
    bool known = characters <= model->settings->max_word_characters;
    for (int64_t at = 0, length = 0; known && at < word.length; at += length) {
        const int32_t node = at ? model->prefix_node : TRIE_ROOT;
        const int32_t id =
            node == TRIE_NONE ? TRIE_NONE : trie_longest(&model->trie, node, text_from(word, at), &length);
        pieces[count++] = (Piece){id, (int32_t)at};
        known = id != TRIE_NONE;
    }
    if (!known)
        pieces[0] = (Piece){model->settings->unk, 0};
    return known ? count : 1;
}

const TokenizerType wordpiece_tokenizer = {
    .name = "WordPiece",
    .fields = "type vocab unk_token continuing_subword_prefix max_input_chars_per_word",
    .read_json = read_json,
    .write_json = tokenizer_type_write_ids,
    .create = create,
    .destroy = destroy,
    .encode_word = encode_word,
};
