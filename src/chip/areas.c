// Gives each core its memory.
#include "chip/originals.h"
#include "chip/shadows.h"

#include <inttypes.h>
#include <stdlib.h>

TsBuffer *ts_name_areas(TsArena *arena, const TsChipPlan *plan) {
    TsBuffer *buffers = TS_NEW(arena, TsBuffer, plan->areas.count);
    for (size_t i = 0; i < plan->areas.count; i++) {
        const TsAreaPlan *area = plan->areas.items[i];
        size_t rank = (size_t)area->shape.rank;
        int64_t *strides = TS_NEW(arena, int64_t, rank), stride = 1;
        for (size_t axis = rank; axis--; stride *= area->shape.dims[axis])
            strides[axis] = stride;
        TsTensor *tensor = TS_NEW(arena, TsTensor, 1);
        *tensor = (TsTensor){area->dtype, area->lane_bytes, rank, area->shape.dims, strides};
        buffers[i] = (TsBuffer){.name = area->name, .tensor = tensor};
    }
    return buffers;
}

bool ts_can_start_again(const TsChipPlan *plan) {
    for (size_t i = 0; i < plan->areas.count; i++)
        if (plan->areas.items[i]->operand >= 0 && plan->areas.items[i]->result >= 0)
            return false;
    return true;
}

void *ts_reserve(TsChips *chips, size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        ts_raise(&chips->engine.trap, "out of memory");
    return memory;
}

static void pack(TsArea *area) {
    const TsShape *shape = &area->plan->shape;
    int64_t stride = area->plan->lane_bytes;
    for (int axis = shape->rank; axis--; stride *= shape->dims[axis])
        area->strides[axis] = stride;
}

void ts_own_memory(TsChips *chips, TsArea *area) {
    enum { CACHE_LINE = 64 };
    size_t size =
        area->plan->memory == TS_SEMAPHORES ? sizeof(TsSemaphore) : (size_t)area->plan->lane_bytes;
    if (!area->own_memory)
        area->own_memory = ts_reserve(chips, (size_t)area->elements + CACHE_LINE, size);
    area->memory = area->own_memory + -(uintptr_t)area->own_memory % CACHE_LINE;
    area->is_stable = false;
    pack(area);
}

static char *array_memory(TsChips *chips, const TsArea *area, size_t index) {
    const TsChipPlan *plan = chips->plan;
    TsStorage given =
        chips->engine.job->chip.arrays
            .items[(size_t)area->device * (plan->operand_count + plan->result_count) + index];
    int64_t bytes = area->elements * area->plan->lane_bytes;
    if (given.bytes != bytes)
        ts_raise(&chips->engine.trap, "`%s` needs %" PRId64 " bytes, but got %" PRId64,
                 area->plan->name, bytes, given.bytes);
    if (bytes && (!given.memory || (uintptr_t)given.memory % (size_t)area->plan->lane_bytes))
        ts_raise(&chips->engine.trap, "the memory of `%s` is missing or misaligned",
                 area->plan->name);
    return given.memory;
}

// An operand that the kernel writes, and that no result aliases, is copied first.
static void place_array(TsCore *core, TsArea *area) {
    TsChips *chips = core->chips;
    const TsAreaPlan *plan = area->plan;
    char *operand = plan->operand < 0 ? NULL : array_memory(chips, area, (size_t)plan->operand);
    pack(area);
    if (plan->result >= 0)
        area->memory = array_memory(chips, area, chips->plan->operand_count + (size_t)plan->result);
    else if (plan->is_written)
        ts_own_memory(chips, area);
    else
        area->memory = operand;
    area->is_stable = !plan->is_written;
    if (plan->operand < 0) {
        if (!chips->joins_late)
            ts_note_fresh(&ts_pool_of(core)->arena, &chips->pages,
                          (TsPageRun){area->memory, (size_t)(area->elements * plan->lane_bytes)});
        // A crew counts the blocks that are written out instead.
        if (!chips->member)
            ts_forget(area);
        return;
    }
    if (area->memory == operand && plan->result >= 0)
        ts_watch_original(core, area);
    if (area->memory != operand && area->elements)
        memmove(area->memory, operand, (size_t)(area->elements * plan->lane_bytes));
    if (ts_job_of(core)->chip.may_get_undefined)
        ts_find_poison(core, area);
}

TsArea *ts_make_area(TsCore *core, const TsAreaPlan *plan) {
    TsArena *arena = &ts_pool_of(core)->arena;
    TsArea *area = TS_NEW(arena, TsArea, 1);
    TS_PUSH(arena, core->chips->areas, area);
    area->plan = plan;
    area->buffer = &ts_job_of(core)->chip.areas[plan->index];
    area->device = core->task.where.device;
    area->core = core->task.where.core;
    area->elements = ts_element_count(&plan->shape);
    ts_start_shadow(area);
    if (plan->role == TS_ARRAY) {
        place_array(core, area);
    } else if (plan->role != TS_INPUT_BLOCK || plan->is_written) {
        ts_own_memory(core->chips, area);
        ts_forget(area);
    }
    return area;
}

static bool is_absent(const TsChips *chips, int32_t device) {
    size_t count = chips->plan->operand_count + chips->plan->result_count;
    return count && chips->engine.job->chip.arrays.items[(size_t)device * count].bytes == -1;
}

void ts_make_areas(TsChips *chips) {
    const TsChipPlan *plan = chips->plan;
    size_t given = chips->engine.job->chip.arrays.count;
    size_t wanted =
        (size_t)ts_device_count(&plan->mesh) * (plan->operand_count + plan->result_count);
    if (given != wanted)
        ts_raise(&chips->engine.trap, "the kernel takes %zu arrays, but got %zu", wanted, given);
    for (TsCore *core = chips->cores; core < chips->cores + chips->core_count; core++) {
        if (is_absent(chips, core->task.where.device)) {
            core->state = TS_TASK_FINISHED;
            chips->engine.log->finished++;
            continue;
        }
        core->areas = TS_NEW(&chips->engine.pool.arena, TsArea *, plan->areas.count);
        for (size_t i = 0; i < plan->areas.count; i++)
            core->areas[i] = core->task.where.core && ts_is_shared(plan->areas.items[i])
                                 ? core[-1].areas[i]
                                 : ts_make_area(core, plan->areas.items[i]);
        ts_drop_temporaries(&chips->engine.pool);
    }
    if (chips->engine.job->chip.threads > 1 && !chips->member)
        chips->engine.pool.partner = &chips->partner;
}

void ts_free_areas(TsChips *chips) {
    ts_stop_paging(&chips->pages);
    ts_dismiss(&chips->partner);
    for (size_t i = 0; i < chips->areas.count; i++) {
        TsArea *area = chips->areas.items[i];
        ts_drop_original(chips, area);
        free(area->own_memory);
        free(area->owners.each);
        ts_free_shadow(area);
    }
}
