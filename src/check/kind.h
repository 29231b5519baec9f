// The kinds of finding.
#ifndef TILESAN_CHECK_KIND_H
#define TILESAN_CHECK_KIND_H

#include <stdint.h>

// The public interface numbers them in this order, so a new one goes last.
typedef enum {
    TS_CLEAN,
    TS_OUT_OF_VIEW, // of these three, an access gets the last that fits it
    TS_OUT_OF_BOUNDS,
    TS_OVERFLOW,
    TS_ASSERTION,
    TS_RACE,
    TS_UNINITIALIZED,
    TS_DEADLOCK,
    TS_MISALIGNED,
    TS_NAN,
    TS_TILE_ALIGNMENT,
    TS_UNBOUND_AXIS,
    TS_SEMAPHORE_LEAK,
    TS_OUTPUT_REVISIT,
    TS_CAPACITY,
    TS_LOWERING,
    TS_KIND_COUNT
} TsKind;

typedef uint32_t TsKinds;

extern const char *const ts_kind_names[TS_KIND_COUNT];

static inline TsKinds ts_kind_bit(TsKind kind) {
    return 1U << kind >> 1;
}

static inline TsKinds ts_all_kinds(void) {
    return ts_kind_bit(TS_KIND_COUNT) - 1;
}

#endif
