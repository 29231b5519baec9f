// The words for `misaligned`.
#include "report/describe.h"

#include <inttypes.h>

typedef struct {
    TsReport *report;
    TsText *text;
    const TsLaunchFacts *launch;
    const TsFinding *finding;
    TsBreach breach;
    TsEntry *entry;
} Writer;

static const TsBuffer *buffer_of(const Writer *writer) {
    return ts_buffer(writer->launch->buffers, writer->breach.origin);
}

static void add_place(TsText *text, const TsBuffer *buffer, int64_t offset) {
    // Addresses differ from run to run.
    if (buffer->is_stray) {
        ts_text_add(text, "an address in no tensor");
        return;
    }
    ts_text_add(text, "byte %" PRId64 " of ", offset);
    if (!buffer->name)
        ts_text_add(text, "the storage behind ");
    ts_add_name(text, buffer);
}

static void add_excess(TsText *text, const TsBuffer *buffer, int64_t offset, int multiple) {
    int64_t excess = ts_address_bits(buffer, offset) % multiple;
    ts_text_add(text, "%" PRId64 " byte%s past a multiple of %d", excess, ts_plural(excess),
                multiple);
}

static void add_pointer(TsText *text, const TsBuffer *buffer, int64_t offset, int multiple) {
    add_place(text, buffer, offset);
    ts_text_add(text, ", which is ");
    add_excess(text, buffer, offset, multiple);
}

static void describe_lanes(const Writer *writer) {
    const TsFinding *finding = writer->finding;
    TsText *text = writer->text;
    TsEntry *entry = writer->entry;
    int bytes = finding->tile->bytes;
    ts_set_bytes(entry, finding);
    ts_text_add(text, "%s of %zu lane%s of %d bytes at %s in ", ts_verb_of(finding->instruction),
                finding->lanes, ts_plural((int64_t)finding->lanes), bytes,
                finding->lanes == 1 ? "a misaligned address" : "misaligned addresses");
    if (!finding->buffer->name)
        ts_text_add(text, "the storage behind ");
    ts_add_name(text, finding->buffer);
    entry->message = ts_keep_draft(writer->report);
    ts_add_lanes(text, finding);
    entry->detail = ts_keep_draft(writer->report);
    ts_text_add(text, finding->lanes == 1 ? "it is at " : "the first is at ");
    add_pointer(text, finding->buffer, finding->offset, bytes);
    entry->note = ts_keep_draft(writer->report);
    if (!finding->is_error)
        ts_text_add(text, "nothing uses this load, so the compiler drops it");
    else if (ts_address_bits(finding->buffer, 0) % bytes)
        ts_text_add(text, "the tensor itself is not aligned to %d bytes: pass a copy that is",
                    bytes);
    else
        ts_text_add(text, "keep the offset a multiple of %d bytes, or use a narrower type", bytes);
    entry->advice = ts_keep_draft(writer->report);
}

// The access that a false promise misaligns, if there is one, goes into the draft.
static void add_harm(const Writer *writer) {
    const TsMisalignment *harm = &writer->finding->misalignment;
    int bytes = harm->vector_lanes * harm->accessed->bytes;
    writer->entry->has_bytes = true;
    writer->entry->first_byte = harm->offset;
    writer->entry->last_byte = harm->offset + bytes - 1;
    ts_text_add(writer->text, "%d lanes move as one, from ", harm->vector_lanes);
    add_pointer(writer->text, harm->buffer, harm->offset, bytes);
}

static void name_argument(const Writer *writer, const TsBuffer *buffer) {
    if (buffer->name) {
        ts_text_add(writer->text, "%s", buffer->name);
        writer->entry->argument = ts_keep_draft(writer->report);
    }
}

static void add_lane(const Writer *writer) {
    const TsEntry *entry = writer->entry;
    ts_text_add(writer->text, entry->rank ? "lane [" : "it");
    for (int axis = 0; axis < entry->rank; axis++)
        ts_text_add(writer->text, "%d%s", entry->lane[axis], axis + 1 < entry->rank ? ", " : "]");
}

static void add_falsehood(const Writer *writer, const TsPromise *hint) {
    TsText *text = writer->text;
    TsBreach breach = writer->breach;
    bool is_pointer = hint->element_bytes;
    add_lane(writer);
    ts_text_add(text,
                hint->kind == TS_MULTIPLE_OF && writer->entry->rank ? " starts a run at " : " is ");
    if (is_pointer && breach.multiple) {
        add_pointer(text, buffer_of(writer), breach.found, breach.multiple);
    } else if (breach.multiple) {
        ts_text_add(text, "%" PRId64 ", which is not a multiple of %d", breach.found,
                    breach.multiple);
    } else {
        if (is_pointer)
            add_place(text, buffer_of(writer), breach.found);
        else
            ts_text_add(text, "%" PRId64, breach.found);
        // Where the lane before is in another tensor, the distance to it means nothing.
        TsSpan span = ts_storage_span(buffer_of(writer));
        if (!is_pointer || (breach.expected >= span.start && breach.expected <= span.end))
            ts_text_add(text, ", not %s%" PRId64, is_pointer ? "byte " : "", breach.expected);
        ts_text_add(text, ", inside a group of %d %s lanes", hint->numbers[breach.axis],
                    hint->kind == TS_MAX_CONTIGUOUS ? "consecutive" : "equal");
        if (writer->entry->rank > 1)
            ts_text_add(text, " along axis %d", breach.axis);
    }
}

static void describe_hint(const Writer *writer) {
    const TsFinding *finding = writer->finding;
    const TsPromise *hint = finding->instruction->promise;
    TsText *text = writer->text;
    TsEntry *entry = writer->entry;
    bool is_false = writer->breach.kind == TS_BAD_HINT;
    const char *name = ts_promise_name(hint->kind);
    if (finding->other)
        ts_text_add(text, "a %s`%s` hint misaligns a vectorised %s", is_false ? "false " : "", name,
                    ts_verb_of(finding->other));
    else
        ts_text_add(text, "a `%s` hint is false", name);
    entry->message = ts_keep_draft(writer->report);
    if (is_false)
        add_falsehood(writer, hint);
    else
        ts_text_add(text, "the compiler takes this to hold of every lane, but for those inside the "
                          "groups of a `max_contiguous`");
    entry->detail = ts_keep_draft(writer->report);
    if (finding->other) {
        add_harm(writer);
        ts_relate_quoted(writer->report, entry, finding->other->location);
        name_argument(writer, finding->misalignment.buffer);
    } else if (hint->element_bytes) {
        name_argument(writer, buffer_of(writer));
    }
    if (hint->kind == TS_MULTIPLE_OF && hint->element_bytes)
        entry->note = "on pointers, `multiple_of` counts bytes, not elements";
    if (finding->other && hint->is_quiet)
        entry->note = "the compiler believes a hint wherever the value is used, even outside the "
                      "branch that gives it";
    entry->advice = finding->other ? "promise only what always holds, or align the data"
                                   : "it misaligns no access here, but the compiler may rely on it";
}

static void describe_parameter(const Writer *writer) {
    const TsFinding *finding = writer->finding;
    TsText *text = writer->text;
    TsEntry *entry = writer->entry;
    TsBreach breach = writer->breach;
    if (finding->other)
        ts_text_add(text, "an argument misaligns a vectorised %s",
                    ts_verb_of(finding->instruction));
    else
        ts_text_add(text, "an argument is not aligned as the kernel was compiled to expect");
    entry->message = ts_keep_draft(writer->report);
    if (finding->other) {
        add_harm(writer);
        entry->detail = ts_keep_draft(writer->report);
        name_argument(writer, finding->misalignment.buffer);
    }
    ts_text_add(text, "it was compiled for a multiple of %d, but ", breach.multiple);
    if (breach.origin == TS_NO_ORIGIN) {
        ts_text_add(text, "an integer argument is %" PRId64, breach.found);
    } else {
        ts_add_name(text, buffer_of(writer));
        ts_text_add(text, " starts ");
        add_excess(text, buffer_of(writer), 0, breach.multiple);
    }
    if (finding->other)
        ts_relate_quoted(writer->report, entry, finding->other->location);
    else
        entry->detail = ts_keep_draft(writer->report);
    entry->advice = "compile it again for these arguments, or use `do_not_specialize`";
}

static void describe_descriptor(const Writer *writer) {
    const TsFinding *finding = writer->finding;
    TsText *text = writer->text;
    TsEntry *entry = writer->entry;
    TsBreach breach = writer->breach;
    ts_text_add(text, breach.kind == TS_BAD_BASE     ? "the base of"
                      : breach.kind == TS_BAD_STRIDE ? "a stride of"
                                                     : "a block of");
    ts_text_add(text, " a descriptor on ");
    ts_add_name(text, finding->buffer);
    ts_text_add(text, " is not aligned to %d bytes", TS_DESCRIPTOR_ALIGNMENT);
    entry->message = ts_keep_draft(writer->report);
    if (breach.kind == TS_BAD_BASE) {
        ts_text_add(text, "it is ");
        add_pointer(text, finding->buffer, breach.found, breach.multiple);
        entry->advice = "make the descriptor from an aligned pointer";
    } else {
        if (breach.kind == TS_BAD_STRIDE)
            ts_text_add(text, "the stride of axis %d is ", breach.axis);
        else
            ts_text_add(text, "the offset along the last axis is ");
        int bytes = finding->instruction->promise->element_bytes;
        ts_text_add(text, "%" PRId64 ", and must be a multiple of %d elements of %d byte%s",
                    breach.found, breach.multiple, bytes, ts_plural(bytes));
        entry->advice = breach.kind == TS_BAD_STRIDE
                            ? "a GPU rounds the stride down and goes on, so pad the rows"
                            : "start the block at an aligned offset, or use pointers";
    }
    entry->detail = ts_keep_draft(writer->report);
    if (finding->other) {
        ts_text_add(text, "used here");
        ts_relate_quoted(writer->report, entry, finding->other->location);
    }
}

void ts_describe_misaligned(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                            TsEntry *entry) {
    Writer writer = {report, &report->draft, launch, finding, finding->misalignment.breach, entry};
    switch (writer.breach.kind) {
    case TS_BAD_LANE: describe_lanes(&writer); break;
    case TS_BAD_HINT:
    case TS_MISREAD_HINT: describe_hint(&writer); break;
    case TS_BAD_PARAMETER: describe_parameter(&writer); break;
    default: describe_descriptor(&writer); break;
    }
}
