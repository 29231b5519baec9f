#include "debug/debug.h"

#include "api/handles.h"
#include "chip/paths.h"
#include "chip/semaphores.h"
#include "chip/shadows.h"
#include "vm/taints.h"

enum { MOST_SHOWN_LANES = 1 << 26 };

void tilesan_debug_attach(tilesan_launch *launch, TsDebugger *debugger) {
    tilesan_launch_set(launch, TILESAN_THREADS, 1);
    launch->job.debugger = debugger;
}

void tilesan_debug_position(const TsTask *task, TsPosition *position) {
    const TsChipPlan *chip = task->engine->job->kernel->chip;
    *position = (TsPosition){.rank = chip ? chip->grid_rank : 3, .core = -1, .thread = -1};
    ts_ids_of(task, position->ids);
    if (!chip)
        return;
    position->mesh_rank = chip->mesh.rank;
    for (int axis = 0; axis < chip->mesh.rank; axis++)
        position->device[axis] = (int32_t)ts_coordinate(&chip->mesh, task->where.device, axis);
    position->core = chip->cores > 1 ? task->where.core : -1;
    position->thread = task->where.span ? task->where.slot / chip->gpu.span : -1;
}

bool tilesan_debug_is_watched(const TsTask *task, const TsWatch *watch) {
    return ts_is_watched(task, watch);
}

static const TsKept *kept_in(const TsTask *task, size_t slot) {
    bool is_filled =
        task->kept && slot < task->engine->job->kernel->probe_slots && task->kept[slot].probe;
    return is_filled ? &task->kept[slot] : NULL;
}

void tilesan_debug_slots(const TsTask *task, size_t count, int64_t *tags, int64_t *times) {
    for (size_t slot = 0; slot < count; slot++) {
        const TsKept *kept = kept_in(task, slot);
        tags[slot] = kept ? ts_probe_tag(kept->probe) : 0;
        times[slot] = kept ? kept->time : 0;
    }
}

static void show_tile(TsPool *pool, TsTile *tile, TsShownLanes *lanes) {
    *lanes = (TsShownLanes){.rank = tile->type->rank,
                            .lane_bytes = tile->type->bytes,
                            .data = ts_packed(pool, tile)->data};
    memcpy(lanes->dims, tile->type->dims, sizeof lanes->dims);
    if (tile->shadow)
        lanes->is_defined = (const bool *)ts_packed(pool, ts_defined_lanes(pool, tile))->data;
}

static void show_counts(const TsCore *core, const TsWindow *window, TsShownLanes *lanes) {
    int64_t *counts = ts_room(core, ts_lane_count(window), sizeof *counts);
    for (size_t lane = 0; lane < ts_lane_count(window); lane++) {
        int64_t index = ts_place_of_piece(window, lane);
        counts[lane] = index == TS_NO_PLACE ? 0 : ts_semaphore(window->area, index)->count;
    }
    lanes->lane_bytes = sizeof *counts;
    lanes->data = counts;
}

static void show_window(const TsCore *core, const TsWindow *window, TsShownLanes *lanes) {
    size_t count = ts_lane_count(window), pieces = (size_t)window->dims[window->rank];
    if (count > MOST_SHOWN_LANES)
        ts_raise(&core->task.engine->trap, "it has more than %d elements", MOST_SHOWN_LANES);
    *lanes = (TsShownLanes){.rank = window->rank, .lane_bytes = ts_lane_bytes(window)};
    memcpy(lanes->dims, window->dims, (size_t)window->rank * sizeof *lanes->dims);
    if (window->area->plan->memory == TS_SEMAPHORES) {
        show_counts(core, window, lanes);
        return;
    }
    char *data = ts_room(core, count, (size_t)lanes->lane_bytes);
    memset(data, 0, count * (size_t)lanes->lane_bytes);
    ts_read_window(core, window, data);
    const uint32_t *marks = ts_marks_in(core, window);
    bool *is_defined = marks || window->places ? ts_room(core, count, 1) : NULL;
    for (size_t lane = 0; is_defined && lane < count; lane++)
        is_defined[lane] = !(marks && marks[lane]) &&
                           !(window->places && window->places[lane * pieces] == TS_NO_PLACE);
    lanes->data = data;
    lanes->is_defined = is_defined;
}

// The path's registers may have changed since, so it is followed with those that were kept.
static void show_ref(TsTask *task, const TsKept *kept, TsShownLanes *lanes) {
    const TsCore *core = (const TsCore *)task;
    const TsKernel *kernel = task->engine->job->kernel;
    task->registers = ts_room(core, kernel->registers.count, sizeof(TsTile *));
    for (int i = 0; i < kept->probe->operand_count; i++)
        task->registers[kept->probe->operands[i]] = kept->operands[i];
    TsReached reached = {0};
    ts_follow(core, core, &kept->probe->refs->ref, &reached);
    if (reached.is_void)
        ts_raise(&task->engine->trap, "it lies outside `%s`", reached.window.area->plan->name);
    show_window(core, &reached.window, lanes);
}

static bool try_to_show(TsTask *task, const TsKept *kept, size_t operand, TsShownLanes *lanes) {
    if (setjmp(task->engine->trap.jump))
        return false;
    if (kept && ts_is_ref(&kept->probe->refs->ref))
        show_ref(task, kept, lanes);
    else if (kept && operand < kept->probe->operand_count)
        show_tile(&task->engine->pool, kept->operands[operand], lanes);
    else
        ts_raise(&task->engine->trap, "tilesan does not keep such values");
    return true;
}

const char *tilesan_debug_read(TsTask *task, size_t slot, size_t operand, TsShownLanes *lanes) {
    TsTrap *trap = &task->engine->trap;
    TsTile **registers = task->registers;
    jmp_buf of_task;
    memcpy(of_task, trap->jump, sizeof of_task);
    bool is_shown = try_to_show(task, kept_in(task, slot), operand, lanes);
    memcpy(trap->jump, of_task, sizeof of_task);
    task->registers = registers;
    return is_shown ? NULL : trap->message;
}

void tilesan_debug_buffer(const TsTask *task, int64_t origin, TsShownBuffer *shown) {
    const TsBuffer *buffer = ts_buffer(&task->engine->job->buffers, origin);
    *shown = (TsShownBuffer){buffer->name,  buffer->storage.memory,    buffer->storage.bytes,
                             buffer->start, ts_buffer_address(buffer), buffer->tensor};
}

bool tilesan_debug_widen(const char *name, const char *lanes, size_t count, float *to) {
    for (TsScalar type = 0; type < TS_SCALAR_COUNT; type++) {
        if (!ts_is_float(type) || strcmp(ts_scalars[type].name, name) != 0)
            continue;
        int bytes = ts_scalars[type].bytes;
        for (size_t lane = 0; lane < count; lane++, lanes += bytes)
            to[lane] =
                (float)ts_float_value(type, ts_lane_unsigned(bytes, ts_lane_read(lanes, bytes)));
        return true;
    }
    return false;
}
