#include "memory/snapshot.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { PAGE_BYTES = 8192, WORD_BYTES = 8 };

// A page of zeros or of poison is kept as the one word that it repeats.
typedef struct {
    size_t kept;
    char bytes[];
} Page;

typedef _Atomic(Page *) Slot;

struct TsSnapshot {
    const TsBuffers *buffers;
    Slot *slots;
    size_t first_slots[]; // of each space, and then their number
};

static Page being_copied;

TsSnapshot *ts_snapshot_create(const TsBuffers *buffers) {
    size_t spaces = buffers->space_count;
    TsSnapshot *snapshot = calloc(1, sizeof *snapshot + (spaces + 1) * sizeof(size_t));
    if (!snapshot)
        return NULL;
    snapshot->buffers = buffers;
    for (size_t i = 0; i < spaces; i++) {
        // A hollow one is never written, and may be larger than any memory.
        size_t bytes = buffers->spaces[i].is_hollow ? 0 : (size_t)buffers->spaces[i].bytes;
        snapshot->first_slots[i + 1] =
            snapshot->first_slots[i] + (bytes + PAGE_BYTES - 1) / PAGE_BYTES;
    }
    snapshot->slots = (Slot *)calloc(snapshot->first_slots[spaces] + 1, sizeof(Slot));
    if (snapshot->slots)
        return snapshot;
    free(snapshot);
    return NULL;
}

static size_t page_count(const TsSnapshot *snapshot, size_t space) {
    return snapshot->first_slots[space + 1] - snapshot->first_slots[space];
}

static size_t bytes_in_page(const TsSpace *space, size_t page) {
    size_t left = (size_t)space->bytes - page * PAGE_BYTES;
    return left < PAGE_BYTES ? left : PAGE_BYTES;
}

static Page *copy_page(const TsSpace *space, size_t page) {
    const char *memory = space->memory + page * PAGE_BYTES;
    size_t kept = bytes_in_page(space, page);
    if (kept == PAGE_BYTES && memcmp(memory, memory + WORD_BYTES, kept - WORD_BYTES) == 0)
        kept = WORD_BYTES;
    Page *copy = malloc(sizeof *copy + kept);
    if (copy) {
        copy->kept = kept;
        memcpy(copy->bytes, memory, kept);
    }
    return copy;
}

static bool save_page(TsSnapshot *snapshot, const TsSpace *space, size_t page) {
    Slot *slot = &snapshot->slots[snapshot->first_slots[space->index] + page];
    for (Page *seen; !(seen = *slot) || seen == &being_copied;) {
        if (seen) {
            sched_yield();
        } else if (atomic_compare_exchange_weak(slot, &seen, &being_copied)) {
            Page *copy = copy_page(space, page);
            *slot = copy;
            return copy;
        }
    }
    return true;
}

bool ts_snapshot_save(TsSnapshot *snapshot, const TsRuns *runs) {
    size_t start = (size_t)(runs->first - runs->space->memory), page = 0;
    for (int64_t i = 0; i < runs->count; i++, start += (size_t)runs->stride) {
        page = page > start / PAGE_BYTES ? page : start / PAGE_BYTES;
        for (; page * PAGE_BYTES < start + (size_t)runs->bytes; page++)
            if (!save_page(snapshot, runs->space, page))
                return false;
    }
    return true;
}

void ts_snapshot_restore(const TsSnapshot *snapshot) {
    for (size_t i = 0; i < snapshot->buffers->space_count; i++) {
        const TsSpace *space = &snapshot->buffers->spaces[i];
        for (size_t page = 0; page < page_count(snapshot, i); page++) {
            const Page *copy = snapshot->slots[snapshot->first_slots[i] + page];
            for (size_t at = 0; copy && at < bytes_in_page(space, page); at += copy->kept)
                memcpy(space->memory + page * PAGE_BYTES + at, copy->bytes, copy->kept);
        }
    }
}

void ts_snapshot_overlay(const TsSnapshot *snapshot, const char *memory, size_t bytes, char *copy) {
    const TsSpace *space = ts_find_space(snapshot->buffers, memory);
    if (!space)
        return;
    size_t start = (size_t)(memory - space->memory), pages = page_count(snapshot, space->index);
    for (size_t at = start, run; at < start + bytes && at / PAGE_BYTES < pages; at += run) {
        const Page *page = snapshot->slots[snapshot->first_slots[space->index] + at / PAGE_BYTES];
        size_t period = page ? page->kept : PAGE_BYTES, skipped = at % PAGE_BYTES % period;
        run = period - skipped < start + bytes - at ? period - skipped : start + bytes - at;
        if (page)
            memcpy(copy + (at - start), page->bytes + skipped, run);
    }
}

void ts_snapshot_destroy(TsSnapshot *snapshot) {
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->first_slots[snapshot->buffers->space_count]; i++)
        free(atomic_load_explicit(&snapshot->slots[i], memory_order_relaxed));
    free((void *)snapshot->slots);
    free(snapshot);
}
