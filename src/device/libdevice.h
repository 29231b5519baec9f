// NVIDIA's libdevice functions, one lane at a time.
#ifndef TILESAN_DEVICE_LIBDEVICE_H
#define TILESAN_DEVICE_LIBDEVICE_H

#include "base/scalar.h"

enum { TS_LIBDEVICE_MAX_OPERANDS = 4 };

typedef struct {
    const char *symbol; // such as "__nv_tanhf"
    TsScalar result;    // this and the operands are TS_I32, TS_I64, TS_F32 or TS_F64
    int operand_count;
    TsScalar operands[TS_LIBDEVICE_MAX_OPERANDS];
    // Operands and result are the low bits of words; the other bits mean nothing.
    uint64_t (*call)(const uint64_t *operands);
} TsLibdeviceFunction;

// NULL if there is none of that name.
const TsLibdeviceFunction *ts_libdevice_find(const char *symbol);

#endif
