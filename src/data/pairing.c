/* pairing.c: the search for a stand-in scans short windows of boundaries at random places. */
#include "data/pairing.h"

#include <string.h>

enum { WINDOW_STARTS = 1024, MAX_WINDOWS = 16, EDGE_JUST_PAST_SENTENCE = BOUNDARY_DOCUMENT + 1 };

/* How a segment ends. Packing seldom stops just past the start of a sentence, so that counts as a form of its own. */
static int end_form(const uint8_t *segment, int length, int slack)
{
    if (segment[length] >= BOUNDARY_SENTENCE)
        return BOUNDARY_SENTENCE;
    const int tail = (int)min_i64(slack, length - 1);
    return memchr(segment + length - tail, BOUNDARY_SENTENCE, (size_t)tail) ? EDGE_JUST_PAST_SENTENCE : segment[length];
}

static int draw_split(const TokenRun *example, RandomStream *stream)
{
    const bool sentences = memchr(example->boundaries + 1, BOUNDARY_SENTENCE, (size_t)example->count - 1);
    const Boundary wanted = sentences ? BOUNDARY_SENTENCE : BOUNDARY_WORD;
    uint64_t choices = 0;
    for (int at = 1; at < example->count; at++)
        choices += example->boundaries[at] == wanted;
    int split = 0;
    for (uint64_t left = random_below(stream, choices) + 1; left > 0;)
        left -= example->boundaries[++split] == wanted;
    return split;
}

/* The first offset in the window at which a stand-in starts, or -1. */
static int64_t scan_window(const TokenRun *window, const TokenRun *real, int slack)
{
    const int length = (int)real->count, form = end_form(real->boundaries, length, slack);
    int64_t document = window->document;
    for (int64_t at = 0; at < WINDOW_STARTS; at++) {
        const uint8_t *start = window->boundaries + at;
        document += at > 0 && *start == BOUNDARY_DOCUMENT;
        if (*start == real->boundaries[0] && document != real->document && end_form(start, length, slack) == form &&
            !memchr(start, BOUNDARY_DOCUMENT, (size_t)length))
            return at;
    }
    return -1;
}

bool pairing_draw(const Dataset *dataset, Packing packing, const TokenRun *example, RandomStream *stream, Pair *pair,
                  Error *error)
{
    const int split = draw_split(example, stream);
    *pair = (Pair){.split = split, .label = BATCH_SPARE};
    const TokenRun real = {
        .count = example->count - split, .boundaries = example->boundaries + split, .document = example->document};
    uint8_t boundaries[WINDOW_STARTS + BATCH_MAX_SEQ_LEN];
    for (int tries = 0; tries < MAX_WINDOWS; tries++) {
        TokenRun window = {.first = (int64_t)random_below(stream, (uint64_t)dataset_token_count(dataset)),
                           .count = WINDOW_STARTS + real.count,
                           .boundaries = boundaries};
        if (!dataset_read(dataset, &window, error))
            return false;
        const int64_t offset = scan_window(&window, &real, packing_slack(packing));
        if (offset >= 0) {
            pair->label = (int)(random_u32(stream) & 1);
            pair->stand_in = window.first + offset;
            break;
        }
    }
    return true;
}
