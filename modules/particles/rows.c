#include "particles/rows.h"

#include "core/memory.h"
#include "core/tape.h"

static bool require_integers(const NeapTensor *list) {
  NEAP_REQUIRE(list->type == NEAP_INT64 && list->shape.rank == 1,
               "particles: ids and rows must be int64 vectors, not %s of shape %s",
               neap_type_name(list->type), neap_shape_text(list->shape).text);
  return true;
}

static bool require_rows(const NeapTensor *rows, int64_t count) {
  if (!require_integers(rows)) return false;
  for (int64_t i = 0; i < rows->shape.size[0]; i++)
    NEAP_REQUIRE(rows->integers[i] >= 1 && rows->integers[i] <= count,
                 "particles: there is no row %lld of %lld", (long long)rows->integers[i], (long long)count);
  return true;
}

bool neap_count_from(NeapTensor *out, int64_t first, int64_t count) {
  if (!neap_empty_as(out, NEAP_INT64, NEAP_SHAPE(count))) return false;
  for (int64_t i = 0; i < count; i++) out->integers[i] = first + i;
  return true;
}

bool neap_other_rows(NeapTensor *out, const NeapTensor *rows, int64_t count) {
  if (!require_rows(rows, count) || !neap_count_from(out, 1, count)) return false;
  for (int64_t i = 0; i < rows->shape.size[0]; i++) out->integers[rows->integers[i] - 1] = 0;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++)
    if (out->integers[i]) out->integers[kept++] = i + 1;
  neap_keep_rows(out, kept);
  return true;
}

bool neap_rows_inside(NeapTensor *out, const NeapTensor *position, const NeapGeometry *shape) {
  int dim = neap_geometry_dim(shape);
  if (!neap_require_column("particles", "position", position, -1, dim) ||
      !neap_empty_as(out, NEAP_INT64, NEAP_SHAPE(position->shape.size[0])))
    return false;
  double low[3], high[3];
  neap_geometry_bounds(shape, low, high);
  int64_t found = 0;
  for (int64_t i = 0; i < position->shape.size[0]; i++) {
    double point[3] = {0};
    bool is_near = true;
    for (int axis = 0; axis < dim; axis++) {
      point[axis] = position->floats[i * dim + axis];
      is_near &= point[axis] >= low[axis] && point[axis] <= high[axis];
    }
    float distance = 1;
    if (is_near) neap_geometry_distances(&distance, shape, point, 0, 1, 1e-6);
    if (distance < 0) out->integers[found++] = i + 1;
  }
  neap_keep_rows(out, found);
  return true;
}

// An open-addressed table of the places in `ids`, counted from 1.
typedef struct {
  const int64_t *ids;
  int32_t *slots;
  int bits;
} IdTable;

static int32_t *slot_of(const IdTable *table, int64_t id) {
  uint64_t at = (uint64_t)id * 0x9E3779B97F4A7C15U >> (64 - table->bits);
  while (table->slots[at] && table->ids[table->slots[at] - 1] != id)
    at = (at + 1) & ((1ULL << table->bits) - 1);
  return &table->slots[at];
}

bool neap_match_ids(NeapTensor *out, const NeapTensor *ids, const NeapTensor *among) {
  if (!require_integers(ids) || !require_integers(among) || !neap_zeros_as(out, NEAP_INT64, ids->shape))
    return false;
  int64_t count = ids->shape.size[0], others = among->shape.size[0];
  NEAP_REQUIRE(count <= NEAP_MAX_PARTICLES, "particles: there are at most %d", NEAP_MAX_PARTICLES);
  // Where few ids are sought among many, a sparser table saves mispredicted branches.
  IdTable table = {.ids = ids->integers, .bits = 4};
  while (1LL << table.bits < neap_max(2 * count, neap_min(64 * count, others))) table.bits++;
  table.slots = neap_allocate(sizeof *table.slots << table.bits);
  if (!table.slots) return false;
  memset(table.slots, 0, sizeof *table.slots << table.bits);
  for (int64_t i = count - 1; i >= 0; i--) *slot_of(&table, ids->integers[i]) = (int32_t)i + 1;
  for (int64_t row = others - 1; row >= 0; row--) {
    int32_t place = *slot_of(&table, among->integers[row]);
    if (place) out->integers[place - 1] = row + 1;
  }
  neap_free(table.slots);
  return true;
}

// The row after the last one of a row's cell.
static int64_t end_of_cell(const NeapCellList *list, int64_t row) {
  int64_t low = 0, high = neap_cell_number(&list->bins, 0, 0, list->bins.cells[2]);
  while (high - low > 1) *(list->starts[(low + high) / 2] > row ? &high : &low) = (low + high) / 2;
  return list->starts[high];
}

bool neap_best_in_cells(NeapTensor *out, const NeapCellList *list, const NeapTensor *rows,
                        const NeapTensor *scores) {
  if (!require_rows(rows, list->count) || !neap_empty_as(out, NEAP_INT64, rows->shape)) return false;
  NEAP_REQUIRE(scores->type == NEAP_FLOAT32 && neap_count(scores) == neap_count(rows),
               "particles: each row needs a score");
  int64_t count = 0;
  for (int64_t i = 0, end = 0; i < rows->shape.size[0]; i++)
    if (rows->integers[i] > end)
      end = end_of_cell(list, rows->integers[i] - 1), out->integers[count++] = i + 1;
    else if (scores->floats[i] > scores->floats[out->integers[count - 1] - 1])
      out->integers[count - 1] = i + 1;
  neap_keep_rows(out, count);
  return true;
}

bool neap_put_rows(NeapTensor *column, const NeapTensor *rows, const NeapTensor *values) {
  NEAP_REQUIRE(column->shape.rank >= 1, "particles: a column needs an axis");
  if (!require_rows(rows, column->shape.size[0])) return false;
  int64_t width = neap_shape_product(column->shape, 1, column->shape.rank), count = rows->shape.size[0];
  bool is_one = neap_count(values) == width;
  NEAP_REQUIRE(values->type == column->type && (is_one || neap_count(values) == count * width),
               "particles: values of shape %s do not fit %lld rows of a column of shape %s",
               neap_shape_text(values->shape).text, (long long)count, neap_shape_text(column->shape).text);
  size_t bytes = (size_t)width * neap_type_size(column->type);
  for (int64_t i = 0; i < count; i++)
    memcpy((char *)column->data + (size_t)(rows->integers[i] - 1) * bytes,
           (const char *)values->data + (is_one ? 0 : (size_t)i * bytes), bytes);
  return true;
}

bool neap_sum_groups(NeapTensor *out, const NeapTensor *column, const NeapTensor *groups, int64_t count) {
  if (!require_rows(groups, count) ||
      !neap_require_column("particles", "column", column, groups->shape.size[0], (int)column->shape.size[1]))
    return false;
  int64_t width = column->shape.size[1];
  NeapTensor sums = {0};
  bool ok = neap_zeros_as(&sums, NEAP_FLOAT64, NEAP_SHAPE(count, width));
  for (int64_t i = 0; ok && i < groups->shape.size[0]; i++)
    for (int64_t k = 0; k < width; k++)
      sums.doubles[(groups->integers[i] - 1) * width + k] += column->floats[i * width + k];
  ok = ok && neap_convert(out, &sums, NEAP_FLOAT32);
  neap_release(&sums);
  return ok && NEAP_RECORD("sum_groups", NULL, NEAP_INPUTS(column), NEAP_OUTPUTS(out));
}
