#include "check/finding.h"

#include <stdlib.h>

static bool is_same_fault(const TsFinding *a, const TsFinding *b) {
    return a->instruction == b->instruction && a->kind == b->kind && a->buffer == b->buffer &&
           a->is_error == b->is_error && a->is_silenced == b->is_silenced &&
           (a->kind != TS_RACE || a->other == b->other);
}

bool ts_findings_add(TsFindings *findings, const TsFinding *finding) {
    for (size_t i = 0; i < findings->count; i++) {
        if (is_same_fault(&findings->items[i], finding)) {
            findings->items[i].count += finding->count;
            return true;
        }
    }
    if (findings->count == findings->capacity) {
        size_t capacity = 2 * findings->capacity + 4;
        TsFinding *items = realloc(findings->items, capacity * sizeof *items);
        if (!items)
            return false;
        findings->items = items;
        findings->capacity = capacity;
    }
    findings->items[findings->count++] = *finding;
    return true;
}

static bool follows_from_race(const TsFindings *findings, const TsFinding *finding) {
    for (size_t i = 0; finding->kind == TS_UNINITIALIZED && i < findings->count; i++) {
        const TsFinding *race = &findings->items[i];
        if (ts_is_race_with(race, finding->instruction) && race->is_error && !race->is_silenced)
            return !finding->undefined.is_padding;
    }
    return false;
}

void ts_findings_keep_causes(TsFindings *findings) {
    for (size_t i = findings->count; i--;) {
        TsFinding *finding = &findings->items[i];
        if (follows_from_race(findings, finding))
            memmove(finding, finding + 1, (--findings->count - i) * sizeof *finding);
    }
}

void ts_findings_free(TsFindings *findings) {
    free(findings->items);
    *findings = (TsFindings){0};
}
