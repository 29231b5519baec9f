// Turns an expression on one lane into a TsLoop. A row goes by in blocks, which the compiler
// vectorises, and what is left goes lane by lane. An operand that repeats is spread over a block
// and read again and again, so that one copy of the code serves every combination of operands.
#ifndef TILESAN_SIMD_WALK_H
#define TILESAN_SIMD_WALK_H

#include "simd/level.h"

enum { BLOCK = 16 }; // lanes

// Computes lane `i` of `out` from that lane of each operand.
typedef void Lane(void *out, const void *a, const void *b, const void *c, size_t i);

// Computes BLOCK lanes with instructions that the compiler would not find.
typedef void Block(void *out, const void *a);

typedef struct {
    Lane *lane;
    Block *block; // optional
    bool is_vectorised;
    int operand_count;
    size_t out_bytes, a_bytes, b_bytes, c_bytes;
} Kernel;

typedef struct {
    TsRows rows;
    size_t bytes, step; // of a lane, and from one lane to the next
    const char *at;
} Cursor;

INLINE Cursor open_cursor(const TsRows *operands, int index, Kernel kernel, size_t bytes) {
    if (index >= kernel.operand_count)
        return (Cursor){.rows.data = operands[0].data, .bytes = bytes};
    return (Cursor){operands[index], bytes, operands[index].repeats ? 0 : bytes, NULL};
}

INLINE bool rows_adjoin(Cursor cursor, size_t columns) {
    return cursor.rows.row_stride == (ptrdiff_t)(cursor.step * columns);
}

INLINE void start_row(Cursor *cursor, size_t row, Bytes *spread, size_t block) {
    cursor->at = cursor->rows.data + (ptrdiff_t)row * cursor->rows.row_stride;
    if (cursor->rows.repeats) {
        Bytes lanes = splat(cursor->at, cursor->bytes);
        UNROLLED
        for (size_t i = 0; i * VECTOR_BYTES < block * cursor->bytes; i++)
            spread[i] = lanes;
        cursor->at = (const char *)spread;
    }
}

typedef struct {
    char *out;
    Cursor a, b, c;
    size_t left; // in this row
} Walk;

INLINE void walk_blocks(Kernel kernel, Walk *walk, size_t block) {
    ONE_BY_ONE
    for (; walk->left >= block; walk->left -= block) {
        char *out = walk->out;
        const char *a = walk->a.at, *b = walk->b.at, *c = walk->c.at;
        if (kernel.block) {
            kernel.block(out, a);
        } else {
            EACH_LANE
            for (size_t i = 0; i < block; i++)
                kernel.lane(out, a, b, c, i);
        }
        walk->out += block * kernel.out_bytes;
        walk->a.at += block * walk->a.step;
        walk->b.at += block * walk->b.step;
        walk->c.at += block * walk->c.step;
    }
}

// GCC uses whole vectors only if the narrowest type fills one, which can take more than BLOCK
// lanes.
INLINE size_t long_block(Kernel kernel) {
    size_t lanes = VECTOR_BYTES / smaller(kernel.out_bytes, kernel.a_bytes);
    return lanes > BLOCK && !kernel.block ? lanes : BLOCK;
}

INLINE void walk_rows(Kernel kernel, void *out, const TsRows *operands, size_t rows,
                      size_t columns) {
    Walk walk = {.out = out,
                 .a = open_cursor(operands, 0, kernel, kernel.a_bytes),
                 .b = open_cursor(operands, 1, kernel, kernel.b_bytes),
                 .c = open_cursor(operands, 2, kernel, kernel.c_bytes)};
    if (rows_adjoin(walk.a, columns) && rows_adjoin(walk.b, columns) &&
        rows_adjoin(walk.c, columns)) {
        columns *= rows;
        rows = 1;
    }
    size_t block = long_block(kernel);
    Bytes spread[3][8]; // a long block of the widest lanes is eight vectors
    ONE_BY_ONE
    for (size_t row = 0; row < rows; row++) {
        start_row(&walk.a, row, spread[0], block);
        start_row(&walk.b, row, spread[1], block);
        start_row(&walk.c, row, spread[2], block);
        walk.left = columns;
        if (block > BLOCK)
            walk_blocks(kernel, &walk, block);
        walk_blocks(kernel, &walk, BLOCK);
        ONE_BY_ONE
        for (size_t i = 0; i < walk.left; i++)
            kernel.lane(walk.out, walk.a.at, walk.b.at, walk.c.at, i);
        walk.out += walk.left * kernel.out_bytes;
    }
}

// For what has no vector form, such as a call to libm.
INLINE void walk_lanes(Kernel kernel, char *out, const TsRows *operands, size_t rows,
                       size_t columns) {
    Cursor a = open_cursor(operands, 0, kernel, kernel.a_bytes);
    Cursor b = open_cursor(operands, 1, kernel, kernel.b_bytes);
    Cursor c = open_cursor(operands, 2, kernel, kernel.c_bytes);
    ONE_BY_ONE
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++) {
        ONE_BY_ONE
        for (size_t i = 0; i < columns; i++, out += kernel.out_bytes)
            kernel.lane(out, a.rows.data + row * a.rows.row_stride + i * a.step,
                        b.rows.data + row * b.rows.row_stride + i * b.step,
                        c.rows.data + row * c.rows.row_stride + i * c.step, 0);
    }
}

INLINE void walk(Kernel kernel, void *out, const TsRows *operands, size_t rows, size_t columns) {
    if (kernel.is_vectorised)
        walk_rows(kernel, out, operands, rows, columns);
    else
        walk_lanes(kernel, out, operands, rows, columns);
}

enum { SCALAR = false, VECTOR = true };

// Defines the TsLoop `name`, whose lanes are `value`: an expression in the first `count` of a, b
// and c. The walk is a function apart, so that a single lane does not pay for its stack frame.
#define LOOP(name, is_vectorised, block, count, Out, A, B, C, value)                               \
    INLINE void name##_lane(void *out, const void *as, const void *bs, const void *cs, size_t i) { \
        __attribute__((unused)) A a = ((const A *)as)[i];                                          \
        __attribute__((unused)) B b = count > 1 ? ((const B *)bs)[i] : 0;                          \
        __attribute__((unused)) C c = count > 2 ? ((const C *)cs)[i] : 0;                          \
        ((Out *)out)[i] = (Out)(value);                                                            \
    }                                                                                              \
    NOINLINE void name##_walk(void *out, const TsRows *operands, size_t rows, size_t columns) {    \
        walk((Kernel){name##_lane, block, is_vectorised, count, sizeof(Out), sizeof(A), sizeof(B), \
                      sizeof(C)},                                                                  \
             out, operands, rows, columns);                                                        \
    }                                                                                              \
    static void name(void *out, const TsRows *operands, size_t rows, size_t columns) {             \
        if ((rows | columns) == 1)                                                                 \
            name##_lane(out, operands[0].data, operands[count > 1].data, operands[count - 1].data, \
                        0);                                                                        \
        else                                                                                       \
            name##_walk(out, operands, rows, columns);                                             \
    }

#endif
