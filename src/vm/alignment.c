// Whether an access is aligned: each lane to its own size, and each vector of lanes to the
// vector's.
#include "vm/promises.h"

enum { THREADS_IN_WARP = 32 };

// The lanes that a GPU moves at once. One lane counts as a vector along no axis.
typedef struct {
    int axis, lanes;
    uint64_t low_bits; // of an address, which must be 0
} Vector;

int ts_vector_lanes(const TsVectors *believed, const TsType *type, int warps) {
    int lanes = believed->lanes;
    while (lanes > 1 && (size_t)lanes * THREADS_IN_WARP * (size_t)warps > type->lanes)
        lanes /= 2;
    return lanes;
}

// An OR of the addresses of the buffers, or of more; all ones if that would take long.
static uint64_t bits_of_origins(TsPool *pool, const TsBuffers *buffers, TsTile *origins) {
    if (origins->form == TS_UNIFORM)
        return ts_buffer_address(ts_buffer(buffers, origins->base));
    TsRange range = ts_range_of(pool, origins);
    if (range.highest - range.lowest > (int64_t)origins->type->lanes)
        return UINT64_MAX;
    uint64_t bits = 0;
    for (int64_t origin = range.lowest; origin <= range.highest; origin++)
        bits |= ts_buffer_address(ts_buffer(buffers, origin));
    return bits;
}

static uint64_t bits_of_items(const int64_t *items, size_t count, size_t step) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i += step)
        bits |= (uint64_t)items[i];
    return bits;
}

// An OR of the offsets at which vectors start, or of numbers that add up to them.
static uint64_t bits_of_offsets(TsPool *pool, TsTile *offsets, Vector vector) {
    if (offsets->form == TS_STRIDED && vector.lanes == 1) {
        const TsTile *compact = ts_compact(pool, offsets);
        return bits_of_items(ts_items(compact), ts_distinct_lanes(compact), 1);
    }
    if (offsets->form == TS_STRIDED)
        return vector.axis == offsets->rank - 1
                   ? bits_of_items(ts_items(ts_packed(pool, offsets)), offsets->type->lanes,
                                   (size_t)vector.lanes)
                   : UINT64_MAX;
    uint64_t bits = (uint64_t)offsets->base;
    for (int axis = 0; offsets->form == TS_SUM && axis < offsets->rank; axis++) {
        size_t step = axis == vector.axis ? (size_t)vector.lanes : 1;
        bits |= offsets->vectors[axis] ? bits_of_items(ts_items(offsets->vectors[axis]),
                                                       (size_t)offsets->type->dims[axis], step)
                                       : (uint64_t)offsets->strides[axis] * step;
    }
    return bits;
}

// Tells of the active vectors that are misaligned in the same buffer as the first. A lane that is
// out of bounds has been reported as that.
static TsFinding find_misaligned(TsTask *task, TsStep step, Vector vector) {
    TsPool *pool = &task->engine->pool;
    const TsType *type = step.operands[TS_VALUE]->type;
    const int32_t *origins = (const int32_t *)ts_packed(pool, step.operands[TS_ORIGIN])->data;
    const int64_t *offsets = ts_items(ts_packed(pool, step.operands[TS_OFFSET]));
    const char *mask = ts_packed(pool, step.operands[TS_MASK])->data;
    size_t within = 0; // the bits of a lane's number that tell its place in its vector
    if (vector.lanes > 1) {
        within = (size_t)vector.lanes - 1;
        for (int axis = vector.axis + 1; axis < type->rank; axis++)
            within *= (size_t)type->dims[axis];
    }
    TsFinding finding = {.kind = TS_MISALIGNED, .instruction = step.instruction, .tile = type};
    for (size_t lane = 0; lane < type->lanes; lane++) {
        const TsBuffer *buffer = ts_buffer(&task->engine->job->buffers, origins[lane]);
        int64_t offset = offsets[lane];
        if (!mask[lane] || lane & within ||
            !((uint64_t)ts_address_bits(buffer, offset) & vector.low_bits))
            continue;
        TsSpan span = ts_storage_span(buffer);
        if (offset < span.start || offset > span.end - type->bytes ||
            (finding.lanes && buffer != finding.buffer))
            continue;
        if (finding.lanes++ == 0) {
            finding.lane = lane;
            finding.buffer = buffer;
            finding.offset = finding.lowest = finding.highest = offset;
        }
        finding.lowest = offset < finding.lowest ? offset : finding.lowest;
        finding.highest = offset > finding.highest ? offset : finding.highest;
    }
    return finding;
}

// These two are out of line, so that the clean path needs no room for a finding.
__attribute__((noinline)) static bool check_lanes(TsTask *task, TsStep step, Vector lane,
                                                  bool *are_aligned) {
    TsFinding finding = find_misaligned(task, step, lane);
    finding.is_error = !ts_is_dead_load(step.instruction);
    *are_aligned = !finding.lanes;
    return *are_aligned || ts_found(task, &finding);
}

__attribute__((noinline)) static bool check_vectors(TsTask *task, TsStep step,
                                                    uint64_t origin_bits) {
    const TsType *type = step.operands[TS_VALUE]->type;
    const TsVectors *believed = &step.instruction->access.vectors;
    int warps = task->engine->job->warps * (step.instruction->has_members ? type->dims[0] : 1);
    Vector vector = {believed->axis, ts_vector_lanes(believed, type, warps), 0};
    vector.low_bits = (uint64_t)vector.lanes * (uint64_t)type->bytes - 1;
    if (vector.lanes == 1 || (step.instruction->op == TS_OP_LOAD && step.instruction->is_unused) ||
        !((origin_bits | bits_of_offsets(&task->engine->pool, step.operands[TS_OFFSET], vector)) &
          vector.low_bits))
        return true;
    TsFinding first = find_misaligned(task, step, vector);
    return !first.lanes || ts_blame_promise(task, step.instruction,
                                            (TsMisalignment){.accessed = type,
                                                             .buffer = first.buffer,
                                                             .offset = first.offset,
                                                             .vector_lanes = vector.lanes});
}

bool ts_check_alignment(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    const TsAccess *how = &step.instruction->access;
    if (how->via == TS_VIA_DESCRIPTOR)
        return true;
    Vector lane = {-1, 1, (uint64_t)step.operands[TS_VALUE]->type->bytes - 1};
    uint64_t origin_bits =
        bits_of_origins(pool, &task->engine->job->buffers, step.operands[TS_ORIGIN]);
    uint64_t offset_bits =
        how->vectors.has_whole_offsets ? 0 : bits_of_offsets(pool, step.operands[TS_OFFSET], lane);
    if ((origin_bits | offset_bits) & lane.low_bits) {
        bool are_aligned, goes_on = check_lanes(task, step, lane, &are_aligned);
        if (!are_aligned)
            return goes_on;
    }
    bool is_in_doubt = how->vectors.premises & (task->promises.premises | how->vectors.suspects);
    return !is_in_doubt || check_vectors(task, step, origin_bits);
}
