// The words for `uninitialized` on refs: what a read fetched, and what a launch left unwritten.
#include "report/describe_refs.h"

#include <inttypes.h>

static const struct {
    const char *subject, *detail, *advice;
} causes[] = {
    [TS_NEVER_WRITTEN] = {"an unwritten value from", "never written",
                          "write these elements on every path that leads here, or drop them with "
                          "`jnp.where`"},
    [TS_LEFT_UNDEFINED] = {"an undefined value from", "copied from memory that was never written",
                           "write the memory that these were copied from, or drop them with "
                           "`jnp.where`"},
    [TS_OUTSIDE] = {"a value from outside the bounds of", "outside the array",
                    "drop these lanes with `jnp.where` before they are used"},
    [TS_MASKED_OFF] = {"a masked-off lane of", "masked off", "give this load an `other`"},
    [TS_BLOCK_PADDING] = {"the padding of a partial block of", "past the end of the array",
                          "drop the padding with `jnp.where` (a product with 0 keeps a NaN), or "
                          "pad the array to whole blocks"},
};

static const char *advice_for(const TsFinding *finding) {
    if (finding->blank == TS_NEVER_WRITTEN && finding->area->role == TS_OUTPUT_BLOCK)
        return finding->area->array->operand >= 0
                   ? "an output block is not loaded, even if it is aliased: read the input's ref"
                   : "an output block starts undefined: write it first, in the first step that has "
                     "it";
    const TsInstruction *read = finding->instruction;
    if (finding->blank == TS_NEVER_WRITTEN && finding->area->result >= 0 &&
        read->op == TS_OP_READ && read->refs->is_atomic)
        return "an output starts undefined: give it a value with `input_output_aliases`";
    return causes[finding->blank].advice;
}

static void describe_read(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    ts_set_box(report, entry, &finding->box, &finding->area->shape);
    ts_text_add(text, "%s `%s` %s", causes[finding->blank].subject, entry->argument,
                ts_outcome_of(finding->undefined.use));
    entry->message = ts_keep_draft(report);
    ts_relate_use(report, finding, entry);
    ts_text_add(text, "%s: %zu lane%s of ", causes[finding->blank].detail, finding->lanes,
                ts_plural((int64_t)finding->lanes));
    ts_add_part(text, entry->argument, &finding->box);
    entry->detail = ts_keep_draft(report);
    ts_text_add(text, "`%s` is ", entry->argument);
    ts_add_area(text, finding->area);
    entry->note = ts_keep_draft(report);
    entry->advice = advice_for(finding);
}

static void explain_rounding(TsReport *report, const TsOffTile *rounding, TsEntry *entry) {
    TsText *text = &report->draft;
    ts_text_add(text, ": the grid rounds down and leaves a remainder; use `pl.cdiv`");
    entry->message = ts_keep_draft(report);
    ts_text_add(text,
                "dimension %d has size %" PRId64 ", and %" PRId64 " blocks of %" PRId64
                " leave %" PRId64,
                rounding->axis, rounding->value, rounding->value / rounding->multiple,
                rounding->multiple, rounding->value % rounding->multiple);
    entry->detail = ts_keep_draft(report);
    ts_text_add(text, "size the grid with `pl.cdiv(%" PRId64 ", %" PRId64 ")`, not with `//`",
                rounding->value, rounding->multiple);
    entry->advice = ts_keep_draft(report);
}

static void describe_result(TsReport *report, const TsChipPlan *chip, const TsFinding *finding,
                            TsEntry *entry) {
    TsText *text = &report->draft;
    const TsAreaPlan *array = finding->area->array ? finding->area->array : finding->area;
    ts_set_box(report, entry, &finding->box, &array->shape);
    ts_text_add(text, "%zu element%s of output `%s` %s left unwritten, in ", finding->lanes,
                ts_plural((int64_t)finding->lanes), entry->argument,
                finding->lanes == 1 ? "is" : "are");
    ts_add_box(text, &finding->box);
    ts_text_add(text, " of shape ");
    ts_add_tuple(text, array->shape.dims, array->shape.rank);
    if (finding->blank == TS_ROUNDED_DOWN) {
        explain_rounding(report, &finding->off_tile, entry);
        return;
    }
    entry->message = ts_keep_draft(report);
    if (finding->blank == TS_SKIPPED) {
        ts_text_add(text, "the block is written out");
        ts_add_where_after(text, " after ", chip, finding->where);
        ts_text_add(text, " with lanes that the kernel never wrote");
        entry->detail = ts_keep_draft(report);
        entry->advice = "write the whole block on every path, or never use these elements";
    } else {
        entry->detail = finding->area->array && !chip->gpu.dialect
                            ? "no step of the grid has them in its block"
                            : "the kernel never writes or copies there";
        entry->advice = "write them, alias the output to an input that has their values, or never "
                        "use them";
    }
    ts_relate_index_map(report, entry, finding->area, "this is the output's index map");
}

void ts_describe_blank(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                       TsEntry *entry) {
    if (finding->blank >= TS_NEVER_VISITED)
        describe_result(report, launch->chip, finding, entry);
    else
        describe_read(report, finding, entry);
    if (launch->chip->gpu.dialect == TS_GLUON)
        entry->advice =
            "write these elements on every path that leads here, or drop them with `gl.where`";
}
