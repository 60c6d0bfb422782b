/* packing.c: an example runs to the end of its document or of the row, whichever is first. */
#include "data/rows/packing.h"

#include <string.h>

#include "util/random.h"

enum {
    /* One row in 19 is split in two, which makes a tenth of the examples shorter than they had to be. */
    SHORT_ROW_ODDS = 19,
    MIN_FRAGMENT_TOKENS = 4,
    MAX_SLACK_TOKENS = 32,
    MIN_PAIR_SLOTS = 4,
};

int packing_slack(Packing packing)
{
    return (int)min_i64(packing.seq_len / 16, MAX_SLACK_TOKENS);
}

/* The length of an example of at most `limit` tokens. It ends with the document if that fits, else at a sentence
 * boundary within `slack` of the limit, else at a word boundary. */
static int cut(const uint8_t *boundaries, int limit, int slack)
{
    const uint8_t *end = memchr(boundaries + 1, BOUNDARY_DOCUMENT, (size_t)limit);
    if (end)
        return (int)(end - boundaries);
    for (int length = limit; length > 0 && length >= limit - slack; length--)
        if (boundaries[length] == BOUNDARY_SENTENCE)
            return length;
    for (int length = limit; length > 0; length--)
        if (boundaries[length] != BOUNDARY_NONE)
            return length;
    return limit;
}

/* A pair is split between sentences or, failing that, between words. A document of one sentence is not split. */
static bool can_pair(const uint8_t *boundaries, int length)
{
    if (memchr(boundaries + 1, BOUNDARY_SENTENCE, (size_t)length - 1))
        return true;
    const bool whole_document = boundaries[0] == BOUNDARY_DOCUMENT && boundaries[length] == BOUNDARY_DOCUMENT;
    return !whole_document && memchr(boundaries + 1, BOUNDARY_WORD, (size_t)length - 1);
}

static Example plan_example(const uint8_t *boundaries, int columns, bool may_pair, int slack)
{
    if (may_pair && columns >= 5) {
        const int length = cut(boundaries, columns - 3, slack);
        if (can_pair(boundaries, length))
            return (Example){(uint16_t)length, true};
    }
    return (Example){(uint16_t)cut(boundaries, columns - 2, slack), false};
}

void packing_plan_row(Packing packing, int64_t first, int64_t tokens_left, const uint8_t *boundaries, RowPlan *plan)
{
    const int slack = packing_slack(packing), min_fragment = (int)max_i64(slack, MIN_FRAGMENT_TOKENS);
    /* Every row gets as many slots as the row with the most pairs needs, so the pairs per row are capped. */
    int pair_slots = packing.pairs ? (int)max_i64(packing.seq_len / 16, MIN_PAIR_SLOTS) : 0;
    int columns = packing.seq_len, first_columns = columns;
    const int min_columns = min_fragment + 3, choices = columns - 2 * min_columns;
    RandomStream stream = random_stream(0, RANDOM_PACKING, (uint64_t)first, 0);
    if (choices > 0 && random_below(&stream, SHORT_ROW_ODDS) == 0)
        first_columns = min_columns + (int)random_below(&stream, (uint64_t)choices);

    plan->tokens = plan->example_count = 0;
    while (columns >= PACKING_MIN_SEQ_LEN && plan->tokens < tokens_left) {
        const uint8_t *start = boundaries + plan->tokens;
        const Example example = plan_example(start, plan->tokens ? columns : first_columns, pair_slots > 0, slack);
        if (plan->tokens && columns < min_columns && start[example.length] != BOUNDARY_DOCUMENT)
            break; /* a fragment this short has too little context to be worth training on */
        plan->examples[plan->example_count++] = example;
        plan->tokens += example.length;
        columns -= example_width(example);
        pair_slots -= example.paired;
    }
}
