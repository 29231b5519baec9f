// Reads that are made outside any kernel, of what a kernel has left unwritten.
#ifndef TILESAN_READS_H
#define TILESAN_READS_H

#include "tilesan_mesh.h"

#ifdef __cplusplus
extern "C" {
#endif

// As for tilesan_launch_add_tensor(). Its elements are floats of 2, 4 or 8 bytes.
typedef struct {
    const void *memory;
    size_t bytes, offset;
    const char *dtype;
    size_t element_bytes, rank;
    const int64_t *shape, *strides;
} tilesan_floats;

// How many of them still hold what tilesan_poison() wrote; -1 if the tensor is invalid.
TILESAN_API int64_t tilesan_count_unwritten(const tilesan_floats *tensor);

typedef struct {
    const char *operation; // that reads the tensor
    tilesan_floats tensor;
    tilesan_site site; // of the read, with the kernel that wrote the rest
    struct {
        const char *file; // may be NULL
        uint32_t line;
    } launched, allocated; // that kernel, and the storage that it was given
} tilesan_read;

// Adds an `uninitialized` warning if any element is unwritten, and counts no launch. It is silenced
// by a comment, or if it is not `wanted`. Returns false if memory ran out.
TILESAN_API bool tilesan_report_add_read(tilesan_report *report, const tilesan_read *read,
                                         bool wanted);

#ifdef __cplusplus
}
#endif

#endif
