// The words for each kind of finding, with the numbers that show the fix.
#include "report/report.h"

#include <inttypes.h>

static const char *verb_of(const TsInstruction *access) {
    return access->op == TS_OP_LOAD ? "load" : access->op == TS_OP_STORE ? "store" : "atomic";
}

static int64_t saturating_sum(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static int64_t element_bytes_of(const TsFinding *finding) {
    const TsTensor *tensor = finding->buffer->tensor;
    return tensor ? tensor->element_bytes : finding->tile->bytes;
}

static int64_t element_at(const TsFinding *finding, int64_t byte) {
    int64_t bytes = element_bytes_of(finding);
    return byte / bytes - (byte % bytes < 0);
}

static void add_range(TsText *text, const char *unit, int64_t first, int64_t last) {
    if (first == last)
        ts_text_add(text, "%s %" PRId64, unit, first);
    else
        ts_text_add(text, "%ss %" PRId64 "..%" PRId64, unit, first, last);
}

static void add_numbers(TsText *text, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        ts_text_add(text, "%s%" PRId64, i ? ", " : "", numbers[i]);
}

static bool is_row_major(const TsTensor *tensor) {
    TsWide stride = 1;
    for (size_t i = tensor->rank; i--; stride *= tensor->shape[i]) {
        if (tensor->shape[i] == 0)
            return true;
        if (tensor->shape[i] > 1 && tensor->strides[i] != stride)
            return false;
    }
    return true;
}

static void add_tensor(TsText *text, const TsBuffer *buffer) {
    const TsTensor *tensor = buffer->tensor;
    if (!tensor) {
        ts_text_add(text, "a storage of %" PRId64 " byte%s", buffer->storage.bytes,
                    ts_plural(buffer->storage.bytes));
        return;
    }
    ts_text_add(text, "%s[", tensor->dtype);
    add_numbers(text, tensor->shape, tensor->rank);
    ts_text_add(text, "]");
    if (!is_row_major(tensor)) {
        ts_text_add(text, " with strides (");
        add_numbers(text, tensor->strides, tensor->rank);
        ts_text_add(text, ")");
    }
}

static void add_name(TsText *text, const TsBuffer *buffer) {
    if (buffer->name)
        ts_text_add(text, "`%s`", buffer->name);
    else
        ts_text_add(text, "a pointer cast from an integer");
}

static void write_message(TsText *text, const TsFinding *finding) {
    const TsBuffer *buffer = finding->buffer;
    const char *where = finding->kind == TS_OVERFLOW      ? "at a wrapped offset from"
                        : buffer->is_stray                ? "outside every live tensor, through"
                        : finding->kind == TS_OUT_OF_VIEW ? "outside the view of"
                        : finding->offset < 0             ? "before the start of"
                                                          : "past the end of";
    ts_text_add(text, "%s of %zu lane%s %s ", verb_of(finding->instruction), finding->lanes,
                ts_plural((int64_t)finding->lanes), where);
    if (finding->kind == TS_OUT_OF_BOUNDS && !buffer->name && !buffer->is_stray)
        ts_text_add(text, "the storage behind ");
    add_name(text, buffer);
}

static void write_detail(TsText *text, const TsFinding *finding, const TsEntry *entry) {
    if (finding->buffer->is_stray) {
        uint64_t start = ts_buffer_address(finding->buffer);
        ts_text_add(text, "addresses 0x%" PRIx64 "..0x%" PRIx64,
                    start + (uint64_t)entry->first_byte, start + (uint64_t)entry->last_byte);
        return;
    }
    add_range(text, "element", element_at(finding, entry->first_byte),
              element_at(finding, entry->last_byte));
    ts_text_add(text, " (");
    add_range(text, "byte", entry->first_byte, entry->last_byte);
    ts_text_add(text, ") of ");
    add_tensor(text, finding->buffer);
}

static void write_note(TsText *text, const TsFinding *finding) {
    const TsBuffer *buffer = finding->buffer;
    TsSpan storage = ts_storage_span(buffer), view = buffer->view.hull;
    bool is_whole = !buffer->view.rank && storage.start == view.start && storage.end == view.end;
    if (finding->kind == TS_OVERFLOW) {
        int64_t meant = (int64_t)((uint64_t)finding->offset + (uint64_t)finding->excess);
        ts_text_add(text, "in 64 bits, the first would be element %" PRId64 ", not %" PRId64,
                    element_at(finding, meant), element_at(finding, finding->offset));
    } else if (buffer->is_stray) {
        ts_text_add(text, "an address is known only while the tensor that gave it is alive");
    } else if (!buffer->storage.bytes && view.end > view.start) {
        ts_text_add(text, "its storage has been freed");
    } else if (buffer->storage.bytes && (!is_whole || buffer->start)) {
        ts_text_add(text, "its storage holds ");
        add_range(text, "byte", storage.start, storage.end - 1);
    } else if (finding->offset >= 0 && finding->offset < storage.end) {
        ts_text_add(text, "a lane of %d bytes straddles the end", finding->tile->bytes);
    }
}

static void write_advice(TsText *text, const TsFinding *finding) {
    TsAccess how = finding->instruction->access;
    const char *verb = verb_of(finding->instruction);
    if (finding->kind != TS_OUT_OF_VIEW && !finding->is_error)
        ts_text_add(text, "nothing uses this load, so the compiler drops it");
    else if (finding->kind == TS_OVERFLOW && finding->wrapped_at->op == TS_OP_TRUNC)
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

static void describe_assertion(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    const char *message = finding->instruction->message.text;
    ts_text_add(text, message ? "device assertion failed" : "an assumption is false");
    if (message && *message)
        ts_text_add(text, ": %s", message);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "false");
    if (entry->rank)
        ts_text_add(text, " in %zu of %zu lanes, first at [", finding->lanes, finding->tile->lanes);
    for (int axis = 0; axis < entry->rank; axis++)
        ts_text_add(text, "%d%s", entry->lane[axis], axis + 1 < entry->rank ? ", " : "]");
    entry->detail = ts_keep_draft(report);
}

void ts_describe(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    if (finding->kind == TS_ASSERTION) {
        describe_assertion(report, finding, entry);
        return;
    }
    entry->has_bytes = true;
    entry->first_byte = finding->lowest;
    entry->last_byte = saturating_sum(finding->highest, finding->tile->bytes - 1);
    write_message(&report->draft, finding);
    entry->message = ts_keep_draft(report);
    write_detail(&report->draft, finding, entry);
    entry->detail = ts_keep_draft(report);
    write_note(&report->draft, finding);
    entry->note = ts_keep_draft(report);
    write_advice(&report->draft, finding);
    entry->advice = ts_keep_draft(report);
}
