// The bytes that stand for "never written". They repeat with a period of two, so they survive any
// view of a tensor, and are a quiet NaN in each float format of 16 bits or more.
#ifndef TILESAN_MEMORY_POISON_H
#define TILESAN_MEMORY_POISON_H

#include "memory/view.h"

#include <stddef.h>
#include <stdint.h>

#define TS_POISON INT64_C(0x7FFA7FFA7FFA7FFA)

// Of the byte at that place in its storage.
static inline uint8_t ts_poison_byte(int64_t place) {
    return (uint8_t)(TS_POISON >> (place & 1) * 8);
}

void ts_poison(char *memory, size_t bytes);

typedef struct {
    int64_t count;
    int64_t first; // a byte, counted as in the view
} TsUnwritten;

// The elements that are all poison, in a view of elements of 2, 4 or 8 bytes.
TsUnwritten ts_find_unwritten(const char *start, const TsView *view, int64_t element_bytes);

#endif
