// The phrases that the findings of kernels on refs share.
#include "report/describe_axis.h"
#include "report/describe_refs.h"

#include <inttypes.h>

void ts_add_field(TsReport *report, TsFields *fields, const char *name, const int64_t *numbers,
                  int count) {
    size_t length = count < 0 ? 1 : (size_t)count;
    int64_t *kept = TS_NEW(&report->arena, int64_t, length);
    for (size_t i = 0; i < length; i++)
        kept[i] = numbers[i];
    TS_PUSH(&report->arena, *fields, ((TsField){name, count, kept}));
}

TsRunner ts_runner_at(TsReport *report, const TsChipPlan *chip, TsWhere where) {
    TsRunner runner = {.rank = chip->grid_rank > 3 ? chip->grid_rank : 3};
    if (!where.is_known)
        return runner;
    int64_t coordinates[TS_MAX_MESH_AXES];
    for (int axis = 0; axis < chip->mesh.rank; axis++)
        coordinates[axis] = ts_coordinate(&chip->mesh, where.device, axis);
    memcpy(runner.ids, where.step, sizeof runner.ids);
    if (where.span)
        ts_add_field(report, &runner.fields, "thread", &(int64_t){where.slot / chip->gpu.span}, -1);
    if (chip->gpu.dialect == TS_GLUON)
        return runner;
    ts_add_field(report, &runner.fields, "device", coordinates, chip->mesh.rank);
    ts_add_field(report, &runner.fields, "core", &(int64_t){where.core}, -1);
    return runner;
}

void ts_add_tuple(TsText *text, const int64_t *numbers, int count) {
    ts_text_add(text, "(");
    for (int i = 0; i < count; i++)
        ts_text_add(text, "%s%" PRId64, i ? ", " : "", numbers[i]);
    ts_text_add(text, count == 1 ? ",)" : ")");
}

static void add_thread(TsText *text, const char *lead, const TsGpuPlan *gpu, TsWhere where) {
    if (gpu->dialect == TS_GLUON && !where.slot)
        ts_text_add(text, "%sdefault partition", lead);
    else if (gpu->dialect == TS_GLUON)
        ts_text_add(text, "%sworker partition %d", lead, where.slot - 1);
    else if (where.span < TS_WARPS_IN_GROUP)
        ts_text_add(text, "%swarpgroup %d, warp %d", lead, where.slot / TS_WARPS_IN_GROUP,
                    where.slot % TS_WARPS_IN_GROUP);
    else
        ts_text_add(text, "%swarpgroup %d", lead, where.slot / TS_WARPS_IN_GROUP);
}

void ts_add_where_after(TsText *text, const char *lead, const TsChipPlan *chip, TsWhere where) {
    if (!where.is_known)
        return;
    if (chip->grid_rank && !where.is_after_grid) {
        int64_t step[TS_MAX_GRID_RANK];
        for (int axis = 0; axis < chip->grid_rank; axis++)
            step[axis] = where.step[axis];
        ts_text_add(text, "%s%s ", lead, chip->gpu.dialect ? "program" : "grid step");
        ts_add_tuple(text, step, chip->grid_rank);
        lead = ", ";
    }
    if (chip->cores > 1) {
        ts_text_add(text, chip->gpu.dialect ? "%sblock %d of its cluster" : "%score %d", lead,
                    where.core);
        lead = ", ";
    }
    if (where.span) {
        add_thread(text, lead, &chip->gpu, where);
        lead = ", ";
    }
    if (ts_device_count(&chip->mesh) > 1) {
        ts_text_add(text, "%s", lead);
        ts_add_device(text, &chip->mesh, where.device);
    }
}

void ts_add_where(TsText *text, const TsChipPlan *chip, TsWhere where) {
    ts_add_where_after(text, "", chip, where);
}

void ts_relate_deed(TsReport *report, TsEntry *entry, const TsChipPlan *chip, TsDeed deed) {
    size_t count = entry->related.count;
    ts_relate_quoted(report, entry, deed.instruction ? deed.instruction->location : NULL);
    if (entry->related.count > count)
        entry->related.items[count].runner = ts_runner_at(report, chip, deed.where);
}

void ts_relate_index_map(TsReport *report, TsEntry *entry, const TsAreaPlan *block,
                         const char *remark) {
    if (!block->array || block->index_map.location == block->declaration.location)
        return;
    ts_text_add(&report->draft, "%s", remark);
    ts_relate_quoted(report, entry, block->index_map.location);
}

void ts_set_box(TsReport *report, TsEntry *entry, const TsBox *box, const TsShape *shape) {
    if (box->rank >= 0) {
        ts_add_field(report, &entry->fields, "start", box->starts, box->rank);
        ts_add_field(report, &entry->fields, "stop", box->ends, box->rank);
    }
    ts_add_field(report, &entry->fields, "shape", shape->dims, shape->rank);
}

void ts_add_box(TsText *text, const TsBox *box) {
    ts_text_add(text, box->rank > 0 ? "[" : "[...");
    for (int axis = 0; axis < box->rank; axis++)
        ts_text_add(text, "%s%" PRId64 ":%" PRId64, axis ? ", " : "", box->starts[axis],
                    box->ends[axis]);
    ts_text_add(text, "]");
}

void ts_add_part(TsText *text, const char *name, const TsBox *box) {
    ts_text_add(text, "`%s", name);
    if (box->rank > 0)
        ts_add_box(text, box);
    ts_text_add(text, "`");
}

const char *ts_memory_name(TsMemory memory) {
    static const char *const names[] = {[TS_HBM] = "HBM",
                                        [TS_VMEM] = "VMEM",
                                        [TS_SMEM] = "SMEM",
                                        [TS_MXU] = "the MXU",
                                        [TS_SHARED] = "shared memory",
                                        [TS_TENSOR] = "tensor memory",
                                        [TS_REGISTERS] = "registers",
                                        [TS_SEMAPHORES] = "semaphore memory"};
    return names[memory];
}

void ts_add_area(TsText *text, const TsAreaPlan *area) {
    bool is_output = area->role == TS_OUTPUT_BLOCK || area->result >= 0;
    if (area->role == TS_SCRATCH)
        ts_text_add(text, "a scratch buffer");
    else
        ts_text_add(text, "an %s%s", is_output ? "output" : "input",
                    area->array && !area->is_whole ? " block" : "");
    ts_text_add(text, " of %s[", area->dtype);
    for (int axis = 0; axis < area->shape.rank; axis++)
        ts_text_add(text, "%s%" PRId64, axis ? ", " : "", area->shape.dims[axis]);
    ts_text_add(text, "] in %s", ts_memory_name(area->memory));
}
