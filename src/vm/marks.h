// Marks follow lanes through a program: a tile of them has an unsigned 32-bit number for each lane,
// which is 0 where the lane has none. Where marks meet, the highest stays.
#ifndef TILESAN_VM_MARKS_H
#define TILESAN_VM_MARKS_H

#include "vm/evaluate.h"

// For a tile of that type; packed, and all 0.
TsTile *ts_new_marks(TsPool *pool, const TsType *type);

// Of a packed tile.
static inline uint32_t *ts_marks(const TsTile *tile) {
    return (uint32_t *)tile->data;
}

// A tile's lanes, as `outer` slabs of `size` rows of `inner`: its lines run along `size`.
typedef struct {
    size_t outer, size, inner;
} TsLines;

TsLines ts_lines_along(const TsType *type, int axis);

// Of each line. `marks` may be NULL.
const uint32_t *ts_highest_marks(TsPool *pool, TsTile *marks, TsLines lines);

// The operands of a step, and after them the tile that a SET_LANE changes.
static inline int ts_source_count(TsStep step) {
    return step.instruction->operand_count + (step.instruction->op == TS_OP_SET_LANE);
}

// Whether a shape operation or a select moves that operand's lanes, rather than picking by them.
bool ts_carries_lanes(TsOpcode op, int operand);

// The result's marks, from each source's, which may be NULL. They are packed, and may be changed.
TsTile *ts_spread_marks(TsPool *pool, TsStep step, TsTile *const *marks);

// NULL if all of them are 0.
TsTile *ts_unless_blank(TsPool *pool, TsTile *marks);

// The same lanes, with that tile's excess and marks, in a tile whose marks may be set.
TsTile *ts_twin(TsPool *pool, TsTile *tile);

static inline void ts_set_marks(TsPool *pool, TsTile **held, TsTile *marks) {
    ts_retain(marks);
    ts_release(pool, *held);
    *held = marks;
}

#endif
