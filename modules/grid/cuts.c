// Finds where solids cut the grid. Their signed distance is sampled on nodes, and taken as linear between
// them: along a face in 2D, over the four triangles around its centre in 3D, and between the centres of
// neighbouring faces. So every figure but `inside` and `walls` is continuous in a solid's pose.

#include "grid/cuts.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"

// In cells: how far distances are known, and how near a node must be for its cell to be looked at.
enum { BAND = 5, MARGIN = 2 };
static const float NEAR = 3, DEEP = -2;

// Solids swell by this many cells, so that rounding does not decide for a surface that lies along the grid.
static const float SWELL = 1e-3F;

// A thinner opening counts as shut, and a nearer surface as this far: both would spoil a solve.
static const float SLIVER = 0.01F, NEAREST = 1e-3F;

// The distance to the nearest solid, on the nodes from `low` to `high` and MARGIN more on every side.
typedef struct {
  const NeapSolids *solids;
  const NeapSolid *bodies;
  double interval;
  int low[3], high[3];
  int64_t stride[3], size;
  float *distances;
  int16_t *owners; // the nearest piece
} Survey;

static int64_t node_at(const Survey *survey, const int at[3]) {
  int64_t node = 0;
  for (int axis = 0; axis < 3; axis++) node += (at[axis] - survey->low[axis] + MARGIN) * survey->stride[axis];
  return node;
}

// The nodes within the band of a piece. False if there are none.
static bool find_nodes(int low[3], int high[3], const Survey *survey, const NeapPiece *piece) {
  const NeapGrid *grid = &survey->solids->grid;
  double least[3], most[3];
  neap_geometry_bounds(survey->bodies[piece->body].now, least, most);
  low[2] = high[2] = 0;
  for (int axis = 0; axis < grid->dim; axis++) {
    double first = fmax(floor((least[axis] + piece->shift[axis]) / grid->dx) - BAND, 0),
           last = fmin(ceil((most[axis] + piece->shift[axis]) / grid->dx) + BAND, grid->cells[axis]);
    if (!(first <= last)) return false;
    low[axis] = (int)first;
    high[axis] = (int)last;
  }
  return true;
}

static bool find_window(Survey *survey) {
  const NeapGrid *grid = &survey->solids->grid;
  bool found = false;
  for (int piece = 0; piece < survey->solids->piece_count; piece++) {
    int low[3], high[3];
    if (!find_nodes(low, high, survey, &survey->solids->pieces[piece])) continue;
    for (int axis = 0; axis < grid->dim; axis++) {
      bool wraps = neap_is_periodic(grid, axis) && (low[axis] == 0 || high[axis] == grid->cells[axis]);
      survey->low[axis] = wraps ? 0 : (int)neap_min(low[axis], found ? survey->low[axis] : low[axis]);
      survey->high[axis] = wraps ? grid->cells[axis] : (int)neap_max(high[axis], survey->high[axis]);
    }
    found = true;
  }
  survey->size = 1;
  for (int axis = 0; axis < grid->dim; axis++) {
    survey->stride[axis] = survey->size;
    survey->size *= survey->high[axis] - survey->low[axis] + 1 + 2 * MARGIN;
  }
  return found;
}

typedef struct {
  const Survey *survey;
  int piece, low[3], high[3];
} Sweep;

static void measure_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { RUN = 256 };
  const Sweep *sweep = context;
  const Survey *survey = sweep->survey;
  const NeapPiece *piece = &survey->solids->pieces[sweep->piece];
  double dx = survey->solids->grid.dx;
  int rows = sweep->high[1] - sweep->low[1] + 1;
  for (int64_t row = begin; row < end; row++) {
    int at[3] = {sweep->low[0], sweep->low[1] + (int)(row % rows), sweep->low[2] + (int)(row / rows)};
    for (; at[0] <= sweep->high[0]; at[0] += RUN) {
      int count = (int)neap_min(RUN, sweep->high[0] + 1 - at[0]);
      double first[3] = {at[0] * dx - piece->shift[0], at[1] * dx - piece->shift[1],
                         at[2] * dx - piece->shift[2]};
      float found[RUN];
      neap_geometry_distances(found, survey->bodies[piece->body].now, first, dx, count, BAND * dx);
      for (int64_t i = 0, node = node_at(survey, at); i < count; i++, node++) {
        float distance = neap_maxf((float)(found[i] / dx) - SWELL, -BAND);
        if (!(distance < survey->distances[node])) continue;
        survey->distances[node] = distance;
        survey->owners[node] = (int16_t)sweep->piece;
      }
    }
  }
}

// Nodes a period apart get the same bits, so that the faces on opposite sides agree.
static void repeat_nodes(const Survey *survey, int axis) {
  const NeapGrid *grid = &survey->solids->grid;
  int cells = grid->cells[axis], low[3] = {0}, high[3] = {0}, at[3];
  if (!neap_is_periodic(grid, axis) || survey->high[axis] - survey->low[axis] < cells) return;
  for (int other = 0; other < grid->dim; other++) {
    low[other] = other == axis ? 0 : survey->low[other] - MARGIN;
    high[other] = other == axis ? 0 : survey->high[other] + MARGIN;
  }
  NEAP_FOR_BOX(at, low, high) {
    int64_t first = node_at(survey, at), stride = survey->stride[axis];
    for (int i = -MARGIN; i <= cells + MARGIN; i = i == -1 ? cells : i + 1) {
      int64_t to = first + i * stride, from = first + (i + MARGIN * cells) % cells * stride;
      survey->distances[to] = survey->distances[from];
      survey->owners[to] = survey->owners[from];
    }
  }
}

static void measure(const Survey *survey) {
  for (int64_t node = 0; node < survey->size; node++) survey->distances[node] = BAND;
  memset(survey->owners, 0, (size_t)survey->size * sizeof *survey->owners);
  for (Sweep sweep = {.survey = survey}; sweep.piece < survey->solids->piece_count; sweep.piece++)
    if (find_nodes(sweep.low, sweep.high, survey, &survey->solids->pieces[sweep.piece]))
      neap_parallel_for((int64_t)(sweep.high[1] - sweep.low[1] + 1) * (sweep.high[2] - sweep.low[2] + 1),
                        10.0 * (sweep.high[0] - sweep.low[0] + 1), measure_rows, &sweep);
  for (int axis = 0; axis < survey->solids->grid.dim; axis++) repeat_nodes(survey, axis);
}

// The nodes around a face, from its lowest. In 2D the stride along z is 0, so its two nodes count twice.
static void corners_of(int64_t corners[4], const Survey *survey, int64_t node, int axis) {
  int64_t first = survey->stride[(axis + 1) % 3], second = survey->stride[(axis + 2) % 3];
  corners[0] = node;
  corners[1] = node + first;
  corners[2] = node + first + second;
  corners[3] = node + second;
}

static float face_distance(const Survey *survey, int64_t node, int axis) {
  int64_t corners[4];
  corners_of(corners, survey, node, axis);
  const float *d = survey->distances;
  return ((d[corners[0]] + d[corners[1]]) + (d[corners[2]] + d[corners[3]])) / 4;
}

// The fraction of a triangle in which a linear function is above zero.
static float positive_part(float a, float b, float c) {
  int positive = (a > 0) + (b > 0) + (c > 0);
  if (positive == 0 || positive == 3) return positive ? 1 : 0;
  bool odd = positive == 1; // the sign of the corner that is alone
  float lone = (a > 0) == odd ? a : (b > 0) == odd ? b : c;
  float corner = lone * lone /
                 (lone == a   ? (a - b) * (a - c)
                  : lone == b ? (b - a) * (b - c)
                              : (c - a) * (c - b));
  return odd ? corner : 1 - corner;
}

static float face_opening(const Survey *survey, int64_t node, int axis) {
  int64_t corners[4];
  corners_of(corners, survey, node, axis);
  float centre = face_distance(survey, node, axis), open = 0;
  for (int i = 0; i < 4; i++)
    open += positive_part(centre, survey->distances[corners[i]], survey->distances[corners[(i + 1) % 4]]) / 4;
  return neap_minf(neap_maxf((open - SLIVER) / (1 - 2 * SLIVER), 0), 1);
}

static int16_t face_owner(const Survey *survey, int64_t node, int axis) {
  int64_t corners[4];
  corners_of(corners, survey, node, axis);
  for (int i = 1; i < 4; i++)
    if (survey->distances[corners[i]] < survey->distances[node]) node = corners[i];
  return survey->owners[node];
}

// A piece's speed along `axis`, at a face moved by `by` cells along `toward`.
static float piece_speed(const Survey *survey, int16_t owner, const int at[3], int axis, int toward,
                         double by) {
  const NeapPiece *piece = &survey->solids->pieces[owner];
  const NeapSolid *body = &survey->bodies[piece->body];
  if (body->before == body->now && body->after == body->now) return 0;
  double point[3], velocity[3];
  for (int a = 0; a < 3; a++)
    point[a] =
        (at[a] + (a == axis ? 0 : 0.5) + (a == toward ? by : 0)) * survey->solids->grid.dx - piece->shift[a];
  neap_geometry_velocity(velocity, body->before, body->now, body->after, survey->interval, point);
  return (float)velocity[axis];
}

// Across a periodic side, a face's nearest node may belong to the copy of the body that lies a period away.
static int16_t nearest_copy(const Survey *survey, int16_t owner, const int at[3]) {
  const NeapSolids *solids = survey->solids;
  int body = solids->pieces[owner].body;
  while (owner > 0 && solids->pieces[owner - 1].body == body) owner--;
  double least = INFINITY;
  for (int16_t piece = owner; piece < solids->piece_count && solids->pieces[piece].body == body; piece++) {
    double square = 0;
    for (int a = 0; a < solids->grid.dim; a++)
      square += pow(at[a] * solids->grid.dx - solids->pieces[piece].centre[a], 2);
    if (square < least) least = square, owner = piece;
  }
  return owner;
}

static bool at_periodic_side(const NeapGrid *grid, const int at[3]) {
  for (int a = 0; a < grid->dim; a++)
    if (neap_is_periodic(grid, a) && (at[a] < MARGIN || at[a] >= grid->cells[a] - MARGIN)) return true;
  return false;
}

static int16_t owner_for(const Survey *survey, int64_t node, int axis, const int at[3]) {
  int16_t owner = face_owner(survey, node, axis);
  return at_periodic_side(&survey->solids->grid, at) ? nearest_copy(survey, owner, at) : owner;
}

static void find_walls(NeapCutFace *face, const Survey *survey, int64_t node, int axis, float distance) {
  const NeapGrid *grid = &survey->solids->grid;
  for (int side = 0; side < 2 * grid->dim; side++) {
    int toward = side / 2, step = side % 2 ? 1 : -1, next = face->at[toward] + step;
    if (!neap_is_periodic(grid, toward) && (next < 0 || next >= grid->cells[toward] + (toward == axis)))
      continue;
    int64_t neighbour = node + step * survey->stride[toward];
    float beyond = face_distance(survey, neighbour, axis);
    if (beyond > 0) continue;
    float theta = neap_maxf(distance / (distance - beyond), NEAREST);
    int16_t owner = owner_for(survey, neighbour, axis, face->at);
    face->walls |= (uint8_t)(1U << side);
    face->anchor += 1 / theta;
    face->pull += piece_speed(survey, owner, face->at, axis, toward, step * (double)theta) / theta;
  }
}

static void list_faces(NeapSolids *solids, const Survey *survey, int axis) {
  const NeapGrid *grid = &solids->grid;
  int high[3], at[3];
  for (int a = 0; a < 3; a++)
    high[a] = (int)neap_min(survey->high[a], grid->cells[a] - (a != axis || neap_is_periodic(grid, a)));
  NEAP_FOR_BOX(at, survey->low, high) {
    int64_t node = node_at(survey, at);
    if (survey->distances[node] >= NEAR) continue;
    NeapCutFace face = {.at = {at[0], at[1], at[2]}, .inside = true};
    if (survey->distances[node] > DEEP) {
      float distance = face_distance(survey, node, axis);
      face.open = face_opening(survey, node, axis);
      face.inside = distance <= 0;
      if (!face.inside) find_walls(&face, survey, node, axis, distance);
      if (face.open == 1 && !face.inside && !face.walls) continue;
    }
    face.piece = owner_for(survey, node, axis, at);
    face.speed = piece_speed(survey, face.piece, at, axis, 0, 0);
    solids->faces[axis][solids->face_counts[axis]++] = face;
  }
}

static void list_cells(NeapSolids *solids, const Survey *survey) {
  const NeapGrid *grid = &solids->grid;
  int high[3], at[3];
  for (int a = 0; a < 3; a++) high[a] = (int)neap_min(survey->high[a], grid->cells[a] - 1);
  NEAP_FOR_BOX(at, survey->low, high) {
    int64_t node = node_at(survey, at);
    if (survey->distances[node] >= NEAR) continue;
    NeapCut cut = {.index = at[0] + grid->cells[0] * (at[1] + (int64_t)grid->cells[1] * at[2])};
    float distance = (face_distance(survey, node, 0) + face_distance(survey, node + 1, 0)) / 2;
    float open = 0, coupled = 0;
    for (int side = 0; side < 2 * grid->dim && survey->distances[node] > DEEP - 2; side++) {
      int axis = side / 2, end = side % 2;
      int64_t lowest = node + end * survey->stride[axis];
      cut.open[axis][end] = survey->distances[lowest] <= DEEP  ? 0
                            : survey->distances[lowest] < NEAR ? face_opening(survey, lowest, axis)
                                                               : 1;
      open += cut.open[axis][end];
      coupled += cut.open[axis][end] * neap_face_weight(grid, axis, at[axis] + end);
    }
    if (open == (float)(2 * grid->dim) && distance >= 0.5F) continue;
    cut.fixed = coupled == 0;
    if (cut.fixed) memset(cut.open, 0, sizeof cut.open);
    solids->cell_distances[solids->cell_count] = distance;
    solids->cells[solids->cell_count++] = cut;
  }
}

static bool make_lists(NeapSolids *solids, const Survey *survey) {
  size_t most = 0;
  for (int64_t node = 0; node < survey->size; node++) most += survey->distances[node] < NEAR;
  for (int axis = 0; axis < solids->grid.dim; axis++) {
    solids->faces[axis] = neap_allocate(most * sizeof(NeapCutFace));
    if (!solids->faces[axis]) return false;
    list_faces(solids, survey, axis);
  }
  solids->cells = neap_allocate(most * sizeof *solids->cells);
  solids->cell_distances = neap_allocate(most * sizeof *solids->cell_distances);
  if (!solids->cells || !solids->cell_distances) return false;
  list_cells(solids, survey);
  return true;
}

bool neap_find_cuts(NeapSolids *solids, const NeapSolid *bodies, double interval) {
  Survey survey = {.solids = solids, .bodies = bodies, .interval = interval};
  if (!find_window(&survey)) return true;
  survey.distances = neap_allocate((size_t)survey.size * sizeof *survey.distances);
  survey.owners = neap_allocate((size_t)survey.size * sizeof *survey.owners);
  bool ok = survey.distances && survey.owners;
  if (ok) measure(&survey);
  ok = ok && make_lists(solids, &survey);
  neap_free(survey.distances);
  neap_free(survey.owners);
  return ok;
}
