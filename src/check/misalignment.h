// What a `misaligned` finding tells, beyond the fields that all findings have.
#ifndef TILESAN_CHECK_MISALIGNMENT_H
#define TILESAN_CHECK_MISALIGNMENT_H

#include <stdint.h>

typedef struct {
    int64_t needed, found;
} TsMisalignment;

#endif
