#include "check/kind.h"

const char *const ts_kind_names[TS_KIND_COUNT] = {
    [TS_OUT_OF_VIEW] = "out-of-view",
    [TS_OUT_OF_BOUNDS] = "out-of-bounds",
    [TS_OVERFLOW] = "overflow",
    [TS_ASSERTION] = "assertion",
    [TS_RACE] = "race",
    [TS_UNINITIALIZED] = "uninitialized",
    [TS_DEADLOCK] = "deadlock",
    [TS_MISALIGNED] = "misaligned",
    [TS_NAN] = "nan",
    [TS_TILE_ALIGNMENT] = "tile-alignment",
    [TS_UNBOUND_AXIS] = "unbound-axis",
    [TS_SEMAPHORE_LEAK] = "semaphore-leak",
    [TS_OUTPUT_REVISIT] = "output-revisit",
    [TS_CAPACITY] = "capacity",
    [TS_LOWERING] = "lowering",
};
