/* trie.c: once the keys are sorted, each node is a range of them. Nodes are placed level by level, so those with
 * many children come first, and the many with one child fill the gaps that they leave. */
#include "tokenizer/trie.h"

#include <stdlib.h>

#include "util/memory.h"

enum { BYTES = UINT8_MAX + 1 };

typedef struct {
    int32_t node, first, end, depth;
} KeyRange;

typedef struct {
    TrieNode *nodes; /* a free one has no parent */
    int64_t capacity;
    int32_t first_free, end; /* of the nodes from BYTES on, which any byte can lead to */
} Builder;

static int compare_keys(const void *left, const void *right)
{
    const TrieKey *a = left, *b = right;
    const int order = memcmp(a->text.bytes, b->text.bytes, (size_t)min_i64(a->text.length, b->text.length));
    return order                              ? order
           : a->text.length != b->text.length ? (int)(a->text.length - b->text.length)
                                              : a->value - b->value;
}

/* Any base that is tried, and any byte after it, stays within the nodes. */
static void reserve(Builder *builder)
{
    const int64_t needed = builder->end + 2 * (int64_t)BYTES, old = builder->capacity;
    if (needed <= old)
        return;
    builder->capacity = needed + needed / 2;
    builder->nodes = memory_resize(builder->nodes, builder->capacity, sizeof *builder->nodes);
    for (int64_t node = old; node < builder->capacity; node++)
        builder->nodes[node] = (TrieNode){0, TRIE_NONE, TRIE_NONE};
}

/* The labels are ascending. Several children are fitted in near the end, which bounds the search. */
static int32_t find_base(Builder *builder, const uint8_t *labels, int count)
{
    while (builder->nodes[builder->first_free].parent != TRIE_NONE)
        builder->first_free++;
    const int32_t first =
        count == 1 ? builder->first_free : (int32_t)max_i64(builder->first_free, builder->end - BYTES / 2);
    for (int32_t base = first - labels[0];; base++) {
        int fitted = 0;
        while (fitted < count && builder->nodes[base + labels[fitted]].parent == TRIE_NONE)
            fitted++;
        if (fitted == count)
            return base;
    }
}

/* Writes the ranges of the node's children, and returns how many it has. */
static int place_children(Builder *builder, const TrieKey *keys, KeyRange range, KeyRange *children)
{
    int32_t at = range.first;
    for (; at < range.end && keys[at].text.length == range.depth; at++)
        builder->nodes[range.node].value = keys[at].value;
    uint8_t labels[BYTES];
    int count = 0;
    for (; at < range.end; at++) {
        const uint8_t label = (uint8_t)keys[at].text.bytes[range.depth];
        if (count == 0 || label != labels[count - 1]) {
            labels[count] = label;
            children[count++] = (KeyRange){.first = at, .depth = range.depth + 1};
        }
        children[count - 1].end = at + 1;
    }
    if (count == 0)
        return 0;
    const int32_t base = builder->nodes[range.node].base = find_base(builder, labels, count);
    for (int i = 0; i < count; i++)
        builder->nodes[children[i].node = base + labels[i]].parent = range.node;
    builder->end = (int32_t)max_i64(builder->end, base + labels[count - 1] + 1);
    reserve(builder);
    return count;
}

Trie trie_create(TrieKey *keys, int32_t count)
{
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    Builder builder = {.first_free = BYTES, .end = BYTES};
    reserve(&builder);
    /* A level has at most one node for each key. */
    KeyRange *level = memory_allocate(count + 1, sizeof *level), *next = memory_allocate(count + 1, sizeof *next);
    level[0] = (KeyRange){.node = TRIE_ROOT, .end = count};
    for (int32_t size = 1; size > 0;) {
        int32_t next_size = 0;
        for (int32_t i = 0; i < size; i++)
            next_size += place_children(&builder, keys, level[i], next + next_size);
        KeyRange *done = level;
        level = next;
        next = done;
        size = next_size;
    }
    free(level);
    free(next);
    return (Trie){builder.nodes};
}

void trie_destroy(Trie *trie)
{
    free(trie->nodes);
}
