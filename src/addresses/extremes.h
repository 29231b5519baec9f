// The least and the greatest of many integers in memory, found as fast as they can be read.
#ifndef TILESAN_ADDRESSES_EXTREMES_H
#define TILESAN_ADDRESSES_EXTREMES_H

#include "vm/tile.h"

// The lanes are packed, and there is at least one.
TsRange ts_find_extremes(const char *first, size_t count, int bytes, int threads);

bool ts_holds_value(const char *first, size_t count, int bytes, int64_t value);

#endif
