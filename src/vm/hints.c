// Whether a hint is true of a tile.
//
// A `multiple_of` speaks of the lanes that start a run: those that follow on from no neighbour,
// along any axis. So `multiple_of(rows_of_pointers, [16, 16])` asks only that each row be aligned.
#include "vm/promises.h"

typedef struct {
    const TsPromise *hint;
    const TsBuffers *buffers;
    const TsType *type;
    int axes;       // a scalar has one
    int first_axis; // along which lanes can follow on: a gang's members do not
    int64_t step;   // between the lanes of a group
} Claim;

static int64_t number_along(const Claim *claim, int axis) {
    int32_t number = claim->hint->numbers[axis];
    if (claim->hint->kind != TS_MULTIPLE_OF || !claim->hint->element_bytes)
        return number;
    return (number & -number) < TS_STORAGE_ALIGNMENT ? number & -number : TS_STORAGE_ALIGNMENT;
}

static bool divides(int64_t number, int64_t value) {
    return number & (number - 1) ? value % number == 0 : !(value & (number - 1));
}

static bool terms_are_multiples(const Claim *claim, const TsTile *sum, int axis, int64_t number) {
    if (!ts_varies(sum, axis))
        return true;
    bool may_follow = axis >= claim->first_axis;
    if (!sum->vectors[axis])
        return (may_follow && sum->strides[axis] == claim->step) ||
               divides(number, sum->strides[axis]);
    const int64_t *items = ts_items(sum->vectors[axis]);
    for (int32_t i = 1; i < sum->type->dims[axis]; i++)
        if (!(may_follow && items[i] - items[i - 1] == claim->step) && !divides(number, items[i]))
            return false;
    return true;
}

static bool terms_are_grouped(const Claim *claim, const TsTile *sum, int axis, int64_t number) {
    if (sum->form == TS_UNIFORM || !sum->vectors[axis])
        return sum->type->dims[axis] == 1 || sum->strides[axis] == claim->step;
    const int64_t *items = ts_items(sum->vectors[axis]);
    for (int32_t i = 1; i < sum->type->dims[axis]; i++)
        if (items[i] - items[i - 1] != claim->step && !divides(number, i))
            return false;
    return true;
}

// False means only that the lanes must be tried one by one.
static bool holds_of_sum(const Claim *claim, const TsTile *origin, const TsTile *sum) {
    bool is_pointer = claim->hint->element_bytes;
    if ((sum->form != TS_SUM && sum->form != TS_UNIFORM) ||
        (is_pointer && origin->form != TS_UNIFORM))
        return false;
    int64_t first = is_pointer ? ts_address_bits(ts_buffer(claim->buffers, origin->base), sum->base)
                               : sum->base;
    bool holds = true;
    for (int axis = 0; axis < claim->axes; axis++) {
        int64_t number = number_along(claim, axis);
        if (number == 1)
            continue;
        if (claim->hint->kind != TS_MULTIPLE_OF) {
            holds &= axis >= sum->rank || terms_are_grouped(claim, sum, axis, number);
            continue;
        }
        holds &= divides(number, first);
        for (int other = 0; other < sum->rank; other++)
            holds &= terms_are_multiples(claim, sum, other, number);
    }
    return holds;
}

// The lanes of a row at which a run starts may have none of `value_bits`, nor may their indices
// have any of `index_bits`.
#define DEFINE_ROW_HOLDS(name, type)                                                         \
    static bool name(const type *row, uint32_t size, type step, type shift, type value_bits, \
                     uint32_t index_bits) {                                                  \
        type bad = (row[0] + shift) & value_bits;                                            \
        for (uint32_t i = 1; i < size; i++)                                                  \
            bad |= -(type)(row[i] - row[i - 1] != step) &                                    \
                   (((row[i] + shift) & value_bits) | (i & index_bits));                     \
        return !bad;                                                                         \
    }

DEFINE_ROW_HOLDS(row_of_32_holds, uint32_t)
DEFINE_ROW_HOLDS(row_of_64_holds, uint64_t)

// One quick pass, for the usual hints on lanes in memory. False means as little as above.
static bool holds_of_rows(TsPool *pool, const Claim *claim, const TsTile *origin, TsTile *tile) {
    bool is_pointer = claim->hint->element_bytes, is_multiple = claim->hint->kind == TS_MULTIPLE_OF;
    if (tile->form != TS_STRIDED || !tile->rank || tile->type->bytes < 4 ||
        (is_pointer && origin->form != TS_UNIFORM))
        return false;
    uint32_t bits = 0, size = (uint32_t)tile->type->dims[tile->rank - 1];
    for (int axis = 0; axis < tile->rank; axis++) {
        uint32_t number = (uint32_t)number_along(claim, axis);
        if (number & (number - 1) || (!is_multiple && number > 1 && axis < tile->rank - 1))
            return false;
        bits |= number - 1;
    }
    uint32_t shift =
        is_pointer ? (uint32_t)ts_address_bits(ts_buffer(claim->buffers, origin->base), 0) : 0;
    uint32_t step = (uint32_t)claim->step, of_values = is_multiple ? bits : 0,
             of_indices = bits - of_values;
    const void *lanes = ts_packed(pool, tile)->data;
    bool holds = true;
    for (size_t first = 0; holds && first < tile->type->lanes; first += size)
        holds = tile->type->bytes == 4 ? row_of_32_holds((const uint32_t *)lanes + first, size,
                                                         step, shift, of_values, of_indices)
                                       : row_of_64_holds((const uint64_t *)lanes + first, size,
                                                         step, shift, of_values, of_indices);
    return holds;
}

// Packed, with pointers as their addresses.
typedef struct {
    const int32_t *origins; // NULL for integers
    uint64_t *values;
    const uint8_t *mask;
} Lanes;

static Lanes lanes_of(TsPool *pool, const Claim *claim, TsStep step) {
    size_t count = claim->type->lanes;
    int bytes = claim->type->bytes;
    const char *data = ts_packed(pool, step.operands[TS_OFFSET])->data;
    Lanes lanes = {NULL, (uint64_t *)ts_scratch(pool, count * sizeof(uint64_t))->data,
                   (const uint8_t *)ts_packed(pool, step.operands[TS_MASK])->data};
    for (size_t lane = 0; lane < count; lane++)
        lanes.values[lane] = (uint64_t)ts_lane_read(data + lane * (size_t)bytes, bytes);
    if (claim->hint->element_bytes)
        lanes.origins = (const int32_t *)ts_packed(pool, step.operands[TS_ORIGIN])->data;
    for (size_t lane = 0; lanes.origins && lane < count; lane++)
        lanes.values[lane] += ts_buffer_address(ts_buffer(claim->buffers, lanes.origins[lane]));
    return lanes;
}

static size_t lanes_within(const TsType *type, int axis) {
    size_t inner = 1;
    while (++axis < type->rank)
        inner *= (size_t)type->dims[axis];
    return inner;
}

// Sets the mark of each judged lane that is not the first of its group along that axis, if whether
// it follows on from the lane before is as asked. A masked lane may lead on to anything.
static void mark(const Claim *claim, const Lanes *lanes, int axis, int64_t group, bool follows,
                 uint8_t *marks) {
    size_t inner = lanes_within(claim->type, axis), size = (size_t)claim->type->dims[axis];
    for (size_t start = 0; start < claim->type->lanes; start += size * inner) {
        for (size_t index = 1; index < size; index++) {
            if (divides(group, (int64_t)index))
                continue;
            for (size_t lane = start + index * inner, end = lane + inner; lane < end; lane++) {
                bool is_next =
                    lanes->values[lane] - lanes->values[lane - inner] == (uint64_t)claim->step;
                marks[lane] |=
                    lanes->mask[lane] && (is_next || !lanes->mask[lane - inner]) == follows;
            }
        }
    }
}

static TsBreach breach_at(const Claim *claim, const Lanes *lanes, size_t lane, int axis) {
    TsBreach breach = {.kind = TS_BAD_HINT, .axis = axis, .lane = (uint32_t)lane};
    uint64_t start = 0;
    if (lanes->origins) {
        breach.origin = lanes->origins[lane];
        start = ts_buffer_address(ts_buffer(claim->buffers, breach.origin));
    }
    breach.found = (int64_t)(lanes->values[lane] - start);
    if (claim->hint->kind == TS_MULTIPLE_OF)
        breach.multiple = (int32_t)number_along(claim, axis);
    else
        breach.expected = (int64_t)(lanes->values[lane - lanes_within(claim->type, axis)] +
                                    (uint64_t)claim->step - start);
    return breach;
}

// An integer may be an address, which would be better aligned on a GPU.
static bool is_multiple(const Claim *claim, uint64_t value, int64_t number) {
    return divides(number, (int64_t)value) ||
           (claim->type->bytes == 8 && value % TS_STORAGE_ALIGNMENT == 0 &&
            ts_origin_of(claim->buffers, value) != TS_NO_ORIGIN);
}

static TsBreach judge_multiples(const Claim *claim, const Lanes *lanes, uint8_t *follows) {
    for (int axis = claim->first_axis; axis < claim->type->rank; axis++)
        mark(claim, lanes, axis, TS_MAX_LANES, true, follows);
    TsBreach breach = {0};
    for (int axis = claim->axes; axis-- && !breach.lanes;) {
        int64_t number = number_along(claim, axis);
        for (size_t lane = 0; number > 1 && lane < claim->type->lanes; lane++) {
            if (follows[lane] || !lanes->mask[lane] ||
                is_multiple(claim, lanes->values[lane], number))
                continue;
            breach = breach.lanes ? breach : breach_at(claim, lanes, lane, axis);
            breach.lanes++;
        }
    }
    return breach;
}

static TsBreach judge_groups(const Claim *claim, const Lanes *lanes, uint8_t *is_bad) {
    TsBreach breach = {0};
    for (int axis = claim->type->rank; axis-- && !breach.lanes;) {
        mark(claim, lanes, axis, number_along(claim, axis), false, is_bad);
        const uint8_t *first = memchr(is_bad, true, claim->type->lanes);
        if (first)
            breach = breach_at(claim, lanes, (size_t)(first - is_bad), axis);
        for (size_t lane = 0; first && lane < claim->type->lanes; lane++)
            breach.lanes += is_bad[lane];
    }
    return breach;
}

TsBreach ts_judge_hint(TsPool *pool, const TsBuffers *buffers, TsStep step) {
    const TsPromise *hint = step.instruction->promise;
    const TsType *type = step.operands[TS_OFFSET]->type;
    int element = hint->element_bytes ? hint->element_bytes : 1;
    Claim claim = {hint,
                   buffers,
                   type,
                   type->rank ? type->rank : 1,
                   step.instruction->has_members,
                   hint->kind == TS_MAX_CONSTANCY ? 0 : element};
    TsTile *origin = step.operands[TS_ORIGIN], *tile = step.operands[TS_OFFSET];
    if (holds_of_sum(&claim, origin, tile) || holds_of_rows(pool, &claim, origin, tile))
        return (TsBreach){0};
    Lanes lanes = lanes_of(pool, &claim, step);
    uint8_t *marks = memset(ts_scratch(pool, type->lanes)->data, 0, type->lanes);
    return (hint->kind == TS_MULTIPLE_OF ? judge_multiples : judge_groups)(&claim, &lanes, marks);
}
