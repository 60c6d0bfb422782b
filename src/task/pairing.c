/* pairing.c: the search for a random segment scans short windows of boundaries at random places. */
#include "task/pairing.h"

#include <assert.h>
#include <string.h>

enum { MIN_WINDOW_STARTS = 512, MAX_WINDOWS = 16, MANY_SENTENCES = 2 };
enum { EDGE_JUST_PAST_SENTENCE = BOUNDARY_DOCUMENT + 1 };

/* How a segment ends. Packing seldom stops just past the start of a sentence, so that counts as a form of its own. */
static int end_form(const uint8_t *segment, int length, int slack)
{
    if (segment[length] >= BOUNDARY_SENTENCE)
        return BOUNDARY_SENTENCE;
    const int tail = (int)min_i64(slack, length - 1);
    return memchr(segment + length - tail, BOUNDARY_SENTENCE, (size_t)tail) ? EDGE_JUST_PAST_SENTENCE : segment[length];
}

/* Splitting at a random sentence makes a real segment's sentences shorter than a random segment's would be, so the two
 * are matched on this count. */
static int inner_sentences(const uint8_t *segment, int length)
{
    return (int)min_i64(boundary_count(segment + 1, length - 1, BOUNDARY_SENTENCE), MANY_SENTENCES);
}

static int draw_split(const TokenRun *example, RandomStream *stream)
{
    const bool sentences = memchr(example->boundaries + 1, BOUNDARY_SENTENCE, (size_t)example->count - 1);
    const Boundary wanted = sentences ? BOUNDARY_SENTENCE : BOUNDARY_WORD;
    const int64_t choices = boundary_count(example->boundaries + 1, example->count - 1, wanted);
    assert(choices > 0);
    int split = 0;
    for (uint64_t left = random_below(stream, (uint64_t)choices) + 1; left > 0;)
        left -= example->boundaries[++split] == wanted;
    return split;
}

/* The first offset in [from, to) of the window at which a matching segment starts, or -1. */
static int64_t scan_window(const TokenRun *window, int64_t from, int64_t to, const TokenRun *real, int slack)
{
    const int length = (int)real->count, form = end_form(real->boundaries, length, slack);
    const int sentences = inner_sentences(real->boundaries, length);
    const uint8_t *first = window->boundaries, *end = first + to;
    for (const uint8_t *start = first + from; (start = memchr(start, real->boundaries[0], (size_t)(end - start)));
         start++)
        if (end_form(start, length, slack) == form && inner_sentences(start, length) == sentences &&
            !memchr(start, BOUNDARY_DOCUMENT, (size_t)length) &&
            window->document + boundary_count(first + 1, start - first, BOUNDARY_DOCUMENT) != real->document)
            return start - first;
    return -1;
}

bool pairing_draw(const Dataset *dataset, Packing packing, const TokenRun *example, RandomStream *stream, Pair *pair,
                  Error *error)
{
    const int split = draw_split(example, stream);
    *pair = (Pair){.split = split, .label = BATCH_SPARE};
    const TokenRun real = {
        .count = example->count - split, .boundaries = example->boundaries + split, .document = example->document};
    const int slack = packing_slack(packing);
    uint8_t boundaries[BATCH_MAX_SEQ_LEN + DATASET_BLOCK_TOKENS];
    TokenRun window = {.count = round_up(real.count + MIN_WINDOW_STARTS, DATASET_BLOCK_TOKENS),
                       .boundaries = boundaries};
    for (int tries = 0; tries < MAX_WINDOWS; tries++) {
        const int64_t place = (int64_t)random_below(stream, (uint64_t)dataset_token_count(dataset));
        const int64_t starts = window.count - real.count, from = place % DATASET_BLOCK_TOKENS % starts;
        window.first = place - place % DATASET_BLOCK_TOKENS;
        if (!dataset_read(dataset, &window, error))
            return false;
        int64_t offset = scan_window(&window, from, starts, &real, slack);
        if (offset < 0)
            offset = scan_window(&window, 0, from, &real, slack);
        if (offset >= 0) {
            pair->label = (int)(random_u32(stream) & 1);
            pair->random_start = window.first + offset;
            break;
        }
    }
    return true;
}
