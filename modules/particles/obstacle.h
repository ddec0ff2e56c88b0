// An obstacle: a solid as particles feel it. This file is both C11 and OpenCL C 1.2.
//
// The solid's signed distance is sampled at the nodes of a lattice in its own frame, with the normal, so that
// each node knows a tangent plane. Between nodes whose planes agree, the distance is exact for a quadratic.
// Where they disagree there is an edge or a thin plate, and the planes are intersected instead of blended.
//
// Only bricks of cells near the surface have nodes. A table holds a number for each brick:
//
//   0        far outside
//   n > 0    its 5 × 5 (× 5) nodes start at node n - 1
//   n < 0    deep inside: node -n - 1, at its centre, stands for all of it
#ifndef NEAP_OBSTACLE_H
#define NEAP_OBSTACLE_H

#if defined __OPENCL_VERSION__ || defined __OPENCL_C_VERSION__
#define NEAP_OBSTACLE_SQRT sqrt
#ifndef NEAP_GLOBAL
#define NEAP_GLOBAL __global
#endif
#else
#include <math.h>
#include <stdbool.h>
#define NEAP_OBSTACLE_SQRT sqrtf
#ifndef NEAP_GLOBAL
#define NEAP_GLOBAL
#endif
#endif

// A node is a distance and a normal, and for a solid that deforms a velocity too.
enum { NEAP_BRICK = 4, NEAP_RIGID_NODE = 4, NEAP_DEFORMING_NODE = 7 };

typedef struct {
  float low[3], high[3];          // it is felt only in here
  float rotation[9], position[3]; // a point p of its own frame is at rotation p + position; by rows
  float velocity[3], spin[3];     // of `position`, and about it
  float own_low[3], own_high[3];  // the part of it that matters, in its own frame
  float cell, band;               // between nodes; how far outside it is felt
  int dim, first[3], bricks[3];   // the bricks that the table lists, along x first
  int table, nodes, node_size;    // in floats of the samples
} NeapObstacle;

typedef struct {
  float distance;    // negative inside
  float normal[3];   // out of the solid
  float velocity[3]; // of the solid
} NeapTouch;

// Where nodes lie, in cells. Round numbers would put them on the edges and in the middle of round shapes,
// where there is no normal.
static inline float neap_node_shift(int dim, int axis) {
  return axis == 0 ? 0.3183F : axis == 1 ? 0.4342F : dim == 3 ? 0.5772F : 0;
}

static inline float neap_dot3(const float a[3], const float b[3]) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void neap_cross3(float out[3], const float a[3], const float b[3]) {
  for (int i = 0; i < 3; i++) out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

// Turns a vector by an angle vector, to seventh order in the angle.
static inline void neap_turn3(float vector[3], const float angle[3], float sign) {
  float square = neap_dot3(angle, angle), tangent = sign * (0.5F + square * (1.0F / 24 + square / 240));
  float once[3], twice[3], scale = 2 * tangent / (1 + tangent * tangent * square);
  neap_cross3(once, angle, vector);
  neap_cross3(twice, angle, once);
  for (int i = 0; i < 3; i++) vector[i] += scale * (once[i] + tangent * twice[i]);
}

// What a node says about a point at `away` from it.
typedef struct {
  NeapTouch node;
  float away[3], plane, weight;
} NeapWitness;

static inline void neap_ask_node(NeapWitness *witness, NEAP_GLOBAL const float *node, int node_size) {
  witness->node.distance = node[0];
  for (int i = 0; i < 3; i++) {
    witness->node.normal[i] = node[1 + i];
    witness->node.velocity[i] = node_size == NEAP_DEFORMING_NODE ? node[4 + i] : 0;
  }
  witness->plane = node[0] + neap_dot3(witness->node.normal, witness->away);
}

// The witness whose plane bounds the solid here: the furthest of a convex edge's, the nearest of a concave's.
static inline int neap_chief_witness(const NeapWitness *witnesses, int count) {
  int chief = 0;
  for (int i = 1; i < count; i++) chief = witnesses[i].weight > witnesses[chief].weight ? i : chief;
  for (int i = 0; i < count; i++) {
    const NeapWitness *a = witnesses + chief, *b = witnesses + i;
    if (neap_dot3(a->node.normal, b->node.normal) > 0.8F) continue;
    float bulge = 0;
    for (int j = 0; j < 3; j++) bulge += (b->node.normal[j] - a->node.normal[j]) * (a->away[j] - b->away[j]);
    if ((bulge > 0) == (b->plane > a->plane)) chief = i;
  }
  return chief;
}

// Blends the witnesses that agree with the chief, integrating the normal from each by the trapezoid rule.
static inline void neap_blend_witnesses(NeapTouch *out, const NeapWitness *witnesses, int count) {
  const NeapWitness *chief = witnesses + neap_chief_witness(witnesses, count);
  NeapTouch sum = {0, {0, 0, 0}, {0, 0, 0}};
  float total = 0, away[3] = {0, 0, 0};
  for (int i = 0; i < count; i++) {
    const NeapWitness *witness = witnesses + i;
    float agreement = 5 * (neap_dot3(witness->node.normal, chief->node.normal) - 0.72F);
    float weight = (witness->weight + 1e-7F) * (agreement < 0 ? 0 : agreement > 1 ? 1 : agreement);
    total += weight;
    sum.distance += weight * (witness->node.distance + witness->plane);
    for (int j = 0; j < 3; j++) {
      sum.normal[j] += weight * witness->node.normal[j];
      sum.velocity[j] += weight * witness->node.velocity[j];
      away[j] += weight * witness->away[j];
    }
  }
  float per_length = 1 / NEAP_OBSTACLE_SQRT(neap_dot3(sum.normal, sum.normal));
  for (int j = 0; j < 3; j++) {
    out->normal[j] = sum.normal[j] * per_length;
    out->velocity[j] = sum.velocity[j] / total;
  }
  out->distance = (sum.distance + neap_dot3(out->normal, away)) / (2 * total);
}

// At a point of the obstacle's own frame, and in that frame.
static inline bool neap_read_field(NEAP_GLOBAL const NeapObstacle *obstacle, NEAP_GLOBAL const float *samples,
                                   const float point[3], NeapTouch *out) {
  int dim = obstacle->dim, size = obstacle->node_size, brick = 0, within[3] = {0, 0, 0};
  float cell = obstacle->cell, share[3] = {0, 0, 0};
  for (int axis = dim - 1; axis >= 0; axis--) {
    float place = point[axis] / cell - neap_node_shift(dim, axis);
    int first = obstacle->first[axis] * NEAP_BRICK, end = first + obstacle->bricks[axis] * NEAP_BRICK;
    if (!(place >= (float)first && place < (float)end)) return false;
    int below = (int)place - (place < (float)(int)place);
    share[axis] = place - (float)below;
    within[axis] = (below - first) % NEAP_BRICK;
    brick = brick * obstacle->bricks[axis] + (below - first) / NEAP_BRICK;
  }
  int entry = (int)samples[obstacle->table + brick], count = entry < 0 ? 1 : 1 << dim;
  if (entry == 0) return false;
  NeapWitness witnesses[8];
  for (int corner = 0; corner < count; corner++) {
    int node = 0;
    witnesses[corner].weight = 1, witnesses[corner].away[2] = 0;
    for (int axis = dim - 1; axis >= 0; axis--) {
      int step = entry < 0 ? NEAP_BRICK / 2 - within[axis] : corner >> axis & 1;
      node = node * (NEAP_BRICK + 1) + within[axis] + step;
      witnesses[corner].away[axis] = (share[axis] - (float)step) * cell;
      witnesses[corner].weight *= step ? share[axis] : 1 - share[axis];
    }
    node = entry < 0 ? -entry - 1 : entry - 1 + node;
    neap_ask_node(witnesses + corner, samples + (obstacle->nodes + node * size), size);
    // No distance changes faster than the place does.
    float beyond = witnesses[corner].node.distance - obstacle->band;
    if (size == NEAP_RIGID_NODE && beyond > 0 &&
        beyond * beyond > neap_dot3(witnesses[corner].away, witnesses[corner].away))
      return false;
  }
  neap_blend_witnesses(out, witnesses, count);
  return true;
}

// How a point stands to an obstacle that has moved on for `ahead` seconds. False, with `out` undefined, if
// the point is further outside than the band. In 2D, z is 0.
static inline bool neap_touch(NEAP_GLOBAL const NeapObstacle *obstacle, NEAP_GLOBAL const float *samples,
                              const float point[3], float ahead, NeapTouch *out) {
  float arm[3], spin[3], angle[3], swing[3], own[3];
  for (int i = 0; i < 3; i++) {
    if (!(point[i] >= obstacle->low[i] && point[i] <= obstacle->high[i])) return false;
    arm[i] = point[i] - obstacle->position[i] - ahead * obstacle->velocity[i];
    spin[i] = obstacle->spin[i], angle[i] = ahead * spin[i];
  }
  neap_cross3(swing, spin, arm);
  bool turns = neap_dot3(angle, angle) > 0;
  if (turns) neap_turn3(arm, angle, -1);
  NEAP_GLOBAL const float *rows = obstacle->rotation;
  for (int i = 0; i < 3; i++) own[i] = rows[i] * arm[0] + rows[3 + i] * arm[1] + rows[6 + i] * arm[2];
  NeapTouch found;
  if (!neap_read_field(obstacle, samples, own, &found)) return false;
  out->distance = found.distance - ahead * neap_dot3(found.normal, found.velocity);
  for (int i = 0; i < 3; i++, rows += 3) {
    out->normal[i] = rows[0] * found.normal[0] + rows[1] * found.normal[1] + rows[2] * found.normal[2];
    out->velocity[i] = found.velocity[i] + obstacle->velocity[i] + swing[i];
  }
  if (turns) neap_turn3(out->normal, angle, 1);
  return out->distance < obstacle->band;
}

#endif
