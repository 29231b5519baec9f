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

void ts_findings_free(TsFindings *findings) {
    free(findings->items);
    *findings = (TsFindings){0};
}
