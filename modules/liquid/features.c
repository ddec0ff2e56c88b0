// All the points of a stencil lie alike in their cells. So one block of 4 × 4 × 4 samples, interpolated along
// each axis in turn, serves them all.

#include "liquid/features.h"

#include "core/random.h"
#include "liquid/spans.h"
#include "particles/rows.h"

static int64_t choose_rows(int64_t *rows, const NeapFlow *flow, NeapSurvey survey) {
  const NeapGrid *grid = &flow->grid;
  uint64_t below = (uint64_t)(neap_minf(neap_maxf((float)survey.chance, 0), 1) * 0x1p32F);
  int64_t count = 0;
  for (const NeapSpan *span = flow->spans; span < flow->spans + flow->span_count; span++) {
    const int *index = span->index;
    const int32_t *starts =
        flow->list.starts + neap_cell_number(&flow->list.bins, index[0], index[1], index[2]);
    for (int x = 0; x < span->count && starts[x] < starts[span->count]; x++)
      for (int64_t i = starts[x]; !flow->inner[span->at + x] && i < starts[x + 1]; i++) {
        if (neap_hash(survey.key, (uint64_t)survey.id->integers[i]) >> 32 >= below) continue;
        float place[3];
        int cell[3];
        neap_locate(place, cell, grid, survey.position->floats + i * grid->dim);
        if (neap_is_in_core(flow, cell) && neap_sample(grid, flow->hold, -1, place) >= NEAP_HELD_FROM)
          rows[count++] = i + 1;
      }
  }
  return count;
}

// One channel of a stencil, as lines along x: that of the faces across `axis`, or with -1 that of the cells.
NEAP_INLINE void sample_stencil(NeapQuad lines[9], const NeapGrid *grid, const float *values, int axis,
                                const float place[3], int dim) {
  int64_t offsets[3][4] = {0};
  float share[3] = {0};
  for (int i = 0; i < dim; i++) {
    float from = place[i] + (i == axis ? 1 : 0.5F);
    share[i] = from - (float)(int)from;
    for (int k = 0; k < 4; k++)
      offsets[i][k] =
          neap_min(neap_max((int)from - 2 + k, 0), grid->cells[i] - (i != axis)) * grid->stride[i];
  }
  const int64_t *x = offsets[0];
  NeapQuad block[4][4];
  for (int z = 0; z < (dim == 3 ? 4 : 1); z++) {
    for (int y = 0; y < 4; y++) {
      const float *row = values + offsets[2][z] + offsets[1][y];
      block[z][y] = x[3] - x[0] == 3 ? neap_load_quad(row + x[0])
                                     : (NeapQuad){row[x[0]], row[x[1]], row[x[2]], row[x[3]]};
    }
    for (int y = 0; y < 3; y++) block[z][y] += share[1] * (block[z][y + 1] - block[z][y]);
  }
  for (int z = 0; z < (dim == 3 ? 3 : 1); z++)
    for (int y = 0; y < 3; y++) {
      NeapQuad line = dim == 3 ? block[z][y] + share[2] * (block[z + 1][y] - block[z][y]) : block[z][y];
      lines[3 * z + y] = line + share[0] * ((NeapQuad){line[1], line[2], line[3], line[3]} - line);
    }
}

typedef struct {
  NeapFindings out;
  const NeapFlow *flow;
  NeapSurvey survey;
} Describing;

NEAP_INLINE void describe_in(const Describing *describing, int64_t i, int dim) {
  const NeapFlow *flow = describing->flow;
  const NeapFindings *out = &describing->out;
  int points = dim == 3 ? 27 : 9, cell[3];
  float place[3], *features = out->features->floats + i * points * (dim + 1);
  neap_locate(place, cell, &flow->grid,
              describing->survey.position->floats + (out->rows->integers[i] - 1) * dim);
#pragma GCC unroll 4
  for (int channel = 0; channel <= dim; channel++) {
    NeapQuad lines[9];
    sample_stencil(lines, &flow->grid, channel < dim ? flow->velocity[channel] : flow->depth,
                   channel < dim ? channel : -1, place, dim);
    float own = lines[points / 6][1];
    if (channel < dim) out->velocity->floats[i * dim + channel] = own;
    for (int line = 0; line < points / 3; line++) {
      NeapQuad values = channel < dim ? lines[line] - own : 1 - lines[line];
      for (int x = 0; x < 3; x++) features[(3 * line + x) * (dim + 1) + channel] = values[x];
    }
  }
  if (out->curvature) out->curvature->floats[i] = neap_curvature_at(flow, neap_index_of(&flow->grid, cell));
}

static void describe(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Describing *describing = context;
  for (int64_t i = begin; i < end; i++)
    describing->flow->grid.dim == 2 ? describe_in(describing, i, 2) : describe_in(describing, i, 3);
}

bool neap_flow_survey(NeapFindings out, const NeapFlow *flow, NeapSurvey survey) {
  int dim = flow->grid.dim;
  NEAP_REQUIRE(survey.id->type == NEAP_INT64 && neap_count(survey.id) == flow->list.count,
               "survey: each particle needs an id, as int64");
  if (!neap_require_column("survey", "position", survey.position, flow->list.count, dim) ||
      !neap_empty_as(out.rows, NEAP_INT64, NEAP_SHAPE(flow->list.count)))
    return false;
  int64_t count = choose_rows(out.rows->integers, flow, survey);
  neap_keep_rows(out.rows, count);
  if (!neap_empty(out.features, NEAP_SHAPE(count, dim == 3 ? 108 : 27)) ||
      !neap_empty(out.velocity, NEAP_SHAPE(count, dim)) ||
      (out.curvature && !neap_empty(out.curvature, NEAP_SHAPE(count))))
    return false;
  if (out.curvature) neap_flow_smooth(flow);
  neap_parallel_for(count, 200, describe, &(Describing){out, flow, survey});
  return true;
}
