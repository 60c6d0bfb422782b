/* suggest.c: edit distance between names. */
#include "config/suggest.h"

#include <ctype.h>
#include <string.h>

#include "util/base.h"

enum { LONGEST_NAME = 48 };

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool suggest_same_name(const char *a, const char *b)
{
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return !*a && !*b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int64_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min_i64(min_i64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) && fold(a[i - 2]) == fold(b[j - 1]))
                cost[i][j] = min_i64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return (int)cost[a_length][b_length];
}

void suggest_offer(Suggestion *suggestion, const char *name)
{
    const int typed_length = (int)strnlen(suggestion->typed, LONGEST_NAME + 1), length = (int)strlen(name);
    if (typed_length > LONGEST_NAME || length > LONGEST_NAME)
        return;
    const int distance = edit_distance(suggestion->typed, typed_length, name, length);
    const bool shortened = typed_length >= 4 && strcasestr(name, suggestion->typed);
    const bool close = distance <= max_i64(1, typed_length / 3) || shortened;
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
