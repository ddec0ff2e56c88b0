// Finds where solids cut the grid, from their signed distances at the centres of faces.
//
// A wall that is as thin as a cell would shut none of the faces across it. So where the distance has a sharp
// valley along a face's normal, the face counts as that much deeper. Beside a corner the distance bends as
// much, but does not rise again on both sides.

#include "grid/cuts.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"

// In cells: how far distances are measured, how near a face must be to be listed, and how far apart two
// pieces may be to share one.
enum { BAND = 3, MARGIN = 2 };
static const float NEAR = 2, SHARING = 1;

// The second difference from which a distance has a valley. That of a ball stays below, from 2 cells' radius.
static const float VALLEY = 0.5F;

typedef struct {
  float distances[2];
  int16_t pieces[2];
} Nearest;

// The faces from `low` to `high`, and MARGIN more on every side.
typedef struct {
  NeapSolids *solids;
  int low[3], high[3];
  int64_t stride[3], size;
  Nearest *nearest[3];
  int32_t *numbers[3]; // in the list, or -1
} Survey;

static int64_t place_of(const Survey *survey, const int at[3]) {
  int64_t place = 0;
  for (int axis = 0; axis < 3; axis++)
    place += (at[axis] - survey->low[axis] + MARGIN) * survey->stride[axis];
  return place;
}

// The faces within the band of a piece, up to `margin` beyond the box. False if there are none.
static bool find_reach(int low[3], int high[3], const NeapSolids *solids, const NeapPiece *piece,
                       int margin) {
  const NeapGrid *grid = &solids->grid;
  double least[3], most[3];
  neap_geometry_bounds(solids->bodies[piece->body].now, least, most);
  low[2] = high[2] = 0;
  for (int axis = 0; axis < grid->dim; axis++) {
    double first = fmax(floor((least[axis] + piece->shift[axis]) / grid->dx) - BAND, -margin),
           last =
               fmin(floor((most[axis] + piece->shift[axis]) / grid->dx) + BAND, grid->cells[axis] + margin);
    if (!(first <= last)) return false;
    low[axis] = (int)first;
    high[axis] = (int)last;
  }
  return true;
}

static bool find_window(Survey *survey) {
  const NeapSolids *solids = survey->solids;
  const NeapGrid *grid = &solids->grid;
  bool found = false;
  for (int piece = 0; piece < solids->piece_count; piece++) {
    int low[3], high[3];
    if (!find_reach(low, high, solids, &solids->pieces[piece], 0)) continue;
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
  int axis, piece, low[3], high[3];
} Sweep;

static void offer(Nearest *nearest, float distance, int piece) {
  if (!(distance < nearest->distances[1])) return;
  int rank = distance >= nearest->distances[0];
  nearest->distances[1] = nearest->distances[0];
  nearest->pieces[1] = nearest->pieces[0];
  nearest->distances[rank] = distance;
  nearest->pieces[rank] = (int16_t)piece;
}

static void measure_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { RUN = 256 };
  const Sweep *sweep = context;
  const NeapSolids *solids = sweep->survey->solids;
  const NeapPiece *piece = &solids->pieces[sweep->piece];
  double dx = solids->grid.dx;
  float per_metre = (float)(1 / dx);
  int rows = sweep->high[1] - sweep->low[1] + 1;
  for (int64_t row = begin; row < end; row++) {
    int at[3] = {sweep->low[0], sweep->low[1] + (int)(row % rows), sweep->low[2] + (int)(row / rows)};
    for (; at[0] <= sweep->high[0]; at[0] += RUN) {
      int count = (int)neap_min(RUN, sweep->high[0] + 1 - at[0]);
      double first[3];
      for (int a = 0; a < 3; a++) first[a] = (at[a] + (a == sweep->axis ? 0 : 0.5)) * dx - piece->shift[a];
      float found[RUN];
      neap_geometry_distances(found, solids->bodies[piece->body].now, first, dx, count, BAND * dx);
      Nearest *nearest = sweep->survey->nearest[sweep->axis] + place_of(sweep->survey, at);
      for (int i = 0; i < count; i++)
        offer(nearest + i, neap_maxf(found[i] * per_metre, -BAND), sweep->piece);
    }
  }
}

static void measure(const Survey *survey, int axis) {
  const NeapSolids *solids = survey->solids;
  for (int64_t i = 0; i < survey->size; i++) survey->nearest[axis][i] = (Nearest){{BAND, BAND}, {-1, -1}};
  for (Sweep sweep = {survey, axis, 0, {0}, {0}}; sweep.piece < solids->piece_count; sweep.piece++) {
    const NeapPiece *piece = &solids->pieces[sweep.piece];
    if (find_reach(sweep.low, sweep.high, solids, piece, 0) &&
        find_reach(sweep.low, sweep.high, solids, piece, MARGIN))
      neap_parallel_for((int64_t)(sweep.high[1] - sweep.low[1] + 1) * (sweep.high[2] - sweep.low[2] + 1),
                        10.0 * (sweep.high[0] - sweep.low[0] + 1), measure_rows, &sweep);
  }
}

// The last face along `axis`, or with -1 the last cell.
static void find_last(int high[3], const Survey *survey, int axis) {
  const NeapGrid *grid = &survey->solids->grid;
  for (int a = 0; a < 3; a++)
    high[a] = (int)neap_min(survey->high[a], grid->cells[a] - (a != axis || neap_is_periodic(grid, a)));
}

static void number_faces(const Survey *survey, int axis) {
  int high[3], at[3];
  int32_t count = survey->solids->starts[axis];
  memset(survey->numbers[axis], 0xFF, (size_t)survey->size * sizeof(int32_t));
  find_last(high, survey, axis);
  NEAP_FOR_BOX(at, survey->low, high) {
    int64_t place = place_of(survey, at);
    if (survey->nearest[axis][place].distances[0] < NEAR) survey->numbers[axis][place] = count++;
  }
  for (int later = axis + 1; later <= 3; later++) survey->solids->starts[later] = count;
}

// How much deeper a face counts as. Notes which other faces say so.
static float find_valley(NeapCutFace *face, const Nearest *own, int64_t stride) {
  float bend = own[-stride].distances[0] + own[stride].distances[0] - 2 * own->distances[0];
  if (bend <= VALLEY) return 0;
  int lower = own[-2 * stride].distances[0] < own[2 * stride].distances[0] ? -2 : 2;
  float rise = own[lower * stride].distances[0] - own->distances[0];
  if (rise <= VALLEY) return 0;
  for (int i = 0; i < (rise < bend ? 1 : 2); i++) {
    face->steps[i] = (int8_t)(rise < bend ? lower : 2 * i - 1);
    face->beside[i] = own[face->steps[i] * stride].pieces[0];
  }
  return neap_minf(rise, bend) - VALLEY;
}

static void list_faces(const Survey *survey, int axis) {
  NeapSolids *solids = survey->solids;
  int high[3], at[3];
  find_last(high, survey, axis);
  NEAP_FOR_BOX(at, survey->low, high) {
    int64_t place = place_of(survey, at);
    int32_t number = survey->numbers[axis][place];
    if (number < 0) continue;
    const Nearest *own = survey->nearest[axis] + place;
    NeapCutFace face = {.at = {at[0], at[1], at[2]}, .pieces = {own->pieces[0], -1}, .gap = SHARING};
    float distance = own->distances[0];
    solids->is_resolved |= distance < 0;
    if (own->distances[1] - distance < SHARING) {
      face.pieces[1] = own->pieces[1];
      face.gap = own->distances[1] - distance;
      for (int i = 0; i < 2; i++) face.is_deep[i] = own->distances[i] <= -BAND;
    }
    distance -= find_valley(&face, own, survey->stride[axis]);
    solids->faces[number] = face;
    solids->distances.floats[number] = distance;
    solids->shares.floats[number] = neap_smooth_step(face.gap, -SHARING, SHARING).value;
    solids->openings[number] = neap_opening(distance).value;
  }
}

// False if the cell is whole.
static bool find_cut(NeapCut *cut, NeapRim *rim, const Survey *survey, const int at[3]) {
  const NeapGrid *grid = &survey->solids->grid;
  int64_t place = place_of(survey, at);
  if (survey->numbers[0][place] < 0) return false;
  *cut =
      (NeapCut){.index = at[0] + grid->cells[0] * (at[1] + (int64_t)grid->cells[1] * at[2]), .fixed = true};
  *rim = (NeapRim){.offset = neap_offset(grid, at)};
  bool is_cut = false;
  for (int side = 0; side < 2 * grid->dim; side++) {
    int axis = side / 2, end = side % 2;
    bool wraps = end && at[axis] == grid->cells[axis] - 1 && neap_is_periodic(grid, axis);
    int32_t face = survey->numbers[axis][place + (wraps ? -at[axis] : end) * survey->stride[axis]];
    float open = cut->open[axis][end] = face < 0 ? 1 : survey->solids->openings[face];
    rim->faces[side] = face;
    rim->opening += open / (float)(2 * grid->dim);
    is_cut |= open < 1;
    cut->fixed &= open == 0 || neap_face_weight(grid, axis, at[axis] + end) == 0;
  }
  if (cut->fixed) memset(cut->open, 0, sizeof cut->open);
  return is_cut;
}

// Makes room for one more rim.
static bool grow_rims(NeapSolids *solids, int64_t *capacity) {
  if (solids->rim_count < *capacity) return true;
  *capacity = 2 * *capacity + 1024;
  NeapRim *more = neap_allocate((size_t)*capacity * sizeof *more);
  if (more && solids->rims) memcpy(more, solids->rims, (size_t)solids->rim_count * sizeof *more);
  neap_free(solids->rims);
  return (solids->rims = more) != NULL;
}

static bool list_cells(const Survey *survey) {
  NeapSolids *solids = survey->solids;
  solids->cells = neap_allocate(((size_t)solids->starts[1] + 1) * sizeof *solids->cells);
  if (!solids->cells) return false;
  int high[3], at[3];
  int64_t capacity = 0;
  find_last(high, survey, -1);
  NEAP_FOR_BOX(at, survey->low, high) {
    NeapRim rim;
    if (!find_cut(&solids->cells[solids->cell_count], &rim, survey, at)) continue;
    rim.cut = (int32_t)solids->cell_count++;
    if (solids->cells[rim.cut].fixed) continue;
    if (!grow_rims(solids, &capacity)) return false;
    solids->rims[solids->rim_count++] = rim;
  }
  return true;
}

static void seed_distance(const NeapBackward *pass, int axis, int32_t face, int piece, int by, float seed) {
  const NeapSolids *solids = pass->objects[0];
  int body = solids->pieces[piece].body;
  if (seed == 0 || !pass->wanted[body]) return;
  double point[3];
  neap_face_point(point, solids, axis, face, piece, by);
  neap_geometry_distance_adjoint(pass->gradients[body].floats, NULL, solids->bodies[body].now, point,
                                 seed / solids->grid.dx);
}

static bool cuts_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  if (!neap_zero_gradients(pass, 0)) return false;
  NEAP_FOR_FACES(axis, number, solids) {
    const NeapCutFace *face = &solids->faces[number];
    float seed = pass->seeds[0].floats[number],
          by_gap = pass->seeds[1].floats[number] * neap_smooth_step(face->gap, -SHARING, SHARING).slope;
    float own = seed;
    for (int i = 0; i < 2 && face->steps[i]; i++) {
      if (face->beside[i] >= 0) seed_distance(pass, axis, number, face->beside[i], face->steps[i], -seed);
      own += seed;
    }
    seed_distance(pass, axis, number, face->pieces[0], 0, own - (face->is_deep[0] ? 0 : by_gap));
    if (face->pieces[1] >= 0 && !face->is_deep[1])
      seed_distance(pass, axis, number, face->pieces[1], 0, by_gap);
  }
  return true;
}

static bool make_lists(NeapSolids *solids, const Survey *survey, int axes) {
  size_t count = (size_t)solids->starts[3];
  solids->faces = neap_allocate(count * sizeof *solids->faces);
  solids->openings = neap_allocate(count * sizeof *solids->openings);
  if (!solids->faces || !solids->openings || !neap_empty(&solids->distances, neap_by_face(solids)) ||
      !neap_empty(&solids->shares, neap_by_face(solids)))
    return false;
  for (int axis = 0; axis < axes; axis++) list_faces(survey, axis);
  return axes == 0 || list_cells(survey);
}

bool neap_find_cuts(NeapSolids *solids) {
  Survey survey = {.solids = solids};
  int axes = !find_window(&survey) ? 0 : solids->grid.dim == 3 ? 3 : 2;
  NEAP_REQUIRE(survey.size * axes <= INT32_MAX, "the solids spread over more than 2^31 faces");
  bool ok = true;
  for (int axis = 0; ok && axis < axes; axis++) {
    survey.nearest[axis] = neap_allocate((size_t)survey.size * sizeof(Nearest));
    survey.numbers[axis] = neap_allocate((size_t)survey.size * sizeof(int32_t));
    ok = survey.nearest[axis] && survey.numbers[axis];
    if (ok) measure(&survey, axis), number_faces(&survey, axis);
  }
  ok = ok && make_lists(solids, &survey, axes);
  for (int axis = 0; axis < axes; axis++) neap_free(survey.nearest[axis]), neap_free(survey.numbers[axis]);
  const NeapTensor *parameters[NEAP_MAX_SOLIDS];
  for (int body = 0; body < solids->body_count; body++)
    parameters[body] = neap_geometry_parameters(solids->bodies[body].now);
  return ok && NEAP_RECORD("solids", cuts_adjoint, .inputs = parameters, .input_count = solids->body_count,
                           NEAP_OUTPUTS(&solids->distances, &solids->shares),
                           NEAP_OBJECTS(neap_solids_free, solids));
}
