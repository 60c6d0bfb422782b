/* string_table.h: distinct byte strings, numbered in order of arrival. Lookup is inline: it is the tokenizer's inner
 * loop. */
#ifndef PRETRAIN_TOKENIZER_STRING_TABLE_H
#define PRETRAIN_TOKENIZER_STRING_TABLE_H

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "util/base.h"

typedef struct {
    uint32_t hash;
    int32_t index; /* -1 in an empty slot */
} StringSlot;

typedef struct {
    StringSlot *slots; /* at most half full */
    uint32_t slot_mask;
    uint32_t *starts; /* [count + 1], into `text` */
    char *text;       /* each string is followed by a NUL */
    int64_t text_capacity;
    int32_t count;
} StringTable;

StringTable string_table_create(void);
void string_table_destroy(StringTable *table);
/* Gives the string the next number. If it was already present, lookups now return the new number. The strings of
 * a table must stay below 4 GiB in all. */
int32_t string_table_append(StringTable *table, const char *text, int length);

/* Valid until the next append. */
static inline const char *string_table_text(const StringTable *table, int32_t index)
{
    return table->text + table->starts[index];
}

static inline int string_table_length(const StringTable *table, int32_t index)
{
    return (int)(table->starts[index + 1] - table->starts[index] - 1);
}

static inline uint32_t string_table_hash(const char *text, int length)
{
    return (uint32_t)XXH3_64bits(text, (size_t)length);
}

/* The slot that holds the string, or the empty one where it belongs. */
static inline StringSlot *string_table_slot(const StringTable *table, const char *text, int length, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        StringSlot *slot = &table->slots[at & table->slot_mask];
        if (slot->index < 0 || (slot->hash == hash && string_table_length(table, slot->index) == length &&
                                memcmp(string_table_text(table, slot->index), text, (size_t)length) == 0))
            return slot;
    }
}

/* -1 if it is absent. */
static inline int32_t string_table_find(const StringTable *table, const char *text, int length)
{
    return string_table_slot(table, text, length, string_table_hash(text, length))->index;
}

/* The string's number, which is new if it was absent. */
static inline int32_t string_table_intern(StringTable *table, const char *text, int length)
{
    const int32_t index = string_table_find(table, text, length);
    return index >= 0 ? index : string_table_append(table, text, length);
}

#endif
