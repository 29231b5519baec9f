// Undefined lanes on their way: from an area's marks into a tile's taints, and back, until they
// reach memory that outlasts the core's own work. Only there are they judged, as until then they
// may yet be masked off, or be dropped with a block's padding.
#ifndef TILESAN_CHIP_BLANKS_H
#define TILESAN_CHIP_BLANKS_H

#include "chip/shadows.h"

// The marks of the window's lanes, with those that are stale or have no place; NULL if none has
// one. A lane that the mask, which may be NULL, leaves out counts as never written.
uint32_t *ts_blanks_in(TsCore *core, const TsWindow *window, const char *mask);

// Makes taints of the marks that `wanted` is a bit set of, as fetched by that instruction.
void ts_taint_blanks(TsCore *core, const TsInstruction *reader, const TsWindow *window,
                     uint32_t *marks, unsigned wanted);

// Reports the worst taint of the lanes that have a place in `to`, as written by `writer`, and
// leaves none. False if that ends the launch.
bool ts_judge_blanks(TsCore *core, TsDeed writer, const TsWindow *to, uint32_t *marks);

#endif
