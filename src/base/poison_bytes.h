// The bytes that stand for "never written". They repeat with a period of two, so they survive any
// view of a tensor, and are a quiet NaN in each float format of 16 bits or more.
#ifndef TILESAN_BASE_POISON_BYTES_H
#define TILESAN_BASE_POISON_BYTES_H

#include <stdint.h>

#define TS_POISON INT64_C(0x7FFA7FFA7FFA7FFA)

// Of the byte at that place in its storage.
static inline uint8_t ts_poison_byte(int64_t place) {
    return (uint8_t)(TS_POISON >> (place & 1) * 8);
}

#endif
