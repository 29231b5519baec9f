// Device meshes and exact padding: the arithmetic of tilesan's reports, for use on its own.
#ifndef TILESAN_MESH_H
#define TILESAN_MESH_H

#include "tilesan.h"

#ifdef __cplusplus
extern "C" {
#endif

// Devices laid out along named axes. A device's id is its place in row-major order.
typedef struct {
    size_t rank;
    const char *const *names;
    const int64_t *sizes;
} tilesan_mesh;

// How many devices there are. This and the four below return -1 if given anything invalid: a mesh
// has at most 16 axes, none of them empty, and at most 2^20 devices.
TILESAN_API int64_t tilesan_mesh_size(const tilesan_mesh *mesh);

// The index of the last axis of that name.
TILESAN_API int tilesan_mesh_axis(const tilesan_mesh *mesh, const char *name);

// These three take the indices of distinct axes, which count as one with the first of them slowest.

// Where the device is along them.
TILESAN_API int64_t tilesan_mesh_position(const tilesan_mesh *mesh, const int *axes, size_t count,
                                          int64_t device);
// The device that is at `position` along them, and is otherwise where `origin` is.
TILESAN_API int64_t tilesan_mesh_device(const tilesan_mesh *mesh, const int *axes, size_t count,
                                        int64_t position, int64_t origin);
// Fills `devices`, which has room for all, with a replica group after another. Returns the size of
// a group.
TILESAN_API int64_t tilesan_mesh_groups(const tilesan_mesh *mesh, const int *axes, size_t count,
                                        int32_t *devices);

// The least that must follow `size` elements, for tiles of `block` that start at `begin` and go on
// until they cover `end`. A `begin` of -1 is unknown, and gets the least that always suffices.
// Returns -1 unless 0 <= end <= size, block >= 1 and begin >= -1.
TILESAN_API int64_t tilesan_padding(int64_t size, int64_t block, int64_t begin, int64_t end);

// Where a name was met before any launch. Each string may be NULL.
typedef struct {
    const char *kernel;
    const char *file, *text; // as for tilesan_kernel_set_source()
    uint32_t line, column;
} tilesan_site;

// Adds an `unbound-axis` error, and counts no launch. It is silenced by a comment, or if it is not
// `wanted`. Returns false if memory ran out.
TILESAN_API bool tilesan_report_add_unbound_axis(tilesan_report *report, const tilesan_mesh *mesh,
                                                 const char *name, const tilesan_site *site,
                                                 bool wanted);

#ifdef __cplusplus
}
#endif

#endif
