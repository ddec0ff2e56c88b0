// Inside the module: solids as lists of the faces and cells that they touch, in the order of memory. The
// stages run their kernels over the whole grid as if it were empty, and then go through these.
#pragma once

#include "grid/lattice.h"
#include "grid/solids.h"

// A body, or its copy beyond periodic sides.
typedef struct {
  int body;
  double shift[3];
  double centre[3]; // shifted
} NeapPiece;

typedef struct {
  int at[3];
  int16_t piece;
  bool inside;   // whether its centre is in a solid
  uint8_t walls; // bit 2 × axis + end is set if a surface lies between its centre and that neighbour's
  float open;    // the fraction that is not covered
  float speed;   // the solid's, along the face's normal
  // Sums over those surfaces, at θ cells from the centre: of 1 / θ, and of the solid's speed there over θ.
  float anchor, pull;
} NeapCutFace;

struct NeapSolids {
  NeapGrid grid;
  int body_count, piece_count;
  NeapPiece *pieces;
  NeapBulk *bulks;
  NeapCutFace *faces[3];
  int64_t face_counts[3];
  NeapCut *cells;
  float *cell_distances; // of their centres, in cells
  int64_t cell_count;
  NeapPoisson *pressure;
  NeapTensor parameters; // depends on all the shapes, for the tape; absent if there are none
};

// Fills the lists, given the grid and the pieces.
bool neap_find_cuts(NeapSolids *solids, const NeapSolid *bodies, double interval);

static inline const NeapTensor *neap_solids_input(const NeapSolids *solids) {
  return solids->parameters.storage ? &solids->parameters : NULL;
}

static inline void neap_cut_cell(int at[3], const NeapGrid *grid, const NeapCut *cut) {
  int64_t row = cut->index / grid->cells[0];
  at[0] = (int)(cut->index % grid->cells[0]);
  at[1] = (int)(row % grid->cells[1]);
  at[2] = (int)(row / grid->cells[1]);
}

// Impulses add up in a float64 tensor, which stays absent if there are no bodies.
bool neap_ledger_open(NeapTensor *ledger, const NeapSolids *solids);

// Enters a change that a solid made to the velocity of one of its faces.
void neap_ledger_enter(const NeapTensor *ledger, const NeapSolids *solids, int axis, const NeapCutFace *face,
                       double change);

// Makes the impulse, and releases the ledger. It passes a failure on.
bool neap_ledger_close(NeapTensor *impulse, NeapTensor *ledger, bool ok);
