/* suggest.h: matching the names that people type, and finding what they meant by one that is wrong. */
#ifndef PRETRAIN_CONFIG_SUGGEST_H
#define PRETRAIN_CONFIG_SUGGEST_H

#include <stdbool.h>

/* Ignores case, and takes `-` and `_` as the same. */
bool suggest_same_name(const char *a, const char *b);

/* Start as {.typed = ...} and offer each name that exists. */
typedef struct {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    int distance;
} Suggestion;

void suggest_offer(Suggestion *suggestion, const char *name);

#endif
