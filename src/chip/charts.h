// How the lanes of a ref or a block lie over its area, as a trace tells it. Unlike a window, a
// chart keeps the lanes that are masked off or outside, and counts offsets as if the area were
// packed.
#ifndef TILESAN_CHIP_CHARTS_H
#define TILESAN_CHIP_CHARTS_H

#include "chip/paths.h"
#include "trace/event.h"

// The spread points into the rest, and into memory that lasts until the instruction ends.
typedef struct {
    TsSpread spread;
    TsBox asked;
    TsShape bounds, placement;
} TsChart;

// What is known of the lanes, beyond where they are.
typedef struct {
    TsLaneState outside;
    const char *mask;      // NULL if every lane is active
    const uint32_t *marks; // nonzero for each that is undefined; may be NULL
    bool marks_inside;     // they skip the lanes that are outside
} TsLaneFacts;

TsTracedTensor ts_tensor_of(const TsCore *core, const TsArea *area);

// `reached` is where the path leads, before any mask has taken places away.
void ts_chart_path(TsChart *chart, const TsCore *core, const TsPath *path, const TsReached *reached,
                   TsLaneFacts facts);
// The box may reach outside the area. Axes that have a bit in `dropped` are not the tile's.
void ts_chart_box(TsChart *chart, const TsCore *core, const TsArea *area, const TsBox *box,
                  uint32_t dropped, TsLaneFacts facts);

#endif
