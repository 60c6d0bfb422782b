/* bpe.c: the BPE model. A word starts as its characters, and the adjacent pair with the earliest merge is joined until
 * none has one; of equal pairs, the leftmost goes first. A heap of candidates keeps that at n log n for any word. */
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/vocab_internal.h"
#include "util/memory.h"

enum { NONE = -1, TWO_BYTE_CHARACTERS = 0x800 };

typedef struct {
    int32_t left, right;
    int32_t rank; /* NONE in an empty slot */
} MergeSlot;

typedef struct {
    const Vocab *vocab;
    const bool *usable;
    MergeSlot *slots; /* at most half full */
    uint8_t *filter;  /* a bit for each pair's hash, eight to a slot. Most pairs have no merge, and end here */
    int slot_bits;
    int32_t character_ids[TWO_BYTE_CHARACTERS]; /* which cover the byte-level alphabet */
    ByteFallback fallback;
} Bpe;

/* A word's symbols are a linked list over its first pieces. One that was merged into another has no id. */
typedef struct {
    int32_t previous, next;
} Link;

typedef struct {
    Piece *symbols;
    Link *links;
    uint64_t *heap; /* rank << 32 | the left symbol; a merge takes one out and puts at most two in */
    int64_t heap_count;
} Merging;

_Static_assert(sizeof(Link) + 2 * sizeof(uint64_t) <= MODEL_SCRATCH_BYTES, "the scratch holds links and the heap");

/* A merge is "left right" in older files, and a pair in newer ones. */
static bool read_merge(const Vocab *vocab, const json_t *json, Merge *merge)
{
    const char *left = json_string_value(json_is_array(json) ? json_array_get(json, 0) : json);
    const char *space = left && !json_is_array(json) ? strchr(left, ' ') : NULL;
    const char *right = space ? space + 1 : json_string_value(json_array_get(json, 1));
    if (!left || !right)
        return false;
    const size_t left_bytes = space ? (size_t)(space - left) : strlen(left), bytes = left_bytes + strlen(right);
    char joined[VOCAB_MAX_ENTRY_BYTES];
    if (left_bytes == 0 || bytes > sizeof joined)
        return false;
    memcpy(mempcpy(joined, left, left_bytes), right, bytes - left_bytes);
    *merge = (Merge){string_table_find(&vocab->entries, left, (int)left_bytes), vocab_find(vocab, right),
                     string_table_find(&vocab->entries, joined, (int)bytes)};
    return merge->left != NO_TOKEN && merge->right != NO_TOKEN && merge->merged != NO_TOKEN;
}

static void read_json(Vocab *vocab, const json_t *model)
{
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (int i = 0; i < COUNT_OF(affixes); i++)
        if (field_is_set(model, affixes[i]) && !field_is(model, affixes[i], ""))
            vocab_refuse_text(vocab, "a BPE model with the option %s", affixes[i]);
    if (json_number_value(json_object_get(model, "dropout")) != 0)
        vocab_refuse_text(vocab, "a BPE model with the option dropout");
    const json_t *merges = json_object_get(model, "merges");
    if (!json_is_array(merges))
        vocab_refuse_text(vocab, "a BPE model without merges (a vocab.json needs merges.txt beside it)");
    ModelSettings *settings = &vocab->model;
    settings->unk = vocab_find(vocab, field_string(model, "unk_token"));
    settings->fuse_unk = field_flag(model, "fuse_unk", false);
    settings->byte_fallback = field_flag(model, "byte_fallback", false);
    settings->ignore_merges = field_flag(model, "ignore_merges", false);
    settings->merges = memory_allocate((int64_t)json_array_size(merges), sizeof *settings->merges);
    for (size_t i = 0; i < json_array_size(merges) && !vocab->unsupported; i++) {
        if (read_merge(vocab, json_array_get(merges, i), &settings->merges[i]))
            settings->merge_count++;
        else
            vocab_refuse_text(vocab, "a merge (number %zu) that does not join two entries into a third", i + 1);
    }
}

/* The older form of a merge is read by every version of tokenizers, but cannot hold a space. */
static void write_json(const Vocab *vocab, json_t *model)
{
    json_t *merges = json_array();
    for (const Merge *merge = vocab->model.merges; merge < vocab->model.merges + vocab->model.merge_count; merge++) {
        const char *left = vocab_token(vocab, merge->left), *right = vocab_token(vocab, merge->right);
        json_array_append_new(merges, vocab->byte_level ? json_sprintf("%s %s", left, right)
                                                        : json_pack("[s, s]", left, right));
    }
    tokenizer_type_write_ids(vocab, model);
    json_object_set_new(model, "merges", merges);
}

/* Its last three bits choose a bit of the filter, and the others a slot. */
static inline uint64_t hash_pair(const Bpe *model, int32_t left, int32_t right)
{
    return ((uint64_t)left << 32 | (uint32_t)right) * 0x9E3779B97F4A7C15ull >> (61 - model->slot_bits);
}

/* The slot that holds the pair, or the empty one where it belongs. */
static inline MergeSlot *find_slot(const Bpe *model, int32_t left, int32_t right)
{
    for (uint64_t at = hash_pair(model, left, right) / 8;; at++) {
        MergeSlot *slot = &model->slots[at & ((1ull << model->slot_bits) - 1)];
        if (slot->rank == NONE || (slot->left == left && slot->right == right))
            return slot;
    }
}

static int32_t find_usable(const Bpe *model, Text text)
{
    const int32_t id = string_table_find(&model->vocab->entries, text.bytes, (int)text.length);
    return id != NO_TOKEN && model->usable[id] ? id : NO_TOKEN;
}

static void *create(const Vocab *vocab, const bool *usable)
{
    const ModelSettings *settings = &vocab->model;
    Bpe *model = memory_allocate(1, sizeof *model);
    *model = (Bpe){.vocab = vocab, .usable = usable, .slot_bits = 1, .fallback = byte_fallback_create(vocab)};
    while (1LL << model->slot_bits <= 2LL * settings->merge_count)
        model->slot_bits++;
    model->slots = memory_allocate(1LL << model->slot_bits, sizeof *model->slots);
    model->filter = memory_allocate(1LL << model->slot_bits, 1);
    memset(model->slots, 0xFF, sizeof *model->slots << model->slot_bits);
    for (int32_t rank = 0; rank < settings->merge_count; rank++) {
        const Merge merge = settings->merges[rank];
        if (!usable[merge.merged])
            continue;
        const uint64_t hash = hash_pair(model, merge.left, merge.right);
        model->filter[hash / 8] |= (uint8_t)(1 << hash % 8);
        *find_slot(model, merge.left, merge.right) = (MergeSlot){merge.left, merge.right, rank};
    }
    memset(model->character_ids, 0xFF, sizeof model->character_ids);
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        const Character first = character_at(vocab_token(vocab, id));
        if (usable[id] && first.size == vocab_entry(vocab, id).length && first.code < TWO_BYTE_CHARACTERS)
            model->character_ids[first.code] = id;
    }
    return model;
}

static void destroy(void *state)
{
    Bpe *model = state;
    free(model->slots);
    free(model->filter);
    free(model);
}

static int32_t split_into_characters(const Bpe *model, Text word, Piece *symbols)
{
    const ModelSettings *settings = &model->vocab->model;
    int32_t count = 0;
    bool after_unknown = false;
    for (int32_t at = 0; at < word.length;) {
        const Character character = character_at(word.bytes + at);
        const Text text = {word.bytes + at, character.size};
        const int32_t id =
            character.code < TWO_BYTE_CHARACTERS ? model->character_ids[character.code] : find_usable(model, text);
        const bool unknown = id == NO_TOKEN && !byte_fallback_covers(&model->fallback, text);
        if (id != NO_TOKEN)
            symbols[count++] = (Piece){id, at};
        else if (!unknown)
            for (int i = 0; i < character.size; i++)
                symbols[count++] = (Piece){model->fallback.ids[(uint8_t)text.bytes[i]], at};
        else if (settings->unk != NO_TOKEN && !(after_unknown && settings->fuse_unk))
            symbols[count++] = (Piece){settings->unk, at};
        after_unknown = unknown;
        at += character.size;
    }
    return count;
}

/* The rank of the merge of a symbol with the next, or NONE. */
static inline int32_t rank_at(const Bpe *model, const Merging *word, int32_t left)
{
    if (left == NONE || word->symbols[left].id == NO_TOKEN || word->links[left].next == NONE)
        return NONE;
    const int32_t first = word->symbols[left].id, second = word->symbols[word->links[left].next].id;
    const uint64_t hash = hash_pair(model, first, second);
    return model->filter[hash / 8] >> hash % 8 & 1 ? find_slot(model, first, second)->rank : NONE;
}

static inline void push_candidate(const Bpe *model, Merging *word, int32_t left)
{
    const int32_t rank = rank_at(model, word, left);
    if (rank == NONE)
        return;
    const uint64_t candidate = (uint64_t)rank << 32 | (uint32_t)left;
    int64_t at = word->heap_count++;
    for (; at > 0 && candidate < word->heap[(at - 1) / 2]; at = (at - 1) / 2)
        word->heap[at] = word->heap[(at - 1) / 2];
    word->heap[at] = candidate;
}

static inline uint64_t pop_candidate(Merging *word)
{
    uint64_t *heap = word->heap;
    const uint64_t top = heap[0], last = heap[--word->heap_count];
    int64_t at = 0;
    for (int64_t child = 1; child < word->heap_count; at = child, child = 2 * child + 1) {
        child += child + 1 < word->heap_count && heap[child + 1] < heap[child];
        if (heap[child] >= last)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static void merge_all(const Bpe *model, Merging *word, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        word->links[i] = (Link){i - 1, i + 1 < count ? i + 1 : NONE};
    for (int32_t i = 0; i < count; i++)
        push_candidate(model, word, i);
    while (word->heap_count > 0) {
        const uint64_t candidate = pop_candidate(word);
        const int32_t rank = (int32_t)(candidate >> 32), left = (int32_t)(candidate & INT32_MAX);
        const Merge merge = model->vocab->model.merges[rank];
        const int32_t right = word->links[left].next;
        if (word->symbols[left].id != merge.left || right == NONE || word->symbols[right].id != merge.right)
            continue;
        word->symbols[left].id = merge.merged;
        word->symbols[right].id = NO_TOKEN;
        const int32_t next = word->links[left].next = word->links[right].next;
        if (next != NONE)
            word->links[next].previous = left;
        push_candidate(model, word, word->links[left].previous);
        push_candidate(model, word, left);
    }
}

static int64_t encode_word(const void *state, Text word, Piece *pieces, void *scratch)
{
    const Bpe *model = state;
    pieces[0] = (Piece){model->vocab->model.ignore_merges ? find_usable(model, word) : NO_TOKEN, 0};
    if (pieces[0].id != NO_TOKEN)
        return 1;
    const int32_t symbols = split_into_characters(model, word, pieces);
    Link *links = scratch;
    merge_all(model, &(Merging){.symbols = pieces, .links = links, .heap = (uint64_t *)(links + symbols)}, symbols);
    int64_t count = 0;
    for (int32_t i = 0; i < symbols; i++)
        if (pieces[i].id != NO_TOKEN)
            pieces[count++] = pieces[i];
    return count;
}

const TokenizerType bpe_tokenizer = {
    .name = "BPE",
    .fields = "type vocab merges dropout unk_token continuing_subword_prefix end_of_word_suffix fuse_unk byte_fallback "
              "ignore_merges",
    .read_json = read_json,
    .write_json = write_json,
    .create = create,
    .destroy = destroy,
    .encode_word = encode_word,
};
