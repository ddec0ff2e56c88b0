// Pictures of surfaces and particles. Lengths are in cells, from the box's low corner.
#pragma once

#include "render/picture.h"

// A closed mesh: float32 [n, 3], and int64 [m, 3] from 0, anticlockwise seen from outside. Or two NULLs.
typedef struct {
  const NeapTensor *vertices, *triangles;
} NeapTriangles;

// Balls or discs, each coloured by its tint: float32 [n, dim], [n] and [n]. Or three NULLs.
typedef struct {
  const NeapTensor *centres, *radii, *tints;
  NeapColouring colouring;
} NeapBeads;

typedef struct {
  NeapShape cells; // [z, y, x]
  NeapTriangles liquid, solid;
  NeapBeads beads;
  // With a heap (daylight.h) on a grid `fine` times finer, `liquid` is its surface. That and the beads are
  // then snow, and everything casts shadows. `cover` is the solids' share of each cell, or NULL.
  const NeapTensor *heap, *cover;
  int fine;
  double absorption; // of the liquid, per cell, in red
  NeapBearing camera, sun;
  double zoom, sunlight; // as in NeapSmokeBox
  bool turntable;
} NeapObjects;

bool neap_require_beads(const NeapBeads *beads, int dim);

bool neap_draw_objects(NeapTensor *out, const NeapObjects *objects, int width, int height);

// Over a picture that has no other owner. Lengths are in pixels, from its bottom left corner.
bool neap_draw_discs(NeapTensor *picture, const NeapBeads *discs);
