// Inside the module: solids as lists of the faces and cells that they touch, in the order of memory. The
// stages run their kernels over the whole grid as if it were empty, and then go through these.
//
// All that a stage knows of a face is its distance from the solids, in cells, and how the two nearest
// share it. The surface is spread over one cell, as in the boundary data immersion method (Weymouth and Yue
// 2011), so that nothing jumps as it crosses the grid.
#pragma once

#include "core/tape.h"
#include "grid/lattice.h"
#include "grid/solids.h"

// A body, or its copy beyond periodic sides.
typedef struct {
  int body;
  double shift[3];
} NeapPiece;

typedef struct {
  int at[3];
  int16_t pieces[2]; // the nearest, and the next if that has a share, or -1
  int16_t beside[2]; // the nearest to each of the faces that lowered its distance, or -1
  float gap;         // how much further the next piece is
  int8_t steps[2];   // to those along its normal, or 0
  bool is_deep[2];   // whether each piece's distance is past what is measured
} NeapCutFace;

// A cell that is cut, and not closed off.
typedef struct {
  int64_t offset;   // from the first cell
  int32_t cut;      // among the cells
  float opening;    // the mean of its faces'
  int32_t faces[6]; // by axis, low then high; -1 for one that is not listed
} NeapRim;

struct NeapSolids {
  NeapGrid grid;
  NeapSolver solver;
  int body_count, piece_count;
  NeapSolid *bodies;
  double interval;
  NeapPiece *pieces;
  NeapCutFace *faces;
  int32_t starts[4];            // of the faces along each axis; the rest are their count
  NeapTensor distances, shares; // by face, and on the tape. The share is the nearest piece's.
  float *openings;              // by face
  NeapCut *cells;
  NeapRim *rims;
  int64_t cell_count, rim_count;
  bool is_resolved;
  NeapPoisson *pressure; // made when it is first asked for
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares the first two.
#define NEAP_FOR_FACES(axis, face, solids)                                                                   \
  for (int axis = 0; (axis) < (solids)->grid.dim; (axis)++)                                                  \
    for (int32_t face = (solids)->starts[axis]; (face) < (solids)->starts[(axis) + 1]; (face)++)
// NOLINTEND(bugprone-macro-parentheses)

static inline NeapShape neap_by_face(const NeapSolids *solids) {
  return NEAP_SHAPE(solids->starts[3]);
}

// Where a face is in a velocity's samples.
static inline int64_t neap_face_index(const NeapSolids *solids, int axis, int32_t face) {
  return axis * solids->grid.size + solids->grid.origin + neap_offset(&solids->grid, solids->faces[face].at);
}

// As neap_face_weight.
static inline float neap_cut_weight(const NeapSolids *solids, int axis, int32_t face) {
  return neap_face_weight(&solids->grid, axis, solids->faces[face].at[axis]);
}

// Where a face, moved `by` cells along its normal, is for a piece's shape.
static inline void neap_face_point(double point[3], const NeapSolids *solids, int axis, int32_t face,
                                   int piece, int by) {
  for (int a = 0; a < 3; a++)
    point[a] = (solids->faces[face].at[a] + (a == axis ? by : 0.5)) * solids->grid.dx -
               solids->pieces[piece].shift[a];
}

static inline void neap_cut_cell(int at[3], const NeapGrid *grid, const NeapCut *cut) {
  int64_t row = cut->index / grid->cells[0];
  at[0] = (int)(cut->index % grid->cells[0]);
  at[1] = (int)(row % grid->cells[1]);
  at[2] = (int)(row / grid->cells[1]);
}

// A function's value, and its derivative.
typedef struct {
  float value, slope;
} NeapSloped;

// Rises smoothly from 0 to 1 between two places.
static inline NeapSloped neap_smooth_step(float x, float from, float to) {
  float t = (x - from) / (to - from);
  if (t <= 0 || t >= 1) return (NeapSloped){t > 0, 0};
  return (NeapSloped){t * t * (3 - 2 * t), 6 * t * (1 - t) / (to - from)};
}

// The fraction of a face that is open. A sliver would spoil a solve, and counts as shut.
static inline NeapSloped neap_opening(float distance) {
  NeapSloped open = neap_smooth_step(distance, -0.5F, 0.5F);
  return open.value < 1e-4F ? (NeapSloped){0, 0} : open;
}

// cuts.c: fills the lists, given the grid, the bodies and the pieces.
bool neap_find_cuts(NeapSolids *solids);

// solids.c

const NeapPoisson *neap_solids_pressure(const NeapSolids *solids);

// Fails, in the name of the operation, unless the tensor is NULL or by face.
bool neap_require_by_face(const char *operation, const NeapTensor *values, const NeapSolids *solids);

// Fills the sides of a velocity as those of `like` are, but for the listed faces on them.
bool neap_fill_around_cuts(const NeapTensor *velocity, const NeapTensor *like, const NeapSolids *solids);

// The transpose, as neap_fold_seed is.
bool neap_fold_around_cuts(NeapTensor *out, const NeapTensor *seed, const NeapTensor *like,
                           const NeapSolids *solids);

// rims.c: the flow out of cut cells that the solids' motion accounts for. With w̄ the mean opening of a cell,
//
//   B speeds = Σ over its faces of ± (w̄ - w) × speed
//
// That is the outflow of (1 - w) × speed, less the part that is the solids' own divergence, as at a joint,
// which would otherwise have to pass through however small an opening. Its transpose is the pressure's push.
//
// This adds the derivatives of factor × cells · B speeds to those of the results that are not NULL. Cells are
// given by their first. If `is_whole`, w is taken as 1 beside w̄, which leaves that part alone.
typedef struct {
  const float *cells, *speeds;
  float *by_cells, *by_speeds, *by_distances;
  float factor;
  bool is_whole;
} NeapRimForm;

void neap_rim_form(const NeapSolids *solids, NeapRimForm form);
