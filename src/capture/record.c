#include "capture/record.h"

#include "memory/view.h"

#include <stdlib.h>
#include <string.h>

TsRecord *ts_record_create(void) {
    TsRecord *record = calloc(1, sizeof *record);
    if (record)
        record->arena.trap = &record->trap;
    return record;
}

void ts_record_destroy(TsRecord *record) {
    if (record)
        ts_arena_free(&record->arena);
    free(record);
}

static const char *keep_text(TsRecord *record, const char *text) {
    return text ? ts_arena_string(&record->arena, text, strlen(text)) : NULL;
}

static const int64_t *keep_axes(TsRecord *record, const int64_t *numbers, size_t rank) {
    if (!numbers || rank > TS_MAX_VIEW_RANK)
        return NULL;
    return memcpy(TS_NEW(&record->arena, int64_t, rank), numbers, rank * sizeof *numbers);
}

static void keep_call(TsRecord *record, TsCall call) {
    call.name = keep_text(record, call.name);
    call.dtype = keep_text(record, call.dtype);
    call.shape = keep_axes(record, call.shape, call.rank);
    call.strides = keep_axes(record, call.strides, call.rank);
    TS_PUSH(&record->arena, record->calls, call);
}

void ts_record_call(TsRecord *record, const TsCall *call) {
    if (setjmp(record->trap.jump))
        record->is_broken = true;
    else
        keep_call(record, *call);
}

static void keep_waivers(TsRecord *record, const tilesan_waiver *waivers, size_t count) {
    record->waivers.count = 0;
    for (size_t i = 0; i < count; i++) {
        tilesan_waiver waiver = waivers[i];
        waiver.place.file = keep_text(record, waiver.place.file);
        waiver.rival.file = keep_text(record, waiver.rival.file);
        waiver.argument = keep_text(record, waiver.argument);
        TS_PUSH(&record->arena, record->waivers, waiver);
    }
}

void ts_record_waivers(TsRecord *record, const tilesan_waiver *waivers, size_t count) {
    if (setjmp(record->trap.jump))
        record->is_broken = true;
    else
        keep_waivers(record, waivers, count);
}

bool ts_gives_storage(const TsCall *call) {
    bool has_storage =
        call->kind == TS_ADD_TENSOR || call->kind == TS_ADD_STORAGE || call->kind == TS_ADD_ARRAY;
    return has_storage && call->memory && call->bytes <= TS_MAX_EXTENT;
}

static bool holds(const TsRegion *region, uintptr_t place) {
    return place == region->start || place - region->start < region->bytes;
}

TsRegion *ts_region_at(const TsRecord *record, uintptr_t place) {
    for (size_t low = 0, high = record->regions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        TsRegion *region = &record->regions.items[middle];
        if (holds(region, place))
            return region;
        if (region->start < place)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static int by_start(const void *a, const void *b) {
    uintptr_t first = ((const TsRegion *)a)->start, second = ((const TsRegion *)b)->start;
    return (first > second) - (first < second);
}

static void merge_overlaps(TsRecord *record) {
    TsRegion *regions = record->regions.items;
    if (!record->regions.count)
        return;
    qsort(regions, record->regions.count, sizeof *regions, by_start);
    TsRegion *last = regions;
    for (size_t i = 1; i < record->regions.count; i++) {
        size_t end = regions[i].start - last->start + regions[i].bytes;
        if (!holds(last, regions[i].start))
            *++last = regions[i];
        else if (end > last->bytes)
            last->bytes = end;
    }
    record->regions.count = (size_t)(last - regions) + 1;
}

void ts_find_regions(TsRecord *record) {
    const TsCall *calls = record->calls.items;
    record->regions.count = 0;
    for (size_t i = 0; i < record->calls.count; i++)
        if (ts_gives_storage(&calls[i]))
            TS_PUSH(&record->arena, record->regions,
                    ((TsRegion){calls[i].memory, calls[i].bytes, .has_memory = true}));
    merge_overlaps(record);
    for (size_t i = 0; i < record->calls.count; i++) {
        TsRegion *region = ts_region_at(record, calls[i].memory);
        if (region && calls[i].kind == TS_WITHHOLD && !calls[i].integer)
            region->has_memory = false;
    }
}
