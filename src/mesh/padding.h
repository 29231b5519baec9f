// How far a loop over whole tiles runs past the end of a dimension.
#ifndef TILESAN_MESH_PADDING_H
#define TILESAN_MESH_PADDING_H

#include <stdint.h>

enum { TS_UNKNOWN_BEGIN = -1 };

// The least that must follow `size` elements, for tiles of `block` that start at `begin` and go on
// until they cover `end`; for an unknown begin, the least that suits every begin. Returns -1 unless
// 0 <= end <= size, block >= 1 and begin >= -1.
int64_t ts_padding(int64_t size, int64_t block, int64_t begin, int64_t end);

#endif
