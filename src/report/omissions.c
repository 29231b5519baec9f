// The checks that a launch went without, though it was checked for the rest.
#include "report/describe.h"

static bool is_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *kept(TsReport *report, const char *text) {
    return text ? ts_arena_string(&report->arena, text, strlen(text)) : NULL;
}

void ts_report_omission(TsReport *report, const TsLaunchFacts *launch, TsKind kind,
                        const TsLocation *location, const char *reason) {
    TsPlace place = location ? ts_place_of(location) : launch->site;
    for (size_t i = 0; i < report->omissions.count; i++) {
        TsOmission *known = &report->omissions.items[i];
        if (known->kind == kind && known->place.line == place.line &&
            is_same_text(known->place.file, place.file) && is_same_text(known->reason, reason) &&
            is_same_text(known->kernel, launch->kernel)) {
            known->count++;
            return;
        }
    }
    place.file = kept(report, place.file);
    TsOmission omission = {kind, kept(report, launch->kernel), kept(report, reason), place, 1};
    TS_PUSH(&report->arena, report->omissions, omission);
}
