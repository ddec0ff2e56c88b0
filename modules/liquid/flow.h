// A flow: the particles of a liquid on the grid of their tank, for the length of one substep. Its stages, in
// their order, are FLIP (Brackbill and Ruppel 1986; Zhu and Bridson 2005):
//
//   init         particles → the velocity on the faces, and the surface
//   accelerate   gravity and surface tension
//   project      the pressure, which is zero on the surface; then the velocity goes on into air and solids
//   correct      a shift that spreads the particles evenly
//   carry        the grid → particles, which move
//
// A cell's amount is the volume of the particles around it, each weighted by a tent that is two cells wide.
// It is 1 in the liquid and 1/2 on a flat surface. Its depth is 1 plus the cells by which its centre lies
// under the surface, from 0 in the air to 2. A particle that is out of the liquid's reach flies under
// gravity.
//
// Arrays lie as grid.h draws them, but only spans of them are set: the cells within NEAP_FLOW_REACH of one
// that is crowded with particles, and one more all round, which is zero. Only the particles of the core,
// within one cell of a crowded one, meet the grid. So the cost follows the liquid, and neither the box nor
// the spray.
#pragma once

#include "liquid/tank.h"
#include "particles/cells.h"

enum { NEAP_FLOW_REACH = 3 };

// The columns that a transfer reads or makes.
typedef struct {
  const NeapTensor *position, *velocity;
  const NeapTensor *affine; // [n, dim²] for APIC: each component's change along each axis, per cell; or NULL
} NeapParticles;

// Part of a row of cells.
typedef struct {
  int64_t at;   // of its first cell, in an array
  int index[3]; // of its first cell
  int count;
} NeapSpan;

// Zeroed, it holds nothing. Pointers are to the first cell.
typedef struct {
  const NeapTank *tank; // which outlives it
  NeapGrid grid;
  NeapCellList list;   // shares the starts of the particles' own
  NeapInterval *reach; // the cells of each row that its span has
  NeapInterval *core;  // and those that are in the core
  double share;        // of a cell's volume, that a particle has
  NeapSpan *spans;
  int64_t span_count, cell_count;
  NeapTensor storage;

  float *amount, *depth;
  float *hold;         // the depth, where there is liquid in the cell or beside it; elsewhere 0
  uint8_t *inner;      // whether the cell, and all that touch it, are in the liquid
  float *velocity[3];  // m/s
  float *coupling[3];  // 1 between liquid cells; 1 / θ where the surface is θ cells from the centre; or 0
  float *pairs[3];     // two numbers for each face: for the particles to add to, and later to read
  float *potential[2]; // scratch, and then the pressure and the correction
  float *smooth;       // the liquid's share of each cell, blurred; see neap_flow_smooth
  uint8_t *marks[2];   // scratch

  NeapTensor feed; // faces: the covered share times an inflow's speed; absent if none comes through a wall

  struct NeapPressure *pressure; // the problem that the projection posed
  double correction;             // the shift in a substep, per difference of its potential
  double speed;                  // the largest component on the liquid's faces, at the start
  double particle_speed;         // and of any particle
} NeapFlow;

// The particles are in the list's order, and each is `share` of a cell's volume. A flow is to be released
// after a failure too.
bool neap_flow_init(NeapFlow *flow, const NeapTank *tank, const NeapCellList *list, NeapParticles particles,
                    double share);
void neap_flow_release(NeapFlow *flow);

// `tension` is the surface tension over the density, in m³/s².
void neap_flow_accelerate(NeapFlow *flow, const double gravity[3], double tension, double dt);

// Lets an inflow in through the walls and solids that it backs onto. It comes before the projection.
bool neap_flow_admit(NeapFlow *flow, const NeapGeometry *shape, const double velocity[3]);

// Leaves no divergence above `tolerance` times the largest component, over dx.
bool neap_flow_project(NeapFlow *flow, double tolerance, int *iterations, double *residual);

// Takes away this share of the difference between each cell's amount and its room.
bool neap_flow_correct(NeapFlow *flow, double gain);

typedef struct {
  double dt, gravity[3];
  double flip; // the share of its own velocity that a particle keeps; with affine columns, none
} NeapCarrying;

// Gives the position, the velocity and, if there is one, the affine column. It ends the flow's stages.
bool neap_flow_carry(NeapTensor *const out[3], NeapFlow *flow, NeapParticles particles,
                     NeapCarrying carrying);

// In m³, or m² in 2D: the room of the inner cells, the amount of the others, and the particles beyond the
// core.
double neap_flow_volume(const NeapFlow *flow);

// In a frame's layout: the signed distance to the surface in metres, which is negative in the liquid and
// stops at NEAP_FLOW_REACH cells.
bool neap_flow_level_set(NeapTensor *out, const NeapFlow *flow);

// The velocity on the cells' low faces, in a frame's layout; zero away from the liquid.
bool neap_flow_velocity(NeapTensor *out, const NeapFlow *flow);

// The rows, counted from 1, of the positions that are in the box's air and out of the liquid's reach.
bool neap_flow_flying(NeapTensor *out, const NeapFlow *flow, const NeapTensor *position);
