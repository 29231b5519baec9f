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

bool ts_is_superseded(const TsFindings *findings, const TsFinding *finding) {
    const TsInstruction *promise = finding->is_error ? NULL : promise_of(finding);
    for (size_t i = 0; promise && i < findings->count; i++) {
        const TsInstruction *blamed = promise_of(&findings->items[i]);
        if (blamed && findings->items[i].is_error &&
            ts_same_location(blamed->location, promise->location))
            return true;
    }
    return false;
}
