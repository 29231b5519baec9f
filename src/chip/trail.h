// A window on its way along a path, and the steps that it can take.
#ifndef TILESAN_CHIP_TRAIL_H
#define TILESAN_CHIP_TRAIL_H

#include "chip/paths.h"

// Until the path ends, a window with `places` is a lattice over them: the byte at offset i of the
// lattice is in the piece of `granule` bytes that has place number i / granule.
typedef struct {
    const TsCore *core;
    TsReached *reached;
    TsWindow *window;
    int granule;
    bool is_view, widens;
} TsTrail;

static inline int ts_smaller(int a, int b) {
    return a < b ? a : b;
}

static inline int64_t ts_clamped(int64_t value, int64_t lowest, int64_t highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

// trail.c

// Lays its lanes out in row-major order, from 0.
void ts_pack_window(TsWindow *window, int lane_bytes);
// Writes the places of what lies along the axes from that one on, and returns their end.
int64_t *ts_place_pieces(const TsTrail *trail, int64_t *next, int axis, int64_t offset,
                         const TsInterval *inside, int granule);
// Gives the window `places`.
// With `inside`, only those indices of each axis have places, and `first` is that of their corner.
void ts_list_trail(TsTrail *trail, const TsInterval *inside, int granule);
void ts_make_void(TsTrail *trail);
_Noreturn void ts_misfit(const TsTrail *trail);

// indices.c

typedef struct {
    int64_t start, size, stride;
} TsIndexSpan;

TsIndexSpan ts_span_of_index(const TsCore *core, const TsIndex *index);
// How many of the span's indices are below the limit.
int32_t ts_count_below(TsIndexSpan span, int64_t limit);
void ts_index_trail(TsTrail *trail, const TsTransform *transform);
void ts_pick_lanes(TsTrail *trail, const TsReg *picks);

// recasts.c

void ts_reshape_trail(TsTrail *trail, const TsShape *shape);
void ts_cast_trail(TsTrail *trail, int to);
void ts_cast_rows(TsTrail *trail, int to);
void ts_reinterpret_trail(TsTrail *trail, const TsTransform *transform);
void ts_transpose_window(TsWindow *window, const TsShape *order);

#endif
