// What a NeapMesh is made of, for this module alone. It lives in a frame of its own, within 1 of the origin.
#pragma once

#include "geometry/bvh.h"
#include "geometry/mesh.h"

struct NeapMesh {
  int dim;
  Vector origin; // of its frame, in the file's
  double unit;
  Bvh faces; // as they came, turned to agree with their neighbours
  Bvh caps;  // fans that close the holes in those
  int64_t cap_count;
  Bvh surface;      // the parts of the faces that have the inside on one side alone; in 2D, segments at z = 0
  Triangle *pieces; // the same parts as a list, in 3D
  int64_t piece_count;
  bool has_center;
  Vector center;   // of mass, if the mesh is closed
  NeapMesh *whole; // for a section: the mesh that it is cut from, and is an owner of
  double height;   // and the plane's z
};

// A list that grows, in a block of core/memory.h. Zeroed, it is empty.
typedef struct {
  void *items;
  int64_t count, capacity;
} List;

// Room for one more item, or NULL.
void *neap_list_add(List *list, size_t size);

// Turns triangles to agree with their neighbours, each patch the way that most of its area faced. Then lists
// the triangles that would close what holes are left.
bool neap_mend_triangles(Triangle *triangles, int64_t count, List *caps);

// Fills in the pieces and the centre of mass, from the faces and the caps.
bool neap_find_surface(NeapMesh *mesh, const Triangle *triangles, int64_t count);

// What a face with this unit normal adds to the surface at a point: 0 unless the inside is on one side of it
// alone, and negative if the body is inside out. Faces that lie on each other share a weight of 1.
float neap_face_weight(const NeapMesh *mesh, Vector point, Vector normal);

// The winding number at each point of a row.
void neap_mesh_windings(float *windings, const NeapMesh *mesh, const BvhRow *row);

// As neap_geometry_distances, in the mesh's frame and along any step.
void neap_mesh_distances(float *distances, const NeapMesh *mesh, Vector first, Vector step, int count,
                         double band);
