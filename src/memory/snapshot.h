// What spaces held before a launch wrote to them, so that it can be run again. A page is copied
// just before its first write, so a small update to a large tensor costs little.
#ifndef TILESAN_MEMORY_SNAPSHOT_H
#define TILESAN_MEMORY_SNAPSHOT_H

#include "memory/buffers.h"

typedef struct TsSnapshot TsSnapshot;

// These two fail only if memory ran out. Several threads may save at once.
TsSnapshot *ts_snapshot_create(const TsBuffers *buffers);
bool ts_snapshot_save(TsSnapshot *snapshot, const TsRuns *runs);

void ts_snapshot_restore(const TsSnapshot *snapshot);
// Restores `copy` instead, which holds the `bytes` at `memory`: in one space, or in none.
void ts_snapshot_overlay(const TsSnapshot *snapshot, const char *memory, size_t bytes, char *copy);
void ts_snapshot_destroy(TsSnapshot *snapshot);

#endif
