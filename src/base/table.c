#include "base/table.h"

#include <stdint.h>
#include <string.h>

struct TsTableEntry {
    const char *key;
    size_t length;
    void *value;
};

static TsTableEntry *probe(const TsTable *table, const char *key, size_t length) {
    uint64_t hash = 0xCBF29CE484222325; // FNV-1a
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)key[i]) * 0x100000001B3;
    for (size_t at = hash ^ hash >> 32;; at++) {
        TsTableEntry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key || (entry->length == length && memcmp(entry->key, key, length) == 0))
            return entry;
    }
}

static void grow(TsArena *arena, TsTable *table) {
    TsTable larger = {.count = table->count,
                      .capacity = table->capacity ? table->capacity * 4 : 64};
    larger.entries = TS_NEW(arena, TsTableEntry, larger.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const TsTableEntry *entry = &table->entries[i];
        if (entry->key)
            *probe(&larger, entry->key, entry->length) = *entry;
    }
    *table = larger;
}

void **ts_table_slot(TsArena *arena, TsTable *table, const void *key, size_t length) {
    if (table->count * 2 >= table->capacity)
        grow(arena, table);
    TsTableEntry *entry = probe(table, key, length);
    if (!entry->key) {
        *entry = (TsTableEntry){.key = ts_arena_string(arena, key, length), .length = length};
        table->count++;
    }
    return &entry->value;
}
