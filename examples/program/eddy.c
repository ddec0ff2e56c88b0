// The solver without Lua: a Taylor-Green eddy, whose speed decays as exp(-2 ν t).
#include <math.h>
#include <neap/grid/advect.h>
#include <neap/grid/diffuse.h>
#include <neap/grid/frame.h>
#include <neap/grid/project.h>
#include <stdio.h>

enum { CELLS = 64, STEPS = 100 };
static const double PI = 3.14159265358979, VISCOSITY = 0.1, DT = 0.01;

static NeapField on_faces(const NeapGrid *grid, const NeapTensor *samples) {
  return (NeapField){grid, NEAP_FACE_VECTOR, samples};
}

static bool start(NeapTensor *velocity, const NeapGrid *grid) {
  NeapTensor frame = {0};
  bool ok = neap_empty(&frame, neap_frame_shape(grid, NEAP_FACE_VECTOR));
  for (int y = 0; ok && y < CELLS; y++)
    for (int x = 0; x < CELLS; x++) {
      float *cell = frame.floats + 2 * (y * CELLS + x);
      cell[0] = (float)(sin(x * grid->dx) * cos((y + 0.5) * grid->dx));
      cell[1] = (float)(-cos((x + 0.5) * grid->dx) * sin(y * grid->dx));
    }
  ok = ok && neap_field_from_frame(velocity, grid, NEAP_FACE_VECTOR, &frame, NULL, "the eddy");
  neap_release(&frame);
  return ok;
}

static bool step(NeapTensor *velocity, const NeapGrid *grid, const NeapSolids *solids) {
  NeapTensor carried = {0}, spread = {0}, change = {0}, pressure = {0}, push = {0};
  bool ok =
      neap_advect(&carried, on_faces(grid, velocity), on_faces(grid, velocity), DT, NEAP_MACCORMACK) &&
      neap_diffuse(&spread, &change, on_faces(grid, &carried), solids, NULL, NEAP_NUMBER(VISCOSITY * DT));
  neap_release(velocity);
  NeapProjection projection = {.velocity = velocity, .pressure = &pressure, .push = &push};
  ok = ok && neap_project(&projection, on_faces(grid, &spread), solids, 1e-5, (NeapPressing){.dt = DT});
  NeapTensor *temporaries[] = {&carried, &spread, &change, &pressure, &push};
  for (int i = 0; i < 5; i++) neap_release(temporaries[i]);
  return ok;
}

int main(void) {
  NeapGrid grid = {.dim = 2, .cells = {CELLS, CELLS}, .dx = PI / CELLS}; // with sides that slip
  NeapSolids *solids =
      neap_grid_init(&grid) ? neap_solids_new(&grid, NULL, 0, DT, NEAP_FASTEST_SOLVER) : NULL;
  NeapTensor velocity = {0};
  bool ok = solids && start(&velocity, &grid);
  for (int i = 0; ok && i < STEPS; i++) ok = step(&velocity, &grid, solids);
  if (ok)
    printf("speed %.4f, exactly %.4f\n", neap_field_largest(on_faces(&grid, &velocity), 0),
           exp(-2 * VISCOSITY * STEPS * DT));
  else
    fprintf(stderr, "eddy: %s\n", neap_error());
  neap_release(&velocity);
  neap_solids_free(solids);
  return !ok;
}
