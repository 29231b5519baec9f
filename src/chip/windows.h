// A window is the lanes of an area that a ref stands for at one moment.
#ifndef TILESAN_CHIP_WINDOWS_H
#define TILESAN_CHIP_WINDOWS_H

#include "chip/chip.h"

enum { TS_NO_PLACE = -1 };

// Offsets and strides count bytes. A lane is made of pieces, which lie along a last axis of their
// own; there are several only after a cast.
typedef struct {
    TsArea *area;
    int rank; // without that axis
    int32_t dims[TS_MAX_REF_RANK + 2];
    int64_t strides[TS_MAX_REF_RANK + 2];
    int64_t first;
    int piece_bytes;
    // If strides cannot tell where the pieces are, or some have no place: the offset of each.
    int64_t *places;
} TsWindow;

static inline int ts_lane_bytes(const TsWindow *window) {
    return window->dims[window->rank] * window->piece_bytes;
}

static inline size_t ts_lane_count(const TsWindow *window) {
    size_t lanes = 1;
    for (int axis = 0; axis < window->rank; axis++)
        lanes *= (size_t)window->dims[axis];
    return lanes;
}

static inline size_t ts_piece_count(const TsWindow *window) {
    return ts_lane_count(window) * (size_t)window->dims[window->rank];
}

// Whether it is every element of its area.
static inline bool ts_is_whole(const TsWindow *window) {
    return !window->places && (int64_t)ts_lane_count(window) * ts_lane_bytes(window) ==
                                  window->area->elements * window->area->plan->lane_bytes;
}

TsWindow ts_whole_window(TsArea *area);

// Of the piece at that place in row-major order.
int64_t ts_place_of_piece(const TsWindow *window, size_t piece);

// Gives it `places`, and takes away those of the lanes that the mask, which may be NULL, leaves
// out.
void ts_list_places(const TsCore *core, TsWindow *window, const char *mask);

// Adjacent bytes of an area, and where they start among the window's own when those are packed.
typedef struct {
    int64_t offset, bytes, position;
} TsRun;

// Start from `(TsRunWalk){.window = window}`.
typedef struct {
    const TsWindow *window;
    TsRun run;
    size_t next, count;
    int outer_rank;
    int32_t indices[TS_MAX_REF_RANK + 2];
} TsRunWalk;

bool ts_next_run(TsRunWalk *walk);

// Between the area and packed lanes. Pieces with no place are passed over.
void ts_read_window(const TsCore *core, const TsWindow *window, char *packed);
void ts_write_window(const TsCore *core, const TsWindow *window, const char *packed);
// Of windows with as many lanes, of one size.
void ts_copy_window(const TsCore *core, const TsWindow *to, const TsWindow *from);

// Widens the box, whose rank is -1 while it is empty, to hold the element at that offset.
void ts_add_to_box(TsBox *box, const TsArea *area, int64_t offset);
// The least that holds the window.
TsBox ts_box_round(const TsWindow *window);

#endif
