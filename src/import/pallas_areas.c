// Declares areas of memory, and adds up what they need of the chip.
#include "base/poison_bytes.h"
#include "import/pallas.h"

#include <inttypes.h>

static const int64_t most_elements = INT64_C(1) << 40;

TsMemory ts_memory_of(TsJaxpr *jaxpr, const TsMlirType *ref) {
    static const char *const names[] = {[TS_HBM] = "hbm",
                                        [TS_VMEM] = "vmem",
                                        [TS_SMEM] = "smem",
                                        [TS_MXU] = "acc",
                                        [TS_SEMAPHORES] = "semaphore"};
    const char *name = ref->name + (ref->name[0] == '!');
    for (size_t i = 0; ref->element && i < TS_COUNT(names); i++)
        if (names[i] && strcmp(name, names[i]) == 0)
            return (TsMemory)i;
    ts_raise(jaxpr->arena->trap, "the memory space `%s` is not supported", name);
}

static void add_axis(TsJaxpr *jaxpr, TsShape *shape, int64_t size) {
    if (shape->rank == TS_MAX_REF_RANK)
        ts_raise(jaxpr->arena->trap, "a ref has more axes than the limit of %d", TS_MAX_REF_RANK);
    if (size < 0)
        ts_jaxpr_malformed(jaxpr, "a size is negative");
    TsWide elements = size;
    for (int axis = 0; axis < shape->rank; axis++)
        elements *= shape->dims[axis] ? shape->dims[axis] : 1;
    if (size > INT32_MAX || elements > most_elements)
        ts_raise(jaxpr->arena->trap,
                 "a ref is larger than the limit of %d elements along an axis and %" PRId64
                 " in all",
                 INT32_MAX, most_elements);
    shape->dims[shape->rank++] = size;
}

TsShape ts_shape_from(TsJaxpr *jaxpr, const TsMlirAttribute *list) {
    TsShape shape = {0};
    for (size_t i = 0; i < list->items.count; i++)
        add_axis(jaxpr, &shape, ts_as_integer(jaxpr, ts_item(jaxpr, list, i)));
    return shape;
}

static TsShape shape_of(TsJaxpr *jaxpr, const TsMlirType *type) {
    TsShape shape = {0};
    for (size_t i = 0; i < type->dims.count; i++)
        add_axis(jaxpr, &shape, type->dims.items[i]);
    return shape;
}

int64_t ts_blank_of(const TsDtype *dtype) {
    if (ts_is_float(dtype->scalar))
        return dtype->bits > 8 ? TS_POISON : INT8_MAX;
    if (dtype->scalar == TS_I1)
        return 1;
    return (int64_t)(UINT64_MAX >> (64 - dtype->bits + !dtype->is_unsigned));
}

static TsAreaPlan *declare(TsJaxpr *jaxpr, TsAreaPlan described, const TsDtype *dtype) {
    TsChipPlan *plan = jaxpr->pallas->plan;
    TsAreaPlan *area = TS_NEW(jaxpr->arena, TsAreaPlan, 1);
    *area = described;
    area->index = plan->areas.count;
    area->operand = area->result = -1;
    area->declaration = (TsInstruction){.op = TS_OP_FETCH, .location = jaxpr->builder->location};
    area->dtype = dtype ? dtype->name : "semaphore";
    area->scalar = dtype ? dtype->scalar : TS_I8;
    area->lane_bytes = ts_scalars[area->scalar].bytes;
    area->lane_bits = dtype ? dtype->bits : 0;
    area->blank = dtype ? ts_blank_of(dtype) : 0;
    TS_PUSH(jaxpr->arena, plan->areas, area);
    return area;
}

TsAreaPlan *ts_new_array(TsJaxpr *jaxpr, const TsMlirAttribute *described) {
    const char *dtype = ts_as_string(jaxpr, ts_required(jaxpr, &described->items, "dtype"));
    TsShape shape = ts_shape_from(jaxpr, ts_required(jaxpr, &described->items, "shape"));
    if (strcmp(dtype, "dma_sem") == 0 || strcmp(dtype, "semaphore") == 0)
        ts_raise(jaxpr->arena->trap, "a semaphore that outlives its kernel is not supported");
    return declare(jaxpr, (TsAreaPlan){.name = "an operand", .role = TS_ARRAY, .shape = shape},
                   ts_dtype_named(jaxpr, dtype));
}

static const TsDtype *dtype_in(TsJaxpr *jaxpr, const TsMlirType *ref) {
    return ts_memory_of(jaxpr, ref) == TS_SEMAPHORES ? NULL : ts_dtype_of(jaxpr, ref);
}

TsAreaPlan *ts_new_area(TsJaxpr *jaxpr, const TsMlirType *ref, TsAreaRole role, const char *name) {
    TsAreaPlan area = {.name = name, .role = role, .memory = ts_memory_of(jaxpr, ref)};
    area.shape = shape_of(jaxpr, ref);
    area.counts_bytes = area.memory == TS_SEMAPHORES && strcmp(ref->element->name, "dma") == 0;
    return declare(jaxpr, area, dtype_in(jaxpr, ref));
}

const TsRef *ts_ref_to(TsJaxpr *jaxpr, TsAreaPlan *area, const TsMlirType *ref, const char *name) {
    TsRef *made = TS_NEW(jaxpr->arena, TsRef, 1);
    *made = (TsRef){{.area = area, .name = name}, shape_of(jaxpr, ref), dtype_in(jaxpr, ref)};
    if (made->shape.rank != area->shape.rank ||
        memcmp(made->shape.dims, area->shape.dims, sizeof area->shape.dims) != 0 ||
        (made->dtype ? made->dtype->bits : 0) != area->lane_bits)
        ts_raise(jaxpr->arena->trap, "`%s` is in HBM, where it must be its whole array", name);
    return made;
}

static int64_t rounded_up(int64_t size, int64_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

// No more than the compiler gives it: rows are padded to whole lanes, but few rows get a low tile.
static int64_t bytes_on_chip(const TsAreaPlan *area) {
    TsShape shape = area->shape;
    if (area->memory == TS_VMEM && shape.rank >= 2) {
        int64_t *rows = &shape.dims[shape.rank - 2];
        rows[0] = rows[0] > TS_SUBLANES ? rounded_up(rows[0], TS_SUBLANES) : rows[0];
        rows[1] = rounded_up(rows[1], TS_LANES);
    }
    return ts_element_count(&shape) * area->lane_bits / 8;
}

static int64_t limit_in(TsJaxpr *jaxpr, const TsMlirAttributes *dictionary, const char *name) {
    const TsMlirAttribute *limit = ts_optional(dictionary, name);
    int64_t bytes = limit ? ts_as_integer(jaxpr, limit) : 0;
    return bytes > 0 ? bytes : INT64_MAX;
}

// Done at each allocation, as a value too large for the chip may well be too large to import.
static void check_usage(TsJaxpr *jaxpr, TsMemory memory) {
    const TsMlirAttributes *facts = &jaxpr->pallas->root->attributes;
    int64_t chip_limit = limit_in(jaxpr, &ts_required(jaxpr, facts, "target")->items,
                                  memory == TS_VMEM ? "vmem_bytes" : "smem_bytes");
    int64_t own_limit = memory == TS_VMEM ? limit_in(jaxpr, facts, "vmem_limit_bytes") : INT64_MAX;
    TsUsage *usage = &jaxpr->pallas->usage[memory];
    TsChipPlan *plan = jaxpr->pallas->plan;
    bool is_own = usage->most_bytes <= chip_limit;
    if (is_own && usage->most_bytes <= own_limit)
        return;
    if (!usage->flaw) {
        ts_add_flaw(jaxpr, (TsFlaw){.kind = TS_NO_ROOM});
        usage->flaw = plan->flaws.count;
    }
    TsFlaw *flaw = &plan->flaws.items[usage->flaw - 1];
    flaw->place.location = jaxpr->builder->kernel->location;
    flaw->area = usage->largest;
    flaw->needed = usage->most_bytes;
    flaw->allowed = is_own ? own_limit : chip_limit;
    flaw->share = usage->largest_bytes;
    flaw->is_own_limit = is_own;
}

void ts_occupy(TsJaxpr *jaxpr, const TsAreaPlan *area, int copies) {
    TsUsage *usage = &jaxpr->pallas->usage[area->memory];
    int64_t bytes;
    if (__builtin_mul_overflow(bytes_on_chip(area), copies, &bytes) ||
        __builtin_add_overflow(usage->bytes, bytes, &usage->bytes))
        ts_raise(jaxpr->arena->trap, "the kernel needs more memory than can be counted");
    usage->most_bytes = usage->bytes > usage->most_bytes ? usage->bytes : usage->most_bytes;
    if (bytes > usage->largest_bytes) {
        usage->largest_bytes = bytes;
        usage->largest = area;
    }
    if (area->memory == TS_VMEM || area->memory == TS_SMEM)
        check_usage(jaxpr, area->memory);
}
