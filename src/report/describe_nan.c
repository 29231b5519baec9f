#include "report/describe.h"

#include <math.h>

static const char *const symbols[TS_OP_COUNT] = {
    [TS_OP_FADD] = "+", [TS_OP_FSUB] = "-", [TS_OP_FMUL] = "*",
    [TS_OP_FDIV] = "/", [TS_OP_FREM] = "%", [TS_OP_DOT] = "*",
};

static void add_operand(TsText *text, const TsNan *nan, int index) {
    ts_add_value(text, nan->types[index], nan->operands[index]);
}

// Only a NaN that no operation made has no source by the time that it is used.
static bool was_given(const TsFinding *finding) {
    const TsNan *nan = &finding->nan;
    for (int i = 0; i < nan->operand_count; i++) {
        TsScalar type = nan->types[i];
        uint64_t bits = ts_lane_unsigned(ts_scalars[type].bytes, nan->operands[i]);
        if (ts_is_float(type) && isnan(ts_float_value(type, bits)))
            return true;
    }
    return !nan->operand_count && ts_ops[finding->instruction->op].form != TS_FORM_COLLECTIVE;
}

static void add_operation(TsText *text, const TsFinding *finding) {
    const TsInstruction *maker = finding->instruction;
    const TsNan *nan = &finding->nan;
    if (was_given(finding)) {
        ts_text_add(text, "a constant or an argument");
    } else if (symbols[maker->op] && nan->operand_count == 2) {
        add_operand(text, nan, 0);
        ts_text_add(text, " %s ", symbols[maker->op]);
        add_operand(text, nan, 1);
    } else if (nan->operand_count) {
        ts_text_add(text, "%s(",
                    maker->op == TS_OP_LIBDEVICE ? maker->function->symbol
                                                 : ts_ops[maker->op].name);
        for (int i = 0; i < nan->operand_count; i++) {
            add_operand(text, nan, i);
            ts_text_add(text, i + 1 < nan->operand_count ? ", " : ")");
        }
    } else {
        bool multiplies = maker->op == TS_OP_REDUCE && maker->combine == TS_OP_FMUL;
        ts_text_add(text, multiplies ? "a product with 0 and inf in it"
                                     : "a sum with inf and -inf in it");
    }
    ts_text_add(text, " is NaN");
}

static void add_lane(TsText *text, const TsEntry *entry) {
    for (int axis = 0; axis < entry->rank; axis++)
        ts_text_add(text, "%s%d%s", axis ? "" : ", in lane [", entry->lane[axis],
                    axis + 1 < entry->rank ? ", " : "]");
}

void ts_describe_nan(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                     TsEntry *entry) {
    (void)launch;
    TsText *text = &report->draft;
    const TsNan *nan = &finding->nan;
    ts_text_add(text, finding->buffer ? "a NaN from " : "a NaN made here");
    if (finding->buffer)
        ts_add_name(text, finding->buffer);
    ts_text_add(text, " is stored to ");
    ts_add_name(text, nan->target);
    entry->message = ts_keep_draft(report);
    if (finding->buffer) {
        ts_set_bytes(entry, finding);
        ts_add_lanes(text, finding);
        ts_text_add(text, " is NaN");
        entry->advice = "the NaN was already in memory, so look at what wrote the tensor";
    } else {
        add_operation(text, finding);
        // A body runs on slices of the user's tile.
        if (finding->instruction->role != TS_ROLE_BODY)
            add_lane(text, entry);
    }
    entry->detail = ts_keep_draft(report);
    ts_text_add(text, "stored in %zu lane%s, first at ", finding->lanes,
                ts_plural((int64_t)finding->lanes));
    ts_add_lanes(text, &(TsFinding){.tile = nan->target_tile,
                                    .buffer = nan->target,
                                    .lowest = nan->target_offset,
                                    .highest = nan->target_offset});
    ts_relate_quoted(report, entry, finding->other->location);
}
