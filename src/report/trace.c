#include "report/trace.h"

#include "report/json.h"
#include "trace/slots.h"

#include <inttypes.h>

// A record of events.bin.
typedef struct {
    uint16_t kind, flags;
    int32_t task, site, tensors[TS_TRACED_TENSORS];
    int64_t time, slot, amount, lanes_at[2];
    TsLaneCounts counts;
    int64_t end;
} Stored;

_Static_assert(sizeof(Stored) == TS_EVENT_BYTES && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "records go straight to the file");

static const char *const role_names[] = {
    [TS_AS_FAULT] = "fault", [TS_AS_RIVAL] = "rival",   [TS_AS_USE] = "use",
    [TS_AS_WAIT] = "wait",   [TS_AS_BEFORE] = "before",
};

typedef struct {
    const TsFinding *finding;
    TsWitness witnesses[TS_MOST_WITNESSES];
    size_t count;
} Shown;

typedef struct {
    TsTracePart *part;
    TsReport *scratch;
    const TsTracedLaunch *launch;
    TsTraceTables tables;
    TS_LIST(Shown *) shown;
    int64_t *numbers; // of a lean part: each event's index there, counted from 1
    int64_t count;
} Writer;

static int64_t index_in_part(const Writer *writer, int64_t event) {
    return event == TS_NO_EVENT || !writer->numbers ? event : writer->numbers[event] - 1;
}

static void tie_findings(Writer *writer) {
    const TsTracedLaunch *launch = writer->launch;
    TsArena *arena = &writer->scratch->arena;
    for (size_t i = 0; i < launch->findings->count; i++) {
        const TsFinding *finding = &launch->findings->items[i];
        if (!ts_is_listed(launch->findings, finding))
            continue;
        Shown *shown = TS_NEW(arena, Shown, 1);
        shown->finding = finding;
        shown->count = ts_find_witnesses(launch->tracer, launch->events, finding, shown->witnesses);
        TS_PUSH(arena, writer->shown, shown);
        for (size_t j = 0; writer->numbers && j < shown->count; j++)
            if (shown->witnesses[j].event != TS_NO_EVENT)
                writer->numbers[shown->witnesses[j].event] = 1;
    }
}

// In memory, each lane of several tensors has its origin.
static int64_t copy_lanes(Writer *writer, int64_t from, int64_t bytes) {
    TsText *own = &writer->part->own_lanes;
    size_t at = own->length;
    ts_text_append(own, writer->launch->events->lanes.bytes + from, (size_t)bytes);
    if (own->failed)
        return -1;
    TsSpread spread;
    ts_unpack_lanes(own->bytes + at, &spread);
    int32_t *tensors = (int32_t *)spread.origins;
    for (size_t lane = 0, count = tensors ? ts_lanes_in(&spread) : 0; lane < count; lane++) {
        const TsBuffer *buffer = ts_buffer(writer->launch->facts->buffers, tensors[lane]);
        tensors[lane] = ts_number_tensor(&writer->tables, (TsTracedTensor){.buffer = buffer});
    }
    return (int64_t)at;
}

static bool has_origins(const TsEvents *events) {
    for (int64_t index = 0; index < events->count; index++) {
        const TsKeptEvent *record = ts_event_at(events, index);
        int64_t at = record->lanes_at;
        for (int side = TS_TARGET; side <= TS_SOURCE; at += record->lane_bytes[side++])
            if (record->lane_bytes[side] && ts_has_origins(events->lanes.bytes + at))
                return true;
    }
    return false;
}

static void add_event(Writer *writer, const TsKeptEvent *record) {
    TsTracePart *part = writer->part;
    Stored stored = {.kind = record->kind,
                     .flags = record->flags,
                     .task = ts_number_task(&writer->tables, record),
                     .site = ts_number_site(&writer->tables, record),
                     .time = record->time,
                     .slot = record->slot,
                     .amount = record->amount,
                     .counts = record->counts,
                     .end = record->end};
    for (int i = 0; i < TS_TRACED_TENSORS; i++)
        stored.tensors[i] = ts_number_tensor(&writer->tables, record->tensors[i]);
    stored.slot = stored.tensors[TS_SEMAPHORE] < 0 ? -1 : stored.slot;
    int64_t from = record->lanes_at;
    bool is_copied = part->lanes == &part->own_lanes;
    for (int side = TS_TARGET; side <= TS_SOURCE; from += record->lane_bytes[side++]) {
        int64_t bytes = record->lane_bytes[side];
        stored.lanes_at[side] = !bytes ? -1 : is_copied ? copy_lanes(writer, from, bytes) : from;
    }
    ts_text_append(&part->events, (const char *)&stored, sizeof stored);
}

static void add_events(Writer *writer) {
    const TsEvents *events = writer->launch->events;
    for (int64_t index = 0; index < events->count; index++) {
        if (writer->numbers && !writer->numbers[index])
            continue;
        add_event(writer, ts_event_at(events, index));
        writer->count++;
        if (writer->numbers)
            writer->numbers[index] = writer->count;
    }
    writer->part->dropped = events->dropped + events->count - writer->count;
}

static void add_pair(const Writer *writer, TsText *text, const char **before, int64_t first,
                     int64_t second) {
    first = index_in_part(writer, first);
    second = index_in_part(writer, second);
    if (first == TS_NO_EVENT || second == TS_NO_EVENT)
        return;
    ts_text_add(text, "%s[%" PRId64 ", %" PRId64 "]", *before, first, second);
    *before = ", ";
}

static void add_links(const Writer *writer, TsText *text) {
    const TsText *bytes = &writer->launch->events->links;
    const TsLink *links = (const TsLink *)bytes->bytes;
    const char *before = "";
    ts_text_add(text, ", \"links\": [");
    for (size_t i = 0; i < bytes->length / sizeof *links; i++)
        add_pair(writer, text, &before, links[i].later, links[i].earlier);
    ts_text_add(text, "]");
}

static void add_block_copies(const Writer *writer, TsText *text) {
    const TsEvents *events = writer->launch->events;
    const int64_t *copies = ts_pair_with_copies(&writer->scratch->arena, events);
    if (!copies)
        return;
    const char *before = "";
    ts_text_add(text, ", \"block_copies\": [");
    for (int64_t index = 0; index < events->count; index++)
        add_pair(writer, text, &before, index, copies[index]);
    ts_text_add(text, "]");
}

static void add_witnesses(const Writer *writer, TsText *text, const Shown *shown) {
    const char *before = "";
    ts_text_add(text, ", \"events\": [");
    for (const TsWitness *each = shown->witnesses; each < shown->witnesses + shown->count; each++) {
        if (each->event == TS_NO_EVENT)
            continue;
        ts_text_add(text, "%s{\"event\": %" PRId64 ", \"role\": \"%s\"}", before,
                    index_in_part(writer, each->event), role_names[each->role]);
        before = ", ";
    }
    ts_text_add(text, "]");
}

// Several of the machine's findings may be one entry, which tells of the first.
static void add_findings(Writer *writer, TsText *text) {
    TsReport *report = writer->scratch;
    const Shown **firsts = TS_NEW(&report->arena, const Shown *, writer->shown.count + 1);
    for (size_t i = 0; i < writer->shown.count; i++) {
        size_t entry = report->entries.count;
        ts_report_finding(report, writer->launch->facts, writer->shown.items[i]->finding);
        firsts[entry] = writer->shown.items[i];
    }
    ts_text_add(text, ", \"findings\": [");
    for (size_t i = 0; i < report->entries.count; i++) {
        ts_text_add(text, i ? ", {" : "{");
        ts_json_finding(text, report->entries.items[i]);
        add_witnesses(writer, text, firsts[i]);
        ts_text_add(text, "}");
    }
    ts_text_add(text, "]");
}

void ts_write_trace(TsTracePart *part, TsReport *scratch, const TsTracedLaunch *launch) {
    Writer writer = {.part = part, .scratch = scratch, .launch = launch};
    if (launch->is_lean)
        writer.numbers = TS_NEW(&scratch->arena, int64_t, (size_t)launch->events->count + 1);
    bool must_copy = launch->is_lean || has_origins(launch->events);
    part->lanes = must_copy ? &part->own_lanes : &launch->events->lanes;
    ts_start_tables(&writer.tables, scratch, launch->facts);
    tie_findings(&writer);
    add_events(&writer);
    TsText *text = &part->fields;
    ts_json_string(text, "", "kernel", launch->facts->kernel);
    ts_json_string(text, ", ", "config", launch->facts->config);
    ts_json_place(text, ", ", launch->facts->site);
    ts_json_list(text, ", ", "grid", launch->grid, launch->grid_rank);
    ts_text_add(text,
                ", \"status\": \"%s\", \"addresses_only\": %s, \"events\": %" PRId64
                ", \"lane_bytes\": %zu, \"dropped\": %" PRId64,
                launch->status, launch->is_sliced ? "true" : "false", writer.count,
                part->lanes->length, part->dropped);
    ts_write_tables(text, &writer.tables);
    add_links(&writer, text);
    add_block_copies(&writer, text);
    add_findings(&writer, text);
}
