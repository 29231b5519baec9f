// Reports the faults that are plain from a kernel's text.
#include "chip/chip.h"

static const TsKind kinds[] = {
    [TS_BAD_BLOCK_SHAPE] = TS_TILE_ALIGNMENT,
    [TS_BAD_SLICE] = TS_TILE_ALIGNMENT,
    [TS_NO_ROOM] = TS_CAPACITY,
    [TS_NO_SUCH_AXIS] = TS_UNBOUND_AXIS,
    [TS_REFUSED] = TS_LOWERING,
};

// Returns whether it counts as a new error.
static bool report(const TsJob *job, TsLog *log, const TsFlaw *flaw) {
    TsFinding finding = {.kind = kinds[flaw->kind],
                         .is_error = true,
                         .instruction = &flaw->place,
                         .count = 1,
                         .buffer = flaw->area ? &job->chip.areas[flaw->area->index] : NULL,
                         .area = flaw->area,
                         .flaw = flaw};
    if (!ts_checks(job, finding.kind))
        return false;
    ts_excuse(job->waivers, &finding);
    if (!ts_findings_add(&log->findings, &finding))
        ts_log_failure(log, NULL, "out of memory");
    return ts_is_new_error(&finding);
}

// A kernel with a bad block shape still runs, as what it then meets is worth knowing too.
void ts_report_flaws(const TsJob *job, TsLog *log) {
    const TsChipPlan *plan = job->kernel->chip;
    bool stops = false;
    for (size_t i = 0; i < plan->flaws.count; i++) {
        const TsFlaw *flaw = &plan->flaws.items[i];
        if (flaw->kind != TS_REFUSED && report(job, log, flaw))
            stops |= flaw->kind != TS_BAD_BLOCK_SHAPE;
    }
    if (stops && !job->keeps_going)
        log->ending = TS_FAULTED;
}

void ts_conclude_flaws(const TsJob *job, TsLog *log) {
    const TsChipPlan *plan = job->kernel->chip;
    bool has_error = false, is_explained = false;
    for (size_t i = 0; i < log->findings.count; i++) {
        has_error |= ts_is_new_error(&log->findings.items[i]);
        is_explained |= log->findings.items[i].is_error && !log->findings.items[i].is_silenced;
    }
    for (size_t i = 0; !is_explained && !has_error && i < plan->flaws.count; i++)
        if (plan->flaws.items[i].kind == TS_REFUSED)
            has_error = report(job, log, &plan->flaws.items[i]);
    // Outputs that were never computed are not to be gone on with.
    if (has_error && (!job->keeps_going || log->ending == TS_FAILED))
        log->ending = TS_FAULTED;
}
