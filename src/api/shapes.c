// Tells how a launch divides its data, so that a sweep can choose sizes around its edges.
#include "api/handles.h"

#include <inttypes.h>

static void add_shape(TsText *text, const char **before, const int64_t *sizes, int rank) {
    ts_text_add(text, "%s[", *before);
    for (int axis = 0; axis < rank; axis++)
        ts_text_add(text, "%s%" PRId64, axis ? ", " : "", sizes[axis]);
    ts_text_add(text, "]");
    *before = ", ";
}

// NULL unless it moves a tile to or from memory.
static const TsType *tile_of(const TsKernel *kernel, const TsInstruction *access) {
    if (!access->site || access->op == TS_OP_COPY)
        return NULL;
    bool is_on_refs = ts_ops[access->op].form == TS_FORM_REF;
    return ts_type_of(kernel, access->operands[is_on_refs ? TS_REF_MASK : TS_MASK]);
}

static size_t area_count(const TsKernel *kernel) {
    return kernel->chip ? kernel->chip->areas.count : 0;
}

static void add_tiles(TsText *text, const TsKernel *kernel) {
    const char *before = "";
    int64_t sizes[TS_MAX_RANK];
    for (size_t at = 0; at < kernel->code.count; at++) {
        const TsType *tile = tile_of(kernel, &kernel->code.items[at]);
        for (int axis = 0; tile && axis < tile->rank; axis++)
            sizes[axis] = tile->dims[axis];
        if (tile)
            add_shape(text, &before, sizes, tile->rank);
    }
    for (size_t i = 0; i < area_count(kernel); i++) {
        const TsAreaPlan *area = kernel->chip->areas.items[i];
        if (area->role != TS_ARRAY && area->memory != TS_SEMAPHORES)
            add_shape(text, &before, area->shape.dims, area->shape.rank);
    }
}

// Of Pallas: its steps in all, and then how many blocks each array has along its axes.
static void add_grids(TsText *text, const tilesan_launch *launch) {
    const TsJob *job = &launch->job;
    const char *before = "";
    int64_t counts[TS_MAX_REF_RANK] = {job->grid[0], job->grid[1], job->grid[2]};
    add_shape(text, &before, counts, 3);
    add_shape(text, &before, &launch->log.steps, 1);
    for (size_t i = 0; i < area_count(job->kernel); i++) {
        const TsAreaPlan *block = job->kernel->chip->areas.items[i];
        int rank = block->array ? block->array->shape.rank : 0;
        for (int axis = 0; axis < rank; axis++) {
            int64_t size = block->axes[axis].size > 0 ? block->axes[axis].size : 1;
            counts[axis] = (block->array->shape.dims[axis] + size - 1) / size;
        }
        add_shape(text, &before, counts, rank);
    }
}

static void add_arrays(TsText *text, const TsJob *job) {
    const char *before = "";
    for (size_t i = 0; i < job->buffers.all.count; i++) {
        const TsBuffer *buffer = &job->buffers.all.items[i];
        if (buffer->tensor)
            add_shape(text, &before, buffer->tensor->shape, (int)buffer->tensor->rank);
    }
    for (size_t i = 0; i < area_count(job->kernel); i++) {
        const TsAreaPlan *area = job->kernel->chip->areas.items[i];
        if (area->role == TS_ARRAY)
            add_shape(text, &before, area->shape.dims, area->shape.rank);
    }
}

char *tilesan_launch_shapes(const tilesan_launch *launch) {
    const TsKernel *kernel = launch->job.kernel;
    TsText text = {0};
    ts_text_add(&text, "{\"kernel\": ");
    ts_text_add_json(&text, kernel->name);
    ts_text_add(&text, ", \"config\": ");
    ts_text_add_json(&text, launch->facts.config ? launch->facts.config : "");
    bool is_pallas = kernel->chip && kernel->chip->gpu.dialect != TS_GLUON;
    ts_text_add(&text, ", \"is_pallas\": %s, \"tiles\": [", is_pallas ? "true" : "false");
    if (launch->kernel->is_imported)
        add_tiles(&text, kernel);
    ts_text_add(&text, "], \"grids\": [");
    if (launch->kernel->is_imported)
        add_grids(&text, launch);
    ts_text_add(&text, "], \"arrays\": [");
    if (launch->kernel->is_imported)
        add_arrays(&text, &launch->job);
    ts_text_add(&text, "]}");
    return ts_text_take(&text);
}
