// What the files of one level share. The build names the level in TS_LEVEL.
#ifndef TILESAN_SIMD_LEVEL_H
#define TILESAN_SIMD_LEVEL_H

#include "simd/simd.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

// A template: its callers pass constants, and get code made for them.
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))

// EACH_LANE stands before a loop of constant length whose steps are independent, even if it works
// in place; EACH_TOTAL, before one whose results are to stay in registers. ONE_BY_ONE stands before
// one that is not worth the code to vectorise or unroll it.
#ifdef __clang__
#define EACH_LANE _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)")
#define EACH_TOTAL UNROLLED
#define ONE_BY_ONE _Pragma("clang loop vectorize(disable) unroll(disable)")
#define TWO_BY_TWO _Pragma("clang loop vectorize(disable) unroll_count(2)")
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define EACH_LANE _Pragma("omp simd")
#define EACH_TOTAL EACH_LANE
#define ONE_BY_ONE _Pragma("GCC unroll 1")
#define TWO_BY_TWO _Pragma("GCC unroll 2")
#define UNROLLED _Pragma("GCC unroll 16")
#endif

// LEVEL(dot) is ts_avx2_dot, and so on.
#define LEVEL(name) LEVEL_EXPAND(TS_LEVEL, name)
#define LEVEL_EXPAND(level, name) LEVEL_PASTE(level, name)
#define LEVEL_PASTE(level, name) ts_##level##_##name

TsLoop *LEVEL(integer_loop)(TsOpcode op, TsScalar type);
TsLoop *LEVEL(float_loop)(TsOpcode op, TsScalar type);
TsLoop *LEVEL(convert)(TsOpcode op, TsScalar from, TsScalar to, TsRounding rounding);
TsFold *LEVEL(fold)(TsOpcode op, TsScalar type);
TsDot *LEVEL(dot)(TsScalar type);
void LEVEL(copy)(TsMatrix to, TsMatrix from, size_t rows, size_t columns, int lane_bytes);
bool LEVEL(search)(TsMatrix lanes, size_t rows, size_t columns, int lane_bytes, TsPattern pattern);

typedef uint8_t Bytes __attribute__((vector_size(VECTOR_BYTES)));

// Copies the lane at `from`, which may have any alignment, all over a vector.
INLINE Bytes splat(const void *from, size_t lane_bytes) {
    typedef uint16_t Lanes16 __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint32_t Lanes32 __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint64_t Lanes64 __attribute__((vector_size(VECTOR_BYTES)));
    uint64_t lane = (uint64_t)ts_lane_read(from, (int)lane_bytes);
    switch (lane_bytes) {
    case 1: return (Bytes){0} + (uint8_t)lane;
    case 2: return (Bytes)((Lanes16){0} + (uint16_t)lane);
    case 4: return (Bytes)((Lanes32){0} + (uint32_t)lane);
    default: return (Bytes)((Lanes64){0} + lane);
    }
}

INLINE Bytes load(const void *from) {
    Bytes vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void store(void *to, Bytes vector) {
    memcpy(to, &vector, sizeof vector);
}

INLINE size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

// A processor looks ahead in each page by itself, so memory gives up a long row sooner if several
// parts of it are walked abreast.
enum { LINE_BYTES = 64, PARTS = 4, LEAST_PART_BYTES = 2048 };

// Whole lines; 0 if the row is too short to be worth parting.
INLINE size_t part_bytes(size_t row_bytes) {
    return row_bytes / PARTS < LEAST_PART_BYTES ? 0 : row_bytes / PARTS / LINE_BYTES * LINE_BYTES;
}

#define EACH_VECTOR_ABREAST(at, part)                                                              \
    ONE_BY_ONE for (size_t line = 0; line < (part); line += LINE_BYTES)                            \
        UNROLLED for (size_t which = 0; which < PARTS; which++)                                    \
            UNROLLED for (size_t i = 0, at = which * (part) + line; i < LINE_BYTES / VECTOR_BYTES; \
                          i++, at += VECTOR_BYTES)

// The part of `matrix` that starts at that lane.
INLINE TsMatrix from_lane(TsMatrix matrix, size_t row, size_t column) {
    matrix.data += (ptrdiff_t)row * matrix.row_stride + (ptrdiff_t)column * matrix.lane_stride;
    return matrix;
}

#endif
