// Which elements of an area are undefined. Each such has a mark: one of the first three
// TsBlankCauses plus 1, or else the taint of the value that was written there.
#ifndef TILESAN_CHIP_SHADOWS_H
#define TILESAN_CHIP_SHADOWS_H

#include "chip/windows.h"

enum {
    TS_MARK_UNWRITTEN = TS_NEVER_WRITTEN + 1,
    TS_MARK_LEFT = TS_LEFT_UNDEFINED + 1,
    TS_MARK_OUTSIDE = TS_OUTSIDE + 1,
    // These two are never kept in an area.
    TS_MARK_MASKED = TS_MASKED_OFF + 1,
    TS_MARK_STALE = TS_STALE + 1,
};

static inline bool ts_is_taint(uint32_t mark) {
    return mark > TS_MARK_STALE;
}

// It starts with every element defined.
void ts_start_shadow(TsArea *area);
void ts_free_shadow(TsArea *area);

// These two are of every element.
void ts_forget(TsArea *area);
void ts_define_all(TsArea *area);

// A mark for each lane, and 0 where it is defined or has no place; NULL if all would be 0.
uint32_t *ts_marks_in(const TsCore *core, const TsWindow *window);
// `marks` may be NULL, which defines the lanes.
void ts_set_window_marks(const TsCore *core, const TsWindow *window, const uint32_t *marks);
void ts_mark_window(const TsCore *core, const TsWindow *window, uint32_t mark);

// The first element from that one on that is undefined, or else their number.
int64_t ts_next_undefined(const TsArea *area, int64_t element);
uint32_t ts_mark_of(const TsArea *area, int64_t undefined_element);

// Gives `marks`, or new ones if that is NULL.
uint32_t *ts_some_marks(const TsCore *core, const TsWindow *window, uint32_t *marks);

#endif
