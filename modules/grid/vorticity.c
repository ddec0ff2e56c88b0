// Velocity from vorticity. A stream function ψ lies where the vorticity does, and corrects a velocity by
//
//   -∇²ψ = ω - ∇×u        u ← u + ∇×ψ
//
// which adds no divergence. ψ is zero along the sides, so no flow through them changes, and in 3D its normal
// component has no slope there, which keeps ∇·ψ zero.
//
// Vorticity confinement (Fedkiw et al. 2001) spins up what advection has smeared:
//
//   acceleration = strength × dx × N × ω        N = ∇|ω| / |∇|ω||

#include "grid/vorticity.h"

#include <string.h>

#include "core/memory.h"
#include "core/tape.h"
#include "grid/kernels.h"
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
  for (int c = 0; stream && c < 3; c++) neap_poisson_free(stream->poissons[c]);
  neap_free(stream);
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
  int64_t first = neap_offset(grid, unknowns->first);
  neap_curl_taps(taps, base, component, first, -1);
  taps[4] = neap_tap(vorticity, component, first, grid->dx);
  bool ok = neap_gather_unknowns(&values, poisson, taps, 5);
  if (ok) {
    double change = neap_poisson_balance(poisson, &values);
    ok = neap_poisson_solve(poisson, &values, tolerance * change, iterations);
  }
  if (ok) {
    NeapLattice edges = neap_lattice(grid, NEAP_EDGE_VECTOR, component);
    NeapTap tap = neap_solution_tap(unknowns, poisson, &values);
    neap_sum_taps(&edges, result, &tap, 1);
  }
  neap_release(&values);
  return ok;
}

static void add_curl(const NeapTensor *out, NeapField base, NeapField psi) {
  const NeapGrid *grid = base.grid;
  for (int axis = 0; axis < grid->dim; axis++) {
    NeapTap taps[5];
    int count = 0;
    for (int turn = 1; turn <= 2; turn++) {
      int across = (axis + turn) % 3, component = grid->dim == 2 ? 0 : 3 - axis - across;
      if (across >= grid->dim) continue;
      taps[count++] = neap_tap(psi, component, grid->stride[across], turn == 1 ? 1 : -1);
      taps[count++] = neap_tap(psi, component, 0, turn == 1 ? -1 : 1);
    }
    taps[count++] = neap_tap(base, axis, 0, 1);
    NeapLattice faces = neap_lattice_like(base, axis);
    neap_sum_taps(&faces, neap_component(grid, out, axis), taps, count);
  }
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
  return ok && NEAP_RECORD("match_vorticity", NULL, NEAP_INPUTS(base.samples, vorticity.samples),
                           NEAP_OUTPUTS(out));
}

static void run(NeapLoopBody *kernel, NeapSwirl swirl) {
  neap_compute_rows(&swirl.lattice, swirl.result, 1.5, kernel, &swirl);
}

// Faces on the sides keep their values. They have no part in the curl of any edge inside the box.
static void stretch_component(const NeapTensor *out, NeapSwirl swirl) {
  const NeapGrid *grid = swirl.lattice.grid;
  NeapLattice whole = swirl.lattice;
  for (int end = 0; end < 2 && !neap_is_periodic(grid, swirl.axis); end++)
    swirl.lattice.rules[swirl.axis][end] = NEAP_HELD;
  swirl.lattice.count[swirl.axis] = grid->cells[swirl.axis];
  swirl.result = neap_component(grid, out, swirl.axis);
  run(NEAP_DISPATCH(neap_swirl_kernels)->stretch, swirl);
  if (whole.count[swirl.axis] > grid->cells[swirl.axis]) neap_fill_sides(&whole, swirl.result);
}

bool neap_stretch(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt) {
  const NeapGrid *grid = base.grid;
  NEAP_REQUIRE(grid->dim == 3, "stretch: a vortex in 2D does not stretch");
  if (!neap_field_expect("stretch", base, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("stretch", carried, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("stretch", velocity, grid, NEAP_FACE_VECTOR) ||
      !neap_field_empty(out, grid, NEAP_FACE_VECTOR))
    return false;
  for (int axis = 0; axis < 3; axis++)
    stretch_component(
        out, (NeapSwirl){neap_lattice_like(base, axis), axis, neap_component(grid, carried.samples, 0),
                         neap_component(grid, velocity.samples, 0), (float)(dt / grid->dx), NULL});
  return NEAP_RECORD("stretch", NULL, NEAP_INPUTS(base.samples, carried.samples, velocity.samples),
                     NEAP_OUTPUTS(out));
}

bool neap_confinement(NeapTensor *out, NeapField vorticity, double strength) {
  const NeapGrid *grid = vorticity.grid;
  if (!neap_field_expect("confinement", vorticity, grid, NEAP_EDGE_VECTOR)) return false;
  NeapTensor scratch = {0}; // at cell centres: |ω|, and one component of the acceleration
  if (!neap_field_empty(out, grid, NEAP_FACE_VECTOR) || !neap_empty(&scratch, NEAP_SHAPE(2, grid->size)))
    return false;
  const NeapSwirlKernels *kernels = NEAP_DISPATCH(neap_swirl_kernels);
  NeapField cells = {grid, NEAP_CELL_VECTOR, &scratch};
  NeapSwirl swirl = {.lattice = neap_lattice(grid, NEAP_CELL_VECTOR, 0),
                     .field = neap_component(grid, vorticity.samples, 0),
                     .factor = (float)(strength * grid->dx),
                     .result = neap_component(grid, &scratch, 0)};
  run(kernels->magnitude, swirl);
  swirl.other = swirl.result;
  swirl.result = neap_component(grid, &scratch, 1);
  for (; swirl.axis < grid->dim; swirl.axis++) {
    run(kernels->confine, swirl);
    NeapLattice faces = neap_lattice(grid, NEAP_FACE_VECTOR, swirl.axis);
    neap_sum_taps(&faces, neap_component(grid, out, swirl.axis),
                  (NeapTap[]){neap_tap(cells, 1, 0, 0.5), neap_tap(cells, 1, -grid->stride[swirl.axis], 0.5)},
                  2);
  }
  neap_release(&scratch);
  return NEAP_RECORD("confinement", NULL, NEAP_INPUTS(vorticity.samples), NEAP_OUTPUTS(out));
}
