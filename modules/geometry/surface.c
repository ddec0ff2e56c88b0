// The surface of a solid is the part of its faces that has the inside on one side alone. Where bodies overlap
// or abut, the rest would put false walls inside it. A face that another cuts is halved, round after round,
// until its pieces are whole or small; then each piece is judged by the winding numbers just off it.
//
// The pieces give the centre of mass too, as the sum of the tetrahedra that they make with the origin.

#include "core/memory.h"
#include "core/threads.h"
#include "geometry/solid.h"

// A mesh is from 1 to 2 long. A face shorter than SMALL_FACE is judged whole.
static const double SMALL_FACE = 1.0 / 128, SMALL_PIECE = 1.0 / 1024, OFF_FACE = 2e-5;

// Halving stops after this many pieces, or sooner in a soup, where judging one may take every cap.
enum { MOST_HALVED = 1 << 19, MOST_CAPS_SUMMED = 1 << 26 };

typedef struct {
  const NeapMesh *mesh;
  const Triangle *pieces;
  double small;
  float *weights; // of each piece's tetrahedron; 0 if it is no surface, and NaN if it is to be halved
} Round;

// The corner at which the longest side starts.
static int longest_side(const Triangle *piece, double *size) {
  int longest = 0;
  *size = 0;
  for (int i = 0; i < 3; i++) {
    double side = length(minus(corner_of(piece, (i + 1) % 3), corner_of(piece, i)));
    if (side > *size) *size = side, longest = i;
  }
  return longest;
}

float neap_face_weight(const NeapMesh *mesh, Vector point, Vector normal) {
  float w[2];
  neap_mesh_windings(w, mesh,
                     &(BvhRow){minus(point, times(normal, OFF_FACE)), times(normal, 2 * OFF_FACE), 2});
  bool behind = fabsf(w[0]) > 0.5F, before = fabsf(w[1]) > 0.5F;
  return behind == before ? 0 : copysignf(1 / fabsf(w[0] - w[1]), w[behind ? 0 : 1]);
}

static float judge(const Round *round, const Triangle *piece) {
  Vector normal = unit(area_of(piece)), middle = centroid_of(piece);
  double size;
  longest_side(piece, &size);
  if (length(normal) == 0) return 0;
  if (size > round->small && neap_bvh_cuts(&round->mesh->faces, piece)) return NAN;
  float weight = neap_face_weight(round->mesh, middle, normal);
  // A piece of which only a corner shows is kept, so that the surface has no gaps, but weighs next to
  // nothing.
  for (int i = 0; weight == 0 && i < 3; i++)
    weight = 1e-20F * neap_face_weight(round->mesh,
                                       plus(times(corner_of(piece, i), 0.97), times(middle, 0.03)), normal);
  return weight;
}

static void judge_pieces(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Round *round = context;
  for (int64_t i = begin; i < end && neap_proceed(); i++) round->weights[i] = judge(round, &round->pieces[i]);
}

static bool add(List *list, Triangle piece) {
  Triangle *room = neap_list_add(list, sizeof piece);
  if (room) *room = piece;
  return room;
}

static bool halve(List *halves, const Triangle *piece) {
  int first = longest_side(piece, &(double){0});
  Vector a = corner_of(piece, first), b = corner_of(piece, (first + 1) % 3),
         c = corner_of(piece, (first + 2) % 3);
  Vector middle = times(plus(a, b), 0.5);
  return add(halves, triangle_of(a, middle, c)) && add(halves, triangle_of(middle, b, c));
}

typedef struct {
  List kept;
  double volume;
  Vector moment;
} Surface;

static bool sort_pieces(Surface *surface, List *halves, Round *round, int64_t count) {
  round->weights = neap_allocate((size_t)count * sizeof(float));
  if (!round->weights) return false;
  neap_parallel_for(count, 1000, judge_pieces, round);
  bool ok = neap_proceed();
  for (int64_t i = 0; ok && i < count; i++) {
    const Triangle *piece = &round->pieces[i];
    if (isnan(round->weights[i])) {
      ok = halve(halves, piece);
    } else if (round->weights[i] != 0) {
      double volume = round->weights[i] * dot(area_of(piece), corner_of(piece, 0)) / 3;
      surface->volume += volume;
      surface->moment = plus(surface->moment, times(centroid_of(piece), 0.75 * volume));
      ok = add(&surface->kept, *piece);
    }
  }
  neap_free(round->weights);
  return ok;
}

bool neap_find_surface(NeapMesh *mesh, const Triangle *triangles, int64_t count) {
  Surface surface = {0};
  List halves = {0};
  Round round = {.mesh = mesh, .pieces = triangles, .small = SMALL_FACE};
  bool ok = sort_pieces(&surface, &halves, &round, count);
  for (int64_t halved = halves.count; ok && halves.count > 0; halved += halves.count) {
    List pieces = halves;
    halves = (List){0};
    bool goes_on = halved < MOST_HALVED && halved * mesh->cap_count < MOST_CAPS_SUMMED;
    round = (Round){.mesh = mesh, .pieces = pieces.items, .small = goes_on ? SMALL_PIECE : INFINITY};
    ok = sort_pieces(&surface, &halves, &round, pieces.count);
    neap_free(pieces.items);
  }
  neap_free(halves.items);
  mesh->pieces = surface.kept.items;
  mesh->piece_count = surface.kept.count;
  mesh->has_center = !mesh->caps.branches && surface.volume > 0;
  if (mesh->has_center) mesh->center = times(surface.moment, 1 / surface.volume);
  return ok;
}
