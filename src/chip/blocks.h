// Where a block stands in its array.
#ifndef TILESAN_CHIP_BLOCKS_H
#define TILESAN_CHIP_BLOCKS_H

#include "chip/windows.h"

// It may reach outside.
TsBox ts_box_of_block(const TsArea *block);
// As much of that as is inside.
TsWindow ts_window_in_array(const TsCore *core, TsArea *block);

#endif
