// How much the launches have covered: which kernels, and which accesses in them.
#include "report/describe.h"

void ts_report_launch(TsReport *report, const char *kernel) {
    TsArena *arena = &report->arena;
    TsKernelRecord **slot =
        (TsKernelRecord **)ts_table_slot(arena, &report->known_kernels, kernel, strlen(kernel));
    if (!*slot) {
        TsKernelRecord *record = TS_NEW(arena, TsKernelRecord, 1);
        record->name = ts_arena_string(arena, kernel, strlen(kernel));
        TS_PUSH(arena, report->kernels, record);
        *slot = record;
    }
    (*slot)->launches++;
    report->launches++;
}

static TsAccessRecord *record_of(TsReport *report, const TsSite *site) {
    TsPlace place = ts_place_of(site->location);
    uint32_t numbers[] = {place.line, place.column, (uint32_t)site->operation[0]};
    TsText *key = &report->draft;
    key->length = 0;
    ts_text_append(key, (const char *)numbers, sizeof numbers);
    ts_text_append(key, place.file, strlen(place.file));
    if (key->failed)
        ts_raise(report->arena.trap, "out of memory");
    size_t length = key->length;
    key->length = 0;
    TsAccessRecord **slot =
        (TsAccessRecord **)ts_table_slot(&report->arena, &report->known_sites, key->bytes, length);
    if (!*slot) {
        TsAccessRecord *record = TS_NEW(&report->arena, TsAccessRecord, 1);
        place.file = ts_arena_string(&report->arena, place.file, strlen(place.file));
        *record = (TsAccessRecord){.place = place, .operation = site->operation};
        TS_PUSH(&report->arena, report->accesses, record);
        *slot = record;
    }
    return *slot;
}

void ts_report_access(TsReport *report, const TsSite *site, unsigned seen) {
    TsAccessRecord *record = record_of(report, site);
    record->ran |= (seen & TS_SAW_LANE_ON) != 0;
    record->has_mask |= site->has_mask;
    record->masked |= site->has_mask && seen & TS_SAW_LANE_OFF;
}
