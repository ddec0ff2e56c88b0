// Velocity from vorticity. A stream function ψ lies where the vorticity does, and corrects a velocity by
//
//   -∇²ψ = ω - ∇×u        u ← u + ∇×ψ
//
// which adds no divergence. ψ is zero along the sides, so no flow through them changes, and in 3D its normal
// component has no slope there, which keeps ∇·ψ zero.

#include "grid/vorticity.h"

#include <string.h>

#include "core/memory.h"
#include "grid/adjoint.h"
#include "grid/unknowns.h"

struct NeapStream {
  NeapGrid grid;
  NeapUnknowns unknowns[3];
  NeapPoisson *poissons[3]; // NULL where a component has no edge inside the box
};

NeapStream *neap_stream_new(const NeapGrid *grid, NeapSolver solver) {
  NeapStream *stream = neap_allocate(sizeof *stream);
  if (!stream) return NULL;
  *stream = (NeapStream){.grid = *grid};
  for (int c = 0; c < neap_components(grid, NEAP_EDGE_VECTOR); c++) {
    NeapLattice edges = neap_lattice(grid, NEAP_EDGE_VECTOR, c);
    if (!neap_find_unknowns(&stream->unknowns[c], &edges)) continue;
    stream->poissons[c] = neap_poisson_new(&stream->unknowns[c].problem, solver);
    if (!stream->poissons[c]) {
      neap_stream_free(stream);
      return NULL;
    }
  }
  return stream;
}

void neap_stream_free(NeapStream *stream) {
  for (int c = 0; stream && !neap_is_shared(stream) && c < 3; c++) neap_poisson_free(stream->poissons[c]);
  neap_free(stream);
}

static void release_stream(void *stream) {
  neap_stream_free(stream);
}

// What the stream function's equation lacks, from its first unknown on.
static void excess_taps(NeapTap taps[5], NeapField base, NeapField vorticity, const NeapStream *stream,
                        int component) {
  int64_t first = neap_offset(base.grid, stream->unknowns[component].first);
  neap_curl_taps(taps, base, component, first, -1);
  taps[4] = neap_tap(vorticity, component, first, base.grid->dx);
}

static bool solve_taps(NeapTensor *values, int *iterations, const NeapPoisson *poisson, const NeapTap *taps,
                       int count, double tolerance) {
  return neap_gather_unknowns(values, poisson, taps, count) &&
         neap_poisson_solve(poisson, values, tolerance * neap_poisson_balance(poisson, values), iterations);
}

// One component of ψ / dx, as a component of a vorticity's samples.
static bool solve_stream(const NeapTensor *psi, int *iterations, NeapField base, NeapField vorticity,
                         const NeapStream *stream, int component, double tolerance) {
  const NeapGrid *grid = base.grid;
  const NeapPoisson *poisson = stream->poissons[component];
  float *result = neap_component(grid, psi, component);
  if (!poisson) {
    memset(result - grid->origin, 0, (size_t)grid->size * sizeof *result);
    return true;
  }
  const NeapUnknowns *unknowns = &stream->unknowns[component];
  NeapTensor values = {0};
  NeapTap taps[5];
  excess_taps(taps, base, vorticity, stream, component);
  bool ok = solve_taps(&values, iterations, poisson, taps, 5, tolerance);
  if (ok) {
    NeapLattice edges = neap_lattice(grid, NEAP_EDGE_VECTOR, component);
    NeapTap tap = neap_solution_tap(unknowns, poisson, &values);
    neap_sum_taps(&edges, result, &tap, 1);
  }
  neap_release(&values);
  return ok;
}

// Of one component of ∇×ψ. Returns how many they are.
static int stream_taps(NeapTap taps[4], NeapField psi, int axis) {
  const NeapGrid *grid = psi.grid;
  int count = 0;
  for (int turn = 1; turn <= 2; turn++) {
    int across = (axis + turn) % 3, component = grid->dim == 2 ? 0 : 3 - axis - across;
    if (across >= grid->dim) continue;
    taps[count++] = neap_tap(psi, component, grid->stride[across], turn == 1 ? 1 : -1);
    taps[count++] = neap_tap(psi, component, 0, turn == 1 ? -1 : 1);
  }
  return count;
}

static void add_curl(const NeapTensor *out, NeapField base, NeapField psi) {
  for (int axis = 0; axis < base.grid->dim; axis++) {
    NeapTap taps[5];
    int count = stream_taps(taps, psi, axis);
    taps[count++] = neap_tap(base, axis, 0, 1);
    NeapLattice faces = neap_lattice_like(base, axis);
    neap_sum_taps(&faces, neap_component(base.grid, out, axis), taps, count);
  }
}

static bool solve_stream_adjoint(const NeapBackward *pass, NeapField by_psi, int component) {
  const NeapStage *stage = pass->options;
  const NeapStream *stream = pass->objects[0];
  const NeapPoisson *poisson = stream->poissons[component];
  if (!poisson) return true;
  NeapLattice edges = neap_lattice(&stage->grid, NEAP_EDGE_VECTOR, component),
              unknowns = neap_unknowns(neap_poisson_grid(poisson));
  neap_fold_sides(&edges, neap_component(&stage->grid, by_psi.samples, component), NULL);
  NeapTap taps[5] = {
      neap_tap(by_psi, component, neap_offset(&stage->grid, stream->unknowns[component].first), 1)};
  NeapTensor values = {0};
  bool ok = solve_taps(&values, &(int){0}, poisson, taps, 1, stage->numbers[0]);
  if (ok) {
    neap_poisson_balance(poisson, &values);
    excess_taps(taps, neap_stage_field(stage, NEAP_FACE_VECTOR, &pass->gradients[0]),
                neap_stage_field(stage, NEAP_EDGE_VECTOR, &pass->gradients[1]), stream, component);
    neap_spread_taps(&unknowns, neap_component(unknowns.grid, &values, 0), taps, 5);
  }
  neap_release(&values);
  return ok;
}

static bool match_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  NeapTensor own = {0}, samples = {0};
  NeapField by_psi = {grid, NEAP_EDGE_VECTOR, &samples};
  bool ok = neap_begin_addition(&own, pass) && neap_zeros(&samples, pass->shapes[1]);
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    NeapTap taps[4];
    int count = stream_taps(taps, by_psi, axis);
    NeapLattice faces = neap_lattice(grid, NEAP_FACE_VECTOR, axis);
    neap_spread_taps(&faces, neap_component(grid, &own, axis), taps, count);
  }
  for (int c = 0; ok && c < neap_components(grid, NEAP_EDGE_VECTOR); c++)
    ok = solve_stream_adjoint(pass, by_psi, c);
  neap_release(&own);
  neap_release(&samples);
  return ok;
}

bool neap_match_vorticity(NeapTensor *out, int *iterations, NeapField base, NeapField vorticity,
                          const NeapStream *stream, double tolerance) {
  const NeapGrid *grid = &stream->grid;
  if (!neap_field_expect("match_vorticity", base, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("match_vorticity", vorticity, grid, NEAP_EDGE_VECTOR))
    return false;
  NeapTensor psi = {0};
  bool ok = neap_field_empty(&psi, grid, NEAP_EDGE_VECTOR);
  for (int c = 0; ok && c < neap_components(grid, NEAP_EDGE_VECTOR); c++)
    ok = solve_stream(&psi, iterations, base, vorticity, stream, c, tolerance);
  ok = ok && neap_field_empty(out, grid, NEAP_FACE_VECTOR);
  if (ok) add_curl(out, base, (NeapField){grid, NEAP_EDGE_VECTOR, &psi});
  neap_release(&psi);
  NeapStage stage = {*grid, NEAP_FACE_VECTOR, {tolerance}};
  return ok && NEAP_RECORD("match_vorticity", match_adjoint, NEAP_INPUTS(base.samples, vorticity.samples),
                           NEAP_OUTPUTS(out), NEAP_OBJECTS(release_stream, stream), NEAP_OPTIONS(stage));
}
