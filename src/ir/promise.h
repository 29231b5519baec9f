// What a kernel promises the compiler, and what the compiler makes of it.
#ifndef TILESAN_IR_PROMISE_H
#define TILESAN_IR_PROMISE_H

#include <stdbool.h>
#include <stdint.h>

enum { TS_WIDEST_VECTOR = 16, TS_DESCRIPTOR_ALIGNMENT = 16 }; // in bytes

typedef enum {
    // The hints, in the order in which the compiler reads them. Their operands are an access's
    // first three; an integer stands in the offset's place.
    TS_MAX_CONSTANCY,
    TS_MAX_CONTIGUOUS,
    TS_MULTIPLE_OF,
    // The kernel was compiled for parameters, the operands, that are multiples of something.
    TS_SPECIALISED,
    // Their operands are an origin, an offset, and those below.
    TS_DESCRIPTOR_MADE,
    TS_DESCRIPTOR_USED, // by the next access
} TsPromiseKind;

// The block's position along the last axis; then a size and a stride for each other axis.
enum { TS_COLUMN = 2, TS_OUTER_AXES };

// A bit for each hint and each parameter. Where there are many, some share one.
typedef uint64_t TsPremises;

typedef struct {
    int32_t multiple;
    bool is_pointer;
} TsSpecialisation;

typedef struct {
    TsPromiseKind kind;
    int element_bytes;            // 0 unless it speaks of pointers
    const int32_t *numbers;       // of a hint: one for each axis, or for a scalar
    TsSpecialisation *parameters; // one for each operand
    TsPremises premise;
    bool is_believed; // by the compiler, and so of the operands' registers wherever they are used
    bool is_quiet;    // it is reported only if an access suffers from it
    // Of a `multiple_of`: we know just which lanes the compiler takes for the starts of runs.
    bool has_known_runs;
} TsPromise;

// How a GPU would move the lanes of an access.
typedef struct {
    bool has_whole_offsets; // each is a multiple of the lane's size, whatever is promised
    uint8_t axis;
    uint8_t lanes;       // in one instruction, if a thread holds as many; 0 stands for 1
    TsPremises premises; // on which the vectors' alignment rests
    TsPremises suspects; // those that may mislead the compiler even if they are true
} TsVectors;

static inline bool ts_is_hint(const TsPromise *promise) {
    return promise->kind <= TS_MULTIPLE_OF;
}

static inline TsPremises ts_hint_premise(uint32_t number) {
    return UINT64_C(1) << number % 32;
}

static inline TsPremises ts_parameter_premise(uint32_t reg) {
    return ts_hint_premise(reg) << 32;
}

const char *ts_promise_name(TsPromiseKind kind);

#endif
