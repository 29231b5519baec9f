// The layouts that `plgpu.Layout` names, and their base tiles.
#include "layout/layout.h"

#include "base/arena.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    tilesan_layout_kind kind;
    int rank;
    int64_t tile[2]; // a width of 0 must be given
    int64_t step;    // a width that is given is a multiple of this; 0 if none may be
} Row;

static const Row rows[] = {
    {"WGMMA", TILESAN_TILED, 2, {64, 8}, 0},
    {"WGMMA_TRANSPOSED", TILESAN_TILED, 2, {64, 8}, 0},
    {"WGMMA_8BIT", TILESAN_TILED, 2, {64, 16}, 0},
    {"WGMMA_UPCAST_2X", TILESAN_TILED, 2, {64, 16}, 0},
    {"WGMMA_UPCAST_4X", TILESAN_TILED, 2, {64, 32}, 0},
    {"TCGEN05", TILESAN_TILED, 2, {128, 8}, 0},
    {"TCGEN05_TRANSPOSED", TILESAN_TILED, 2, {128, 8}, 0},
    {"TCGEN05_TMEM_NATIVE", TILESAN_TILED, 2, {128, 2}, 1},
    {"TCGEN05_M64_COLLECTIVE", TILESAN_TILED, 2, {64, 0}, 16},
    {"TCGEN05_M64_COLLECTIVE_NATIVE", TILESAN_TILED, 2, {64, 0}, 16},
    {"TMA_INDICES", TILESAN_TILED, 1, {16}, 0},
    {"TMA_INDICES_4", TILESAN_TILED, 1, {4}, 0},
    {"WG_STRIDED", TILESAN_STRIDED, 0, {0}, 0},
    {"WG_SPLAT", TILESAN_SPLAT, 0, {0}, 0},
};

const char *ts_layout_name(size_t index) {
    return index < TS_COUNT(rows) ? rows[index].name : NULL;
}

// A name that grows too long is cut short.
static void add_call_to_name(TsLayout *layout, const char *method, int64_t argument) {
    size_t length = strlen(layout->name);
    snprintf(layout->name + length, sizeof layout->name - length, "%s(%" PRId64 ")", method,
             argument);
}

bool ts_layout_named(const char *name, int64_t columns, TsLayout *layout) {
    const Row *row = rows;
    while (row < rows + TS_COUNT(rows) && strcmp(row->name, name) != 0)
        row++;
    if (row == rows + TS_COUNT(rows) || (columns && (!row->step || columns % row->step)))
        return false;
    *layout = (TsLayout){row->kind, .rank = row->rank, .tile = {row->tile[0], row->tile[1]}};
    snprintf(layout->name, sizeof layout->name, "%s", name);
    if (columns && columns != row->tile[1]) {
        layout->tile[1] = columns;
        add_call_to_name(layout, "", columns);
    }
    return ts_is_valid_layout(layout);
}

bool ts_is_valid_layout(const TsLayout *layout) {
    if (!memchr(layout->name, 0, sizeof layout->name))
        return false;
    if (layout->kind != TILESAN_TILED)
        return (layout->kind == TILESAN_STRIDED || layout->kind == TILESAN_SPLAT) && !layout->rank;
    bool is_valid = layout->rank >= 1 && layout->rank <= TILESAN_MAX_SLICE_RANK;
    for (int axis = 0; is_valid && axis < layout->rank; axis++)
        is_valid = layout->tile[axis] >= 1;
    return is_valid;
}

bool ts_reduce_layout(TsLayout *layout, int axis) {
    if (axis < 0 || axis >= layout->rank)
        return false;
    if (layout->rank == 1)
        return ts_layout_named("WG_SPLAT", 0, layout);
    layout->rank--;
    for (int later = axis; later < layout->rank; later++)
        layout->tile[later] = layout->tile[later + 1];
    layout->tile[layout->rank] = 0;
    add_call_to_name(layout, ".reduce", axis);
    return true;
}
