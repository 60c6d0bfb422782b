/* trie.h: finds all the keys that a text starts with, a byte at a time. Read-only once built. */
#ifndef PRETRAIN_TOKENIZER_TRIE_H
#define PRETRAIN_TOKENIZER_TRIE_H

#include "util/text.h"

enum { TRIE_ROOT = 0, TRIE_NONE = -1 };

typedef struct {
    Text text;
    int32_t value;
} TrieKey;

/* A double array: the child for a byte is node `base` + byte, if that names this node as its parent. */
typedef struct {
    int32_t base, parent;
    int32_t value; /* of the key that ends here, or TRIE_NONE */
} TrieNode;

typedef struct {
    TrieNode *nodes;
} Trie;

/* Sorts the keys, and keeps no pointer to them. Of equal keys, the highest value counts. */
Trie trie_create(TrieKey *keys, int32_t count);
void trie_destroy(Trie *trie);

/* TRIE_NONE if no key goes on with that byte. */
static inline int32_t trie_child(const Trie *trie, int32_t node, char byte)
{
    const int32_t child = trie->nodes[node].base + (uint8_t)byte;
    return trie->nodes[child].parent == node ? child : TRIE_NONE;
}

/* The value of the longest key that is the path to `node` followed by a start of the text, or TRIE_NONE. That start is
 * never empty, and its size is stored in `length`. */
static inline int32_t trie_longest(const Trie *trie, int32_t node, Text text, int64_t *length)
{
    int32_t value = TRIE_NONE;
    for (int64_t at = 0; at < text.length && (node = trie_child(trie, node, text.bytes[at])) != TRIE_NONE; at++) {
        if (trie->nodes[node].value != TRIE_NONE) {
            value = trie->nodes[node].value;
            *length = at + 1;
        }
    }
    return value;
}

#endif
