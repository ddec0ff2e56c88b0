// Triangle meshes as solids. They may have holes, overlap themselves, or face inward in whole or in part: a
// point is inside where the generalised winding number is over 1/2 in magnitude. Making them is for the main
// thread.
#pragma once

#include "geometry/geometry.h"

enum { NEAP_MAX_TRIANGLES = 50000000 };

// Reads an OBJ or STL file, as its extension says, into float64 [triangle, corner, axis]. Messages have the
// form "PATH: cause" or "PATH:LINE: cause".
bool neap_read_triangles(NeapTensor *out, const char *path);

// A solid from such triangles. If `z_up`, they are first turned about x so that their z becomes y. `name`
// starts its messages. NULL on failure, as when the triangles enclose nothing.
NeapMesh *neap_mesh_new(const char *name, const NeapTensor *triangles, bool z_up);

// The mesh of two axes that a plane at this z cuts from one of three. Fails if the plane misses it.
NeapMesh *neap_mesh_section(const char *name, const NeapMesh *mesh, double z);

void neap_mesh_free(NeapMesh *mesh);

// The mesh as a shape, which keeps it alive.
NeapGeometry *neap_geometry_mesh(const NeapMesh *mesh);
