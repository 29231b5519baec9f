// Turns an expression on one lane into a TsLoop. A row goes by in blocks, which the compiler
// vectorises, and what is left goes lane by lane. An operand that repeats is spread over a block
// and read again and again, so that one copy of the code can serve every combination of operands.
#ifndef TILESAN_SIMD_WALK_H
#define TILESAN_SIMD_WALK_H

#include "simd/level.h"

enum { BLOCK = 16 }; // lanes

// Computes lane `i` of `out` from that lane of each operand.
typedef void Lane(void *out, const void *a, const void *b, const void *c, size_t i);

// Computes BLOCK lanes with instructions that the compiler would not find.
typedef void Block(void *out, const void *a);

typedef enum {
    SCALAR, // there is no vector form, as for a call to libm
    VECTOR,
    HOT, // and the usual combinations of operands get code of their own
} Effort;

typedef struct {
    Lane *lane;
    Block *block; // optional
    Effort effort;
    int operand_count;
    size_t out_bytes, a_bytes, b_bytes, c_bytes;
} Kernel;

typedef struct {
    TsRows rows;
    size_t bytes;
    const char *at;
} Cursor;

typedef struct {
    char *out;
    Cursor a, b, c;
    size_t rows, columns;
} Walk;

INLINE Cursor open_cursor(Kernel kernel, const TsRows *operands, int index, size_t bytes) {
    if (index >= kernel.operand_count)
        return (Cursor){.rows.data = operands[0].data};
    return (Cursor){operands[index], bytes, NULL};
}

INLINE size_t step(Cursor cursor) {
    return cursor.rows.repeats ? 0 : cursor.bytes;
}

INLINE const char *row_at(Cursor cursor, size_t row) {
    return cursor.rows.data + (ptrdiff_t)row * cursor.rows.row_stride;
}

INLINE bool rows_adjoin(Cursor cursor, size_t columns) {
    return cursor.rows.row_stride == (ptrdiff_t)(step(cursor) * columns);
}

INLINE void start_row(Cursor *cursor, size_t row, Bytes *spread, size_t block) {
    cursor->at = row_at(*cursor, row);
    if (cursor->rows.repeats) {
        Bytes lanes = splat(cursor->at, cursor->bytes);
        UNROLLED
        for (size_t i = 0; i * VECTOR_BYTES < block * cursor->bytes; i++)
            spread[i] = lanes;
        cursor->at = (const char *)spread;
    }
}

// Returns how many of the `left` lanes of the row are left after the whole blocks.
INLINE size_t walk_blocks(Kernel kernel, Walk *walk, size_t left, size_t block) {
    ONE_BY_ONE
    for (; left >= block; left -= block) {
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
        walk->a.at += block * step(walk->a);
        walk->b.at += block * step(walk->b);
        walk->c.at += block * step(walk->c);
    }
    return left;
}

// GCC uses whole vectors only if the narrowest type fills one, which can take more than BLOCK
// lanes.
INLINE size_t long_block(Kernel kernel) {
#ifdef __clang__
    size_t lanes = kernel.out_bytes == kernel.a_bytes ? VECTOR_BYTES / kernel.a_bytes : BLOCK;
#else
    size_t lanes = VECTOR_BYTES / smaller(kernel.out_bytes, kernel.a_bytes);
#endif
    return lanes > BLOCK && !kernel.block ? lanes : BLOCK;
}

INLINE void walk_rows(Kernel kernel, Walk walk, bool has_tails) {
    size_t block = long_block(kernel);
    Bytes spread_a[8], spread_b[8], spread_c[8]; // a long block of the widest lanes
    ONE_BY_ONE
    for (size_t row = 0; row < walk.rows; row++) {
        start_row(&walk.a, row, spread_a, block);
        start_row(&walk.b, row, spread_b, block);
        start_row(&walk.c, row, spread_c, block);
        size_t left =
            block > BLOCK ? walk_blocks(kernel, &walk, walk.columns, block) : walk.columns;
        left = walk_blocks(kernel, &walk, left, BLOCK);
        if (has_tails) {
            ONE_BY_ONE
            for (size_t i = 0; i < left; i++)
                kernel.lane(walk.out, walk.a.at, walk.b.at, walk.c.at, i);
            walk.out += left * kernel.out_bytes;
        }
    }
}

// Walks whole blocks, and returns true, if just these operands repeat.
INLINE bool walk_if(Kernel kernel, Walk walk, bool a, bool b, bool c) {
    if (walk.a.rows.repeats != a || walk.b.rows.repeats != b || walk.c.rows.repeats != c)
        return false;
    walk.a.rows.repeats = a; // now the compiler knows
    walk.b.rows.repeats = b;
    walk.c.rows.repeats = c;
    walk_rows(kernel, walk, false);
    return true;
}

INLINE bool walk_if_usual(Kernel kernel, Walk walk) {
    bool is_ternary = kernel.operand_count == 3;
    return walk.columns % BLOCK == 0 && (walk_if(kernel, walk, false, false, false) ||
                                         walk_if(kernel, walk, false, !is_ternary, is_ternary) ||
                                         walk_if(kernel, walk, !is_ternary, is_ternary, false));
}

INLINE void walk_lanes(Kernel kernel, Walk walk) {
    ONE_BY_ONE
    for (size_t row = 0; row < walk.rows; row++) {
        const char *a = row_at(walk.a, row), *b = row_at(walk.b, row), *c = row_at(walk.c, row);
        ONE_BY_ONE
        for (size_t i = 0; i < walk.columns; i++, walk.out += kernel.out_bytes)
            kernel.lane(walk.out, a + i * step(walk.a), b + i * step(walk.b), c + i * step(walk.c),
                        0);
    }
}

INLINE void run(Kernel kernel, void *out, const TsRows *operands, size_t rows, size_t columns) {
    Walk walk = {out,
                 open_cursor(kernel, operands, 0, kernel.a_bytes),
                 open_cursor(kernel, operands, 1, kernel.b_bytes),
                 open_cursor(kernel, operands, 2, kernel.c_bytes),
                 rows,
                 columns};
    if (kernel.effort == SCALAR) {
        walk_lanes(kernel, walk);
        return;
    }
    if (rows_adjoin(walk.a, columns) && rows_adjoin(walk.b, columns) &&
        rows_adjoin(walk.c, columns)) {
        walk.columns *= rows;
        walk.rows = 1;
    }
    if (kernel.effort != HOT || !walk_if_usual(kernel, walk))
        walk_rows(kernel, walk, true);
}

// Defines the TsLoop `name`, whose lanes are `value`: an expression in the first `count` of a, b
// and c. The walk is a function apart, so that a single lane does not pay for its stack frame.
#define LOOP(name, effort, block, count, Out, A, B, C, value)                                      \
    INLINE void name##_lane(void *out, const void *as, const void *bs, const void *cs, size_t i) { \
        __attribute__((unused)) A a = ((const A *)as)[i];                                          \
        __attribute__((unused)) B b = count > 1 ? ((const B *)bs)[i] : 0;                          \
        __attribute__((unused)) C c = count > 2 ? ((const C *)cs)[i] : 0;                          \
        ((Out *)out)[i] = (Out)(value);                                                            \
    }                                                                                              \
    NOINLINE void name##_walk(void *out, const TsRows *operands, size_t rows, size_t columns) {    \
        run((Kernel){name##_lane, block, effort, count, sizeof(Out), sizeof(A), sizeof(B),         \
                     sizeof(C)},                                                                   \
            out, operands, rows, columns);                                                         \
    }                                                                                              \
    static void name(void *out, const TsRows *operands, size_t rows, size_t columns) {             \
        if ((rows | columns) == 1)                                                                 \
            name##_lane(out, operands[0].data, operands[count > 1].data, operands[count - 1].data, \
                        0);                                                                        \
        else                                                                                       \
            name##_walk(out, operands, rows, columns);                                             \
    }

#endif
