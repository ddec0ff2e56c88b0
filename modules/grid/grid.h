// The MAC grid: a box of square cells in 2D or 3D, and the fields that lie on it.
//
// A field's samples are a float32 tensor [component, grid.size]. All components share one layout, in which a
// cell and its low faces have the same index, and a layer of ghosts surrounds the cells:
//
//        x = -1    0    1   ...  n-1    n
//           +----+----+----+---+----+----+---------+
//           |ghost|      cells      |ghost| padding |   rows start on 64 bytes, at x = 0
//           +----+----+----+---+----+----+---------+
//                ^ the low side     ^ the high side: its faces are stored at x = n
//
// Rows follow each other along y, and in 3D planes along z, each with a ghost at either end. Every stage
// takes and returns fields whose ghosts follow from the sides, whose faces on a closed side are zero, and
// whose padding is zero. So no stencil tests for a boundary, and sums and multiples of samples are fields
// too.
#pragma once

#include "core/tensor.h"

typedef enum {
  NEAP_SLIP, // nothing crosses it, and it does not drag
  NEAP_OPEN, // the pressure on it is zero, and what flows in carries no scalar
  NEAP_SIDE_COUNT
} NeapSide;

enum { NEAP_MAX_CELLS_PER_AXIS = 65536 };

// The floats in the widest vector. Rows are padded to a multiple of this.
enum { NEAP_ROW_ALIGNMENT = 16 };

typedef struct {
  int dim;
  int cells[3];         // along x, y and z; 1 along z in 2D
  NeapSide sides[3][2]; // by axis, low then high
  double dx;            // the side of a cell, in metres
  int64_t stride[3];    // from a sample to the next along each axis
  int64_t origin;       // the index of the first cell
  int64_t size;         // floats in a component
} NeapGrid;

// Completes a grid whose dim, cells, sides and dx are set. Refuses one that a simulation has no memory for.
bool neap_grid_init(NeapGrid *grid);

// A row's cells, rounded up to whole vectors.
static inline int neap_row_width(const NeapGrid *grid) {
  return (grid->cells[0] + NEAP_ROW_ALIGNMENT - 1) / NEAP_ROW_ALIGNMENT * NEAP_ROW_ALIGNMENT;
}

typedef enum { NEAP_CELL_SCALAR, NEAP_CELL_VECTOR, NEAP_FACE_VECTOR, NEAP_FIELD_KIND_COUNT } NeapFieldKind;

// A view, which owns nothing. A stage's result is samples of the same grid and kind as its first field.
typedef struct {
  const NeapGrid *grid;
  NeapFieldKind kind;
  const NeapTensor *samples;
} NeapField;

static inline int neap_components(const NeapGrid *grid, NeapFieldKind kind) {
  return kind == NEAP_CELL_SCALAR ? 1 : grid->dim;
}

// The first cell of one component of a field's samples.
static inline float *neap_component(const NeapGrid *grid, const NeapTensor *samples, int component) {
  return samples->floats + component * grid->size + grid->origin;
}

// Uninitialised samples.
bool neap_field_empty(NeapTensor *out, const NeapGrid *grid, NeapFieldKind kind);

// Fails, in the name of the operation, unless the samples fit the field's grid and kind, and that grid has
// the cells of `grid`.
bool neap_field_check(const char *operation, NeapField field, const NeapGrid *grid);

// The largest magnitude of any component of a field. NaN if any is.
double neap_field_largest(NeapField field);
