#include "report/describe.h"

static const struct {
    const char *outcome; // in the message
    const char *use;     // under the line that uses the value
} uses[] = {
    [TS_DECIDES_ADDRESS] = {"decides an address", "the address here depends on it"},
    [TS_DECIDES_MASK] = {"decides a mask", "the mask here depends on it"},
    [TS_DECIDES_BRANCH] = {"decides a branch", "this branch or loop depends on it"},
    [TS_DECIDES_ASSERTION] = {"decides an assertion", "this assertion depends on it"},
    [TS_DECIDES_SWAP] = {"decides a compare-and-swap", "it is compared here"},
    [TS_STORED_MIXED] = {"is mixed into a stored result",
                         "a reduction or a dot carries it into this store"},
    [TS_STORED_ACCUMULATED] = {"is used as an accumulator", "the total is stored here"},
    [TS_STORED_COMPUTED] = {"reaches a stored result", "what is stored here depends on it"},
    [TS_STORED_COPIED] = {"is copied to a result", "it is stored here"},
};

const char *ts_outcome_of(TsUndefinedUse use) {
    return uses[use].outcome;
}

void ts_relate_use(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    if (finding->other == finding->instruction)
        return;
    ts_text_add(&report->draft, "%s", uses[finding->undefined.use].use);
    if (finding->undefined.used_lanes > 1)
        ts_text_add(&report->draft, ", in %zu lanes", finding->undefined.used_lanes);
    ts_relate_quoted(report, entry, finding->other->location);
}

static const char *advice_for(const TsFinding *finding) {
    const TsInstruction *read = finding->instruction;
    if (finding->undefined.is_padding)
        return read->access.via == TS_VIA_BLOCK_POINTER ? "give this load a `padding_option`"
                                                        : "give this load an `other`";
    if (read->op == TS_OP_ATOMIC || finding->undefined.use == TS_STORED_ACCUMULATED)
        return "give the tensor its first values, as `torch.zeros` does";
    return read->access.via == TS_VIA_POINTERS
               ? "write these elements first, or mask them off and give the load an `other`"
               : "write these elements first, or leave them outside the shape that is described";
}

static void describe_source(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                            TsEntry *entry) {
    if (finding->undefined.is_padding) {
        entry->detail = "this load gives no value to the lanes that it masks off";
        entry->note = "such lanes are zero here and on NVIDIA GPUs, but Triton does not promise it";
        return;
    }
    ts_set_bytes(entry, finding);
    ts_text_add(&report->draft, "never written: %zu lane%s, %s", finding->lanes,
                ts_plural((int64_t)finding->lanes), finding->lanes == 1 ? "at " : "in ");
    ts_add_lanes(&report->draft, finding);
    entry->detail = ts_keep_draft(report);
    const TsAllocation *allocation = ts_allocation_of(launch->buffers, finding->buffer);
    if (allocation)
        ts_relate(report, entry, (TsPlace){allocation->file, allocation->line, 0}, "allocated here",
                  "allocated at");
    else
        entry->note = "these bytes were copied or computed from a tensor that was never written";
}

void ts_describe_undefined(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                           TsEntry *entry) {
    TsText *text = &report->draft;
    TsUndefined facts = finding->undefined;
    ts_text_add(text, facts.is_padding ? "a masked-off lane of " : "an unwritten value from ");
    ts_add_name(text, finding->buffer);
    ts_text_add(text, " %s", uses[facts.use].outcome);
    entry->message = ts_keep_draft(report);
    ts_relate_use(report, finding, entry);
    describe_source(report, launch, finding, entry);
    entry->advice = advice_for(finding);
}
