// Copies into arrays are left to the spare thread, a batch at a time and in order.
#ifndef TILESAN_CHIP_ERRANDS_H
#define TILESAN_CHIP_ERRANDS_H

#include "chip/windows.h"
#include "vm/walk.h"

// False if the caller is to copy.
bool ts_copy_later(const TsCore *core, const TsWindow *to, const TsWindow *from);
// Likewise, for lanes that will not change. `keeper` holds them, unless it is NULL.
bool ts_copy_lanes_later(const TsCore *core, const TsWindow *to, TsStrided lanes, TsTile *keeper);
// Before an array's memory is read or written in any other way.
void ts_finish_errands(TsChips *chips);

#endif
