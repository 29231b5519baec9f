// From the public header's mesh to ours.
#ifndef TILESAN_API_MESH_H
#define TILESAN_API_MESH_H

#include "mesh/mesh.h"
#include "tilesan_mesh.h"

// Borrows the names. Returns whether it is valid; if not, `mesh` is still fit to be described.
bool ts_read_mesh(const tilesan_mesh *given, TsMesh *mesh);

#endif
