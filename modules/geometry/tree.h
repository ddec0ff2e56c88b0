// What a NeapGeometry is made of, for this module alone: a tree in one array, each node before its parts.
//
//   difference(union(a, b), c)   is   | difference, 5 | union, 3 | a, 1 | b, 1 | c, 1 |   with each node's
//   span
//
// A transform is no node: it goes into the placement of each leaf below it.
#pragma once

#include "geometry/primitive.h"
#include "geometry/solid.h"

typedef struct {
  int span;              // how many nodes it and its parts take; 1 for a leaf
  NeapBoolean operation; // unless it is a leaf
  Vector low, high;      // its bounds
  Primitive primitive;   // a leaf's form, unless it has a mesh
  NeapMesh *mesh;        // of which it is an owner
  Affine to_world, to_local;
  double scale;   // the least factor by which `to_world` stretches, or less
  bool stretched; // whether it stretches some ways more than others
} Node;

struct NeapGeometry {
  int dim;
  NeapTensor parameters; // see parameters.h
  // The shape before the transforms that were applied to all of it; NULL if none was. It is an owner of that.
  NeapGeometry *base;
  Affine placement; // those transforms
  Quaternion turn;  // the rotations among them
  double angle;     // in 2D, their sum
  bool has_center;
  Vector center; // of mass, once asked for
  Node nodes[];
};

static inline const Node *next_part(const Node *part) {
  return part + part->span;
}

// Whether a part's own parts can stand in its place, so that adding shapes one by one makes no deep tree.
static inline bool merges(NeapBoolean operation, const Node *part, int place) {
  return part->span > 1 && part->operation == operation && (operation != NEAP_DIFFERENCE || place == 0);
}

// What a transform does.
typedef struct {
  Affine map;
  Quaternion turn;
  double angle, scale;
  bool stretches;
} Move;

Move neap_move_of(const Recipe *recipe);

// The leaf that decides the distance at a point. `sign` becomes -1 if the distance is minus the leaf's.
const Node *neap_deciding_leaf(const NeapGeometry *geometry, Vector point, double *sign);

// The direction in which a leaf's distance grows, in its own frame.
Vector neap_leaf_normal(const Node *leaf, int dim, Vector local);

// The distance from a leaf, in its own frame.
double neap_leaf_distance(const Node *leaf, int dim, Vector local);

// The shape before the transforms that were applied to all of it.
static inline const NeapGeometry *base_of(const NeapGeometry *geometry) {
  return geometry->base ? geometry->base : geometry;
}

// That shape's centre of mass, which it remembers, and what adds to the gradient of its parameters.
Vector neap_base_center(const NeapGeometry *geometry);
void neap_base_center_adjoint(float *gradient, const NeapGeometry *geometry, Vector seed);
