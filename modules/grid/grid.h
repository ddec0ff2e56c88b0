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
// takes and returns fields whose ghosts follow from the sides and whose padding is zero, so no stencil tests
// for a boundary.
//
// A velocity carries what its closed sides prescribe: the normal component on their faces, and the others as
// the mean of a ghost and the sample beside it. Stages hand these values on from their first field, and
// neap_impose sets them. So sums and multiples of samples are fields too.
#pragma once

#include "core/tensor.h"

typedef enum {
  NEAP_SLIP,     // nothing crosses it, and it does not drag
  NEAP_OPEN,     // the pressure on it is zero, and what flows in carries no scalar
  NEAP_WALL,     // the fluid sticks to it
  NEAP_INFLOW,   // the velocity on it is prescribed, and what flows in carries no scalar
  NEAP_PERIODIC, // it is the opposite side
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

static inline bool neap_is_periodic(const NeapGrid *grid, int axis) {
  return grid->sides[axis][0] == NEAP_PERIODIC;
}

typedef enum {
  NEAP_CELL_SCALAR,
  NEAP_CELL_VECTOR,
  NEAP_FACE_VECTOR, // each component on the faces normal to it
  NEAP_EDGE_VECTOR, // each component on the edges along it; in 2D only the z component, on nodes
  NEAP_FLOW_MAP,    // see flow_map.h
  NEAP_FIELD_KIND_COUNT
} NeapFieldKind;

// A view, which owns nothing. A stage's result is samples of the same grid and kind as its first field.
typedef struct {
  const NeapGrid *grid;
  NeapFieldKind kind;
  const NeapTensor *samples;
} NeapField;

static inline int neap_components(const NeapGrid *grid, NeapFieldKind kind) {
  return kind == NEAP_CELL_SCALAR || (kind == NEAP_EDGE_VECTOR && grid->dim == 2) ? 1 : grid->dim;
}

// The first cell of one component of a field's samples.
static inline float *neap_component(const NeapGrid *grid, const NeapTensor *samples, int component) {
  return samples->floats + component * grid->size + grid->origin;
}

// Uninitialised samples.
bool neap_field_empty(NeapTensor *out, const NeapGrid *grid, NeapFieldKind kind);

// A copy of the samples that has no other owner, and is a constant to the tape.
bool neap_field_copy(NeapTensor *out, NeapField field);

// Fails, in the name of the operation, unless the samples fit the field's grid and kind, and that grid has
// the cells of `grid`.
bool neap_field_check(const char *operation, NeapField field, const NeapGrid *grid);

// The same, and the field must be of this kind and have the sides of `grid`.
bool neap_field_expect(const char *operation, NeapField field, const NeapGrid *grid, NeapFieldKind kind);

// The largest magnitude of one component of a field, ghosts apart. NaN if any sample is.
double neap_field_largest(NeapField field, int component);
