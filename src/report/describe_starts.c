// The words for a slice of a GPU's ref that starts where the hardware cannot.
#include "report/describe_refs.h"

#include <inttypes.h>

static void describe_off_tile(TsReport *report, const TsOffTile *start, TsEntry *entry) {
    TsText *text = &report->draft;
    ts_text_add(text,
                "a slice of `%s` starts at %" PRId64 ", along a dimension with tiles of %" PRId64,
                entry->argument, start->value, start->multiple);
    entry->message = ts_keep_draft(report);
    int64_t rest = (start->value % start->multiple + start->multiple) % start->multiple;
    ts_text_add(text, "the nearest tiles start at %" PRId64 " and %" PRId64, start->value - rest,
                start->value - rest + start->multiple);
    entry->detail = ts_keep_draft(report);
    entry->note = "JAX rounds such a start up to the next tile, without a word";
    entry->advice = "slice whole tiles and mask the rest, or leave the buffer without a tiling";
}

void ts_describe_start(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                       TsEntry *entry) {
    (void)launch;
    TsText *text = &report->draft;
    const TsOffTile *start = &finding->off_tile;
    TsAlignmentRule rule = finding->instruction->refs->rule;
    if (rule == TS_ON_TILE) {
        describe_off_tile(report, start, entry);
        return;
    }
    ts_text_add(text, "a TMA copy starts %" PRId64 " bytes into %s`%s`", start->value,
                rule == TS_GLOBAL_START ? "a row of " : "", entry->argument);
    ts_text_add(text, ", which is not a multiple of %" PRId64, start->multiple);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "`%s` is ", entry->argument);
    ts_add_area(text, finding->area);
    entry->detail = ts_keep_draft(report);
    entry->advice = rule == TS_GLOBAL_START
                        ? "round the start down and skip the extra columns, or use a plain access"
                        : "pad the buffer's rows, or copy to and from its start";
}
