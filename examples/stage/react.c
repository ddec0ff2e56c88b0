// A stage of your own, in C: logistic growth, ∂φ/∂t = rate φ (1 - φ), solved exactly over a step.
//
//   φ' = g φ / (1 + (g - 1) φ),   where g = exp(rate dt)
//
// It runs over all the samples, ghosts and padding too: equal samples stay equal, and zero stays zero.
#include <math.h>
#include <neap/core/tape.h>
#include <neap/core/threads.h>
#include <neap/extension.h>

typedef struct {
  float *out;
  const float *in, *seeds;
  float growth;
} Pass;

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Pass *p = context;
  for (int64_t i = begin; i < end; i++) p->out[i] = p->growth * p->in[i] / (1 + (p->growth - 1) * p->in[i]);
}

static void backward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Pass *p = context;
  for (int64_t i = begin; i < end; i++) {
    float divisor = 1 + (p->growth - 1) * p->in[i];
    p->out[i] = p->seeds[i] * p->growth / (divisor * divisor);
  }
}

static bool react_adjoint(const NeapBackward *tape) {
  if (!neap_empty(&tape->gradients[0], tape->shapes[0])) return false;
  const float *growth = tape->options;
  Pass pass = {tape->gradients[0].floats, tape->saved[0].floats, tape->seeds[0].floats, *growth};
  neap_parallel_for(neap_count(&tape->saved[0]), 1, backward, &pass);
  return true;
}

static bool react(NeapTensor *out, NeapField scalar, double rate, double dt) {
  NEAP_REQUIRE(scalar.kind == NEAP_CELL_SCALAR, "react: the field must be a scalar");
  NEAP_REQUIRE(rate * dt >= 0 && rate * dt < 50, "react: rate × dt must be from 0 to 50, not %g", rate * dt);
  if (!neap_field_empty(out, scalar.grid, scalar.kind)) return false;
  float growth = (float)exp(rate * dt);
  neap_parallel_for(neap_count(out), 1, forward, &(Pass){out->floats, scalar.samples->floats, NULL, growth});
  return NEAP_RECORD("react", react_adjoint, NEAP_INPUTS(scalar.samples), NEAP_OUTPUTS(out),
                     NEAP_SAVED(scalar.samples), NEAP_OPTIONS(growth));
}

// react(field, rate, dt)
static int lua_react(lua_State *L) {
  NeapField scalar = neap_lua_field(L, 1, "react: the field");
  double rate = neap_lua_number(L, 2, "react: the rate"), dt = neap_lua_number(L, 3, "react: the time step");
  return neap_lua_return(L, react(neap_lua_push_field(L, 1), scalar, rate, dt), 1);
}

int luaopen_react(lua_State *L);

int luaopen_react(lua_State *L) {
  lua_pushcfunction(L, lua_react);
  return 1;
}
