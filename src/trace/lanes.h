// A tile's lanes as the words of lanes.bin (docs/traces.md), and what they add up to.
#ifndef TILESAN_TRACE_LANES_H
#define TILESAN_TRACE_LANES_H

#include "trace/event.h"

typedef struct {
    int64_t lanes, active, stray, undefined, bytes, runs;
} TsLaneCounts;

static inline unsigned ts_state_bit(TsLaneState state) {
    return 1U << state;
}

static inline bool ts_is_active(TsLaneState state) {
    return state != TS_LANE_MASKED && state != TS_LANE_PADDING;
}

// In pack.c.

// Adds the smallest form of the lanes, which is the same whichever form they came in. If memory
// runs out, the text has failed.
void ts_pack_lanes(TsText *words, const TsSpread *given);
// The spread points into the words. It lacks its tensor, its overrun and its placement.
void ts_unpack_lanes(const char *words, TsSpread *spread);
bool ts_has_origins(const char *words);

// In measures.c.

size_t ts_lanes_in(const TsSpread *spread);
TsLaneCounts ts_count_lanes(const TsSpread *spread);
// Whether a lane in one of those states, a bit each, holds that address. If that is NULL, any will
// do.
bool ts_has_lane_at(const TsSpread *spread, const TsBuffers *buffers, unsigned states,
                    const uint64_t *address);

#endif
