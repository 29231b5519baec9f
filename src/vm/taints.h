// The marks of undefined lanes. A taint says which read fetched the value, and what has been done
// to it since; of two, the graver is the higher.
#ifndef TILESAN_VM_TAINTS_H
#define TILESAN_VM_TAINTS_H

#include "vm/marks.h"

typedef enum {
    TS_COPIED = 1, // or cast
    TS_COMPUTED,
    TS_ADDED,       // a defined value was added to it
    TS_ACCUMULATED, // in a loop, or by a dot
    TS_MIXED,       // with defined lanes, by a reduction or a dot
} TsStage;

// From the top: a bit for memory that was never written, which padding lacks; the stage; and the
// read's place among its task's `undefined_reads`.
enum {
    TS_STAGE_SHIFT = 24,
    TS_STAGE_MASK = 7 << TS_STAGE_SHIFT,
    TS_UNWRITTEN = 8 << TS_STAGE_SHIFT
};

static inline uint32_t ts_new_taint(size_t read, bool is_unwritten) {
    return (is_unwritten ? TS_UNWRITTEN : 0) | TS_COPIED << TS_STAGE_SHIFT | (uint32_t)read;
}

static inline TsStage ts_stage_of(uint32_t taint) {
    return (TsStage)((taint & TS_STAGE_MASK) >> TS_STAGE_SHIFT);
}

static inline size_t ts_read_of(uint32_t taint) {
    return taint & ((1U << TS_STAGE_SHIFT) - 1);
}

// Brings it to that stage, unless it is 0 or is there already.
static inline uint32_t ts_advanced(uint32_t taint, TsStage stage) {
    uint32_t later = (taint & ~(uint32_t)TS_STAGE_MASK) | (uint32_t)stage << TS_STAGE_SHIFT;
    return taint && later > taint ? later : taint;
}

// Packed, and new; NULL if the tile has no shadow.
TsTile *ts_taints_of(TsPool *pool, const TsTile *tile);
// A mask.
TsTile *ts_defined_lanes(TsPool *pool, const TsTile *tile);
// A quick test, of masks: false may only mean that it is not plain to see.
bool ts_surely_implies(const TsTile *mask, const TsTile *other);

// The tile with those taints, which may be all 0 or NULL.
TsTile *ts_with_taints(TsPool *pool, TsTile *tile, TsTile *taints);
// The tile with that taint, which is of padding, on all but the `defined` lanes.
TsTile *ts_with_padding(TsPool *pool, TsTile *tile, TsTile *defined, uint32_t taint);

// The result of a step that only computes, with the shadow that is due to it.
TsTile *ts_spread_taints(TsPool *pool, TsStep step, TsTile *result);

#endif
