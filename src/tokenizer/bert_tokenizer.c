/* bert_tokenizer.c: words.c normalizes and pre-tokenizes, and this file splits each word greedily, longest piece first.
 * Most words are short entries themselves. Those are stored inside the slots of a hash table, so looking one up touches
 * one cache line. */
#include "tokenizer/bert_tokenizer.h"

#include <ctype.h>
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/vocab_internal.h"
#include "tokenizer/words.h"
#include "util/memory.h"

enum { PREFIX_BYTES = 2 /* "##" */, SHORT_ENTRY_BYTES = 12, MAX_SHORT_BITS = 18, WORDS_AHEAD = 32 };

/* Zero in an empty slot. */
typedef struct {
    uint64_t head;
    uint32_t rest;
    int32_t id;
} ShortEntry;

struct BertTokenizer {
    const StringTable *entries;
    ShortEntry *short_entries; /* at most half full; an entry that does not fit is looked up in `entries` */
    int short_bits;
    int32_t unk;
    bool lower_case;
    /* The longest piece in bytes, by whether it continues a word and by its first two bytes. It saves trying every
     * length in scripts that the vocabulary spells letter by letter. */
    uint16_t longest[2][1 << 16];
};

static int first_two_bytes(const char *text)
{
    return (uint8_t)text[0] << 8 | (uint8_t)text[1];
}

static inline uint64_t first_short_slot(const BertTokenizer *model, Chunk word)
{
    const uint64_t mixed = ((ChunkHalves)word)[0] + ((ChunkHalves)word)[1] * 0xC2B2AE3D27D4EB4Full;
    return mixed * 0x9E3779B97F4A7C15ull >> (64 - model->short_bits);
}

/* The slot that holds the word, or the empty one where it belongs. */
static inline ShortEntry *short_slot(const BertTokenizer *model, Chunk word)
{
    const uint64_t head = ((ChunkHalves)word)[0], rest = ((ChunkHalves)word)[1];
    for (uint64_t at = first_short_slot(model, word);; at++) {
        ShortEntry *slot = &model->short_entries[at & ((1u << model->short_bits) - 1)];
        if (((slot->head ^ head) | (slot->rest ^ rest)) == 0 || slot->head == 0)
            return slot;
    }
}

/* Vocabularies list common words first, so those get the slots that are tried first. */
static void fill_short_entries(BertTokenizer *model, const Vocab *vocab)
{
    model->short_bits = 1;
    while (model->short_bits < MAX_SHORT_BITS && 1 << model->short_bits < 2 * vocab_size(vocab))
        model->short_bits++;
    model->short_entries = memory_allocate(1 << model->short_bits, sizeof(ShortEntry));
    for (int32_t id = 0; id < min_i64(vocab_size(vocab), 1 << (model->short_bits - 1)); id++) {
        const char *text = vocab_token(vocab, id);
        const int length = string_table_length(model->entries, id);
        if (length == 0 || length > SHORT_ENTRY_BYTES || vocab_continues_word(vocab, id))
            continue;
        ChunkHalves word = {0, 0};
        memcpy(&word, text, (size_t)length);
        *short_slot(model, (Chunk)word) =
            (ShortEntry){word[0], (uint32_t)word[1], string_table_find(model->entries, text, length)};
    }
}

BertTokenizer *bert_tokenizer_create(const Vocab *vocab)
{
    BertTokenizer *model = memory_allocate(1, sizeof *model);
    model->entries = &vocab->entries;
    model->unk = vocab_special_ids(vocab).unk;
    model->lower_case = vocab_lower_case(vocab);
    fill_short_entries(model, vocab);
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        const bool continues = vocab_continues_word(vocab, id);
        const int skip = continues ? PREFIX_BYTES : 0, length = string_table_length(model->entries, id) - skip;
        if (length < 2)
            continue;
        uint16_t *longest = &model->longest[continues][first_two_bytes(vocab_token(vocab, id) + skip)];
        *longest = (uint16_t)max_i64(*longest, length);
    }
    return model;
}

void bert_tokenizer_destroy(BertTokenizer *model)
{
    if (model)
        free(model->short_entries);
    free(model);
}

/* Returns the number of pieces, or 0 if a part of the word matches none. */
static int split_word(const BertTokenizer *model, const Word *word, int32_t *ids)
{
    /* Each piece gets its "##" by overwriting the bytes before it, which are no longer needed. */
    char buffer[PREFIX_BYTES + sizeof word->text], *text = buffer + PREFIX_BYTES;
    memcpy(text, word->text, (size_t)word->length);
    text[word->length] = '\0';
    int count = 0;
    for (int start = 0, end; start < word->length; start = end) {
        const int skip = start ? PREFIX_BYTES : 0;
        text[start - 1] = text[start - 2] = '#';
        const int longest = model->longest[start > 0][first_two_bytes(text + start)];
        int32_t id = -1;
        for (end = (int)min_i64(word->length, start + max_i64(longest, 1)); end > start; end--) {
            if (!is_utf8_continuation(text[end]))
                id = string_table_find(model->entries, text + start - skip, end - start + skip);
            if (id >= 0)
                break;
        }
        if (id < 0)
            return 0;
        ids[count++] = id;
    }
    return count;
}

static int encode_word(const BertTokenizer *model, const Word *word, int32_t *ids)
{
    ids[0] = word->too_long ? model->unk : string_table_find(model->entries, word->text, word->length);
    const int pieces = ids[0] >= 0 ? 1 : split_word(model, word, ids);
    if (pieces == 0)
        ids[0] = model->unk;
    return pieces ? pieces : 1;
}

static int encode_short_word(const BertTokenizer *model, const ShortWord *short_word, int32_t *ids)
{
    const ShortEntry *entry = short_slot(model, short_word->bytes);
    ids[0] = entry->id;
    if (entry->head)
        return 1;
    Word word;
    memcpy(word.text, &short_word->bytes, sizeof short_word->bytes);
    word.length = short_word->length;
    word.too_long = false;
    return encode_word(model, &word, ids);
}

int64_t bert_tokenizer_encode(const BertTokenizer *model, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    WordScanner scanner = words_start(text, model->lower_case);
    int64_t count = 0;
    for (;;) {
        /* Cache misses on the table would dominate, so the slots of many words are prefetched together. */
        ShortWord ahead[WORDS_AHEAD];
        int found = 0;
        for (; found < WORDS_AHEAD && (ahead[found] = words_peek_short(&scanner)).length > 0; found++) {
            __builtin_prefetch(&model->short_entries[first_short_slot(model, ahead[found].bytes)]);
            scanner.at += ahead[found].span;
        }
        for (int i = 0; i < found; i++)
            count += encode_short_word(model, &ahead[i], ids + count);
        if (found == WORDS_AHEAD)
            continue;
        Word word;
        if (!words_next(&scanner, &word))
            break;
        count += encode_word(model, &word, ids + count);
    }
    *invalid_bytes += scanner.invalid_bytes;
    return count;
}

json_t *bert_tokenizer_rules(void)
{
    json_t *normalizer = json_pack("{s:s, s:b, s:b, s:n}", "type", "BertNormalizer", "clean_text", true,
                                   "handle_chinese_chars", true, "strip_accents");
    json_t *model = json_pack("{s:s, s:s, s:i}", "type", "WordPiece", "continuing_subword_prefix", "##",
                              "max_input_chars_per_word", WORD_MAX_CHARACTERS);
    return json_pack("{s:o, s:{s:s}, s:{s:s, s:s, s:b}, s:o}", "normalizer", normalizer, "pre_tokenizer", "type",
                     "BertPreTokenizer", "decoder", "type", "WordPiece", "prefix", "##", "cleanup", true, "model",
                     model);
}

/* No word of a text is a special token that starts with punctuation, since that would be split off. */
static bool is_never_a_word(const Vocab *vocab, int32_t id)
{
    const char *token = vocab_token(vocab, id);
    return (vocab->flags[id] & ~TOKEN_OUTSIDE_MODEL) == (TOKEN_ADDED | TOKEN_SPECIAL) && ispunct((uint8_t)token[0]) &&
           token[0] != '#' && token[1];
}

bool bert_tokenizer_suits(const Vocab *vocab)
{
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        if (vocab->flags[id] & TOKEN_ADDED && !is_never_a_word(vocab, id))
            return false;
    const json_t *normalizer = json_object_get(vocab->rules, "normalizer");
    return vocab->type == &wordpiece_tokenizer && strcmp(vocab->model.prefix, "##") == 0 &&
           vocab->model.max_word_characters == WORD_MAX_CHARACTERS && field_is(normalizer, "type", "BertNormalizer") &&
           field_flag(normalizer, "clean_text", true) && field_flag(normalizer, "handle_chinese_chars", true) &&
           vocab->strips_accents == vocab->lower_case &&
           field_is(json_object_get(vocab->rules, "pre_tokenizer"), "type", "BertPreTokenizer");
}
