#include "chip/block_views.h"
#include "chip/trail.h"

const TsPath *ts_root_of(const TsCore *core, const TsPath *path) {
    if (!path->handle)
        return &path->options[ts_clamped(ts_number_of(core, path->choice), 0,
                                         (int64_t)path->option_count - 1)];
    uint64_t handle = (uint64_t)core->task.registers[path->handle]->base;
    if (handle >= core->chips->views.count)
        ts_raise(&core->task.engine->trap, "malformed IR: a view is used before it is made");
    return core->chips->views.items[handle];
}

static void apply(TsTrail *trail, const TsTransform *transform) {
    TsTransformKind kind = transform->kind;
    if ((kind == TS_INDEX || kind == TS_TRANSPOSE || kind == TS_PICK) &&
        transform->shape.rank != trail->window->rank)
        ts_misfit(trail);
    switch (kind) {
    case TS_INDEX: ts_index_trail(trail, transform); break;
    case TS_RESHAPE: ts_reshape_trail(trail, &transform->shape); break;
    case TS_BITCAST: ts_cast_trail(trail, transform->lane_bytes); break;
    case TS_CAST_ROWS: ts_cast_rows(trail, transform->lane_bytes); break;
    case TS_REINTERPRET: ts_reinterpret_trail(trail, transform); break;
    case TS_PICK: ts_pick_lanes(trail, transform->picks); break;
    default: ts_transpose_window(trail->window, &transform->shape); break;
    }
    trail->is_view |= kind != TS_INDEX;
}

static void follow(TsTrail *trail, const TsCore *owner, const TsPath *path) {
    if (path->area)
        *trail->window = ts_whole_window(ts_area_of(owner, path->area));
    else
        follow(trail, owner, ts_root_of(trail->core, path));
    for (size_t i = 0; i < path->transform_count && !trail->reached->is_void; i++)
        apply(trail, &path->transforms[i]);
}

static void follow_whole(TsTrail trail, const TsCore *owner, const TsPath *path) {
    TsWindow *window = trail.window;
    trail.reached->is_overrun = trail.reached->is_void = false;
    follow(&trail, owner, path);
    if (window->places)
        ts_list_trail(&trail, NULL, window->piece_bytes);
    if (window->places) {
        window->dims[window->rank] = window->piece_bytes / trail.granule;
        window->piece_bytes = trail.granule;
    }
}

void ts_follow(const TsCore *core, const TsCore *owner, const TsPath *path, TsReached *reached) {
    follow_whole((TsTrail){.core = core, .reached = reached, .window = &reached->window}, owner,
                 path);
}

TsWindow ts_follow_to_slot(const TsCore *core, const TsPath *path) {
    TsReached reached;
    reached.mask = NULL;
    follow_whole((TsTrail){core, &reached, &reached.window, .widens = true}, core, path);
    return reached.window;
}

static int64_t measure(const TsCore *core, const TsPath *path, int *lane_bytes) {
    int64_t bytes = 0;
    if (path->area) {
        *lane_bytes = path->area->lane_bytes;
        bytes = ts_element_count(&path->area->shape) * *lane_bytes;
    } else {
        bytes = measure(core, ts_root_of(core, path), lane_bytes);
    }
    for (size_t i = 0; i < path->transform_count; i++) {
        const TsTransform *transform = &path->transforms[i];
        *lane_bytes = transform->kind == TS_BITCAST ? transform->lane_bytes : *lane_bytes;
        bytes = transform->kind == TS_INDEX ? *lane_bytes : bytes;
        for (int axis = 0; transform->kind == TS_INDEX && axis < transform->shape.rank; axis++) {
            int64_t size =
                ts_clamped(ts_number_of(core, transform->indices[axis].size), 0, INT32_MAX);
            bytes = (TsWide)bytes * size > TS_MAX_EXTENT ? TS_MAX_EXTENT : bytes * size;
        }
    }
    return bytes;
}

int64_t ts_bytes_of(const TsCore *core, const TsPath *path) {
    int lane_bytes;
    return measure(core, path, &lane_bytes);
}

bool ts_check_overrun(TsCore *core, const TsInstruction *instruction, const TsReached *reached,
                      const char *mask, bool writes) {
    const TsWindow *window = &reached->window;
    TsFinding finding = ts_fault_in(window->area, TS_OUT_OF_BOUNDS, instruction);
    size_t pieces = (size_t)window->dims[window->rank], count = ts_lane_count(window);
    for (size_t lane = 0; window->places && lane < count; lane++) {
        bool is_outside = false;
        for (size_t i = 0; i < pieces; i++)
            is_outside |= window->places[lane * pieces + i] == TS_NO_PLACE;
        finding.lanes += is_outside && (!mask || mask[lane]);
    }
    if (!finding.lanes && !reached->is_void)
        return true;
    finding.is_error = !ts_is_dead_load(instruction);
    finding.box = reached->box;
    finding.overrun = reached->overrun;
    finding.overrun.writes = writes;
    if (core->chips->plan->gpu.dialect == TS_PALLAS_TRITON &&
        !ts_explain_overrun(core, reached, &finding))
        return true;
    return ts_found(&core->task, &finding);
}
