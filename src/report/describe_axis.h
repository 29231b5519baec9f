// Words for meshes: their axes, their devices, and a name that is not bound.
#ifndef TILESAN_REPORT_DESCRIBE_AXIS_H
#define TILESAN_REPORT_DESCRIBE_AXIS_H

#include "mesh/mesh.h"
#include "report/report.h"

// Gives the entry its message, detail and advice.
void ts_describe_unbound_axis(TsReport *report, const TsMesh *mesh, const char *name,
                              TsEntry *entry);

// As in "(x=2, y=4)".
void ts_add_mesh(TsText *text, const TsMesh *mesh);
// As in "device (x=0, y=1)"; "device 0" if there are no axes.
void ts_add_device(TsText *text, const TsMesh *mesh, int32_t device);

#endif
