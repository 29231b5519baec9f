// A hash table from byte strings to pointers, in an arena.
#ifndef TILESAN_BASE_TABLE_H
#define TILESAN_BASE_TABLE_H

#include "base/arena.h"

typedef struct TsTableEntry TsTableEntry;

typedef struct {
    TsTableEntry *entries;
    size_t count, capacity;
} TsTable;

// The place of the key's value, which is NULL for a new key. It is valid until the next call.
void **ts_table_slot(TsArena *arena, TsTable *table, const void *key, size_t length);

#endif
