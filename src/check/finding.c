#include "check/finding.h"

#include <stdlib.h>

static const char *name_in(const TsPath *path, const TsAreaPlan *area) {
    const char *name = path->area == area ? path->name : NULL;
    for (size_t i = 0; !name && i < path->option_count; i++)
        name = name_in(&path->options[i], area);
    return name;
}

const char *ts_argument_of(const TsFinding *finding) {
    if (finding->kind == TS_UNBOUND_AXIS)
        return finding->flaw->text;
    if (!finding->area || finding->area->role != TS_ARRAY)
        return finding->buffer ? finding->buffer->name : NULL;
    const TsInstruction *instruction = finding->instruction;
    const TsRefOperands *refs =
        ts_ops[instruction->op].form == TS_FORM_REF ? instruction->refs : NULL;
    const char *target = refs ? name_in(&refs->ref, finding->area) : NULL;
    const char *source = refs ? name_in(&refs->source, finding->area) : NULL;
    bool writes = finding->kind == TS_OUT_OF_BOUNDS
                      ? finding->overrun.writes
                      : finding->kind == TS_RACE && finding->conflict.writes;
    return source && (!writes || !target) ? source : target ? target : finding->area->name;
}

static bool is_same_fault(const TsFinding *a, const TsFinding *b) {
    return a->instruction == b->instruction && a->kind == b->kind && a->buffer == b->buffer &&
           a->is_error == b->is_error && a->is_silenced == b->is_silenced &&
           a->is_known == b->is_known && (a->kind != TS_RACE || a->other == b->other);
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
