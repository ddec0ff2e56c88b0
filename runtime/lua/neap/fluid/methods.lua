-- The ways to take a velocity through a substep, from `flow.now.time` to `finish`. docs/methods.md compares them.

local domain = require "neap.domain"
local field = require "neap.field"
local grid = require "neap.grid"
local native = require "neap.native.grid"
local solid = require "neap.native.solids"
local tape = require "neap.native.tape"

local advect, combine, successor = grid.advect, field.combine, field.successor

---@class neap.Method
---@field step fun(flow: neap.Flow, velocity: neap.Field, dt: number, finish: number): neap.Field
---@field cfl number the default
---@field limit number? the most cells in a substep that keep it stable, summed over the axes
---@field memory (fun(dim: integer): table<string, neap.FieldKind|number>)? the entries that it adds to a state

local methods = {}

-- Stable fluids (Stam 1999): advect, then project.

methods.velocity = { cfl = 2 }

function methods.velocity.step(flow, velocity, dt, finish)
  flow:carry(velocity, dt)
  velocity = flow:advect(flow:own(velocity), velocity, dt, flow.world.scheme)
  velocity = flow:accelerate(velocity, dt)
  flow:reach(finish)
  return flow:settle(velocity, dt)
end

-- Advection-reflection (Zehnder et al. 2018). A projection removes energy. Removing twice as much halfway through
-- removes none, and leaves the last projection little to do.

methods.reflection = { cfl = 2 }

-- Faces on an open side do not diffuse. Past this ν dt / dx² reflecting them would feed a wave there, and so thick a
-- fluid has no energy to save.
local THICKEST_REFLECTED = 10

function methods.reflection.step(flow, velocity, dt, finish)
  if flow.thickness * dt / velocity.dx ^ 2 > THICKEST_REFLECTED and domain.has(velocity.domain, "open") then
    return methods.velocity.step(flow, velocity, dt, finish)
  end
  local half, guess = dt / 2, flow.viscosity ~= 0 and flow:guess(dt / 2) or nil
  flow:carry(velocity, half)
  local drifted = flow:accelerate(flow:advect(flow:own(velocity), velocity, half), half)
  flow:reach(finish - half)
  drifted = flow:diffuse(drifted, half, guess)
  local earlier = flow:take_impulse()
  local midpoint, pressure = flow:project(drifted, half, guess)
  local reflected = combine(2, flow:own(midpoint), -1, drifted)
  flow:credit(flow:take_impulse(), 2)
  flow:credit(earlier)
  reflected = guess and flow:press(reflected, guess, half) or reflected
  reflected = flow:accelerate(flow:advect(reflected, combine(2, midpoint, -1, velocity), half), half)
  flow:reach(finish)
  local rest
  velocity, rest = flow:project(flow:diffuse(reflected, half), half, nil, true)
  flow:keep(flow.coupling and combine(1, pressure, 0.5, rest) or pressure)
  flow:carry(velocity, half)
  return velocity
end

-- Finite volumes, with the implicit-explicit Runge-Kutta scheme (2,2,2) of Ascher, Ruuth and Spiteri (1997). With N
-- for convection and forces, and S for an implicit step of viscosity and pressure over γ dt:
--
--   r = u + γ dt N(u)        u₁ = S(r)        u₂ = S((1 + k) u - 2k r + k u₁ + dt N(u₁) / 2γ)        k = 1/γ - 1

-- k is 1 + √2, rounded so that the weights add up to exactly 1 in float32.
local K = math.floor((1 + math.sqrt(2)) * 2 ^ 20) / 2 ^ 20
local GAMMA = 1 / (1 + K)

-- Up to this ν dt / dx², summed over the axes, viscosity is stable as a part of N, which spares its solves.
local MOST_EXPLICIT = 1 / 8

methods.finite_volume = { cfl = 1, limit = 0.85 }

---base + dt N(velocity)
local function explicit(flow, base, own, velocity, dt)
  return flow:accelerate(successor(base, native.convect(base, own, velocity, dt, flow.viscosity, flow.is_explicit)), dt)
end

function methods.finite_volume.step(flow, velocity, dt, finish)
  local now, start, on = flow.now, flow:own(velocity), velocity.domain
  flow.is_explicit = not flow.solids and #on.cells * flow.thickness * dt / on.dx ^ 2 <= MOST_EXPLICIT
  local earlier = flow:take_impulse()
  local pushed = explicit(flow, start, start, velocity, GAMMA * dt)
  flow:credit(flow:take_impulse(), -1)
  flow:carry(velocity, GAMMA * dt)
  flow:reach(now.time + GAMMA * dt)
  local stage = flow:settle(pushed, GAMMA * dt, true)
  local own, first_pressure = flow:own(stage), now._pressure
  flow:credit(flow:take_impulse(), K)
  flow:credit(earlier)
  flow:evaluate(stage, flow.time)
  pushed = explicit(flow, combine(1 + K, start, -2 * K, pushed, K, own), own, stage, dt / (2 * GAMMA))
  flow:reach(finish)
  local result = flow:settle(pushed, GAMMA * dt)
  -- The stages' pressures belong to the start, and to 1 / 2γ of the way. Bodies give way only in the second.
  local late = flow.coupling and GAMMA or 2 * GAMMA
  now._pressure = combine(1 - late, first_pressure, late, now._pressure)
  -- The scalars' two moves average the midpoint.
  flow:carry(combine(GAMMA, velocity, 1 - GAMMA, result), (1 - GAMMA) * dt)
  return result
end

-- Vorticity: ∂ω/∂t + u·∇ω = ω·∇u + ∇×(forces + ν∇²u). Half a step predicts the velocity that carries it through the
-- whole, and each velocity comes from a stream function. Forces, viscosity and solids then act on the velocity, whose
-- curl hands on the vorticity that they make.
--
-- The half step must carry vorticity as well as the whole one does: a vortex in a velocity that lags behind it by a
-- hundredth of a cell drifts sideways by as much in every radian that it turns.

---Gives the vorticity that `carried`, a velocity, has after it has moved with another.
---@alias neap.Transport fun(flow: neap.Flow, carried: neap.Field, velocity: neap.Field, dt: number): neap.Field

---@param predict neap.Transport
---@param transport neap.Transport
---@param loses_sheets boolean? whether it fails the sheet of vorticity on a moving solid, which is a cell thin
local function by_vorticity(predict, transport, loses_sheets)
  return function(flow, velocity, dt, finish)
    flow:carry(velocity, dt)
    local start, impulse = flow:own(velocity), flow:take_impulse()
    flow:reach(finish)
    -- Vorticity says nothing of the pressure, or of the flow through the sides. Advecting the velocity too finds both.
    local halfway = flow:match(advect(start, velocity, dt / 2), predict(flow, start, velocity, dt / 2))
    local midpoint, pressure = flow:project(flow:impose(halfway), dt / 2)
    flow.impulse = impulse
    local vorticity = transport(flow, start, midpoint, dt)
    if flow:is_ideal() then
      flow.now._pressure = pressure
      return (flow:project(flow:match(start, vorticity), dt))
    end
    local base = flow:advect(start, midpoint, dt)
    if loses_sheets and flow:has_moving_solids() then
      local near = solid.nearness(flow.solids)
      vorticity = successor(vorticity, vorticity.samples + near * (grid.curl(base).samples - vorticity.samples))
    end
    return flow:settle(flow:accelerate(flow:match(base, vorticity), dt), dt)
  end
end

local function is_flat(of)
  return #of.domain.cells == 2
end

local function stretch(base, carried, velocity, dt)
  return successor(base, native.stretch(base, carried, velocity, dt))
end

---In 3D what moves is the circulation around each edge. Stretching the vorticity itself would let a sheet that is as
---thin as a cell gain strength without limit.
---@type neap.Transport
local function advect_vorticity(flow, carried, velocity, dt)
  if is_flat(carried) then
    return advect(grid.curl(carried), velocity, dt, flow.world.scheme)
  end
  -- An explicit half step of stretching before, and one that undoes its error after.
  carried = advect(stretch(carried, carried, velocity, dt / 2), velocity, dt, flow.world.scheme)
  return grid.curl(stretch(carried, stretch(carried, carried, velocity, dt / 2), velocity, dt / 2))
end

methods.vorticity = { cfl = 2, step = by_vorticity(advect_vorticity, advect_vorticity, true) }

-- Flow maps (after Deng et al. 2023 and Wang et al. 2024). The flow of an earlier time, the origin, is pulled along
-- the whole way back to it, so errors of interpolation do not pile up. Only what has been added since is carried step
-- by step. Once vortices have twisted the map it starts again, but first a trip back and forth shows the error, which
-- is taken out.

-- The time integral of the largest vorticity, by the number of axes. A map that is twisted further outruns the grid.
local MOST_TWIST = { [2] = 3, [3] = 2 }

-- In cells², how far the correction is smoothed.
local SMOOTHING = 0.3

-- Less than this fraction of the largest vorticity is rounding.
local NEGLIGIBLE = 1e-5

methods.flow_map = { cfl = 1 }

---@param dim integer
function methods.flow_map.memory(dim)
  return {
    _origin = dim == 2 and "vorticity" or "face vector",
    _pulled = "vorticity",
    _backward = "flow map",
    _forward = "flow map",
    _twist = 0,
    _midpoint = "face vector",
    _span = 0,
  }
end

local function march(map, velocity, dt)
  return successor(velocity, native.march(map, velocity, dt), "flow map")
end

local function compose(first, second)
  return successor(first, native.compose(first, second))
end

local function pull(origin, map)
  return successor(origin, native.pull(origin, map))
end

---What a map pulls, given a velocity.
local function as_origin(velocity)
  return is_flat(velocity) and grid.curl(velocity) or velocity
end

local function as_vorticity(pulled)
  return is_flat(pulled) and pulled or grid.curl(pulled)
end

---The half step goes with the velocity at its own middle, extrapolated from the last midpoint.
---@type neap.Transport
local function pull_halfway(flow, carried, velocity, dt)
  local now = flow.now
  local ahead = now._span > 0 and math.min(dt / now._span, 1) or 0
  return as_vorticity(pull(as_origin(carried), march(nil, combine(1 + ahead, velocity, -ahead, now._midpoint), -dt)))
end

---The origin, pulled along a backward map, less the error that the way there and back shows.
local function pull_corrected(origin, backward, forward)
  if is_flat(origin) then
    -- The backward map was interpolated at every step, and the forward one never.
    backward = combine(2, backward, -1, compose(backward, compose(forward, backward)))
  end
  local pulled = pull(origin, backward)
  local excess = combine(0.5, pull(pulled, forward), -0.5, origin)
  -- The flow feeds the smallest scales, and the error of interpolation is all that drains them.
  local corrected = combine(1, pulled, -1, pull(grid.diffuse(excess, SMOOTHING, origin.dx ^ 2), backward))
  return successor(corrected, native.limit(corrected, pulled))
end

---Interpolation wraps a thin vortex in weak vorticity of the other sign. Its circulation then falls outwards, which in
---3D is unstable (Rayleigh 1917), and a limit on the velocity does not prevent it.
local function fill_undershoots(vorticity, fastest)
  return is_flat(vorticity) and vorticity
    or successor(vorticity, native.fill_undershoots(vorticity, NEGLIGIBLE * fastest))
end

---@type neap.Transport
local function pull_vorticity(flow, carried, midpoint, dt)
  local now, back, vorticity, added = flow.now, march(nil, midpoint, -dt), grid.curl(carried), nil
  local fastest = field.largest(vorticity)
  if now._twist == 0 then
    now._origin, now._backward, now._forward = as_origin(carried), back, march(nil, midpoint, dt)
  else
    local since = combine(1, vorticity, -1, now._pulled)
    if tape.is_tracked(since.samples) or field.largest(since) > NEGLIGIBLE * fastest then
      added = as_vorticity(pull(is_flat(since) and since or flow:match(combine(0, carried), since), back))
    end
    now._backward, now._forward = compose(back, now._backward), march(now._forward, midpoint, dt)
  end
  now._midpoint, now._span, now._twist = midpoint, dt, now._twist + dt * fastest
  if now._twist < MOST_TWIST[#carried.domain.cells] then
    now._pulled = as_vorticity(pull(now._origin, now._backward))
  else
    local corrected = as_vorticity(pull_corrected(now._origin, now._backward, now._forward))
    now._pulled, now._twist = fill_undershoots(corrected, fastest), 0
  end
  return added and combine(1, now._pulled, 1, added) or now._pulled
end

methods.flow_map.step = by_vorticity(pull_halfway, pull_vorticity)

return methods --[[@as table<string, neap.Method>]]
