/* tokenizer.c: WordPiece, longest piece first. Most words are short entries themselves, and a table that holds those in
 * its slots answers for them from one cache line. */
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

#include "tokenizer/vocab_entries.h"
#include "tokenizer/words.h"
#include "util/memory.h"

enum { PREFIX_BYTES = 2 /* "##" */, SHORT_ENTRY_BYTES = 12, MAX_SHORT_BITS = 18, WORDS_AHEAD = 32 };

/* Zero in an empty slot. */
typedef struct {
    uint64_t head;
    uint32_t rest;
    int32_t id;
} ShortEntry;

struct Tokenizer {
    const StringTable *entries;
    ShortEntry *short_entries; /* at most half full; what finds no room is found in `entries` */
    int short_bits;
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

static inline uint64_t first_short_slot(const Tokenizer *tokenizer, Chunk word)
{
    const uint64_t mixed = ((ChunkHalves)word)[0] + ((ChunkHalves)word)[1] * 0xC2B2AE3D27D4EB4Full;
    return mixed * 0x9E3779B97F4A7C15ull >> (64 - tokenizer->short_bits);
}

/* The slot that holds the word, or the empty one where it belongs. */
static inline ShortEntry *short_slot(const Tokenizer *tokenizer, Chunk word)
{
    const uint64_t head = ((ChunkHalves)word)[0], rest = ((ChunkHalves)word)[1];
    for (uint64_t at = first_short_slot(tokenizer, word);; at++) {
        ShortEntry *slot = &tokenizer->short_entries[at & ((1u << tokenizer->short_bits) - 1)];
        if (((slot->head ^ head) | (slot->rest ^ rest)) == 0 || slot->head == 0)
            return slot;
    }
}

/* Vocabularies list common words first, so those get the slots that are tried first. */
static void fill_short_entries(Tokenizer *tokenizer, const Vocab *vocab)
{
    tokenizer->short_bits = 1;
    while (tokenizer->short_bits < MAX_SHORT_BITS && 1 << tokenizer->short_bits < 2 * vocab_size(vocab))
        tokenizer->short_bits++;
    tokenizer->short_entries = memory_allocate(1 << tokenizer->short_bits, sizeof(ShortEntry));
    for (int32_t id = 0; id < min_i64(vocab_size(vocab), 1 << (tokenizer->short_bits - 1)); id++) {
        const char *text = vocab_token(vocab, id);
        const int length = string_table_length(tokenizer->entries, id);
        if (length == 0 || length > SHORT_ENTRY_BYTES || vocab_continues_word(vocab, id))
            continue;
        ChunkHalves word = {0, 0};
        memcpy(&word, text, (size_t)length);
        *short_slot(tokenizer, (Chunk)word) =
            (ShortEntry){word[0], (uint32_t)word[1], string_table_find(tokenizer->entries, text, length)};
    }
}

Tokenizer *tokenizer_create(const Vocab *vocab)
{
    Tokenizer *tokenizer = memory_allocate(1, sizeof *tokenizer);
    tokenizer->entries = vocab_entries(vocab);
    tokenizer->unk = vocab_special_ids(vocab).unk;
    tokenizer->lower_case = vocab_lower_case(vocab);
    fill_short_entries(tokenizer, vocab);
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        const bool continues = vocab_continues_word(vocab, id) && *vocab_token(vocab, id) == '#';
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
    if (tokenizer)
        free(tokenizer->short_entries);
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

static int encode_word(const Tokenizer *tokenizer, const Word *word, int32_t *ids)
{
    ids[0] = word->too_long ? tokenizer->unk : string_table_find(tokenizer->entries, word->text, word->length);
    const int pieces = ids[0] >= 0 ? 1 : split_word(tokenizer, word, ids);
    if (pieces == 0)
        ids[0] = tokenizer->unk;
    return pieces ? pieces : 1;
}

static int encode_short_word(const Tokenizer *tokenizer, const ShortWord *short_word, int32_t *ids)
{
    const ShortEntry *entry = short_slot(tokenizer, short_word->bytes);
    ids[0] = entry->id;
    if (entry->head)
        return 1;
    Word word;
    memcpy(word.text, &short_word->bytes, sizeof short_word->bytes);
    word.length = short_word->length;
    word.too_long = false;
    return encode_word(tokenizer, &word, ids);
}

int64_t tokenizer_encode(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    WordScanner scanner = words_start(text, tokenizer->lower_case);
    int64_t count = 0;
    for (;;) {
        /* Waiting for a slot would take longer than all the rest, so many are fetched at once. */
        ShortWord ahead[WORDS_AHEAD];
        int found = 0;
        for (; found < WORDS_AHEAD && (ahead[found] = words_peek_short(&scanner)).length > 0; found++) {
            __builtin_prefetch(&tokenizer->short_entries[first_short_slot(tokenizer, ahead[found].bytes)]);
            scanner.at += ahead[found].span;
        }
        for (int i = 0; i < found; i++)
            count += encode_short_word(tokenizer, &ahead[i], ids + count);
        if (found == WORDS_AHEAD)
            continue;
        Word word;
        if (!words_next(&scanner, &word))
            break;
        count += encode_word(tokenizer, &word, ids + count);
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

TextSplitter *tokenizer_splitter(const Tokenizer *tokenizer)
{
    (void)tokenizer;
    return words_find_cut;
}
