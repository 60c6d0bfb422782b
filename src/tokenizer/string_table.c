/* string_table.c: open addressing with linear probing. */
#include "tokenizer/string_table.h"

#include <stdlib.h>

#include "util/memory.h"

enum { FIRST_SLOTS = 1024 };

static void resize_slots(StringTable *table, uint32_t slot_count)
{
    StringSlot *slots = memory_resize(NULL, slot_count, sizeof *slots);
    memset(slots, 0xff, slot_count * sizeof *slots);
    for (uint32_t i = 0; table->slots && i <= table->slot_mask; i++) {
        if (table->slots[i].index < 0)
            continue;
        uint32_t at = table->slots[i].hash;
        while (slots[at & (slot_count - 1)].index >= 0)
            at++;
        slots[at & (slot_count - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_mask = slot_count - 1;
    table->starts = memory_resize(table->starts, slot_count / 2 + 1, sizeof *table->starts);
}

StringTable string_table_create(void)
{
    StringTable table = {0};
    resize_slots(&table, FIRST_SLOTS);
    table.starts[0] = 0;
    return table;
}

void string_table_destroy(StringTable *table)
{
    free(table->slots);
    free(table->starts);
    free(table->text);
    *table = (StringTable){0};
}

int32_t string_table_append(StringTable *table, const char *text, int length)
{
    if ((uint32_t)table->count > table->slot_mask / 2)
        resize_slots(table, 2 * (table->slot_mask + 1));
    const int64_t start = table->starts[table->count], end = start + length + 1;
    if (end > table->text_capacity) {
        table->text_capacity = 2 * end;
        table->text = memory_resize(table->text, table->text_capacity, 1);
    }
    memcpy(table->text + start, text, (size_t)length);
    table->text[end - 1] = '\0';
    table->starts[table->count + 1] = (uint32_t)end;
    const uint32_t hash = string_table_hash(text, length);
    *string_table_slot(table, text, length, hash) = (StringSlot){hash, table->count};
    return table->count++;
}
