#include "vm/nans.h"

#include "vm/taints.h"

#include <math.h>

// Past this many in a program, the lanes of a step share one source.
enum { MOST_SOURCES = 1 << 16 };

static TsPattern nan_pattern(TsScalar scalar) {
    uint64_t magnitude = (UINT64_C(1) << (ts_scalars[scalar].bits - 1)) - 1;
    // An E4M3 has no infinity, and only the one NaN.
    uint64_t span = scalar == TS_F8E4M3 ? 0 : (UINT64_C(1) << ts_scalars[scalar].mantissa_bits) - 2;
    return (TsPattern){magnitude, magnitude - span, span};
}

static bool is_nan(TsPattern pattern, int64_t lane) {
    return ((uint64_t)lane & pattern.mask) >= pattern.lowest;
}

static bool has_nan(TsPool *pool, TsTile *tile) {
    return ts_is_float(tile->type->scalar) &&
           ts_has_lane(pool, tile, nan_pattern(tile->type->scalar));
}

static int64_t packed_lane(const TsTile *packed, size_t lane) {
    return ts_lane_read(packed->data + lane * (size_t)packed->type->bytes, packed->type->bytes);
}

static void show_operand(TsNan *nan, const TsTile *tile, size_t lane) {
    if (nan->operand_count < TS_MOST_SHOWN_OPERANDS) {
        nan->types[nan->operand_count] = tile->type->scalar;
        nan->operands[nan->operand_count++] = ts_lane_of(tile, lane);
    }
}

static double value_of(const TsTile *tile, size_t lane) {
    return ts_float_value(tile->type->scalar,
                          ts_lane_unsigned(tile->type->bytes, ts_lane_of(tile, lane)));
}

// Shows the first product that is a NaN, if any is.
static void show_factors(TsNan *nan, TsStep step, size_t lane) {
    const TsTile *a = step.operands[0], *b = step.operands[1];
    TsLines shape = ts_lines_along(step.type, step.type->rank - 2);
    size_t depth = (size_t)a->type->dims[a->rank - 1], row = lane / shape.inner;
    for (size_t k = 0; k < depth && !nan->operand_count; k++) {
        size_t left = row * depth + k;
        size_t right = (row / shape.size * depth + k) * shape.inner + lane % shape.inner;
        if (isnan(value_of(a, left) * value_of(b, right))) {
            show_operand(nan, a, left);
            show_operand(nan, b, right);
        }
    }
}

static TsNanSource source_at(TsStep step, const TsNanAccess *load, size_t lane) {
    TsNanSource source = {step.instruction, step.type, lane, NULL, 0, {0}};
    TsOpcode op = step.instruction->op;
    if (load)
        source.buffer = load->locate(load->places, lane, &source.offset);
    if (op == TS_OP_DOT)
        show_factors(&source.nan, step, lane);
    for (int i = 0; ts_is_lanewise(op) && i < step.instruction->operand_count; i++)
        show_operand(&source.nan, step.operands[i], lane);
    return source;
}

// The earliest source has the highest mark.
static uint32_t mark_for(TsTask *task, TsNanSource source) {
    TS_PUSH(&task->engine->pool.arena, task->nan_sources, source);
    if (task->at <= task->engine->job->kernel->entry)
        task->lasting_nan_sources = task->nan_sources.count;
    return (uint32_t)-task->nan_sources.count;
}

static const TsNanSource *source_of(const TsTask *task, uint32_t mark) {
    return &task->nan_sources.items[~mark];
}

// Each NaN keeps the mark that it has, or gets a new one, and the other lanes lose theirs.
static void mark_nans(TsTask *task, TsStep step, const TsNanAccess *load, TsTile *tile,
                      TsTile *marks) {
    const TsTile *packed = ts_packed(&task->engine->pool, tile);
    TsPattern pattern = nan_pattern(step.type->scalar);
    uint32_t *lanes = ts_marks(marks), fresh = 0;
    for (size_t lane = 0; lane < step.type->lanes; lane++) {
        if (!is_nan(pattern, packed_lane(packed, lane))) {
            lanes[lane] = 0;
        } else if (!lanes[lane]) {
            if (!fresh || task->nan_sources.count < MOST_SOURCES)
                fresh = mark_for(task, source_at(step, load, lane));
            lanes[lane] = fresh;
        }
    }
}

static TsTile *with_nans(TsPool *pool, TsTile *tile, TsTile *marks) {
    if (tile->nans != marks) {
        tile = ts_twin(pool, tile);
        ts_set_marks(pool, &tile->nans, marks);
    }
    return tile;
}

// Integers keep their marks, since a float's bits are often worked on as integers. A constant has
// no line of its own, so it is blamed on its first use.
TsTile *ts_trace_nans(TsTask *task, TsStep step, TsTile *result) {
    TsPool *pool = &task->engine->pool;
    if (step.instruction->op == TS_OP_CONSTANT)
        return result;
    TsTile *sources[TS_MAX_OPERANDS] = {0};
    bool has_source = false, is_float = ts_is_float(step.type->scalar);
    for (int i = 0; i < ts_source_count(step); i++)
        has_source |= (sources[i] = step.operands[i]->nans) != NULL;
    if (is_float ? !has_nan(pool, result) : !has_source || step.type->scalar == TS_I1)
        return with_nans(pool, result, NULL);
    TsTile *marks =
        has_source ? ts_spread_marks(pool, step, sources) : ts_new_marks(pool, step.type);
    if (is_float)
        mark_nans(task, step, NULL, result, marks);
    return with_nans(pool, result, marks);
}

static const TsBuffer *locate_in_reach(const void *reach, size_t lane, int64_t *offset) {
    return ts_place_of_lane(reach, lane) ? ts_buffer_of_lane(reach, lane, offset) : NULL;
}

TsNanAccess ts_nan_access(const TsReach *reach) {
    TsTile *const *operands = reach->step.operands;
    return (TsNanAccess){reach->task,       reach->step,     operands[TS_VALUE],
                         operands[TS_MASK], locate_in_reach, reach};
}

static bool has_place(const TsNanAccess *access, size_t lane) {
    int64_t offset;
    return access->locate(access->places, lane, &offset);
}

TsTile *ts_trace_loaded_nans(const TsNanAccess *access, TsTile *loaded) {
    TsPool *pool = &access->task->engine->pool;
    if (!has_nan(pool, loaded))
        return loaded;
    TsTile *other = access->value ? access->value->nans : NULL;
    TsTile *marks = other ? ts_copied(pool, other) : ts_new_marks(pool, loaded->type);
    for (size_t lane = 0; other && lane < loaded->type->lanes; lane++)
        ts_marks(marks)[lane] *= !has_place(access, lane);
    mark_nans(access->task, access->step, access, loaded, marks);
    return with_nans(pool, loaded, marks);
}

// Leaves a mark on just the lanes that store a NaN: 1 where its source is not known. Poison is
// another check's.
static TsTile *stored_nans(const TsNanAccess *access) {
    TsPool *pool = &access->task->engine->pool;
    TsTile *value = access->value;
    const TsTile *packed = ts_packed(pool, value), *taints = ts_taints_of(pool, value);
    const char *is_active = ts_packed(pool, access->mask)->data;
    TsTile *marks = value->nans ? ts_copied(pool, value->nans) : ts_new_marks(pool, value->type);
    TsPattern pattern = nan_pattern(value->type->scalar);
    uint32_t *lanes = ts_marks(marks);
    for (size_t lane = 0; lane < value->type->lanes; lane++) {
        bool counts = is_active[lane] && is_nan(pattern, packed_lane(packed, lane)) &&
                      !(taints && ts_marks(taints)[lane] & TS_UNWRITTEN) && has_place(access, lane);
        lanes[lane] = counts ? (lanes[lane] ? lanes[lane] : 1) : 0;
    }
    return ts_unless_blank(pool, marks);
}

static TsNanSource source_of_stored(const TsNanAccess *access, const uint32_t *marks, size_t lane) {
    return marks[lane] == 1 ? source_at(access->step, NULL, lane)
                            : *source_of(access->task, marks[lane]);
}

// Tells of the lanes from the same instruction as the `first`, and clears their marks.
static bool report(const TsNanAccess *access, uint32_t *marks, size_t first) {
    TsNanSource source = source_of_stored(access, marks, first);
    TsFinding finding = {.kind = TS_NAN,
                         .is_error = true,
                         .instruction = source.instruction,
                         .other = access->step.instruction,
                         .tile = source.tile,
                         .lane = source.lane,
                         .buffer = source.buffer,
                         .lowest = source.offset,
                         .highest = source.offset,
                         .nan = source.nan};
    finding.nan.target = access->locate(access->places, first, &finding.nan.target_offset);
    finding.nan.target_tile = access->step.type;
    for (size_t lane = first; lane < access->step.type->lanes; lane++) {
        if (marks[lane] &&
            source_of_stored(access, marks, lane).instruction == source.instruction) {
            marks[lane] = 0;
            finding.lanes++;
        }
    }
    return ts_found(access->task, &finding);
}

bool ts_check_for_nans(const TsNanAccess *access) {
    TsTask *task = access->task;
    TsTile *marks = has_nan(&task->engine->pool, access->value) ? stored_nans(access) : NULL;
    if (marks && !task->engine->job->plan.traces_nans) {
        ts_end_pass(task, TS_MET_NAN);
        return false;
    }
    for (size_t lane = 0; marks && lane < access->step.type->lanes; lane++)
        if (ts_marks(marks)[lane] && !report(access, ts_marks(marks), lane))
            return false;
    return true;
}
