// Follows a path from its area to a window, holding each index to the view that it is applied to.
#ifndef TILESAN_CHIP_PATHS_H
#define TILESAN_CHIP_PATHS_H

#include "chip/windows.h"

typedef struct {
    const char *mask; // given; NULL if every lane is active
    TsWindow window;  // lanes that are outside have no place
    bool is_overrun;
    bool is_void; // so far out that the window has been left with no lanes
    // Of the first index that overruns.
    TsBox box;
    TsOverrun overrun;
} TsReached;

// The registers are `core`'s, and the memory is `owner`'s.
void ts_follow(const TsCore *core, const TsCore *owner, const TsPath *path, TsReached *reached);

// The whole of each axis that the path slices from 0, as the slot that a short block is copied to.
TsWindow ts_follow_to_slot(const TsCore *core, const TsPath *path);

// What the ref would hold if it were in bounds.
int64_t ts_bytes_of(const TsCore *core, const TsPath *path);

// Reports the lanes outside that the mask, which may be NULL, lets through. False if that ends the
// launch.
bool ts_check_overrun(TsCore *core, const TsInstruction *instruction, const TsReached *reached,
                      const char *mask, bool writes);

#endif
