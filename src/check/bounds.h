// Decides where the lanes of an access may go, before any of them goes there.
#ifndef TILESAN_CHECK_BOUNDS_H
#define TILESAN_CHECK_BOUNDS_H

#include "check/finding.h"

// Packed arrays, with an item for each lane.
typedef struct {
    size_t count;
    int bytes;
    int32_t origin; // of every lane, if `origins` is NULL
    const int32_t *origins;
    const int64_t *offsets;
    const uint8_t *mask;   // may be NULL
    const int64_t *excess; // what wraps took from each offset; may be NULL
    // The wrap was a cast from 64 bits, which hashes make on purpose. It is a fault only where the
    // whole number would have been in bounds.
    bool was_narrowed;
} TsLanes;

// False means only that the lanes must be tried one by one.
bool ts_lattice_is_clean(const TsBuffer *buffer, const TsLattice *lattice);

// The buffer that a lane is held to, and its offset there.
const TsBuffer *ts_locate_lane(const TsBuffers *buffers, const TsLanes *lanes, size_t lane,
                               int64_t *offset);

// Gives each lane its place in the host's memory, or NULL if it is masked off or must be refused.
// If any is bad, sets the finding's kind to the worst up to `gravest`, and all that it tells of
// those lanes.
void ts_place_lanes(const TsBuffers *buffers, const TsLanes *lanes, char **places, TsKind gravest,
                    TsFinding *finding);

#endif
