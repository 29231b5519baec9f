// Where the lanes of a tiled and swizzled buffer lie, and what becomes of them when its bytes are
// seen through another tiling.
#ifndef TILESAN_IMPORT_TILINGS_H
#define TILESAN_IMPORT_TILINGS_H

#include "ir/refs.h"

// A lane's first byte is the sum of its indices' steps, with the bits of their flips inverted.
typedef struct {
    TsShape shape;
    int lane_bytes;
    int64_t *steps[TS_MAX_REF_RANK], *flips[TS_MAX_REF_RANK]; // for each axis, by index
    int64_t laid[TS_MAX_REF_RANK]; // how many indices of each axis have places of their own so far
    int64_t bytes;                 // that those take; add to it to leave a gap
} TsTiling;

// No axis is laid out yet. Raises if the buffer is far larger than a chip.
TsTiling ts_new_tiling(TsArena *arena, TsShape shape, int lane_bytes);

// Repeats all that is laid out along `axis`, until that has `size` indices.
void ts_lay_out(TsTiling *tiling, int axis, int64_t size);

// Permutes 16-byte chunks as TMA and the tensor cores do, in rows of 32, 64 or 128 bytes.
void ts_swizzle(TsTiling *tiling, int64_t row_bytes);

// The view `to` of what is seen as `from`. Raises if it has a byte that `from` has not.
TsTransform ts_retiling(TsArena *arena, const TsTiling *from, const TsTiling *to);

#endif
