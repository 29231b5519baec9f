#include "vm/undefined.h"

#include "memory/poison.h"
#include "vm/gang.h"
#include "vm/taints.h"

// Past this many in a program, a read shares the record of an earlier one at its place.
enum { MOST_READS = 1024 };

static bool have_one_cause(const TsBlank *a, const TsBlank *b) {
    return !a || !b || (a->cause == b->cause && a->is_whole == b->is_whole && a->area == b->area);
}

uint32_t ts_taint_for(TsTask *task, TsUndefinedRead read, bool is_unwritten) {
    bool may_share = !is_unwritten || task->undefined_reads.count >= MOST_READS;
    for (size_t i = task->undefined_reads.count; may_share && i--;) {
        const TsUndefinedRead *known = &task->undefined_reads.items[i];
        if (known->instruction == read.instruction && known->is_unwritten == is_unwritten &&
            have_one_cause(known->blank, read.blank))
            return ts_new_taint(i, is_unwritten);
    }
    read.is_unwritten = is_unwritten;
    if (read.blank)
        read.blank =
            memcpy(TS_NEW(&task->engine->pool.arena, TsBlank, 1), read.blank, sizeof *read.blank);
    TS_PUSH(&task->engine->pool.arena, task->undefined_reads, read);
    return ts_new_taint(task->undefined_reads.count - 1, is_unwritten);
}

// A lane, and the bytes round it.
typedef struct {
    const TsReach *reach;
    const TsBuffer *buffer;
    size_t lane;
    const char *place;
    int64_t start; // in the storage
    int bytes;
} Lane;

// Where another thread may be writing beside the lane, only the bytes of the lanes next to it in
// the tile are looked at.
static bool may_look_at(const Lane *lane, int distance) {
    if (lane->start + distance < 0 || lane->start + distance >= lane->buffer->storage.bytes)
        return false;
    int lanes_away = distance >> __builtin_ctz((unsigned)lane->bytes); // rounds down
    size_t other = lane->lane + (size_t)lanes_away;
    const TsSpace *space = lane->buffer->space;
    return !space ||
           lane->reach->task->engine->job->plan.duties[space->index] & TS_MAY_MEET_POISON ||
           !lanes_away ||
           (other < lane->reach->step.type->lanes &&
            ts_place_of_lane(lane->reach, other) ==
                lane->place + (ptrdiff_t)lanes_away * lane->bytes);
}

// From the lane's first byte.
static bool is_poison(const Lane *lane, int first, int end) {
    for (int at = first; at < end; at++)
        if (!may_look_at(lane, at) || (uint8_t)lane->place[at] != ts_poison_byte(lane->start + at))
            return false;
    return true;
}

// Data may hold poison's bits by chance: any integer may, and so may a 16-bit float that was made
// from bits. The likelier that is, the more poison a lane must have round it. A narrow integer
// counts only in the midst of more, so that a lane written beside poison is not taken for it.
static bool is_unwritten(const Lane *lane) {
    const TsBuffer *buffer = lane->buffer;
    int bytes = lane->bytes;
    bool is_float = ts_is_float(lane->reach->step.type->scalar);
    if (!is_poison(lane, 0, bytes))
        return false;
    if (bytes == 8 || (bytes == 4 && is_float) ||
        (bytes == 1 && buffer->tensor && strcmp(buffer->tensor->dtype, "bool") == 0))
        return true;
    if (bytes == 4 || (bytes == 2 && is_float))
        return ts_allocation_of(&lane->reach->task->engine->job->buffers, buffer) ||
               is_poison(lane, -bytes, 0) || is_poison(lane, bytes, 2 * bytes);
    int margin = 4 - bytes;
    bool is_first = lane->start < margin;
    bool is_last = lane->start + 4 > buffer->storage.bytes;
    return !(is_first && is_last) && (is_first || is_poison(lane, -margin, 0)) &&
           (is_last || is_poison(lane, bytes, 4));
}

// The first lane from that one on whose value may be poison, or else their number.
static size_t next_suspect(const TsTile *packed, size_t lane) {
    size_t count = packed->type->lanes;
    int bytes = packed->type->bytes;
    const uint8_t *data = (const uint8_t *)packed->data;
    if (bytes == 1)
        while (lane < count && data[lane] != ts_poison_byte(0) && data[lane] != ts_poison_byte(1))
            lane++;
    else
        while (lane < count &&
               ts_lane_read(data + lane * (size_t)bytes, bytes) != ts_lane_extend(bytes, TS_POISON))
            lane++;
    return lane;
}

static bool may_hold_poison(TsPool *pool, TsTile *tile) {
    return ts_has_lane(pool, tile, (TsPattern){UINT64_MAX, TS_POISON, 0}) ||
           (tile->type->bytes == 1 &&
            ts_has_lane(pool, tile, (TsPattern){UINT64_MAX, TS_POISON >> 8, 0}));
}

// A buffer that is read over and over is searched once, whole, when that has become the cheaper
// way.
static bool is_known_clean(const TsReach *reach) {
    TsEngine *engine = reach->task->engine;
    const TsBuffers *buffers = &engine->job->buffers;
    const TsBuffer *buffer = reach->region.buffer;
    int bytes = reach->step.type->bytes;
    if (reach->places || buffer->space || bytes == 1 ||
        !reach->step.instruction->access.vectors.has_whole_offsets)
        return false;
    if (!engine->searches)
        engine->searches = TS_NEW(&engine->pool.arena, TsSearches, buffers->all.count);
    TsSearches *searches = &engine->searches[buffer - buffers->all.items];
    TsSpan hull = buffer->view.hull;
    searches->searched_bytes += (int64_t)reach->step.type->lanes * bytes;
    if (!(searches->tried_sizes & bytes) &&
        searches->searched_bytes > 3 * (hull.end - hull.start) / 2) {
        searches->tried_sizes |= (uint8_t)bytes;
        if (hull.start % bytes == 0 && ts_span_holds(ts_storage_span(buffer), hull) &&
            !engine->pool.simd->search((TsMatrix){ts_buffer_at(buffer, hull.start), 0, bytes}, 1,
                                       (size_t)(hull.end - hull.start) / (size_t)bytes, bytes,
                                       (TsPattern){UINT64_MAX, TS_POISON, 0}))
            searches->clean_sizes |= (uint8_t)bytes;
    }
    return searches->clean_sizes & bytes;
}

static void add_lane(TsUndefinedRead *read, const Lane *lane, int64_t offset) {
    if (!read->lanes) {
        read->buffer = lane->buffer;
        read->lane = lane->lane;
        read->lowest = read->highest = offset;
    }
    if (read->buffer != lane->buffer)
        return;
    read->lanes++;
    read->lowest = offset < read->lowest ? offset : read->lowest;
    read->highest = offset > read->highest ? offset : read->highest;
}

TsTile *ts_find_undefined(TsReach *reach, TsTile *loaded) {
    TsPool *pool = &reach->task->engine->pool;
    const TsType *type = reach->step.type;
    if (loaded && (is_known_clean(reach) || !may_hold_poison(pool, loaded)))
        return NULL;
    const TsTile *values = loaded ? ts_packed(pool, loaded) : NULL;
    TsUndefinedRead read = {.instruction = reach->step.instruction, .tile = type};
    TsTile *taints = NULL;
    for (size_t i = 0; i < type->lanes; i++) {
        if (values && (i = next_suspect(values, i)) == type->lanes)
            break;
        Lane lane = {reach, NULL, i, ts_place_of_lane(reach, i), 0, type->bytes};
        if (!lane.place)
            continue;
        int64_t offset;
        lane.buffer = ts_buffer_of_lane(reach, i, &offset);
        lane.start = lane.buffer->start + offset;
        if (!is_unwritten(&lane))
            continue;
        taints = taints ? taints : ts_new_marks(pool, type);
        ts_marks(taints)[i] = 1;
        add_lane(&read, &lane, offset);
    }
    // The lanes beside one may be another member's.
    if (taints && reach->task->gang)
        ts_disband(reach->task);
    uint32_t taint = taints ? ts_taint_for(reach->task, read, true) : 0;
    for (size_t i = 0; taints && i < type->lanes; i++)
        ts_marks(taints)[i] *= taint;
    return reach->undefined = taints;
}

static TsTile *padded(TsTask *task, TsStep step, TsTile *loaded) {
    const TsTile *origin = step.operands[TS_ORIGIN];
    TsUndefinedRead read = {.instruction = step.instruction,
                            .tile = step.type,
                            .buffer =
                                ts_buffer(&task->engine->job->buffers, ts_lane_of(origin, 0))};
    return ts_with_padding(&task->engine->pool, loaded, step.operands[TS_MASK],
                           ts_taint_for(task, read, false));
}

TsTile *ts_taint_loaded(TsTask *task, TsStep step, TsTile *loaded, TsTile *taints) {
    TsPool *pool = &task->engine->pool;
    TsTile *mask = step.operands[TS_MASK], *others = step.operands[TS_VALUE];
    bool is_whole = step.instruction->op != TS_OP_LOAD || (mask->form == TS_UNIFORM && mask->base);
    if (!is_whole && step.instruction->access.lacks_other) {
        others = padded(task, step, loaded);
        if (!taints)
            return others;
    }
    if (is_whole || !others->shadow)
        return taints ? ts_with_taints(pool, loaded, taints) : loaded;
    TsTile *all = ts_taints_of(pool, others);
    const char *is_active = ts_packed(pool, mask)->data;
    for (size_t lane = 0; lane < step.type->lanes; lane++)
        if (is_active[lane])
            ts_marks(all)[lane] = taints ? ts_marks(taints)[lane] : 0;
    return ts_with_taints(pool, loaded, all);
}
