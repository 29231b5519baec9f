// The words for `out-of-bounds`, `out-of-view` and `overflow`.
#include "report/describe.h"

#include <inttypes.h>

static void write_message(TsText *text, const TsFinding *finding) {
    const TsBuffer *buffer = finding->buffer;
    const char *where = finding->kind == TS_OVERFLOW      ? "at a wrapped offset from"
                        : buffer->is_stray                ? "outside every live tensor, through"
                        : finding->kind == TS_OUT_OF_VIEW ? "outside the view of"
                        : finding->offset < 0             ? "before the start of"
                                                          : "past the end of";
    ts_text_add(text, "%s of %zu lane%s %s ", ts_verb_of(finding->instruction), finding->lanes,
                ts_plural((int64_t)finding->lanes), where);
    if (finding->kind == TS_OUT_OF_BOUNDS && !buffer->name && !buffer->is_stray)
        ts_text_add(text, "the storage behind ");
    ts_add_name(text, buffer);
}

static void write_note(TsText *text, const TsFinding *finding) {
    const TsBuffer *buffer = finding->buffer;
    TsSpan storage = ts_storage_span(buffer), view = buffer->view.hull;
    bool is_whole = !buffer->view.rank && storage.start == view.start && storage.end == view.end;
    if (finding->kind == TS_OVERFLOW) {
        int64_t meant = (int64_t)((uint64_t)finding->offset + (uint64_t)finding->excess);
        ts_text_add(text, "in 64 bits, the first would be element %" PRId64 ", not %" PRId64,
                    ts_element_at(finding, meant), ts_element_at(finding, finding->offset));
    } else if (buffer->is_stray) {
        ts_text_add(text, "an address is known only while the tensor that gave it is alive");
    } else if (!buffer->storage.bytes && view.end > view.start) {
        ts_text_add(text, "its storage has been freed");
    } else if (buffer->storage.bytes && (!is_whole || buffer->start)) {
        ts_text_add(text, "its storage holds ");
        ts_add_range(text, "byte", storage.start, storage.end - 1);
    } else if (finding->offset >= 0 && finding->offset < storage.end) {
        ts_text_add(text, "a lane of %d bytes straddles the end", finding->tile->bytes);
    }
}

static void write_advice(TsText *text, const TsFinding *finding) {
    TsAccess how = finding->instruction->access;
    const char *verb = ts_verb_of(finding->instruction);
    if (finding->kind != TS_OUT_OF_VIEW && !finding->is_error)
        ts_text_add(text, "nothing uses this load, so the compiler drops it");
    else if (finding->kind == TS_OVERFLOW && finding->other->op == TS_OP_TRUNC)
        ts_text_add(text, "keep the index in 64 bits");
    else if (finding->kind == TS_OVERFLOW)
        ts_text_add(text, "make the index 64-bit before it wraps");
    else if (how.via == TS_VIA_DESCRIPTOR)
        ts_text_add(text, "the descriptor's shape and strides reach these lanes");
    else if (how.via == TS_VIA_BLOCK_POINTER && how.has_mask)
        ts_text_add(text, "the block pointer's shape and strides reach these lanes");
    else if (how.via == TS_VIA_BLOCK_POINTER)
        ts_text_add(text, "`boundary_check` does not name every axis");
    else if (how.has_mask)
        ts_text_add(text, "the mask of this %s lets %s through", verb,
                    finding->lanes == 1 ? "it" : "them");
    else
        ts_text_add(text, "this %s has no mask", verb);
}

void ts_describe_bounds(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                        TsEntry *entry) {
    (void)launch;
    if (finding->kind == TS_OVERFLOW)
        ts_relate(report, entry, ts_place_of(finding->other->location), "wrapped here",
                  "wrapped at");
    ts_set_bytes(entry, finding);
    write_message(&report->draft, finding);
    entry->message = ts_keep_draft(report);
    ts_add_lanes(&report->draft, finding);
    entry->detail = ts_keep_draft(report);
    write_note(&report->draft, finding);
    entry->note = ts_keep_draft(report);
    write_advice(&report->draft, finding);
    entry->advice = ts_keep_draft(report);
}
