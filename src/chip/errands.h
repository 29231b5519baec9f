// Copies from one array to another are left to the spare thread, a batch at a time and in order.
#ifndef TILESAN_CHIP_ERRANDS_H
#define TILESAN_CHIP_ERRANDS_H

#include "chip/windows.h"

// False if the caller is to copy.
bool ts_copy_later(const TsCore *core, const TsWindow *to, const TsWindow *from);
// Before an array's memory is read or written in any other way.
void ts_finish_errands(TsChips *chips);

#endif
