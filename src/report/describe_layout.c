#include "report/describe_layout.h"

#include "report/describe_refs.h"

#include <inttypes.h>

_Static_assert((int)TILESAN_MAX_SLICE_RANK <= (int)TS_MAX_REF_RANK, "a slice must fit in a box");

// As in "[2, 0:64, ?:?+8]".
static void add_slice(TsText *text, const TsRegisterSlice *slice) {
    ts_text_add(text, slice->rank ? "[" : "[...");
    for (int axis = 0; axis < slice->rank; axis++) {
        const TsCut *cut = &slice->cuts[axis];
        ts_text_add(text, "%s", axis ? ", " : "");
        if (cut->is_dynamic)
            ts_text_add(text, "?");
        else
            ts_text_add(text, "%" PRId64, cut->start);
        if (!cut->is_integer)
            ts_text_add(text, ":%s%" PRId64, cut->is_dynamic ? "?+" : "",
                        cut->length + (cut->is_dynamic ? 0 : cut->start));
    }
    ts_text_add(text, "]");
}

static void add_layout(TsText *text, const TsLayout *layout) {
    ts_text_add(text, "%s", layout->name);
    if (layout->kind == TILESAN_TILED) {
        ts_text_add(text, ", whose tile is ");
        ts_add_tuple(text, layout->tile, layout->rank);
    }
}

static void add_breach(TsText *text, const TsRegisterSlice *slice, int axis) {
    const TsCut *cut = &slice->cuts[axis];
    int64_t tile = ts_tile_along(slice, axis);
    bool starts_off = cut->start % tile, ends_off = cut->length % tile;
    if (cut->is_dynamic) {
        ts_text_add(text, "the index along dimension %d is not static", axis);
        return;
    }
    if (cut->is_integer) {
        ts_text_add(text, "dimension %d is tiled, so it cannot take the integer index %" PRId64,
                    axis, cut->start);
        return;
    }
    if (starts_off)
        ts_text_add(text, "the start %" PRId64 "%s", cut->start, ends_off ? " and " : "");
    if (ends_off)
        ts_text_add(text, "the length %" PRId64, cut->length);
    ts_text_add(text, " along dimension %d %s of %" PRId64, axis,
                starts_off && ends_off ? "are not multiples" : "is not a multiple", tile);
}

static bool breaks_rule(const TsRegisterSlice *slice, int axis) {
    const TsCut *cut = &slice->cuts[axis];
    int64_t tile = ts_tile_along(slice, axis);
    return cut->is_dynamic || (cut->is_integer && ts_is_tiled_axis(slice, axis)) ||
           cut->start % tile || cut->length % tile;
}

static void add_breaches(TsText *text, const TsRegisterSlice *slice) {
    const char *before = "";
    if (slice->layout.kind == TILESAN_STRIDED) {
        ts_text_add(text, "a strided layout has no tiles, so no slice is legal");
        before = ", and ";
    }
    for (int axis = 0; axis < slice->rank; axis++) {
        if (breaks_rule(slice, axis)) {
            ts_text_add(text, "%s", before);
            add_breach(text, slice, axis);
            before = ", and ";
        }
    }
}

static void add_ways_out(TsText *text, const TsRegisterSlice *slice) {
    TsRegisterSlice nearest[TS_MOST_NEAREST];
    int count = ts_nearest_slices(slice, nearest);
    for (int i = 0; i < count; i++) {
        ts_text_add(text, "%s",
                    i            ? " and "
                    : count == 1 ? "; the nearest legal slice is "
                                 : "; the nearest legal slices are ");
        add_slice(text, &nearest[i]);
    }
    TsLayout other = ts_layout_allowing(slice);
    ts_text_add(text, "; this one would be legal %s the layout ",
                other.kind == TILESAN_SPLAT ? "only in" : "in");
    add_layout(text, &other);
}

static TsShape set_fields(TsReport *report, const TsRegisterSlice *slice, TsEntry *entry) {
    TsShape shape = {.rank = slice->rank};
    TsBox box = {.rank = slice->rank};
    for (int axis = 0; axis < slice->rank; axis++) {
        const TsCut *cut = &slice->cuts[axis];
        shape.dims[axis] = cut->size;
        if (cut->is_dynamic) {
            box.rank = -1;
            continue;
        }
        box.starts[axis] = cut->start;
        box.ends[axis] = cut->start + cut->length;
    }
    ts_set_box(report, entry, &box, &shape);
    ts_add_field(report, &entry->fields, "tile", slice->layout.tile, slice->layout.rank);
    return shape;
}

static const char *advice_for(TsSliceVerdict verdict) {
    switch (verdict) {
    case TILESAN_NO_TILES:
        return "slice the ref and load each part, or choose a tiled layout with "
               "`plgpu.load(..., layout=...)`";
    case TILESAN_DYNAMIC_INDEX:
        return "unroll the loop in Python, or store the value to shared memory and index the ref";
    default:
        return "slice whole tiles and mask the rest, or store the value to shared memory and "
               "slice the ref";
    }
}

void ts_describe_slice(TsReport *report, const TsRegisterSlice *slice, const TsLocation *origin,
                       TsEntry *entry) {
    TsText *text = &report->draft;
    TsShape shape = set_fields(report, slice, entry);
    // JSON has only the message, so the ways out are there too.
    ts_text_add(text, "cannot take ");
    add_slice(text, slice);
    ts_text_add(text, " of a register value in the layout ");
    add_layout(text, &slice->layout);
    ts_text_add(text, ": ");
    add_breaches(text, slice);
    add_ways_out(text, slice);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "the value has shape ");
    ts_add_tuple(text, shape.dims, shape.rank);
    entry->detail = ts_keep_draft(report);
    if (origin && (origin->line != entry->place.line ||
                   strcmp(origin->source->name, entry->place.file ? entry->place.file : "") != 0)) {
        ts_text_add(text, "it gets its layout here");
        ts_relate_quoted(report, entry, origin);
    }
    entry->note = "a slice only picks among the registers that each thread already holds";
    entry->advice = advice_for(ts_judge_slice(slice));
}
