#include "mesh/mesh.h"

#include <string.h>

int32_t ts_device_count(const TsMesh *mesh) {
    int32_t count = 1;
    for (int axis = 0; axis < mesh->rank; axis++)
        count *= mesh->sizes[axis];
    return count;
}

int ts_find_axis(const TsMesh *mesh, const char *name) {
    int axis = mesh->rank - 1;
    while (axis >= 0 && strcmp(mesh->names[axis], name) != 0)
        axis--;
    return axis;
}

static int32_t stride_of(const TsMesh *mesh, int axis) {
    int32_t stride = 1;
    while (++axis < mesh->rank)
        stride *= mesh->sizes[axis];
    return stride;
}

int32_t ts_coordinate(const TsMesh *mesh, int32_t device, int axis) {
    return device / stride_of(mesh, axis) % mesh->sizes[axis];
}

int32_t ts_size_along(const TsMesh *mesh, const int *axes, size_t count) {
    int32_t size = 1;
    for (size_t i = 0; i < count; i++)
        size *= mesh->sizes[axes[i]];
    return size;
}

int32_t ts_position_along(const TsMesh *mesh, int32_t device, const int *axes, size_t count) {
    int32_t position = 0;
    for (size_t i = 0; i < count; i++)
        position = position * mesh->sizes[axes[i]] + ts_coordinate(mesh, device, axes[i]);
    return position;
}

int32_t ts_moved_along(const TsMesh *mesh, int32_t device, const int *axes, size_t count,
                       int64_t position) {
    if (position < 0 || position >= ts_size_along(mesh, axes, count))
        return -1;
    for (size_t i = count; i--; position /= mesh->sizes[axes[i]]) {
        int32_t coordinate = (int32_t)(position % mesh->sizes[axes[i]]);
        device += (coordinate - ts_coordinate(mesh, device, axes[i])) * stride_of(mesh, axes[i]);
    }
    return device;
}

void ts_list_groups(const TsMesh *mesh, const int *axes, size_t count, int32_t *devices) {
    int32_t device_count = ts_device_count(mesh), size = ts_size_along(mesh, axes, count);
    for (int32_t first = 0; first < device_count; first++)
        if (ts_position_along(mesh, first, axes, count) == 0)
            for (int32_t position = 0; position < size; position++)
                *devices++ = ts_moved_along(mesh, first, axes, count, position);
}
