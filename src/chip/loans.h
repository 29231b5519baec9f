// A window that is written with lanes which will not change, a tile's or a stable array's, is only
// lent them. They are copied in if they are ever reached through another window.
#ifndef TILESAN_CHIP_LOANS_H
#define TILESAN_CHIP_LOANS_H

#include "chip/windows.h"
#include "vm/walk.h"

// The strides of `lanes` go by the window's axes. `keeper` holds them, unless it is NULL. Returns
// false if they are to be copied instead, for which the window is then ready.
bool ts_lend(const TsCore *core, const TsWindow *window, TsStrided lanes, TsTile *keeper);

// Where the lanes of a window without `places` can be read. `strides` is room for its axes.
TsStrided ts_lanes_to_read(const TsCore *core, const TsWindow *window, int64_t *strides);
// Copies to a window of the same shape, in the spare thread. False if the caller is to copy.
bool ts_copy_loan_later(const TsCore *core, const TsWindow *to, const TsWindow *from);
// NULL unless just that window, whose axes are the type's, is on loan.
TsTile *ts_lent_tile(const TsCore *core, const TsWindow *window, const TsType *type);

// Before the area's own memory is read or written there.
void ts_call_in_loans(const TsCore *core, const TsWindow *window);

#endif
