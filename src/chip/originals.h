// A traced launch may be run again, to trace the steps that its findings name. An array that is
// updated in place must then start as it did, so its pages are kept before they are first written.
#ifndef TILESAN_CHIP_ORIGINALS_H
#define TILESAN_CHIP_ORIGINALS_H

#include "chip/windows.h"

// Of an array whose memory is that of both an operand and a result.
void ts_watch_original(const TsCore *core, TsArea *array);
void ts_keep_pages(const TsCore *core, const TsWindow *window);

// Before the window is written.
static inline void ts_keep_original(const TsCore *core, const TsWindow *window) {
    if (window->area->original.page_count)
        ts_keep_pages(core, window);
}

// When a pass is over. Puts the pages back if another follows.
void ts_drop_original(const TsChips *chips, TsArea *area);

#endif
