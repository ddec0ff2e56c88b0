// Choosing and changing some particles of a set. A list of rows is an int64 vector that counts from 1, as
// Lua's `take` reads it. Nothing here has an adjoint.
#pragma once

#include "geometry/geometry.h"
#include "particles/cells.h"

// first, first + 1, ...
bool neap_count_from(NeapTensor *out, int64_t first, int64_t count);

// The rows, up to `count`, that are not listed.
bool neap_other_rows(NeapTensor *out, const NeapTensor *rows, int64_t count);

bool neap_rows_inside(NeapTensor *out, const NeapTensor *position, const NeapGeometry *shape);

// The row of `among` that has each id, or 0. Of equal ids, only the first is found.
bool neap_match_ids(NeapTensor *out, const NeapTensor *ids, const NeapTensor *among);

// Of some rising rows of sorted particles, the one with the highest score in each cell, as places in `rows`.
bool neap_best_in_cells(NeapTensor *out, const NeapCellList *list, const NeapTensor *rows,
                        const NeapTensor *scores);

// Changes a column that has no other owner. `values` has a row for each that is listed, or one for all.
bool neap_put_rows(NeapTensor *column, const NeapTensor *rows, const NeapTensor *values);

// The sums of a float32 column's rows in each of `count` groups, which `groups` names as a list of rows does.
bool neap_sum_groups(NeapTensor *out, const NeapTensor *column, const NeapTensor *groups, int64_t count);

// Cuts a tensor that was made too long down to its first rows.
static inline void neap_keep_rows(NeapTensor *tensor, int64_t count) {
  tensor->shape.size[0] = count;
}
