#include "trace/slots.h"

#include "base/table.h"

// An event, and the offsets of the lowest and the highest of its lanes.
typedef struct {
    int64_t event, lowest, highest;
} Use;

typedef struct {
    TS_LIST(Use) filled;  // the copies whose blocks are there
    TS_LIST(Use) waiting; // the other accesses
} Buffer;

typedef struct {
    TsArena *arena;
    const TsEvents *events;
    TsTable buffers;
    int64_t *copies;
} Pairing;

static bool is_scratch(const TsAreaPlan *area) {
    return area && area->role == TS_SCRATCH && !ts_is_shared(area);
}

static bool is_pipelines_copy(const TsKeptEvent *event) {
    unsigned flags = TS_EVENT_PIPELINED | TS_EVENT_ASYNC;
    return event->kind == TS_EVENT_COPY && (event->flags & flags) == flags;
}

// After steps that were not traced, nothing is known of what a buffer holds.
static Buffer *buffer_of(Pairing *pairing, const TsKeptEvent *event, int side) {
    const TsTracedTensor *tensor = &event->tensors[side];
    int32_t cluster = event->task.program[1];
    int32_t key[] = {(int32_t)tensor->area->index, tensor->device, tensor->core, cluster,
                     event->task.where.untraced_steps};
    Buffer **slot = (Buffer **)ts_table_slot(pairing->arena, &pairing->buffers, key, sizeof key);
    return *slot = *slot ? *slot : TS_NEW(pairing->arena, Buffer, 1);
}

// False if it leaves its buffer, or has no lanes.
static bool find_use(const Pairing *pairing, int64_t index, int side, Use *use) {
    const TsKeptEvent *event = ts_event_at(pairing->events, index);
    TsSpread lanes;
    if (!is_scratch(event->tensors[side].area) || event->counts.stray ||
        !ts_lanes_of_event(pairing->events, event, side, &lanes))
        return false;
    size_t count = ts_lanes_in(&lanes);
    *use = lanes.offsets ? (Use){index, INT64_MAX, -1} : (Use){index, lanes.base, lanes.base};
    for (size_t lane = 0; lanes.offsets && lane < count; lane++) {
        int64_t offset = lanes.offsets[lane];
        use->lowest = offset >= 0 && offset < use->lowest ? offset : use->lowest;
        use->highest = offset > use->highest ? offset : use->highest;
    }
    for (const TsSpreadAxis *axis = lanes.axes; count && axis < lanes.axes + lanes.rank; axis++) {
        uint64_t reach = axis->terms ? (uint64_t)axis->terms[axis->size - 1]
                                     : (uint64_t)axis->stride * (uint64_t)(axis->size - 1);
        use->highest = (int64_t)((uint64_t)use->highest + reach);
    }
    return count > 0;
}

static bool overlap(Use a, Use b) {
    return a.lowest <= b.highest && b.lowest <= a.highest;
}

static void fill(Pairing *pairing, Buffer *buffer, Use copy) {
    size_t kept = 0;
    for (size_t i = 0; i < buffer->filled.count; i++)
        if (!overlap(buffer->filled.items[i], copy))
            buffer->filled.items[kept++] = buffer->filled.items[i];
    buffer->filled.count = kept;
    TS_PUSH(pairing->arena, buffer->filled, copy);
}

static void drain(Pairing *pairing, Buffer *buffer, Use copy) {
    size_t kept = 0;
    for (size_t i = 0; i < buffer->waiting.count; i++) {
        Use access = buffer->waiting.items[i];
        if (overlap(access, copy))
            pairing->copies[access.event] = copy.event;
        else
            buffer->waiting.items[kept++] = access;
    }
    buffer->waiting.count = kept;
}

static void use_slot(Pairing *pairing, Buffer *buffer, Use use) {
    for (size_t i = 0; i < buffer->filled.count; i++)
        if (overlap(buffer->filled.items[i], use))
            pairing->copies[use.event] = buffer->filled.items[i].event;
    if (pairing->copies[use.event] == TS_NO_EVENT)
        TS_PUSH(pairing->arena, buffer->waiting, use);
}

int64_t *ts_pair_with_copies(TsArena *arena, const TsEvents *events) {
    int64_t first = 0;
    while (first < events->count && !is_pipelines_copy(ts_event_at(events, first)))
        first++;
    if (first == events->count)
        return NULL;
    Pairing pairing = {arena, events, .copies = TS_NEW(arena, int64_t, (size_t)events->count)};
    for (int64_t index = 0; index < events->count; index++) {
        const TsKeptEvent *event = ts_event_at(events, index);
        pairing.copies[index] = TS_NO_EVENT;
        Use use;
        if (is_pipelines_copy(event) && find_use(&pairing, index, TS_SOURCE, &use))
            drain(&pairing, buffer_of(&pairing, event, TS_SOURCE), use);
        if (is_pipelines_copy(event) && find_use(&pairing, index, TS_TARGET, &use))
            fill(&pairing, buffer_of(&pairing, event, TS_TARGET), use);
        if (event->kind <= TS_EVENT_ATOMIC && find_use(&pairing, index, TS_TARGET, &use))
            use_slot(&pairing, buffer_of(&pairing, event, TS_TARGET), use);
    }
    return pairing.copies;
}
