/* unigram.c: SentencePiece's Unigram model, which splits a word into the pieces whose scores have the highest sum, by
 * the Viterbi algorithm. A character that is no piece by itself is unknown, and a run of those is one token. */
#include <math.h>
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/vocab_internal.h"
#include "util/memory.h"

enum { UNKNOWN_PENALTY = 10, NOT_REACHED = -1 };

typedef struct {
    Trie trie;
    double *scores; /* by id */
    double unknown_score;
    int32_t unk;
    ByteFallback fallback;
} Unigram;

/* The best way to spell the word up to some byte. */
typedef struct {
    double score;
    Piece last;
} Path;

_Static_assert(sizeof(Path) <= MODEL_SCRATCH_BYTES, "the scratch holds a path for each byte");

static void read_json(Vocab *vocab, const json_t *model)
{
    ModelSettings *settings = &vocab->model;
    const json_t *pieces = json_object_get(model, "vocab"), *unk = json_object_get(model, "unk_id");
    if (json_is_number(unk) && json_number_value(unk) >= 0 && json_number_value(unk) < vocab_size(vocab))
        settings->unk = (int32_t)json_number_value(unk);
    settings->byte_fallback = field_flag(model, "byte_fallback", false);
    settings->score_count = (int32_t)min_i64((int64_t)json_array_size(pieces), vocab_size(vocab));
    settings->scores = memory_allocate(vocab_size(vocab), sizeof *settings->scores);
    bool scored = settings->score_count > 0;
    for (int32_t id = 0; id < settings->score_count; id++) {
        const json_t *score = json_array_get(json_array_get(pieces, (size_t)id), 1);
        settings->scores[id] = json_number_value(score);
        scored &= json_is_number(score);
    }
    if (!scored)
        vocab_refuse_text(vocab, "a Unigram model without a score for each entry");
}

static void write_json(const Vocab *vocab, json_t *model)
{
    json_t *pieces = json_array();
    for (int32_t id = 0; id < vocab->model.score_count; id++)
        json_array_append_new(pieces, json_pack("[s, f]", vocab_token(vocab, id), vocab->model.scores[id]));
    json_object_set_new(model, "vocab", pieces);
}

/* tokenizers reads a number by dividing its digits, as a double, by a power of ten. With 17 digits that rounds twice,
 * and the last bit decides between equal pieces in another order, as in a run of one letter. Files hold the shortest
 * digits that give the score, so those are found again here. */
static double as_tokenizers_reads(double score)
{
    enum { EXACT_DIGITS = 15, MOST_DIGITS = 17 };
    if (fabs(score) < 1e-5 || fabs(score) > 1e5)
        return score;
    long double scale = 1;
    while (fabs(score) * scale < 1e14L)
        scale *= 10;
    for (int count = EXACT_DIGITS; count < MOST_DIGITS && (double)(rintl(score * scale) / scale) != score; count++)
        scale *= 10;
    return (double)rintl(score * scale) / (double)scale;
}

static void *create(const Vocab *vocab, const bool *usable)
{
    Unigram *model = memory_allocate(1, sizeof *model);
    *model = (Unigram){.trie = tokenizer_type_trie(vocab, usable),
                       .scores = memory_allocate(vocab_size(vocab), sizeof *model->scores),
                       .unk = vocab->roles[ROLE_UNK],
                       .fallback = byte_fallback_create(vocab)};
    double lowest = INFINITY;
    for (int32_t id = 0; id < vocab->model.score_count; id++) {
        model->scores[id] = as_tokenizers_reads(vocab->model.scores[id]);
        lowest = fmin(lowest, model->scores[id]);
    }
    model->unknown_score = lowest - UNKNOWN_PENALTY;
    return model;
}

static void destroy(void *state)
{
    Unigram *model = state;
    trie_destroy(&model->trie);
    free(model->scores);
    free(model);
}

static inline void offer(Path *path, double score, Piece last)
{
    if (path->last.start == NOT_REACHED || score > path->score)
        *path = (Path){score, last};
}

static void find_paths(const Unigram *model, Text word, Path *paths)
{
    for (int64_t at = 0; at <= word.length; at++)
        paths[at] = (Path){0, {NO_TOKEN, NOT_REACHED}};
    for (int32_t start = 0, next; start < word.length; start = next) {
        next = start + character_at(word.bytes + start).size;
        bool known = false;
        int32_t node = TRIE_ROOT;
        for (int32_t at = start; at < word.length && (node = trie_child(&model->trie, node, word.bytes[at])) >= 0;
             at++) {
            const int32_t id = model->trie.nodes[node].value;
            if (id == TRIE_NONE)
                continue;
            offer(&paths[at + 1], paths[start].score + model->scores[id], (Piece){id, start});
            known |= at + 1 == next;
        }
        if (!known)
            offer(&paths[next], paths[start].score + model->unknown_score, (Piece){model->unk, start});
    }
}

static int64_t encode_word(const void *state, Text word, Piece *pieces, void *scratch)
{
    const Unigram *model = state;
    Path *paths = scratch;
    find_paths(model, word, paths);
    /* The path is followed backwards, so the pieces are first written to the array's end. */
    int64_t first = word.length;
    for (int32_t end = (int32_t)word.length; end > 0;) {
        Piece piece = paths[end].last;
        while (piece.id == model->unk && piece.start > 0 && paths[piece.start].last.id == model->unk)
            piece = paths[piece.start].last;
        const Text text = {word.bytes + piece.start, end - piece.start};
        if (piece.id == model->unk && byte_fallback_covers(&model->fallback, text))
            for (int64_t i = text.length - 1; i >= 0; i--)
                pieces[--first] = (Piece){model->fallback.ids[(uint8_t)text.bytes[i]], piece.start};
        else if (piece.id != NO_TOKEN)
            pieces[--first] = piece;
        end = piece.start;
    }
    memmove(pieces, pieces + first, (size_t)(word.length - first) * sizeof *pieces);
    return word.length - first;
}

const TokenizerType unigram_tokenizer = {
    .name = "Unigram",
    .fields = "type vocab unk_id byte_fallback",
    .read_json = read_json,
    .write_json = write_json,
    .create = create,
    .destroy = destroy,
    .encode_word = encode_word,
};
