// Devices laid out along named axes. A device's number is its place in row-major order.
#ifndef TILESAN_MESH_MESH_H
#define TILESAN_MESH_MESH_H

#include <stddef.h>
#include <stdint.h>

enum { TS_MAX_MESH_AXES = 16, TS_MAX_DEVICES = 1 << 20 };

// With no axes, it is one device.
typedef struct {
    int rank;
    const char *names[TS_MAX_MESH_AXES];
    int32_t sizes[TS_MAX_MESH_AXES];
} TsMesh;

int32_t ts_device_count(const TsMesh *mesh);
int32_t ts_coordinate(const TsMesh *mesh, int32_t device, int axis);

// The last axis of that name; -1 if there is none.
int ts_find_axis(const TsMesh *mesh, const char *name);
// The axis whose name is most like it; -1 if there are no axes.
int ts_nearest_axis(const TsMesh *mesh, const char *name);

// Several distinct axes count as one, with the first of them slowest.
int32_t ts_size_along(const TsMesh *mesh, const int *axes, size_t count);
int32_t ts_position_along(const TsMesh *mesh, int32_t device, const int *axes, size_t count);
// The device that has that position along them, and is otherwise where `device` is; -1 if the
// position is outside.
int32_t ts_moved_along(const TsMesh *mesh, int32_t device, const int *axes, size_t count,
                       int64_t position);
// Lists every device, a replica group after another: those that differ only along the axes, by
// position. Groups come in the order of their first devices.
void ts_list_groups(const TsMesh *mesh, const int *axes, size_t count, int32_t *devices);

#endif
