// Steps of a "parallel" axis may run on any core, and each core has scratch memory of its own. So
// what one group of steps leaves there is stale for another.
#ifndef TILESAN_CHIP_OWNERS_H
#define TILESAN_CHIP_OWNERS_H

#include "chip/windows.h"

// Of a write by the core's own group. One from another core belongs to no group.
void ts_take_ownership(const TsCore *core, const TsWindow *window, const TsInstruction *writer,
                       bool is_own);

// Adds TS_MARK_STALE to the marks, which may be NULL, of the lanes that have none.
uint32_t *ts_mark_stale(const TsCore *core, const TsWindow *window, uint32_t *marks);

// The last write there by another group.
TsDeed ts_stale_writer(const TsCore *core, const TsArea *area);

#endif
