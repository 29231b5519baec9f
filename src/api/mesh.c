#include "api/mesh.h"

#include "mesh/padding.h"

bool ts_read_mesh(const tilesan_mesh *given, TsMesh *mesh) {
    *mesh = (TsMesh){0};
    if (!given || (given->rank && (!given->names || !given->sizes)))
        return false;
    int64_t devices = 1;
    for (size_t axis = 0; axis < given->rank; axis++) {
        int64_t size = given->sizes[axis];
        if (axis == TS_MAX_MESH_AXES || !given->names[axis] || size < 1 || size > INT32_MAX)
            return false;
        mesh->names[axis] = given->names[axis];
        mesh->sizes[axis] = (int32_t)size;
        mesh->rank++;
        if (devices <= TS_MAX_DEVICES)
            devices *= size;
    }
    return devices <= TS_MAX_DEVICES;
}

static bool read_with_axes(const tilesan_mesh *given, TsMesh *mesh, const int *axes, size_t count) {
    if (!ts_read_mesh(given, mesh) || (count && !axes))
        return false;
    bool is_taken[TS_MAX_MESH_AXES] = {0};
    for (size_t i = 0; i < count; i++) {
        if (axes[i] < 0 || axes[i] >= mesh->rank || is_taken[axes[i]])
            return false;
        is_taken[axes[i]] = true;
    }
    return true;
}

static bool has_device(const TsMesh *mesh, int64_t device) {
    return device >= 0 && device < ts_device_count(mesh);
}

int64_t tilesan_mesh_size(const tilesan_mesh *mesh) {
    TsMesh ours;
    return ts_read_mesh(mesh, &ours) ? ts_device_count(&ours) : -1;
}

int tilesan_mesh_axis(const tilesan_mesh *mesh, const char *name) {
    TsMesh ours;
    return name && ts_read_mesh(mesh, &ours) ? ts_find_axis(&ours, name) : -1;
}

int64_t tilesan_mesh_position(const tilesan_mesh *mesh, const int *axes, size_t count,
                              int64_t device) {
    TsMesh ours;
    if (!read_with_axes(mesh, &ours, axes, count) || !has_device(&ours, device))
        return -1;
    return ts_position_along(&ours, (int32_t)device, axes, count);
}

int64_t tilesan_mesh_device(const tilesan_mesh *mesh, const int *axes, size_t count,
                            int64_t position, int64_t origin) {
    TsMesh ours;
    if (!read_with_axes(mesh, &ours, axes, count) || !has_device(&ours, origin))
        return -1;
    return ts_moved_along(&ours, (int32_t)origin, axes, count, position);
}

int64_t tilesan_mesh_groups(const tilesan_mesh *mesh, const int *axes, size_t count,
                            int32_t *devices) {
    TsMesh ours;
    if (!devices || !read_with_axes(mesh, &ours, axes, count))
        return -1;
    ts_list_groups(&ours, axes, count, devices);
    return ts_size_along(&ours, axes, count);
}

int64_t tilesan_padding(int64_t size, int64_t block, int64_t begin, int64_t end) {
    return ts_padding(size, block, begin, end);
}
