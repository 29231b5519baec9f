// The layouts of Mosaic GPU's register values, and the slices that each allows.
#ifndef TILESAN_LAYOUT_H
#define TILESAN_LAYOUT_H

#include "tilesan_mesh.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TILESAN_MAX_SLICE_RANK = 12, TILESAN_LAYOUT_NAME_BYTES = 64 };

typedef enum { TILESAN_TILED, TILESAN_STRIDED, TILESAN_SPLAT } tilesan_layout_kind;

typedef struct {
    tilesan_layout_kind kind;
    char name[TILESAN_LAYOUT_NAME_BYTES]; // as in `plgpu.Layout`; only for messages
    int rank;                             // of the base tile, which covers a value's last axes
    int64_t tile[TILESAN_MAX_SLICE_RANK];
} tilesan_layout;

// What a slice takes of one axis.
typedef struct {
    int64_t size; // of the axis
    int64_t start, length;
    bool is_integer; // the axis is dropped, and `length` is 1
    bool is_dynamic; // `start` is not known
} tilesan_cut;

// It is valid if it lies inside its value, and that is made of whole tiles.
typedef struct {
    tilesan_layout layout;
    int rank;
    tilesan_cut cuts[TILESAN_MAX_SLICE_RANK];
} tilesan_slice;

typedef enum {
    TILESAN_INVALID_SLICE = -1,
    TILESAN_LEGAL_SLICE,
    TILESAN_NO_TILES,
    TILESAN_DYNAMIC_INDEX,
    TILESAN_INTEGER_INDEX, // on a tiled axis
    TILESAN_OFF_TILE,      // a start or a length
} tilesan_slice_verdict;

// The names in the table of layouts; NULL after the last.
TILESAN_API const char *tilesan_layout_name(size_t index);
// `columns` is the tile's width, for a layout that takes one, and else 0. Returns false if there is
// no such layout.
TILESAN_API bool tilesan_layout_named(const char *name, int64_t columns, tilesan_layout *layout);
// Makes it what a reduction along that axis of its tile leaves. Returns false if it has none.
TILESAN_API bool tilesan_layout_reduce(tilesan_layout *layout, int axis);

TILESAN_API tilesan_slice_verdict tilesan_slice_judge(const tilesan_slice *slice);
// Fills in the nearest legal slices, and returns how many: at most 2.
TILESAN_API int tilesan_slice_nearest(const tilesan_slice *slice, tilesan_slice nearest[2]);
// A layout under which it is legal: a splat if no other. Returns false if it is invalid.
TILESAN_API bool tilesan_slice_alternative(const tilesan_slice *slice, tilesan_layout *layout);

// Adds a `tile-alignment` error if the slice is valid and not legal, and counts no launch. It is
// silenced by a comment, or if it is not `wanted`. Returns false if memory ran out.
TILESAN_API bool tilesan_report_add_slice(tilesan_report *report, const tilesan_slice *slice,
                                          const tilesan_site *site, bool wanted);

#ifdef __cplusplus
}
#endif

#endif
