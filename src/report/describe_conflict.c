// The words for `race` on refs, and for `output-revisit`.
#include "report/describe_axis.h"
#include "report/describe_refs.h"

static const char *action_of(const TsInstruction *instruction, bool writes) {
    if (instruction && instruction->op == TS_OP_COPY)
        return writes ? "copy to" : "copy from";
    if (instruction && instruction->op == TS_OP_FETCH)
        return "pipeline's copy of";
    return writes ? "write of" : "read of";
}

// The first "parallel" axis along which the two steps differ; -1 if there is none.
static int parting_axis(const TsChipPlan *chip, TsWhere a, TsWhere b) {
    for (int axis = 0; a.device == b.device && axis < chip->grid_rank; axis++)
        if (chip->parallel_axes >> axis & 1 && a.step[axis] != b.step[axis])
            return axis;
    return -1;
}

static void advise_on_axis(TsReport *report, const TsChipPlan *chip, int axis,
                           const char *alternative, TsEntry *entry) {
    TsText *text = &report->draft;
    bool is_vmapped = chip->vmapped_axes >> axis & 1;
    ts_text_add(text,
                "grid axis %d%s is \"parallel\", so its steps may run in any order, or on "
                "different cores",
                axis, is_vmapped ? ", which vmap added," : "");
    entry->note = ts_keep_draft(report);
    if (!is_vmapped)
        ts_text_add(text, "make entry %d of `dimension_semantics` \"arbitrary\", or ",
                    axis - __builtin_popcount(chip->vmapped_axes & ((1U << axis) - 1)));
    ts_text_add(text, "%s", alternative);
    entry->advice = ts_keep_draft(report);
}

static void add_owner(TsText *text, const TsChipPlan *chip, const TsFinding *finding) {
    if (ts_device_count(&chip->mesh) > 1 && finding->conflict.cause != TS_CARRIED_OVER) {
        ts_text_add(text, " on ");
        ts_add_device(text, &chip->mesh, finding->conflict.device);
    }
}

static bool outlasts_its_block(const TsFinding *finding) {
    return finding->conflict.cause < TS_NOT_SIGNALLED && finding->other->op == TS_OP_FETCH;
}

static void write_message(TsText *text, const TsChipPlan *chip, const TsFinding *finding,
                          const char *name, int axis) {
    const TsConflict *conflict = &finding->conflict;
    if (conflict->cause == TS_PARALLEL_BLOCKS) {
        ts_text_add(text, "steps of a \"parallel\" axis share the block ");
        ts_add_box(text, &finding->box);
        ts_text_add(text, " of output `%s`", name);
        return;
    }
    ts_text_add(text, "a %s ", action_of(finding->instruction, conflict->writes));
    ts_add_part(text, name, &finding->box);
    add_owner(text, chip, finding);
    if (outlasts_its_block(finding)) {
        ts_text_add(text, " may still be in flight when the pipeline moves the block");
        return;
    }
    ts_text_add(text, " races with a %s it", action_of(finding->other, conflict->rival_writes));
    if (conflict->cause == TS_NOT_AWAITED || conflict->cause == TS_PARTLY_AWAITED)
        ts_text_add(text, " that may still be in flight");
    else if (axis >= 0)
        ts_text_add(text, " in another step of a \"parallel\" axis");
    else
        ts_add_where_after(text, " by ", chip, conflict->rival);
}

static bool is_remote_copy(const TsInstruction *instruction) {
    return instruction->op == TS_OP_COPY && instruction->refs->peer.move_count;
}

static void advise_on_waits(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    const TsConflict *conflict = &finding->conflict;
    bool is_from_afar = conflict->writes && is_remote_copy(finding->instruction);
    if (conflict->cause == TS_PARTLY_AWAITED) {
        ts_text_add(&report->draft, "another copy on the same semaphore may end this wait");
        ts_relate_quoted(report, entry, conflict->wait->location);
        entry->advice = "give each copy in flight its own semaphore, or wait for all of them first";
    } else if (outlasts_its_block(finding)) {
        entry->advice = "wait for the copy in the step that has the block, or use a scratch buffer";
    } else if (conflict->cause == TS_NOT_AWAITED && !is_from_afar) {
        entry->advice = !is_remote_copy(finding->other) ? "wait for that copy first"
                        : conflict->rival_writes        ? "call `wait_recv` on that copy first"
                                                        : "call `wait_send` on that copy first";
    } else {
        entry->note = "no semaphore orders the two";
        entry->advice = "let the first signal a semaphore once it is done with the buffer, and the "
                        "second wait for that";
    }
}

static void add_deed(TsText *text, const TsChipPlan *chip, TsDeed deed, bool writes,
                     const char *which) {
    if (deed.instruction && deed.instruction->op == TS_OP_COPY)
        ts_text_add(text, "%s copy is started here", which);
    else
        ts_text_add(text, "%s here", writes ? "written" : "read");
    ts_add_where_after(text, " by ", chip, deed.where);
}

void ts_describe_conflict(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                          TsEntry *entry) {
    TsText *text = &report->draft;
    const TsChipPlan *chip = launch->chip;
    const TsConflict *conflict = &finding->conflict;
    bool is_of_blocks = conflict->cause == TS_PARALLEL_BLOCKS;
    int axis = conflict->cause < TS_NOT_SIGNALLED
                   ? -1
                   : parting_axis(chip, finding->where, conflict->rival);
    ts_set_box(report, entry, &finding->box,
               &(is_of_blocks ? finding->area->array : finding->area)->shape);
    write_message(text, chip, finding, entry->argument, axis);
    entry->message = ts_keep_draft(report);
    add_deed(text, chip, (TsDeed){finding->instruction, finding->where}, conflict->writes, "this");
    entry->detail = ts_keep_draft(report);
    TsDeed rival = {finding->other, conflict->rival};
    add_deed(text, chip, rival, conflict->rival_writes, "that");
    ts_relate_deed(report, entry, chip, rival);
    if (is_of_blocks)
        ts_relate_index_map(report, entry, finding->area, "this gives both the same block");
    if (axis >= 0)
        advise_on_axis(report, chip, axis,
                       conflict->cause == TS_CARRIED_OVER
                           ? "write the buffer afresh in each of its steps"
                           : "give each of its steps its own part",
                       entry);
    else
        advise_on_waits(report, finding, entry);
}

void ts_describe_revisit(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                         TsEntry *entry) {
    TsText *text = &report->draft;
    const TsAreaPlan *area = finding->area;
    ts_set_box(report, entry, &finding->box, &(area->array ? area->array : area)->shape);
    ts_text_add(text, "the block ");
    ts_add_box(text, &finding->box);
    ts_text_add(text, " of output `%s` comes back after it was written out", entry->argument);
    entry->message = ts_keep_draft(report);
    if (area->array) {
        ts_add_where(text, launch->chip, finding->where);
        ts_text_add(text, " returns to the block of ");
        ts_add_where(text, launch->chip, finding->conflict.rival);
        entry->detail = ts_keep_draft(report);
    }
    ts_relate_index_map(report, entry, area, "this leaves the block, and later returns to it");
    entry->note = "an output block is written out when its index changes, and is not loaded again";
    entry->advice =
        "make the grid axes that this index map ignores, such as a reduction's, the last";
}
