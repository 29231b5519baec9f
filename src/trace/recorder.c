#include "trace/witnesses.h"

// What a task's line in the launch's tables is taken to cost.
enum { TASK_BYTES = 64 };

bool ts_same_task(const TsTracedTask *a, const TsTracedTask *b) {
    const TsWhere *x = &a->where, *y = &b->where;
    if (!x->is_known || !y->is_known)
        return x->is_known == y->is_known && memcmp(a->program, b->program, sizeof a->program) == 0;
    return x->is_after_grid == y->is_after_grid && x->slot == y->slot && x->span == y->span &&
           x->device == y->device && x->core == y->core &&
           (x->is_after_grid || memcmp(x->step, y->step, sizeof x->step) == 0);
}

bool ts_is_traced(const TsTracer *tracer, const TsTracedTask *task, TsGridPoint point) {
    return ts_is_sampled(&tracer->sample, point) || ts_is_named(tracer, task);
}

bool ts_lanes_of_event(const TsEvents *events, const TsKeptEvent *record, int side,
                       TsSpread *spread) {
    if (!record->lane_bytes[side])
        return false;
    int64_t at = record->lanes_at + (side == TS_SOURCE ? record->lane_bytes[TS_TARGET] : 0);
    ts_unpack_lanes(events->lanes.bytes + at, spread);
    spread->tensor = record->tensors[side];
    return true;
}

// Once an event has not fitted, no later one of its room does. So what is kept does not depend on
// how the programs were dealt to threads.
static bool make_room(const TsTracer *tracer, TsEvents *events, const TsKeptEvent *record) {
    TsBudget room = record->room;
    int64_t bytes = TS_EVENT_BYTES + record->lane_bytes[TS_TARGET] + record->lane_bytes[TS_SOURCE] +
                    (record->time ? 0 : TASK_BYTES);
    int64_t most = room == TS_OF_SAMPLE  ? tracer->sample.room
                   : room == TS_OF_NAMED ? tracer->sample.named_room
                                         : INT64_MAX;
    events->is_full[room] |= bytes > most - events->spent[room];
    events->spent[room] += events->is_full[room] ? 0 : bytes;
    return !events->is_full[room];
}

// Its lanes are the last that were added.
static int64_t keep(const TsTracer *tracer, TsEvents *events, const TsKeptEvent *record) {
    if (!events->lanes.failed && make_room(tracer, events, record)) {
        ts_text_append(&events->records, (const char *)record, sizeof *record);
        if (!events->records.failed)
            return events->count++;
    }
    ts_text_cut(&events->lanes, (size_t)record->lanes_at);
    events->dropped++;
    return TS_NO_EVENT;
}

static bool tells_more(TsLaneCounts a, TsLaneCounts b) {
    return a.stray != b.stray     ? a.stray > b.stray
           : a.active != b.active ? a.active < b.active
                                  : a.runs > b.runs;
}

static TsLaneCounts counts_of_copy(TsLaneCounts target, TsLaneCounts source) {
    TsLaneCounts counts = tells_more(source, target) ? source : target;
    counts.undefined = source.undefined > target.undefined ? source.undefined : target.undefined;
    return counts;
}

static void add_side(TsEvents *events, TsKeptEvent *record, int side, const TsSpread *spread) {
    size_t start = events->lanes.length;
    ts_pack_lanes(&events->lanes, spread);
    if (events->lanes.failed)
        return;
    record->tensors[side] = spread->tensor;
    record->lane_bytes[side] = (int64_t)(events->lanes.length - start);
    TsSpread packed;
    ts_unpack_lanes(events->lanes.bytes + start, &packed);
    TsLaneCounts counts = ts_count_lanes(&packed);
    bool is_second = side == TS_SOURCE && record->lane_bytes[TS_TARGET];
    record->counts = is_second ? counts_of_copy(record->counts, counts) : counts;
}

int64_t ts_record(const TsTracer *tracer, TsEvents *events, const TsEvent *event) {
    TsBudget room = tracer->witness_count ? ts_budget_for(tracer, event) : TS_OF_SAMPLE;
    if (events->is_full[room]) {
        events->dropped++;
        return TS_NO_EVENT;
    }
    const TsInstruction *instruction = event->instruction;
    TsKeptEvent record = {.kind = (uint8_t)event->kind,
                          .flags = (uint8_t)event->flags,
                          .room = (uint8_t)room,
                          .instruction = instruction,
                          .location = instruction ? instruction->location : NULL,
                          .operation = event->operation,
                          .task = event->task,
                          .alias = event->alias,
                          .tensors[TS_SEMAPHORE] = event->semaphore,
                          .time = event->time,
                          .end = event->end > event->time ? event->end : event->time,
                          .slot = event->slot,
                          .amount = event->amount,
                          .lanes_at = (int64_t)events->lanes.length};
    if (event->lanes)
        add_side(events, &record, TS_TARGET, event->lanes);
    if (event->source)
        add_side(events, &record, TS_SOURCE, event->source);
    return keep(tracer, events, &record);
}

bool ts_fuse_copy(TsEvents *events) {
    TsKeptEvent *load = ts_event_at(events, events->count - 2), copy = load[1];
    if (load->kind != TS_EVENT_LOAD ||
        (copy.kind != TS_EVENT_STORE && copy.kind != TS_EVENT_ATOMIC))
        return false;
    // The source's words go after the target's.
    size_t read = (size_t)load->lane_bytes[TS_TARGET], length = events->lanes.length;
    char *spare = ts_text_extend(&events->lanes, read);
    if (!spare)
        return false;
    char *words = events->lanes.bytes + load->lanes_at;
    memcpy(spare, words, read);
    memmove(words, words + read, length - (size_t)load->lanes_at);
    ts_text_cut(&events->lanes, length);

    copy.kind = TS_EVENT_COPY;
    copy.alias = (TsDeed){load->instruction, load->task.where};
    copy.tensors[TS_SOURCE] = load->tensors[TS_TARGET];
    copy.time = copy.end = load->time;
    copy.lanes_at = load->lanes_at;
    copy.lane_bytes[TS_SOURCE] = (int64_t)read;
    copy.counts = counts_of_copy(copy.counts, load->counts);
    *load = copy;
    ts_text_cut(&events->records, (size_t)--events->count * sizeof copy);
    return true;
}

void ts_link_events(TsEvents *events, int64_t later, int64_t earlier) {
    if (later == TS_NO_EVENT || earlier == TS_NO_EVENT)
        return;
    ts_text_append(&events->links, (const char *)&(TsLink){later, earlier}, sizeof(TsLink));
    events->spent[ts_event_at(events, later)->room] += (int64_t)sizeof(TsLink);
}

void ts_copy_events(const TsTracer *tracer, TsEvents *whole, const TsEvents *part, int64_t first,
                    int64_t end) {
    for (int64_t index = first; index < end; index++) {
        TsKeptEvent record = *ts_event_at(part, index);
        size_t bytes = (size_t)(record.lane_bytes[TS_TARGET] + record.lane_bytes[TS_SOURCE]);
        int64_t at = record.lanes_at;
        record.lanes_at = (int64_t)whole->lanes.length;
        if (bytes && !whole->is_full[record.room])
            ts_text_append(&whole->lanes, part->lanes.bytes + at, bytes);
        keep(tracer, whole, &record);
    }
}

void ts_move_events(const TsTracer *tracer, TsEvents *whole, TsEvents *part) {
    if (!part->count && !part->dropped)
        return;
    ts_copy_events(tracer, whole, part, 0, part->count);
    whole->dropped += part->dropped;
    for (int room = 0; room < TS_BUDGET_COUNT; room++)
        whole->is_full[room] |= part->is_full[room];
    ts_clear_events(part);
}

void ts_clear_events(TsEvents *events) {
    *events =
        (TsEvents){.records = events->records, .lanes = events->lanes, .links = events->links};
    events->records.length = events->lanes.length = events->links.length = 0;
}

void ts_free_events(TsEvents *events) {
    ts_text_free(&events->records);
    ts_text_free(&events->lanes);
    ts_text_free(&events->links);
    *events = (TsEvents){0};
}
