#include "check/superseded.h"

bool ts_same_location(const TsLocation *a, const TsLocation *b) {
    return a == b ||
           (a && b && a->source == b->source && a->line == b->line && a->column == b->column);
}

// NULL unless it tells of one.
static const TsInstruction *promise_of(const TsFinding *finding) {
    if (finding->kind != TS_MISALIGNED)
        return NULL;
    return finding->instruction->op == TS_OP_PROMISE ? finding->instruction : finding->other;
}

static bool supersedes(const TsFinding *error, const TsFinding *finding) {
    // A racy read may well be of what is not yet written.
    if (finding->kind == TS_UNINITIALIZED && finding->area)
        return !error->is_silenced && finding->blank <= TS_LEFT_UNDEFINED &&
               (finding->area->is_copied_to ? ts_may_explain
                                            : ts_is_race_with)(error, finding->instruction);
    if (finding->kind == TS_UNINITIALIZED)
        return !finding->undefined.is_padding && !error->is_silenced &&
               ts_is_race_with(error, finding->instruction);
    // Programs that load, add and store race with each other's loads, and so with their stores too.
    if (finding->kind == TS_RACE)
        return finding->instruction == finding->other && error->instruction != error->other &&
               ts_is_race_with(error, finding->instruction) && error->buffer == finding->buffer &&
               error->is_silenced == finding->is_silenced;
    // A promise may be broken harmlessly in one program, and harmfully in another.
    const TsInstruction *promise = promise_of(finding), *blamed = promise_of(error);
    return !finding->is_error && promise && blamed &&
           ts_same_location(blamed->location, promise->location);
}

// A baseline holds consequences too: else one would stop the launch once its cause is excused.
bool ts_is_superseded(const TsFindings *findings, const TsFinding *finding) {
    for (size_t i = 0; !finding->is_known && i < findings->count; i++)
        if (findings->items[i].is_error && !findings->items[i].is_known &&
            supersedes(&findings->items[i], finding))
            return true;
    return false;
}
