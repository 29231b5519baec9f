#include "simd/level.h"

#define QUOTE(word) #word
#define NAME_OF(level) QUOTE(level)

static TsLoop *lanewise(TsOpcode op, TsScalar type) {
    if (op == TS_OP_SELECT) { // which only moves bits
        static const TsScalar by_bytes[] = {[1] = TS_I8, [2] = TS_I16, [4] = TS_I32, [8] = TS_I64};
        return LEVEL(integer_loop)(op, by_bytes[ts_scalars[type].bytes]);
    }
    return ts_is_float(type) ? LEVEL(float_loop)(op, type) : LEVEL(integer_loop)(op, type);
}

const TsSimd LEVEL(simd) = {
    .name = NAME_OF(TS_LEVEL),
    .lanewise = lanewise,
    .convert = LEVEL(convert),
    .fold = LEVEL(fold),
    .dot = LEVEL(dot),
    .copy = LEVEL(copy),
    .search = LEVEL(search),
};
