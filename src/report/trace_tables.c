#include "report/describe_refs.h"
#include "report/json.h"
#include "report/trace.h"

#include <inttypes.h>

static const char *const kind_names[TS_EVENT_KIND_COUNT] = {
    "load", "store", "atomic", "copy", "wait", "signal", "dot", "fence", "check",
};

static const char *const memory_names[] = {
    [TS_HBM] = "hbm",
    [TS_VMEM] = "vmem",
    [TS_SMEM] = "smem",
    [TS_MXU] = "mxu",
    [TS_SHARED] = "shared",
    [TS_TENSOR] = "tensor",
    [TS_REGISTERS] = "registers",
    [TS_SEMAPHORES] = "semaphore",
};

// Keys of the three tables have different lengths. The number is -1 while the key is new.
static int32_t *number_for(TsTraceTables *tables, const void *key, size_t length) {
    TsArena *arena = &tables->scratch->arena;
    int32_t **slot = (int32_t **)ts_table_slot(arena, &tables->known, key, length);
    if (!*slot) {
        *slot = TS_NEW(arena, int32_t, 1);
        **slot = -1;
    }
    return *slot;
}

static int32_t list_tensor(TsTraceTables *tables, TsTracedTensor tensor) {
    TS_PUSH(&tables->scratch->arena, tables->tensors, tensor);
    return (int32_t)tables->tensors.count - 1;
}

static TsTracedTensor array_of(TsTracedTensor block) {
    return (TsTracedTensor){.area = block.area->array, .device = block.device, .core = -1};
}

int32_t ts_number_tensor(TsTraceTables *tables, TsTracedTensor tensor) {
    if (tensor.area) {
        int32_t key[] = {(int32_t)tensor.area->index, tensor.device, tensor.core};
        int32_t *number = number_for(tables, key, sizeof key);
        if (*number < 0 && tensor.area->array)
            ts_number_tensor(tables, array_of(tensor));
        return *number = *number < 0 ? list_tensor(tables, tensor) : *number;
    }
    ptrdiff_t origin = tensor.buffer ? tensor.buffer - tables->facts->buffers->all.items : 0;
    if (origin != TS_NO_ORIGIN && !tables->of_origins[origin])
        tables->of_origins[origin] = list_tensor(tables, tensor) + 1;
    return tables->of_origins[origin] - 1;
}

void ts_start_tables(TsTraceTables *tables, TsReport *scratch, const TsLaunchFacts *facts) {
    const TsBuffers *buffers = facts->buffers;
    *tables =
        (TsTraceTables){.scratch = scratch,
                        .facts = facts,
                        .of_origins = TS_NEW(&scratch->arena, int32_t, buffers->all.count + 1)};
    for (size_t origin = 0; origin < buffers->first_cast; origin++)
        if (buffers->all.items[origin].tensor)
            ts_number_tensor(tables, (TsTracedTensor){.buffer = &buffers->all.items[origin]});
    for (size_t i = 0; facts->chip && i < facts->chip->areas.count; i++)
        if (facts->chip->areas.items[i]->role == TS_ARRAY)
            ts_number_tensor(tables,
                             (TsTracedTensor){.area = facts->chip->areas.items[i], .core = -1});
}

static const char *operation_of(const TsKeptEvent *record) {
    return record->operation ? record->operation : kind_names[record->kind];
}

int32_t ts_number_site(TsTraceTables *tables, const TsKeptEvent *record) {
    const void *key[] = {record->location, operation_of(record)};
    int32_t *number = number_for(tables, (const void *)key, sizeof key);
    if (*number < 0) {
        *number = (int32_t)tables->sites.count;
        TS_PUSH(&tables->scratch->arena, tables->sites, record);
    }
    return *number;
}

int32_t ts_number_task(TsTraceTables *tables, const TsKeptEvent *record) {
    const TsTracedTask *task = &record->task;
    if (tables->tasks.count && ts_same_task(task, &tables->tasks.items[tables->last_task]->task))
        return tables->last_task;
    const TsWhere *where = &task->where;
    enum { HEAD = 5 };
    int32_t key[HEAD + TS_MAX_GRID_RANK] = {where->is_after_grid, where->slot, where->span,
                                            where->device, where->core};
    if (!where->is_known)
        memcpy(key + HEAD, task->program, sizeof task->program);
    else if (!where->is_after_grid)
        memcpy(key + HEAD, where->step, sizeof where->step);
    int32_t *number = number_for(tables, key, sizeof key);
    if (*number < 0) {
        *number = (int32_t)tables->tasks.count;
        TS_PUSH(&tables->scratch->arena, tables->tasks, record);
    }
    return tables->last_task = *number;
}

static void add_numbers(TsText *text, const char *name, const int64_t *numbers, size_t count) {
    ts_text_add(text, ", \"%s\": [", name);
    for (size_t i = 0; i < count; i++)
        ts_text_add(text, "%s%" PRId64, i ? ", " : "", numbers[i]);
    ts_text_add(text, "]");
}

static void add_layout(TsText *text, const char *name, const char *memory, const TsTensor *tensor) {
    ts_json_string(text, "", "name", name);
    ts_json_string(text, ", ", "dtype", tensor->dtype);
    ts_text_add(text, ", \"memory\": \"%s\", \"element_bytes\": %" PRId64, memory,
                tensor->element_bytes);
    add_numbers(text, "shape", tensor->shape, tensor->rank);
    add_numbers(text, "strides", tensor->strides, tensor->rank);
}

static void add_storage(TsText *text, size_t number, int64_t offset, int64_t bytes) {
    ts_text_add(text,
                ", \"storage\": %zu, \"storage_offset\": %" PRId64 ", \"storage_bytes\": %" PRId64,
                number, offset, bytes);
}

static bool share_storage(const TsBuffer *a, const TsBuffer *b) {
    return b && a->storage.bytes && a->storage.bytes == b->storage.bytes &&
           a->storage.address == b->storage.address;
}

// One that was reached through an integer is a row of bytes.
static void add_buffer(TsText *text, const TsTraceTables *tables, size_t number) {
    const TsBuffer *buffer = tables->tensors.items[number].buffer;
    int64_t length = buffer->storage.bytes - buffer->start, one = 1;
    TsTensor bytes = {"uint8", 1, 1, &length, &one};
    add_layout(text, buffer->name, "global", buffer->tensor ? buffer->tensor : &bytes);
    size_t first = 0;
    while (first < number && !share_storage(buffer, tables->tensors.items[first].buffer))
        first++;
    add_storage(text, first, buffer->start, buffer->storage.bytes);
    ts_text_add(text, ", \"device\": null, \"core\": null");
}

static void add_area(TsText *text, TsTraceTables *tables, size_t number) {
    TsTracedTensor tensor = tables->tensors.items[number];
    const TsAreaPlan *area = tensor.area;
    int64_t strides[TS_MAX_REF_RANK], elements = 1;
    for (int axis = area->shape.rank; axis--; elements *= area->shape.dims[axis])
        strides[axis] = elements;
    const TsChipPlan *chip = tables->facts->chip;
    bool is_global = area->memory == TS_HBM && chip && chip->gpu.dialect;
    add_layout(text, area->name, is_global ? "global" : memory_names[area->memory],
               &(TsTensor){area->dtype, area->lane_bytes, (size_t)area->shape.rank,
                           area->shape.dims, strides});
    add_storage(text, number, 0, elements * area->lane_bytes);
    ts_text_add(text, ", \"device\": %d, \"core\": ", tensor.device);
    if (tensor.core < 0)
        ts_text_add(text, "null");
    else
        ts_text_add(text, "%d", tensor.core);
    if (area->array)
        ts_text_add(text, ", \"array\": %d", ts_number_tensor(tables, array_of(tensor)));
}

// What JAX does of its own accord has the line of the launch.
static void add_site(TsText *text, const TsTraceTables *tables, const TsKeptEvent *record) {
    TsPlace place = record->location ? ts_place_of(record->location) : tables->facts->site;
    ts_json_place(text, "", place);
    ts_text_add(text, ", \"column\": %u, \"operation\": \"%s\"", place.column,
                operation_of(record));
}

static void add_task(TsText *text, const TsTraceTables *tables, const TsTracedTask *task) {
    const int32_t *program = task->program;
    TsRunner runner = task->where.is_known
                          ? ts_runner_at(tables->scratch, tables->facts->chip, task->where)
                          : (TsRunner){3, {program[0], program[1], program[2]}, {0}};
    ts_json_runner(text, "", &runner);
    if (task->where.is_after_grid)
        ts_text_add(text, ", \"after_grid\": true");
}

static void add_mesh(TsText *text, const TsMesh *mesh) {
    ts_text_add(text, ", \"mesh\": [");
    for (int axis = 0; axis < mesh->rank; axis++) {
        ts_json_string(text, axis ? ", {" : "{", "name", mesh->names[axis]);
        ts_text_add(text, ", \"size\": %d}", mesh->sizes[axis]);
    }
    ts_text_add(text, "]");
}

void ts_write_tables(TsText *text, TsTraceTables *tables) {
    if (tables->facts->chip)
        add_mesh(text, &tables->facts->chip->mesh);
    ts_text_add(text, ", \"tensors\": [");
    for (size_t i = 0; i < tables->tensors.count; i++) {
        ts_text_add(text, i ? ", {" : "{");
        if (tables->tensors.items[i].area)
            add_area(text, tables, i);
        else
            add_buffer(text, tables, i);
        ts_text_add(text, "}");
    }
    ts_text_add(text, "], \"sites\": [");
    for (size_t i = 0; i < tables->sites.count; i++) {
        ts_text_add(text, i ? ", {" : "{");
        add_site(text, tables, tables->sites.items[i]);
        ts_text_add(text, "}");
    }
    ts_text_add(text, "], \"tasks\": [");
    for (size_t i = 0; i < tables->tasks.count; i++) {
        ts_text_add(text, i ? ", {" : "{");
        add_task(text, tables, &tables->tasks.items[i]->task);
        ts_text_add(text, "}");
    }
    ts_text_add(text, "]");
}
