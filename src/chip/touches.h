// Finds races on an area. Every access is held against the earlier ones that it overlaps; an
// earlier one is kept only for as long as some later one could be unordered with it.
#ifndef TILESAN_CHIP_TOUCHES_H
#define TILESAN_CHIP_TOUCHES_H

#include "chip/semaphores.h"
#include "chip/windows.h"

typedef struct {
    const TsInstruction *instruction;
    TsTransfer *transfer; // if it is one side of a copy
    bool writes;
    // What a write is about to put there, as packed lanes or in a window; both NULL if not known.
    TsTile *value;
    const TsWindow *source;
    struct TsReach *reach; // in their place, if it goes through pointers
} TsToucher;

// Comes before the access itself. False if that ends the launch.
bool ts_touch(TsCore *core, const TsWindow *window, TsToucher toucher);

void ts_clear_touches(TsChips *chips, TsArea *area);

#endif
