// Asynchronous copies, within a core or to another.
#include "chip/blanks.h"
#include "chip/originals.h"
#include "chip/owners.h"
#include "chip/paths.h"
#include "chip/touches.h"
#include "chip/tracing.h"

typedef struct {
    TsCore *core, *peer;
    const TsInstruction *instruction;
    TsReached from, to;
} Copy;

// A pipeline rounds the last block up to the memory's tile, which the array's own memory is too.
static bool is_rounded_up(const Copy *copy, const TsReached *side) {
    bool is_partial = copy->instruction->refs->is_pipelined && !side->is_void;
    for (int axis = 0; axis < side->box.rank; axis++)
        is_partial &=
            side->box.starts[axis] >= 0 && side->box.starts[axis] < side->overrun.shape.dims[axis];
    return is_partial;
}

static bool is_allowed(const Copy *copy, const TsReached *side, bool writes) {
    return !side->is_overrun || is_rounded_up(copy, side) ||
           (!writes && ts_job_of(copy->core)->chip.reads_outside);
}

static bool check_bounds(const Copy *copy, const TsReached *side, bool writes) {
    return is_allowed(copy, side, writes) ||
           ts_check_overrun(copy->core, copy->instruction, side, NULL, writes);
}

static int64_t bytes_in(const TsWindow *window) {
    return (int64_t)ts_lane_count(window) * ts_lane_bytes(window);
}

static bool have_one_size(const Copy *copy) {
    const TsWindow *from = &copy->from.window, *to = &copy->to.window;
    if (ts_lane_count(from) == ts_lane_count(to) && bytes_in(from) == bytes_in(to))
        return true;
    TsFinding finding = ts_fault_in(to->area, TS_OUT_OF_BOUNDS, copy->instruction);
    finding.overrun = (TsOverrun){TS_SIDES_DIFFER, .shape.rank = to->rank, .writes = true};
    finding.box.rank = from->rank;
    for (int axis = 0; axis < from->rank; axis++)
        finding.box.ends[axis] = from->dims[axis];
    for (int axis = 0; axis < to->rank; axis++)
        finding.overrun.shape.dims[axis] = to->dims[axis];
    ts_found(&copy->core->task, &finding);
    return false;
}

// Narrow arrays and short slices are given lower tiles, down to a single row.
static TsOffTile find_off_tile(const TsShape *shape, const TsBox *box) {
    int last = shape->rank - 1;
    int64_t rows = box->ends[last - 1] - box->starts[last - 1], tile = TS_SUBLANES;
    while (tile > rows)
        tile /= 2;
    if (box->starts[last] % TS_LANES)
        return (TsOffTile){last, box->starts[last], TS_LANES, false};
    if (box->ends[last] % TS_LANES && box->ends[last] < shape->dims[last])
        return (TsOffTile){last, box->ends[last] - box->starts[last], TS_LANES, true};
    return (TsOffTile){last - 1, box->starts[last - 1], box->starts[last - 1] % tile ? tile : 0,
                       false};
}

static void check_tiles(const Copy *copy, const TsWindow *side) {
    const TsAreaPlan *plan = side->area->plan;
    if (plan->shape.rank < 2 || plan->is_reinterpreted || side->places || !bytes_in(side))
        return;
    TsBox box = ts_box_round(side);
    TsOffTile off_tile = find_off_tile(&plan->shape, &box);
    if (!off_tile.multiple)
        return;
    TsFinding finding = ts_fault_in(side->area, TS_TILE_ALIGNMENT, copy->instruction);
    finding.is_error = false;
    finding.box = box;
    finding.off_tile = off_tile;
    ts_found(&copy->core->task, &finding);
}

static bool has_tiles(const Copy *copy) {
    return !copy->instruction->refs->is_pipelined &&
           copy->from.window.area->plan->memory != TS_SMEM &&
           copy->to.window.area->plan->memory != TS_SMEM;
}

// A pipeline's buffer holds nothing of use beyond the block that is in it, nor once that has been
// written out. False if the marks end the launch.
static bool move_marks(const Copy *copy) {
    TsCore *core = copy->core;
    const TsInstruction *instruction = copy->instruction;
    const TsWindow *from = &copy->from.window, *to = &copy->to.window;
    bool is_pipelined = instruction->refs->is_pipelined, is_out = ts_is_shared(to->area->plan);
    uint32_t *marks = ts_blanks_in(core, from, NULL);
    for (size_t lane = 0, count = ts_lane_count(from); marks && lane < count; lane++)
        if (marks[lane] == TS_MARK_UNWRITTEN && !(is_pipelined && is_out) &&
            (is_out || !ts_is_shared(from->area->plan)))
            marks[lane] = TS_MARK_LEFT;
    if (marks)
        ts_taint_blanks(core, instruction, from, marks, 1U << TS_MARK_STALE);
    TsDeed writer = from->area->last_tainted_write;
    if (!writer.instruction || !is_pipelined)
        writer = (TsDeed){instruction, core->task.where};
    if (marks && (is_out || copy->peer != core) && !ts_judge_blanks(core, writer, to, marks))
        return false;
    // Slots of rank 1 lie end to end in one buffer, and the copy does not say where its own ends.
    if (is_pipelined && !is_out && to->area->plan->shape.rank > 1) {
        TsWindow slot = ts_follow_to_slot(core, &instruction->refs->ref);
        if (bytes_in(&slot) > bytes_in(to))
            ts_mark_window(core, &slot, TS_MARK_OUTSIDE);
    }
    ts_set_window_marks(core, to, marks);
    if (is_pipelined && is_out && !ts_is_shared(from->area->plan))
        ts_mark_window(core, from, TS_MARK_UNWRITTEN);
    return true;
}

static void move(const Copy *copy, TsTransfer *transfer) {
    TsCore *core = copy->core;
    const TsInstruction *instruction = copy->instruction;
    const TsWindow *from = &copy->from.window, *to = &copy->to.window;
    if (core->task.is_traced)
        ts_trace_copy(core, instruction, &copy->from, &copy->to,
                      (is_allowed(copy, &copy->from, false) ? TS_SOURCE_READ : 0) |
                          (is_allowed(copy, &copy->to, true) ? TS_TARGET_WRITTEN : 0));
    if (!check_bounds(copy, &copy->from, false) || !check_bounds(copy, &copy->to, true) ||
        copy->to.is_void)
        return;
    if (copy->from.is_void) {
        ts_mark_window(core, to, TS_MARK_OUTSIDE);
        return;
    }
    if (!have_one_size(copy))
        return;
    if (has_tiles(copy) && ts_checks(ts_job_of(core), TS_TILE_ALIGNMENT)) {
        check_tiles(copy, from);
        check_tiles(copy, to);
    }
    // A copy onto itself, as a device makes when it sends to every device, changes nothing.
    bool is_idle = from->area == to->area && !from->places && !to->places &&
                   from->first == to->first && from->rank == to->rank &&
                   memcmp(from->strides, to->strides, (size_t)to->rank * sizeof(int64_t)) == 0;
    if (!ts_touch(core, from, (TsToucher){instruction, transfer, .writes = false}) || is_idle ||
        !ts_touch(core, to, (TsToucher){instruction, transfer, true, .source = from}) ||
        !move_marks(copy))
        return;
    ts_keep_original(core, to);
    ts_copy_window(core, to, from);
    ts_take_ownership(core, to, instruction, copy->peer == core);
}

// A copy that is dropped still signals, so that its waits end.
void ts_start_copy(TsCore *core, const TsInstruction *instruction) {
    const TsRefOperands *refs = instruction->refs;
    Copy copy;
    copy.core = core;
    copy.from.mask = copy.to.mask = NULL;
    copy.instruction = instruction;
    copy.peer = ts_find_peer(core, instruction);
    TsTransfer *transfer = ts_new_transfer(core, refs->peer.move_count > 0);
    if (copy.peer) {
        ts_follow(core, core, &refs->source, &copy.from);
        ts_follow(core, copy.peer, &refs->ref, &copy.to);
        move(&copy, transfer);
    }
    bool has_both = ts_is_ref(&refs->sent) && ts_is_ref(&refs->semaphore);
    unsigned both_sides = has_both ? 0 : TS_SOURCE_READ | TS_TARGET_WRITTEN;
    if (ts_is_ref(&refs->sent) && core->task.stop == TS_TASK_RUNS)
        ts_signal(core, ts_find_semaphore(core, core, instruction, &refs->sent), instruction,
                  ts_bytes_of(core, &refs->source), transfer, TS_SOURCE_READ | both_sides);
    if (ts_is_ref(&refs->semaphore) && copy.peer && core->task.stop == TS_TASK_RUNS)
        ts_signal(core, ts_find_semaphore(core, copy.peer, instruction, &refs->semaphore),
                  instruction, ts_bytes_of(core, &refs->ref), transfer,
                  TS_TARGET_WRITTEN | both_sides);
    ts_release_transfer(core->chips, transfer);
}
