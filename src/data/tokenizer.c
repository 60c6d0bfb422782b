/* tokenizer.c: WordPiece, longest piece first. Most words are entries themselves and cost one hash lookup. */
#include "data/tokenizer.h"

#include <stdlib.h>

#include "data/vocab_entries.h"
#include "data/words.h"
#include "util/memory.h"

enum { PREFIX_BYTES = 2 /* "##" */ };

struct Tokenizer {
    const StringTable *entries;
    int32_t unk;
    bool lower_case;
    /* The longest piece in bytes, by whether it continues a word and by its first two bytes. This keeps scripts that
     * the vocabulary spells letter by letter from trying every length. */
    uint16_t longest[2][1 << 16];
};

static int first_two_bytes(const char *text)
{
    return (uint8_t)text[0] << 8 | (uint8_t)text[1];
}

Tokenizer *tokenizer_create(const Vocab *vocab)
{
    Tokenizer *tokenizer = memory_allocate(1, sizeof *tokenizer);
    tokenizer->entries = vocab_entries(vocab);
    tokenizer->unk = vocab_special_ids(vocab).unk;
    tokenizer->lower_case = vocab_lower_case(vocab);
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        const bool continues = vocab_continues_word(vocab, id);
        const int skip = continues ? PREFIX_BYTES : 0, length = string_table_length(tokenizer->entries, id) - skip;
        if (length < 2)
            continue;
        uint16_t *longest = &tokenizer->longest[continues][first_two_bytes(vocab_token(vocab, id) + skip)];
        *longest = (uint16_t)max_i64(*longest, length);
    }
    return tokenizer;
}

void tokenizer_destroy(Tokenizer *tokenizer)
{
    free(tokenizer);
}

/* Returns the number of pieces, or 0 if a part of the word matches none. */
static int split_word(const Tokenizer *tokenizer, const Word *word, int32_t *ids)
{
    /* Each piece gets its "##" by overwriting the bytes before it, which are no longer needed. */
    char buffer[PREFIX_BYTES + sizeof word->text], *text = buffer + PREFIX_BYTES;
    memcpy(text, word->text, (size_t)word->length);
    text[word->length] = '\0';
    int count = 0;
    for (int start = 0, end; start < word->length; start = end) {
        const int skip = start ? PREFIX_BYTES : 0;
        text[start - 1] = text[start - 2] = '#';
        const int longest = tokenizer->longest[start > 0][first_two_bytes(text + start)];
        int32_t id = -1;
        for (end = (int)min_i64(word->length, start + max_i64(longest, 1)); end > start; end--) {
            if (!is_utf8_continuation(text[end]))
                id = string_table_find(tokenizer->entries, text + start - skip, end - start + skip);
            if (id >= 0)
                break;
        }
        if (id < 0)
            return 0;
        ids[count++] = id;
    }
    return count;
}

int64_t tokenizer_encode(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    WordScanner scanner = words_start(text, tokenizer->lower_case);
    int64_t count = 0;
    for (Word word; words_next(&scanner, &word);) {
        const int32_t whole =
            word.too_long ? tokenizer->unk : string_table_find(tokenizer->entries, word.text, word.length);
        const int pieces = whole >= 0 ? 0 : split_word(tokenizer, &word, ids + count);
        if (pieces > 0)
            count += pieces;
        else
            ids[count++] = whole >= 0 ? whole : tokenizer->unk;
    }
    *invalid_bytes += scanner.invalid_bytes;
    return count;
}

/* The length of the special token that `text` starts with, or 0. */
static int special_length(const char *text, int64_t length)
{
    for (int i = 0; i < VOCAB_SPECIAL_COUNT; i++) {
        const size_t size = strlen(vocab_special_names[i]);
        if ((int64_t)size <= length && memcmp(text, vocab_special_names[i], size) == 0)
            return (int)size;
    }
    return 0;
}

int64_t tokenizer_encode_prompt(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    int64_t count = 0, start = 0;
    for (int64_t at = 0; at < text.length; at++) {
        const int size = text.bytes[at] == '[' ? special_length(text.bytes + at, text.length - at) : 0;
        if (size == 0)
            continue;
        count += tokenizer_encode(tokenizer, (Text){text.bytes + start, at - start}, ids + count, invalid_bytes);
        ids[count++] = string_table_find(tokenizer->entries, text.bytes + at, size);
        start = at + size;
    }
    const Text rest = {text.bytes + start, text.length - start};
    return count + tokenizer_encode(tokenizer, rest, ids + count, invalid_bytes);
}
