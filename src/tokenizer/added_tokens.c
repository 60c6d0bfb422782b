/* added_tokens.c: a table of first bytes rules out nearly every position, and a trie decides the rest. */
#include "tokenizer/added_tokens.h"

#include <stdlib.h>

#include "tokenizer/vocab_internal.h"
#include "util/memory.h"

struct AddedTokens {
    const uint8_t *flags; /* by id */
    bool match_special;
    Trie trie;
    int64_t reach;
    /* By a text's first two bytes. Runs of spaces are tokens, so the first byte alone would stop at every word. */
    bool may_start[UINT8_MAX + 1][UINT8_MAX + 1];
};

/* A normalized token is matched as the normalizer would spell it. */
static void collect_keys(const Vocab *vocab, bool normalized, StringTable *texts, TrieKey *keys)
{
    AlignedBuffer buffers[2] = {{0}};
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        if (!(vocab->flags[id] & TOKEN_ADDED) || !(vocab->flags[id] & TOKEN_NORMALIZED) == normalized)
            continue;
        const AlignedText entry = {.text = vocab_entry(vocab, id)};
        const Text text = normalized ? normalizer_apply(vocab->normalizer, entry, buffers).text : entry.text;
        if (text.length > 0 && text.length <= 4 * (int64_t)VOCAB_MAX_ENTRY_BYTES)
            keys[string_table_append(texts, text.bytes, (int)text.length)].value = id;
    }
    for (int32_t i = 0; i < texts->count; i++)
        keys[i].text = (Text){string_table_text(texts, i), string_table_length(texts, i)};
    aligned_buffer_free(&buffers[0]);
    aligned_buffer_free(&buffers[1]);
}

AddedTokens *added_tokens_create(const Vocab *vocab, bool normalized, bool match_special)
{
    AddedTokens *tokens = memory_allocate(1, sizeof *tokens);
    tokens->flags = vocab->flags;
    tokens->match_special = match_special;
    StringTable texts = string_table_create();
    TrieKey *keys = memory_allocate(vocab_size(vocab), sizeof *keys);
    collect_keys(vocab, normalized, &texts, keys);
    bool can_match = false;
    for (const TrieKey *key = keys; key < keys + texts.count; key++) {
        bool *row = tokens->may_start[(uint8_t)key->text.bytes[0]];
        if (key->text.length == 1)
            memset(row, true, sizeof tokens->may_start[0]);
        else
            row[(uint8_t)key->text.bytes[1]] = true;
        can_match |= match_special || !(vocab->flags[key->value] & TOKEN_SPECIAL);
        tokens->reach = max_i64(tokens->reach, pattern_spans_words(key->text) ? key->text.length : 0);
    }
    tokens->trie = trie_create(keys, texts.count);
    free(keys);
    string_table_destroy(&texts);
    if (can_match)
        return tokens;
    added_tokens_destroy(tokens);
    return NULL;
}

void added_tokens_destroy(AddedTokens *tokens)
{
    if (tokens)
        trie_destroy(&tokens->trie);
    free(tokens);
}

int64_t added_tokens_reach(const AddedTokens *tokens)
{
    return tokens ? tokens->reach : 0;
}

/* Returns the id, or NO_TOKEN. */
static int32_t find_longest(const AddedTokens *tokens, Text text, int64_t at, Match *match)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    for (; at < text.length; at++) {
        if (at + 1 < text.length && !tokens->may_start[bytes[at]][bytes[at + 1]])
            continue;
        int64_t length = 0;
        const int32_t id = trie_longest(&tokens->trie, TRIE_ROOT, text_from(text, at), &length);
        *match = (Match){at, at + length};
        if (id != TRIE_NONE)
            return id;
    }
    return NO_TOKEN;
}

static bool is_inside_word(Text text, Match match)
{
    return (match.start > 0 && character_classes(character_before(text.bytes + match.start).code) & CLASS_WORD) ||
           (match.end < text.length && character_classes(character_at(text.bytes + match.end).code) & CLASS_WORD);
}

bool added_tokens_next(const AddedTokens *tokens, AddedTokenSearch *search)
{
    const Text text = search->text;
    const int64_t taken = search->taken;
    for (Match match; tokens && (search->id = find_longest(tokens, text, search->searched, &match)) != NO_TOKEN;) {
        const int flags = tokens->flags[search->id];
        search->searched = match.end;
        if ((flags & TOKEN_SPECIAL && !tokens->match_special) ||
            (flags & TOKEN_SINGLE_WORD && is_inside_word(text, match)))
            continue;
        search->start = max_i64(match.start, taken);
        if (flags & TOKEN_LSTRIP)
            search->start = taken + whitespace_start(text_from(text, taken), search->start - taken);
        if (flags & TOKEN_RSTRIP)
            match.end = search->whitespace_end = whitespace_end(text, max_i64(match.end, search->whitespace_end));
        search->before = (Match){taken, search->start};
        search->start = min_i64(search->start, match.start);
        search->taken = match.end;
        return true;
    }
    search->before = (Match){taken, text.length};
    return false;
}
