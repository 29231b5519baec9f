// Gluon reaches global memory through pointers, whose races between programs are src/check's.
// Within a program, its partitions and its TMA operations may race there too. For that, each
// cluster has an area with no memory for each storage that is written.
#include "chip/touches.h"
#include "gpu/gpu.h"
#include "vm/reach.h"

static bool is_bulk(const TsInstruction *access) {
    return ts_ops[access->op].form == TS_FORM_ACCESS && access->access.via == TS_VIA_DESCRIPTOR;
}

static bool can_race_within(const TsKernel *kernel) {
    bool has_bulk = false;
    for (size_t i = 0; i < kernel->code.count; i++)
        has_bulk |= is_bulk(&kernel->code.items[i]);
    return has_bulk || kernel->chip->gpu.slots > 1;
}

// It is named after the first argument that points there, and counts from its storage's start.
static TsAreaPlan plan_for(const TsBuffer *buffer) {
    int bytes = 1 << buffer->space->cell_shift;
    return (TsAreaPlan){.name = buffer->name ? buffer->name : "global memory",
                        .role = TS_ARRAY,
                        .memory = TS_HBM,
                        .shape = {1, {(buffer->space->bytes + bytes - 1) / bytes}},
                        .lane_bytes = bytes,
                        .is_written = true};
}

TsAreaPlan *ts_plan_spaces(TsArena *arena, const TsJob *job) {
    const TsBuffers *buffers = &job->buffers;
    if (!buffers->space_count || !can_race_within(job->kernel))
        return NULL;
    TsAreaPlan *plans = TS_NEW(arena, TsAreaPlan, buffers->space_count);
    for (size_t i = buffers->all.count; i--;) {
        const TsBuffer *buffer = &buffers->all.items[i];
        if (buffer->space && (buffer->name || !plans[buffer->space->index].name))
            plans[buffer->space->index] = plan_for(buffer);
    }
    return plans;
}

static TsArea *area_of(TsThread *thread, const TsSpace *space) {
    const TsJob *job = ts_job_of(&thread->core);
    TsArena *arena = &ts_pool_of(&thread->core)->arena;
    TsCluster *cluster = thread->cluster;
    if (!cluster->spaces)
        cluster->spaces = TS_NEW(arena, TsArea, job->buffers.space_count);
    TsArea *area = &cluster->spaces[space->index];
    if (!area->plan) {
        area->plan = &job->chip.spaces[space->index];
        area->elements = area->plan->shape.dims[0];
        area->strides[0] = area->plan->lane_bytes;
        TS_PUSH(arena, cluster->areas, area);
    }
    return area;
}

bool ts_touch_through_pointers(TsReach *reach, const TsRuns *runs) {
    TsTask *task = reach->task;
    const TsInstruction *access = reach->step.instruction;
    TsThread *thread = (TsThread *)task;
    TsArea *area = area_of(thread, runs->space);
    int bytes = area->plan->lane_bytes;
    if (runs->count > INT32_MAX || runs->bytes / bytes > INT32_MAX)
        ts_raise(&task->engine->trap, "an access is too large");
    TsWindow window = {area,
                       .rank = 2,
                       .dims = {(int32_t)runs->count, (int32_t)(runs->bytes / bytes), 1},
                       .strides = {runs->stride, bytes},
                       .first = runs->first - runs->space->memory,
                       .piece_bytes = bytes};
    return ts_touch(&thread->core, &window,
                    (TsToucher){access, is_bulk(access) ? thread->core.issued : NULL,
                                .writes = access->op != TS_OP_LOAD, .reach = reach});
}
