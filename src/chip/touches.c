// Touches are filed by the size of their span, and within a level by where it starts, so that an
// access looks only at its neighbours.
#include "chip/touches.h"

#include "chip/extents.h"
#include "chip/loans.h"
#include "chip/shadows.h"
#include "vm/races.h"

enum { LEAST_SHIFT = 8, LEAST_SWEPT = 64 };

struct TsTouched {
    TsTouched *next;
    TsExtent extent;
    TsDeed deed;
    TsStamp stamp;
    TsTransfer *transfer;
    uint32_t group;
    bool writes, is_atomic;
    // Of a pipeline's write of an output block: its buffer, and which life of that.
    const TsArea *buffer;
    uint64_t life;
};

typedef struct {
    TsCore *core;
    const TsWindow *window;
    TsToucher toucher;
    TsTouched touch;
    const char *lanes; // what is being written, once it has been needed
    bool is_kept, has_stopped;
    int parallel_reads;
    const TsInstruction *reported; // the last rival
} Newcomer;

// At the last level, one bucket holds the whole area.
static int shift_at(const TsArea *area, int level) {
    uint64_t bytes = (uint64_t)(area->elements * area->plan->lane_bytes);
    int shift = 64 - __builtin_clzll(bytes | 1) - (TS_TOUCH_LEVELS - 1);
    return (shift < LEAST_SHIFT ? LEAST_SHIFT : shift) + level;
}

static int64_t last_bucket(const TsArea *area, int level) {
    return area->elements * area->plan->lane_bytes >> shift_at(area, level);
}

static bool minds_groups(const TsCore *core, const TsArea *area) {
    return core->chips->plan->parallel_axes && area->plan->role == TS_ARRAY;
}

// Whether being in the core's own past is not enough to be in the past of all that may follow.
static bool is_contested(const TsCore *core, const TsArea *area) {
    if (ts_is_on_gpu(core))
        return area->plan->memory != TS_REGISTERS;
    return area->plan->is_remote || minds_groups(core, area) ||
           (ts_is_shared(area->plan) && core->chips->plan->cores > 1);
}

static bool is_past(const TsCore *core, const TsTouched *touch) {
    if (!touch->transfer)
        return ts_follows(core, touch->stamp);
    return ts_follows(core, touch->transfer->written) ||
           (!touch->writes && ts_follows(core, touch->transfer->read));
}

static bool is_spent(const TsCore *core, const TsArea *area, const TsTouched *touch) {
    return !is_contested(core, area) && is_past(core, touch) &&
           !(touch->buffer && touch->buffer->lives == touch->life);
}

static void unlink_touch(TsChips *chips, TsArea *area, TsTouched **link) {
    TsTouched *touch = *link;
    *link = touch->next;
    ts_release_transfer(chips, touch->transfer);
    touch->next = chips->spare_touches;
    chips->spare_touches = touch;
    area->touches.count--;
}

static const char *new_lanes(Newcomer *comer) {
    const TsWindow *source = comer->toucher.source;
    if (!comer->lanes && comer->toucher.value && !comer->toucher.value->shadow)
        comer->lanes = ts_packed(ts_pool_of(comer->core), comer->toucher.value)->data;
    if (!comer->lanes && source && !source->places && !ts_marks_in(comer->core, source)) {
        char *lanes = ts_room(comer->core, ts_lane_count(source), (size_t)ts_lane_bytes(source));
        ts_read_window(comer->core, source, lanes);
        comer->lanes = lanes;
    }
    return comer->lanes;
}

static bool writes_the_same(Newcomer *comer, const TsTouched *old) {
    const TsWindow *window = comer->window;
    if (comer->toucher.reach)
        return old->writes && ts_stores_the_same(comer->toucher.reach);
    const char *lanes = comer->touch.writes && old->writes ? new_lanes(comer) : NULL;
    if (lanes)
        ts_call_in_loans(comer->core, window);
    for (TsRunWalk walk = {.window = window}; lanes && ts_next_run(&walk);) {
        const char *there = window->area->memory + walk.run.offset;
        const char *here = lanes + walk.run.position;
        if (memcmp(there, here, (size_t)walk.run.bytes) == 0)
            continue;
        for (int64_t at = 0; at < walk.run.bytes; at++)
            if (there[at] != here[at] && ts_extent_holds(&old->extent, walk.run.offset + at, 1))
                return false;
    }
    return lanes;
}

// An operation does not race with itself, and the tensor cores take theirs in the order of issue.
static bool is_ahead_in_pipe(const Newcomer *comer, const TsTouched *old) {
    const TsTransfer *own = comer->toucher.transfer;
    if (own && own == old->transfer && ts_is_on_gpu(comer->core))
        return true;
    return own && old->transfer && own->queue == old->transfer->queue &&
           (own->queue == TS_WGMMAS || own->queue == TS_TCGEN) &&
           ts_follows(comer->core, old->transfer->started);
}

static bool lacks_fence(const Newcomer *comer, const TsTouched *old) {
    return comer->toucher.transfer && !comer->touch.writes && old->writes && !old->transfer &&
           comer->window->area->plan->memory == TS_SHARED &&
           !ts_follows(comer->core, (TsStamp){old->stamp.core + TS_FENCED_ID, old->stamp.time});
}

static TsConflictCause cause_on_gpu(const Newcomer *comer, const TsTouched *old) {
    if (is_past(comer->core, old))
        return TS_NOT_FENCED;
    bool is_own =
        ts_follows(comer->core, old->stamp) || comer->window->area->plan->memory != TS_HBM;
    return old->transfer && is_own ? TS_NOT_AWAITED : TS_NOT_SIGNALLED;
}

static TsConflict conflict_with(const Newcomer *comer, const TsTouched *old) {
    TsConflict conflict = {.rival = old->deed.where,
                           .device = comer->window->area->device,
                           .writes = comer->touch.writes,
                           .rival_writes = old->writes};
    const TsTransfer *transfer = old->transfer;
    if (ts_is_on_gpu(comer->core)) {
        conflict.cause = cause_on_gpu(comer, old);
        conflict.queue = comer->toucher.transfer ? comer->toucher.transfer->queue : 0;
        conflict.rival_queue = transfer ? transfer->queue : 0;
    } else if (is_past(comer->core, old)) {
        conflict.cause = old->group == comer->touch.group ? TS_REVISITED : TS_PARALLEL_STEPS;
    } else if (!transfer || transfer->written.time || (!old->writes && transfer->read.time)) {
        conflict.cause = TS_NOT_SIGNALLED;
    } else {
        conflict.wait = transfer->partial_waits[old->writes];
        conflict.cause = conflict.wait ? TS_PARTLY_AWAITED : TS_NOT_AWAITED;
    }
    return conflict;
}

// It follows the flow of control, so it cannot see from one partition into another.
static bool is_fenced_by_compiler(const TsCore *core, const TsConflict *conflict) {
    TsWhere reader = core->task.where, writer = conflict->rival;
    return conflict->cause == TS_NOT_FENCED && ts_job_of(core)->chip.fences_writes &&
           (reader.slot == writer.slot || !reader.span || !writer.span);
}

static bool is_excused(const TsInstruction *access) {
    return access->op == TS_OP_READ && access->refs->is_excused;
}

static void report(Newcomer *comer, const TsTouched *old) {
    const TsWindow *window = comer->window;
    TsConflict conflict = conflict_with(comer, old);
    TsKind kind = conflict.cause == TS_REVISITED ? TS_OUTPUT_REVISIT : TS_RACE;
    TsFinding finding = ts_fault_in(window->area, kind, comer->toucher.instruction);
    finding.other = comer->reported = old->deed.instruction;
    finding.conflict = conflict;
    finding.is_silenced = is_excused(finding.instruction) || is_excused(finding.other);
    finding.is_error = !is_fenced_by_compiler(comer->core, &conflict);
    // The pipeline has no line of its own, so the copy that it meets is blamed.
    if (finding.instruction->op == TS_OP_FETCH && conflict.cause < TS_NOT_SIGNALLED) {
        finding.other = finding.instruction;
        finding.instruction = old->deed.instruction;
        finding.where = old->deed.where;
        finding.conflict.rival = comer->core->task.where;
        finding.conflict.writes = old->writes;
        finding.conflict.rival_writes = conflict.writes;
    }
    finding.box.rank = -1;
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        if (!ts_extent_holds(&old->extent, walk.run.offset, walk.run.bytes))
            continue;
        for (int64_t at = 0; at < walk.run.bytes; at += window->piece_bytes) {
            if (ts_extent_holds(&old->extent, walk.run.offset + at, window->piece_bytes)) {
                ts_add_to_box(&finding.box, window->area, walk.run.offset + at);
                finding.lanes++;
            }
        }
    }
    comer->has_stopped = !ts_found(&comer->core->task, &finding);
}

// Returns whether the old one is of no more use.
static bool compare(Newcomer *comer, const TsTouched *old) {
    const TsCore *core = comer->core;
    const TsArea *area = comer->window->area;
    TsTouched *touch = &comer->touch;
    if (is_spent(core, area, old))
        return true;
    if (!ts_extents_overlap(&old->extent, &touch->extent))
        return false;
    bool is_same_core = old->stamp.core == touch->stamp.core;
    bool is_parallel = minds_groups(core, area) && is_same_core && old->group != core->group;
    bool revisits = old->buffer && old->buffer == touch->buffer && old->life == touch->life;
    bool follows = (is_past(core, old) || is_ahead_in_pipe(comer, old)) && !lacks_fence(comer, old);
    bool is_alike = (old->is_atomic && touch->is_atomic) || (!old->writes && !touch->writes);
    // Many of a GPU's programs may read or add to one place, and two of them are enough to keep.
    if (is_alike && !follows && ts_is_on_gpu(core) && ts_is_shared(area->plan))
        return old->writes == touch->writes && old->is_atomic == touch->is_atomic &&
               ts_extent_covers(&touch->extent, &old->extent) && comer->parallel_reads++ > 0;
    if (!is_alike && (!follows || is_parallel || revisits)) {
        if (old->deed.instruction != comer->reported && !writes_the_same(comer, old))
            report(comer, old);
        return follows && !is_parallel && ts_extent_covers(&touch->extent, &old->extent);
    }
    if (!comer->is_kept || !follows || (old->writes && !touch->writes) ||
        (touch->is_atomic && !old->is_atomic) || !ts_extent_covers(&touch->extent, &old->extent))
        return false;
    // Any later write races with one of the reads of two groups, so a third is not needed.
    return !is_parallel || comer->parallel_reads++ > 0;
}

static void compare_all(Newcomer *comer) {
    TsArea *area = comer->window->area;
    const TsExtent *extent = &comer->touch.extent;
    for (int level = 0; level < TS_TOUCH_LEVELS && area->touches.count; level++) {
        TsTouched **buckets = area->touches.levels[level];
        int shift = shift_at(area, level);
        int64_t first = extent->first >> shift,
                last = (extent->first + ts_span_of(extent)) >> shift;
        for (int64_t i = first ? first - 1 : 0; buckets && i <= last; i++) {
            for (TsTouched **link = &buckets[i]; *link && !comer->has_stopped;) {
                if (compare(comer, *link))
                    unlink_touch(comer->core->chips, area, link);
                else
                    link = &(*link)->next;
            }
        }
    }
}

// With no core, all go.
static void sweep(TsChips *chips, const TsCore *core, TsArea *area) {
    for (int level = 0; level < TS_TOUCH_LEVELS; level++) {
        TsTouched **buckets = area->touches.levels[level];
        for (int64_t i = 0; buckets && i <= last_bucket(area, level); i++) {
            for (TsTouched **link = &buckets[i]; *link;) {
                if (!core || is_spent(core, area, *link))
                    unlink_touch(chips, area, link);
                else
                    link = &(*link)->next;
            }
        }
    }
}

void ts_clear_touches(TsChips *chips, TsArea *area) {
    if (area->touches.count)
        sweep(chips, NULL, area);
}

static void keep(const TsCore *core, TsArea *area, const TsTouched *touch) {
    TsChips *chips = core->chips;
    TsArena *arena = &ts_pool_of(core)->arena;
    int level = 0;
    while (ts_span_of(&touch->extent) > INT64_C(1) << shift_at(area, level))
        level++;
    TsTouches *touches = &area->touches;
    size_t bucket_count = (size_t)last_bucket(area, level) + 1;
    if (!touches->levels[level])
        touches->levels[level] = TS_NEW(arena, TsTouched *, bucket_count);
    TsTouched **bucket = &touches->levels[level][touch->extent.first >> shift_at(area, level)];
    TsTouched *kept = chips->spare_touches ? chips->spare_touches : TS_NEW(arena, TsTouched, 1);
    chips->spare_touches = kept->next;
    *kept = *touch;
    kept->next = *bucket;
    *bucket = kept;
    ts_retain_transfer(kept->transfer);
    if (++touches->count > touches->sweep_at + LEAST_SWEPT + bucket_count / 8 &&
        !is_contested(core, area)) {
        sweep(chips, core, area);
        touches->sweep_at = 2 * touches->count;
    }
}

// A buffer that is also copied to is fetched again before its block is worked on.
static const TsArea *pipeline_buffer(TsToucher toucher) {
    if (!toucher.transfer || !toucher.source || !toucher.instruction->refs->is_pipelined)
        return NULL;
    const TsArea *source = toucher.source->area;
    return source->plan->role == TS_SCRATCH && !source->plan->is_copied_to &&
                   !ts_is_shared(source->plan)
               ? source
               : NULL;
}

static bool is_synchronising(const TsInstruction *access) {
    return ts_is_atomic(access) || (access->op == TS_OP_READ && access->refs->is_volatile);
}

bool ts_touch(TsCore *core, const TsWindow *window, TsToucher toucher) {
    TsArea *area = window->area;
    bool is_kept = toucher.transfer || is_contested(core, area);
    if (!area->plan->is_written || (!is_kept && !area->touches.count))
        return true;
    const TsArea *buffer = pipeline_buffer(toucher);
    Newcomer comer = {.core = core, .window = window, .toucher = toucher, .is_kept = is_kept};
    size_t count;
    const TsExtent *extents = ts_extents_of(core, window, &count);
    for (size_t i = 0; i < count && !comer.has_stopped; i++) {
        comer.touch = (TsTouched){.extent = extents[i],
                                  .deed = {toucher.instruction, core->task.where},
                                  .stamp = ts_now(core),
                                  .transfer = toucher.transfer,
                                  .group = core->group,
                                  .writes = toucher.writes,
                                  .is_atomic = is_synchronising(toucher.instruction),
                                  .buffer = buffer,
                                  .life = buffer ? buffer->lives : 0};
        comer.parallel_reads = 0;
        compare_all(&comer);
        if (comer.is_kept)
            keep(core, area, &comer.touch);
    }
    return !comer.has_stopped;
}
