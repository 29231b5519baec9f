// What a kernel promises the compiler, and what the compiler makes of it.
#ifndef TILESAN_IR_PROMISE_H
#define TILESAN_IR_PROMISE_H

typedef struct TsPromise TsPromise;

// The lanes that a GPU would move in one instruction.
typedef struct {
    int lanes;
} TsVectors;

#endif
