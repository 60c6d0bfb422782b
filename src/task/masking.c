/* masking.c: a partial shuffle of the row's tokens, or of its words, until the quota is met. */
#include "task/masking.h"

#include <math.h>
#include <string.h>

enum { MAX_REDRAWS = 64 };

int masking_capacity(const Masking *masking, int seq_len)
{
    return (int)max_i64((int64_t)ceil(masking->probability * (seq_len - 2)), 1);
}

int masking_quota(const Masking *masking, int tokens, RandomStream *stream)
{
    const double expected = masking->probability * tokens;
    return (int)expected + (random_uniform(stream) < expected - floor(expected));
}

/* In [0, bound), from one draw. Bounds here are far below 2^32, so the bias is negligible. */
static int draw_below(RandomStream *stream, int bound)
{
    return (int)((uint64_t)random_u32(stream) * (uint64_t)bound >> 32);
}

/* Skips a word that would exceed the quota, and [UNK], which is useless to predict. The step's label count is already
 * fixed by the row lengths, so when nothing else is left, part of a word or [UNK] is taken after all. */
static void choose(const Masking *masking, const RowContent *content, const int32_t *row_ids, RandomStream *stream,
                   bool *chosen)
{
    uint16_t starts[BATCH_MAX_SEQ_LEN];
    memset(chosen, 0, (size_t)content->count);
    int quota = masking_quota(masking, content->count, stream), units = 0, passed_over = 0;
    for (int i = 0; i < content->count; i++)
        if ((!masking->whole_words || content->starts_word[i]) && row_ids[content->columns[i]] != masking->special.unk)
            starts[units++] = (uint16_t)i;
    while (quota > 0 && units > 0) {
        const int pick = draw_below(stream, units), start = starts[pick];
        starts[pick] = starts[--units];
        int length = 1;
        while (masking->whole_words && start + length < content->count && !content->starts_word[start + length])
            length++;
        if (length > quota) {
            passed_over = start;
            continue;
        }
        memset(chosen + start, true, (size_t)length);
        quota -= length;
    }
    for (int i = passed_over; quota > 0; i++) {
        quota -= !chosen[i];
        chosen[i] = true;
    }
}

static int32_t replacement(const Masking *masking, int32_t id, RandomStream *stream)
{
    const SpecialIds special = masking->special;
    const int tenth = draw_below(stream, 10);
    if (tenth < 8)
        return special.mask;
    for (int tries = 0; tenth == 8 && tries < MAX_REDRAWS; tries++) {
        const int32_t other = draw_below(stream, masking->vocab_size);
        if (other != special.pad && other != special.unk && other != special.cls && other != special.sep &&
            other != special.mask)
            return other;
    }
    return id;
}

void masking_apply(const Masking *masking, const RowContent *content, RandomStream *stream, const Batch *batch, int row,
                   int64_t slot)
{
    bool chosen[BATCH_MAX_SEQ_LEN];
    int32_t *ids = batch->lookups[LOOKUP_WORD].keys;
    choose(masking, content, ids + (int64_t)row * batch->shape.seq_len, stream, chosen);
    for (int i = 0; i < content->count; i++) {
        if (!chosen[i])
            continue;
        const int32_t token = row * batch->shape.seq_len + content->columns[i];
        batch->slot_tokens[slot] = token;
        batch->slot_labels[slot++] = ids[token];
        ids[token] = replacement(masking, ids[token], stream);
    }
}
