// Looks for a lane that fits a pattern, such as poison or a NaN. There is hardly ever one, so the
// loops do not stop early.
#include "simd/level.h"

// A row's last vector overlaps the one before it.
#define SEARCH(name, T)                                                                  \
    NOINLINE bool name(TsMatrix lanes, size_t rows, size_t columns, TsPattern pattern) { \
        typedef T Vector __attribute__((vector_size(VECTOR_BYTES)));                     \
        T mask = (T)pattern.mask, lowest = (T)pattern.lowest, span = (T)pattern.span;    \
        size_t bytes = columns * sizeof(T);                                              \
        bool has_vectors = lanes.lane_stride == sizeof(T) && bytes >= VECTOR_BYTES;      \
        size_t vector_bytes = has_vectors ? bytes : 0, part = part_bytes(vector_bytes);  \
        bool is_found = false;                                                           \
        Vector hits = {0};                                                               \
        ONE_BY_ONE                                                                       \
        for (size_t row = 0; row < rows; row++) {                                        \
            const char *first = from_lane(lanes, row, 0).data;                           \
            EACH_VECTOR_ABREAST(at, part)                                                \
            hits |= (Vector)(((Vector)load(first + at) & mask) - lowest <= span);        \
            ONE_BY_ONE                                                                   \
            for (size_t at = PARTS * part; at < vector_bytes; at += VECTOR_BYTES) {      \
                Vector vector = (Vector)load(first + smaller(at, bytes - VECTOR_BYTES)); \
                hits |= (Vector)((vector & mask) - lowest <= span);                      \
            }                                                                            \
            ONE_BY_ONE                                                                   \
            for (size_t i = 0; !has_vectors && i < columns; i++) {                       \
                T lane = (T)ts_lane_read(from_lane(lanes, row, i).data, sizeof(T));      \
                is_found |= (T)((lane & mask) - lowest) <= span;                         \
            }                                                                            \
        }                                                                                \
        return is_found || has_any((Bytes)hits);                                         \
    }

INLINE bool has_any(Bytes vector) {
    typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES)));
    uint64_t any = 0;
    UNROLLED
    for (size_t i = 0; i < VECTOR_BYTES / sizeof any; i++)
        any |= ((Words)vector)[i];
    return any;
}

SEARCH(search8, uint8_t)
SEARCH(search16, uint16_t)
SEARCH(search32, uint32_t)
SEARCH(search64, uint64_t)

bool LEVEL(search)(TsMatrix lanes, size_t rows, size_t columns, int lane_bytes, TsPattern pattern) {
    if (lanes.lane_stride != lane_bytes && lanes.row_stride == lane_bytes) {
        TsMatrix transposed = {lanes.data, lanes.lane_stride, lanes.row_stride};
        return LEVEL(search)(transposed, columns, rows, lane_bytes, pattern);
    }
    switch (lane_bytes) {
    case 1: return search8(lanes, rows, columns, pattern);
    case 2: return search16(lanes, rows, columns, pattern);
    case 4: return search32(lanes, rows, columns, pattern);
    default: return search64(lanes, rows, columns, pattern);
    }
}
