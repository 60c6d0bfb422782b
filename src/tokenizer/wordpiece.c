/* wordpiece.c: BERT's tokenizer. words.c normalizes and pre-tokenizes, and this file splits each word greedily, longest
 * piece first. Most words are short entries themselves. Those are stored inside the slots of a hash table, so looking
 * one up touches one cache line. */
#include <stdlib.h>

#include "tokenizer/vocab_internal.h"
#include "tokenizer/vocab_json.h"
#include "tokenizer/wordpiece_trainer.h"
#include "tokenizer/words.h"
#include "util/file.h"
#include "util/memory.h"

enum { PREFIX_BYTES = 2 /* "##" */, SHORT_ENTRY_BYTES = 12, MAX_SHORT_BITS = 18, WORDS_AHEAD = 32 };

/* Zero in an empty slot. */
typedef struct {
    uint64_t head;
    uint32_t rest;
    int32_t id;
} ShortEntry;

typedef struct {
    const StringTable *entries;
    ShortEntry *short_entries; /* at most half full; an entry that does not fit is looked up in `entries` */
    int short_bits;
    int32_t unk;
    bool lower_case;
    /* The longest piece in bytes, by whether it continues a word and by its first two bytes. It saves trying every
     * length in scripts that the vocabulary spells letter by letter. */
    uint16_t longest[2][1 << 16];
} WordPiece;

static int first_two_bytes(const char *text)
{
    return (uint8_t)text[0] << 8 | (uint8_t)text[1];
}

static inline uint64_t first_short_slot(const WordPiece *model, Chunk word)
{
    const uint64_t mixed = ((ChunkHalves)word)[0] + ((ChunkHalves)word)[1] * 0xC2B2AE3D27D4EB4Full;
    return mixed * 0x9E3779B97F4A7C15ull >> (64 - model->short_bits);
}

/* The slot that holds the word, or the empty one where it belongs. */
static inline ShortEntry *short_slot(const WordPiece *model, Chunk word)
{
    const uint64_t head = ((ChunkHalves)word)[0], rest = ((ChunkHalves)word)[1];
    for (uint64_t at = first_short_slot(model, word);; at++) {
        ShortEntry *slot = &model->short_entries[at & ((1u << model->short_bits) - 1)];
        if (((slot->head ^ head) | (slot->rest ^ rest)) == 0 || slot->head == 0)
            return slot;
    }
}

/* Vocabularies list common words first, so those get the slots that are tried first. */
static void fill_short_entries(WordPiece *model, const Vocab *vocab)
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

static void *create(const Vocab *vocab)
{
    WordPiece *model = memory_allocate(1, sizeof *model);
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

static void destroy(void *state)
{
    WordPiece *model = state;
    free(model->short_entries);
    free(model);
}

/* Returns the number of pieces, or 0 if a part of the word matches none. */
static int split_word(const WordPiece *model, const Word *word, int32_t *ids)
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

static int encode_word(const WordPiece *model, const Word *word, int32_t *ids)
{
    ids[0] = word->too_long ? model->unk : string_table_find(model->entries, word->text, word->length);
    const int pieces = ids[0] >= 0 ? 1 : split_word(model, word, ids);
    if (pieces == 0)
        ids[0] = model->unk;
    return pieces ? pieces : 1;
}

static int encode_short_word(const WordPiece *model, const ShortWord *short_word, int32_t *ids)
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

static int64_t encode(const void *state, Text text, int32_t *ids, int64_t *invalid_bytes)
{
    const WordPiece *model = state;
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

static bool continues_word(const char *token)
{
    return token[0] == '#' && token[1] == '#' && token[2] != '\0';
}

/* Old files have no model.type. */
static bool matches_json(const json_t *root)
{
    const json_t *model = json_object_get(root, "model");
    return json_is_object(json_object_get(model, "vocab")) &&
           vocab_json_has_string(model, "continuing_subword_prefix", "##") &&
           (vocab_json_has_string(model, "type", "WordPiece") || !json_object_get(model, "type"));
}

static bool read_json(LoadedVocab *loaded, const char *path, const json_t *root, Error *error)
{
    if (!vocab_json_read_entries(loaded, root, error))
        return false;
    vocab_json_check_added_tokens(loaded, path, root);
    return true;
}

static bool save_lines(const Vocab *vocab, const char *path, Error *error)
{
    const StringTable *entries = &vocab->entries;
    const int64_t size_bytes = entries->starts[entries->count];
    char *text = memory_allocate(size_bytes, 1);
    for (int64_t at = 0; at < size_bytes; at++)
        text[at] = (char)(entries->text[at] ? entries->text[at] : '\n');
    const bool ok = file_write(path, text, size_bytes, error);
    free(text);
    return ok;
}

/* The parts of transformers' BertTokenizer, as the `tokenizers` library stores them. */
static json_t *to_json(const Vocab *vocab)
{
    const SpecialIds special = vocab_special_ids(vocab);
    const int32_t ids[ROLE_COUNT] = {special.pad, special.unk, special.cls, special.sep, special.mask};
    json_t *words = json_object(), *added = json_array();
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        json_object_set_new(words, vocab_token(vocab, id), json_integer(id));
    for (int i = 0; i < ROLE_COUNT; i++)
        json_array_append_new(added, json_pack("{s:i, s:s, s:b, s:b, s:b, s:b, s:b}", "id", ids[i], "content",
                                               vocab->type->special_tokens[i], "single_word", false, "lstrip", false,
                                               "rstrip", false, "normalized", false, "special", true));
    json_t *normalizer = json_pack("{s:s, s:b, s:b, s:n, s:b}", "type", "BertNormalizer", "clean_text", true,
                                   "handle_chinese_chars", true, "strip_accents", "lowercase", vocab_lower_case(vocab));
    json_t *post_processor = json_pack("{s:s, s:[s, i], s:[s, i]}", "type", "BertProcessing", "sep", "[SEP]",
                                       special.sep, "cls", "[CLS]", special.cls);
    json_t *model =
        json_pack("{s:s, s:s, s:s, s:i, s:o}", "type", "WordPiece", "unk_token", "[UNK]", "continuing_subword_prefix",
                  "##", "max_input_chars_per_word", WORD_MAX_CHARACTERS, "vocab", words);
    return json_pack("{s:s, s:o, s:o, s:{s:s}, s:o, s:{s:s, s:s, s:b}, s:o}", "version", "1.0", "added_tokens", added,
                     "normalizer", normalizer, "pre_tokenizer", "type", "BertPreTokenizer", "post_processor",
                     post_processor, "decoder", "type", "WordPiece", "prefix", "##", "cleanup", true, "model", model);
}

const TokenizerType wordpiece_tokenizer = {
    .special_tokens = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"},
    .continues_word = continues_word,
    .continuation_prefix = "##",
    .create = create,
    .destroy = destroy,
    .encode = encode,
    .split = words_find_split,
    .matches_json = matches_json,
    .read_json = read_json,
    .file_name = "vocab.txt",
    .save = save_lines,
    .to_json = to_json,
    .tokenizer_class = "BertTokenizer",
    .count_words = wordpiece_count_words,
    .warn_about_words = wordpiece_warn_about_words,
    .train = wordpiece_train,
};
