// Strided copies, with fast paths for packed rows, fills and transposes.
#include "simd/level.h"

// Transposes go by squares of 16-byte vectors, which every level shuffles cheaply.
enum { SQUARE_BYTES = 16 };
typedef uint8_t Square8 __attribute__((vector_size(SQUARE_BYTES)));
typedef uint16_t Square16 __attribute__((vector_size(SQUARE_BYTES)));
typedef uint32_t Square32 __attribute__((vector_size(SQUARE_BYTES)));
typedef uint64_t Square64 __attribute__((vector_size(SQUARE_BYTES)));

#ifdef __clang__
#define SHUFFLE(T, a, b, ...) (Square8) __builtin_shufflevector((T)(a), (T)(b), __VA_ARGS__)
#else
#define SHUFFLE(T, a, b, ...) (Square8) __builtin_shuffle((T)(a), (T)(b), (T){__VA_ARGS__})
#endif

// Alternates the lanes of the first halves of a and b.
INLINE Square8 zip_low(Square8 a, Square8 b, size_t bytes) {
    switch (bytes) {
    case 1: return SHUFFLE(Square8, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    case 2: return SHUFFLE(Square16, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    case 4: return SHUFFLE(Square32, a, b, 0, 4, 1, 5);
    default: return SHUFFLE(Square64, a, b, 0, 2);
    }
}

INLINE Square8 zip_high(Square8 a, Square8 b, size_t bytes) {
    switch (bytes) {
    case 1:
        return SHUFFLE(Square8, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    case 2: return SHUFFLE(Square16, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    case 4: return SHUFFLE(Square32, a, b, 2, 6, 3, 7);
    default: return SHUFFLE(Square64, a, b, 1, 3);
    }
}

INLINE Square8 even_lanes(Square8 a, Square8 b, size_t bytes) {
    switch (bytes) {
    case 1:
        return SHUFFLE(Square8, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    case 2: return SHUFFLE(Square16, a, b, 0, 2, 4, 6, 8, 10, 12, 14);
    case 4: return SHUFFLE(Square32, a, b, 0, 2, 4, 6);
    default: return SHUFFLE(Square64, a, b, 0, 2);
    }
}

// Each round of zips rotates the bits of a lane's index by one, until row and column have swapped.
INLINE void transpose_square(TsMatrix to, TsMatrix from, size_t bytes) {
    size_t side = SQUARE_BYTES / bytes;
    Square8 lines[SQUARE_BYTES], zipped[SQUARE_BYTES];
    UNROLLED
    for (size_t i = 0; i < side; i++)
        memcpy(&lines[i], from_lane(from, 0, i).data, SQUARE_BYTES);
    UNROLLED
    for (int round = 0; round < __builtin_ctzl(side); round++) {
        UNROLLED
        for (size_t i = 0; i < side / 2; i++) {
            zipped[2 * i] = zip_low(lines[i], lines[i + side / 2], bytes);
            zipped[2 * i + 1] = zip_high(lines[i], lines[i + side / 2], bytes);
        }
        UNROLLED
        for (size_t i = 0; i < side; i++)
            lines[i] = zipped[i];
    }
    UNROLLED
    for (size_t i = 0; i < side; i++)
        memcpy(from_lane(to, i, 0).data, &lines[i], SQUARE_BYTES);
}

INLINE void copy_lanes(TsMatrix to, TsMatrix from, size_t rows, size_t columns, size_t bytes) {
    for (size_t row = 0; row < rows; row++) {
        TWO_BY_TWO
        for (size_t i = 0; i < columns; i++)
            memcpy(from_lane(to, row, i).data, from_lane(from, row, i).data, bytes);
    }
}

// Every other lane of `from`, as when pairs are split. It reads nothing past a row's last lane.
INLINE void copy_alternate(TsMatrix to, TsMatrix from, size_t rows, size_t columns, size_t bytes) {
    size_t side = SQUARE_BYTES / bytes;
    for (size_t row = 0; row < rows; row++) {
        size_t i = 0;
        ONE_BY_ONE
        for (; i + side < columns; i += side) {
            Square8 halves[2];
            memcpy(halves, from_lane(from, row, i).data, sizeof halves);
            Square8 evens = even_lanes(halves[0], halves[1], bytes);
            memcpy(from_lane(to, row, i).data, &evens, sizeof evens);
        }
        copy_lanes(from_lane(to, row, i), from_lane(from, row, i), 1, columns - i, bytes);
    }
}

// The rows of `to` and the columns of `from` are packed, and hold a square at least. The last
// square of a side steps back to fit. Bands keep the cache lines of `from` alive until they are
// used.
INLINE void transpose(TsMatrix to, TsMatrix from, size_t rows, size_t columns, size_t bytes) {
    enum { BAND = 64 };
    size_t side = SQUARE_BYTES / bytes;
    for (size_t band = 0; band < columns; band += BAND) {
        size_t band_end = smaller(band + BAND, columns);
        for (size_t next_row = 0; next_row < rows; next_row += side) {
            for (size_t next = band; next < band_end; next += side) {
                size_t row = smaller(next_row, rows - side), column = smaller(next, columns - side);
                transpose_square(from_lane(to, row, column), from_lane(from, row, column), bytes);
            }
        }
    }
}

// Rows are at least a vector long, and the last vector of each steps back to fit.
INLINE void fill_rows(TsMatrix to, TsMatrix from, size_t rows, size_t row_bytes, size_t bytes) {
    for (size_t row = 0; row < rows; row++) {
        char *start = from_lane(to, row, 0).data;
        Bytes lanes = splat(from_lane(from, row, 0).data, bytes);
        for (size_t at = 0; at + VECTOR_BYTES < row_bytes; at += VECTOR_BYTES)
            store(start + at, lanes);
        store(start + row_bytes - VECTOR_BYTES, lanes);
    }
}

// Likewise, in pieces of any constant size.
INLINE void copy_pieces(TsMatrix to, TsMatrix from, size_t rows, size_t row_bytes, size_t piece) {
    for (size_t row = 0; row < rows; row++) {
        char *target = from_lane(to, row, 0).data;
        const char *source = from_lane(from, row, 0).data;
        ONE_BY_ONE
        for (size_t at = 0; at + piece < row_bytes; at += piece)
            memcpy(target + at, source + at, piece);
        memcpy(target + row_bytes - piece, source + row_bytes - piece, piece);
    }
}

static void copy_long_rows(TsMatrix to, TsMatrix from, size_t rows, size_t row_bytes) {
    size_t part = part_bytes(row_bytes), done = PARTS * part;
    for (size_t row = 0; row < rows; row++) {
        char *target = from_lane(to, row, 0).data;
        const char *source = from_lane(from, row, 0).data;
        EACH_VECTOR_ABREAST(at, part) store(target + at, load(source + at));
        memcpy(target + done, source + done, row_bytes - done);
    }
}

static void copy_rows(TsMatrix to, TsMatrix from, size_t rows, size_t row_bytes) {
    enum { LONG_ROW = 1024 }; // from here on, libc makes up for the call
    if (part_bytes(row_bytes))
        copy_long_rows(to, from, rows, row_bytes);
    else if (row_bytes >= LONG_ROW || row_bytes < SQUARE_BYTES)
        for (size_t row = 0; row < rows; row++)
            memcpy(from_lane(to, row, 0).data, from_lane(from, row, 0).data, row_bytes);
    else if (row_bytes >= VECTOR_BYTES)
        copy_pieces(to, from, rows, row_bytes, VECTOR_BYTES);
    else
        copy_pieces(to, from, rows, row_bytes, SQUARE_BYTES);
}

INLINE TsMatrix transposed(TsMatrix matrix) {
    return (TsMatrix){matrix.data, matrix.lane_stride, matrix.row_stride};
}

INLINE bool has_disjoint_packed_rows(TsMatrix matrix, size_t columns, size_t bytes) {
    size_t apart = (size_t)(matrix.row_stride < 0 ? -matrix.row_stride : matrix.row_stride);
    return matrix.lane_stride == (ptrdiff_t)bytes && apart >= columns * bytes;
}

INLINE bool rows_adjoin(TsMatrix matrix, size_t columns) {
    return matrix.row_stride == matrix.lane_stride * (ptrdiff_t)columns;
}

INLINE void copy(TsMatrix to, TsMatrix from, size_t rows, size_t columns, size_t bytes) {
    // The order of the writes is free if no two meet, and a single column has but one order.
    if (columns == 1 || (rows > 1 && has_disjoint_packed_rows(transposed(to), rows, bytes))) {
        size_t height = columns;
        to = transposed(to);
        from = transposed(from);
        columns = rows;
        rows = height;
    }
    if (rows_adjoin(to, columns) && rows_adjoin(from, columns)) {
        columns *= rows;
        rows = 1;
    }
    size_t row_bytes = columns * bytes;
    bool to_is_packed = to.lane_stride == (ptrdiff_t)bytes;
    if (to_is_packed && from.lane_stride == (ptrdiff_t)bytes && columns > 2)
        copy_rows(to, from, rows, row_bytes);
    else if (to_is_packed && from.lane_stride == 0 && row_bytes >= VECTOR_BYTES)
        fill_rows(to, from, rows, row_bytes, bytes);
    else if (to_is_packed && from.lane_stride == 2 * (ptrdiff_t)bytes)
        copy_alternate(to, from, rows, columns, bytes);
    else if (from.row_stride == (ptrdiff_t)bytes && has_disjoint_packed_rows(to, columns, bytes) &&
             smaller(rows, columns) * bytes >= SQUARE_BYTES)
        transpose(to, from, rows, columns, bytes);
    else
        copy_lanes(to, from, rows, columns, bytes);
}

void LEVEL(copy)(TsMatrix to, TsMatrix from, size_t rows, size_t columns, int lane_bytes) {
    switch (lane_bytes) {
    case 1: copy(to, from, rows, columns, 1); break;
    case 2: copy(to, from, rows, columns, 2); break;
    case 4: copy(to, from, rows, columns, 4); break;
    default: copy(to, from, rows, columns, 8); break;
    }
}
