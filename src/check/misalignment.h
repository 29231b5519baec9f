// What a `misaligned` finding tells, beyond the fields that all findings have.
#ifndef TILESAN_CHECK_MISALIGNMENT_H
#define TILESAN_CHECK_MISALIGNMENT_H

#include "memory/buffers.h"

typedef enum {
    TS_BAD_LANE, // of an access, with no promise to blame
    TS_BAD_HINT,
    TS_MISREAD_HINT, // we saw nothing false in it, but it misleads the compiler
    TS_BAD_PARAMETER,
    TS_BAD_BASE, // these three are of a descriptor
    TS_BAD_STRIDE,
    TS_BAD_COLUMN,
} TsBreachKind;

// How a rule of alignment was broken.
typedef struct {
    TsBreachKind kind;
    int axis;
    uint32_t lane, lanes; // the first that is bad, and how many are
    int32_t origin;       // if what was found is a pointer's offset
    int32_t multiple;     // what it should be a multiple of, unless it should be `expected`
    int64_t found, expected;
} TsBreach;

typedef struct {
    TsBreach breach;
    // These tell of the first vector that a false promise misaligns, if it does.
    const TsType *accessed;
    const TsBuffer *buffer;
    int64_t offset;
    int vector_lanes;
} TsMisalignment;

// The CPU's storages are aligned to no more than this, though a GPU's are.
enum { TS_STORAGE_ALIGNMENT = 64 };

// The lowest bits of a pointer's address.
static inline int64_t ts_address_bits(const TsBuffer *buffer, int64_t offset) {
    return (int64_t)((ts_buffer_address(buffer) + (uint64_t)offset) % TS_STORAGE_ALIGNMENT);
}

#endif
