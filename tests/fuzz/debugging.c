#include "debugging.h"

#include "debug/debug.h"
#include "targets.h"

enum { WATCHES = 4, MOST_STOPS = 32, SLOTS = 32 };

static TsWatch watches[WATCHES];
static TsDebugger debugger;
static int stops;

static void read_slot(TsTask *task, size_t slot) {
    TsShownLanes shown;
    for (size_t operand = 0; operand < 2 && !tilesan_debug_read(task, slot, operand, &shown);
         operand++) {
        size_t count = 1;
        for (int axis = 0; axis < shown.rank; axis++)
            count *= (size_t)shown.dims[axis];
        if (!count)
            continue;
        // The sanitizer sees whether the last lane is there.
        (void)((const volatile char *)shown.data)[count * (size_t)shown.lane_bytes - 1];
        if (shown.is_defined)
            (void)((const volatile bool *)shown.is_defined)[count - 1];
    }
}

static void stop(TsTask *task, int64_t tag, const char *kind) {
    REQUIRE((tag == -1) == (kind != NULL));
    debugger.followed = ++stops < MOST_STOPS ? task : NULL;
    if (stops > MOST_STOPS)
        return;
    TsPosition position;
    tilesan_debug_position(task, &position);
    int64_t tags[SLOTS], times[SLOTS];
    tilesan_debug_slots(task, SLOTS, tags, times);
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (times[slot] && (kind || stops % 4 == 0 || times[slot] == debugger.time))
            read_slot(task, slot);
}

void attach_debugger(tilesan_launch *launch) {
    static const TsSample sample = {.spread = 2};
    for (int tag = 0; tag < WATCHES; tag++)
        watches[tag] = (TsWatch){tag, .last = {INT32_MAX, INT32_MAX, INT32_MAX}, .sample = &sample};
    debugger = (TsDebugger){stop, watches, WATCHES, .stops_at_errors = true};
    stops = 0;
    tilesan_debug_attach(launch, &debugger);
}
