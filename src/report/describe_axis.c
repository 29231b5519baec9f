#include "report/describe_axis.h"

#include "report/describe.h"

static void add_by_axis(TsText *text, const TsMesh *mesh, const int32_t *numbers) {
    ts_text_add(text, "(");
    for (int axis = 0; axis < mesh->rank; axis++)
        ts_text_add(text, "%s%s=%d", axis ? ", " : "", mesh->names[axis], numbers[axis]);
    ts_text_add(text, ")");
}

void ts_add_mesh(TsText *text, const TsMesh *mesh) {
    add_by_axis(text, mesh, mesh->sizes);
}

void ts_add_device(TsText *text, const TsMesh *mesh, int32_t device) {
    int32_t coordinates[TS_MAX_MESH_AXES] = {0};
    for (int axis = 0; axis < mesh->rank; axis++)
        coordinates[axis] = ts_coordinate(mesh, device, axis);
    ts_text_add(text, "device ");
    if (mesh->rank)
        add_by_axis(text, mesh, coordinates);
    else
        ts_text_add(text, "%d", device);
}

static void add_axis_names(TsText *text, const TsMesh *mesh) {
    for (int axis = 0; axis < mesh->rank; axis++) {
        const char *before = !axis ? "" : axis == mesh->rank - 1 ? " and " : ", ";
        ts_text_add(text, "%s`%s`", before, mesh->names[axis]);
    }
}

void ts_describe_unbound_axis(TsReport *report, const TsMesh *mesh, const char *name,
                              TsEntry *entry) {
    TsText *text = &report->draft;
    if (!mesh->rank) {
        ts_text_add(text, "unbound axis name `%s`: no mesh is in force", name);
        entry->message = ts_keep_draft(report);
        entry->detail = "no axis has a name here";
        ts_text_add(text, "call this under `jax.shard_map`, with a mesh that has an axis `%s`",
                    name);
        entry->advice = ts_keep_draft(report);
        return;
    }
    // JSON has only the message, so the nearest name is there too.
    const char *nearest = mesh->names[ts_nearest_axis(mesh, name)];
    ts_text_add(text, "unbound axis name `%s`: the mesh's %s ", name,
                mesh->rank == 1 ? "only axis is" : "axes are");
    add_axis_names(text, mesh);
    ts_text_add(text, "; did you mean `%s`?", nearest);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "the mesh here is ");
    ts_add_mesh(text, mesh);
    entry->detail = ts_keep_draft(report);
    ts_text_add(text, "use the nearest name, `%s`, or give the mesh an axis `%s`", nearest, name);
    entry->advice = ts_keep_draft(report);
}
