-- The stages of a step on a grid. Each takes fields and returns a new one. docs/stages.md describes the public ones.

local domain = require "neap.domain"
local errors = require "neap.errors"
local field = require "neap.field"
local initial = require "neap.initial"
local native = require "neap.native.grid"
local options = require "neap.options"
local shape = require "neap.shape"
local solid = require "neap.native.solids"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local grid = {}

local placed, successor = field.placed, field.successor

local SCHEMES = { "maccormack", "semi_lagrangian" }
grid.TOLERANCE = 1e-5

---Carries a field through a velocity for `dt` seconds.
---@param carried neap.Field
---@param velocity neap.Field
---@param dt number
---@param scheme neap.Advection? "maccormack", if absent
---@return neap.Field
function grid.advect(carried, velocity, dt, scheme)
  carried, velocity = placed("advect", "the field", carried), placed("advect", "the velocity", velocity)
  scheme = options.choose("advect", "the scheme", scheme or "maccormack", SCHEMES)
  return successor(carried, native.advect(carried, velocity, dt, scheme))
end

---Spreads a field for `dt` seconds, by an implicit step.
---@param of neap.Field
---@param diffusivity number|neap.Tensor in m²/s
---@param dt number
---@param solids neap.NativeSolids?
---@return neap.Field
function grid.diffuse(of, diffusivity, dt, solids)
  of = placed("diffuse", "the field", of)
  local amount = world.parameter("diffuse", "diffusivity", diffusivity, "nonnegative")()
    * options.expect("diffuse", "the time step", dt, "nonnegative")
  if solids and of.kind == "face vector" then
    of = successor(of, (solid.blend(solids, of, nil, "held")))
  end
  return successor(of, (native.diffuse(of, solids or domain.empty(of.domain), amount)))
end

local PROJECT = {
  solids = {},
  tolerance = { "positive", default = grid.TOLERANCE },
  dt = { "positive", default = 1 },
}

---Takes the divergence out of a velocity.
---@param velocity neap.Field
---@param given { solids: neap.NativeSolids?, tolerance: number?, dt: number? }?
---@return neap.Field velocity
---@return { pressure: neap.Field, iterations: integer, residual: number } report
function grid.project(velocity, given)
  local u, o = placed("project", "the velocity", velocity), options.read("project", given, PROJECT)
  u = o.solids and successor(u, (solid.blend(o.solids, u, nil, "mean"))) or u
  local samples, pressure, _, iterations, residual =
    native.project(u, o.solids or domain.empty(u.domain), o.tolerance, o.dt)
  return successor(u, errors.check(samples, "project: the velocity has blown up")),
    { pressure = successor(u, pressure, "scalar"), iterations = iterations, residual = residual }
end

---The vorticity: on nodes in 2D, on edges in 3D.
---@param velocity neap.Field
---@return neap.Field
function grid.curl(velocity)
  velocity = placed("curl", "the velocity", velocity)
  return successor(velocity, native.curl(velocity), "vorticity")
end

---The divergence, at cell centres.
---@param velocity neap.Field
---@return neap.Field
function grid.divergence(velocity)
  velocity = placed("divergence", "the velocity", velocity)
  return successor(velocity, native.divergence(velocity), "scalar")
end

---The gradient, on faces. It is zero through a closed side, and on an open one the scalar counts as zero.
---@param scalar neap.Field
---@return neap.Field
function grid.gradient(scalar)
  scalar = placed("gradient", "the scalar", scalar)
  return successor(scalar, native.add_gradient(field.of(scalar.domain, "face vector"), scalar, 1), "face vector")
end

---The velocity that has this vorticity, and the divergence and the flow through the sides of `base`.
---@param base neap.Field
---@param vorticity neap.Field
---@param tolerance number?
---@return neap.Field velocity
---@return integer iterations
function grid.match_vorticity(base, vorticity, tolerance)
  base, vorticity = placed("match_vorticity", "the base", base), placed("match_vorticity", "the vorticity", vorticity)
  tolerance = options.expect("match_vorticity", "the tolerance", tolerance or grid.TOLERANCE, "positive")
  local samples, iterations = native.match_vorticity(base, vorticity, domain.stream(base.domain), tolerance)
  return successor(base, samples), iterations
end

---velocity + scalar × acceleration × dt.
---@param velocity neap.Field
---@param scalar neap.Field
---@param acceleration neap.Tensor|number[]
---@param dt number
---@return neap.Field
function grid.add_buoyancy(velocity, scalar, acceleration, dt)
  velocity, scalar = placed("buoyancy", "the velocity", velocity), placed("buoyancy", "the scalar", scalar)
  acceleration = world.vector("buoyancy", "the acceleration", acceleration)
  return successor(velocity, native.add_buoyancy(velocity, scalar, acceleration, dt))
end

---The acceleration that spins a velocity's vortices up.
---@param velocity neap.Field
---@param strength number|neap.Tensor
---@return neap.Field
function grid.confinement(velocity, strength)
  local vorticity, is_live = grid.curl(velocity), tensor.is_tensor(strength)
  local found =
    successor(vorticity, native.confinement(vorticity, is_live and 1 or strength --[[@as number]]), "face vector")
  return is_live and field.combine(strength, found) or found
end

---@param who string
---@param given any
---@param on neap.Domain
---@return neap.PlacedShape
local function place_still(who, given, on)
  errors.check(shape.is_shape(given), "%s: needs one of neap.shape, but got %s", who, errors.describe(given))
  errors.check(not given.moves, "%s: the shape has a function in it; make the shape of this moment instead", who)
  return shape.place(given, 0, tensor.zeros { 0 }, #on.cells)
end

---Inside a shape, tops a scalar up to a value, or gives a vector that value.
---@param into neap.Field
---@param where neap.Shape
---@param value number|number[]|neap.Tensor
---@return neap.Field
function grid.emit(into, where, value)
  into = placed("emit", "the field", into)
  value = (into.vector and world.vector or world.scalar)("emit", "the value", value)
  return successor(into, native.emit(into, value, place_still("emit", where, into.domain)))
end

---Solids at rest, for `project` and `diffuse`.
---@param like neap.Field one in the same box
---@param ... neap.Shape
---@return neap.NativeSolids
function grid.solids(like, ...)
  local on, list = placed("solids", "the first argument", like).domain, {}
  for i = 1, select("#", ...) do
    local still = place_still("solids", (select(i, ...)), on)
    list[3 * i - 2], list[3 * i - 1], list[3 * i] = still, still, still
  end
  return solid.new("solids", on, "fastest", list, 1)
end

---A field over the same box with other cells.
---@param of neap.Field
---@param cells integer[]
---@return neap.Field
function grid.resample(of, cells)
  of = placed("resample", "the field", of)
  local from, size = of.domain, {}
  for axis, count in ipairs(from.cells) do
    size[axis] = count * from.dx
  end
  local counts, dx = domain.read_cells("resample", { size = size, cells = cells })
  local onto = domain.new("resample", counts, dx, from.sides, from.solver)
  return field.of(onto, of.kind, native.resample(of, onto))
end

---A field's values at a point, or at points `[..., dim]`, in metres.
---@param of neap.Field
---@param points number[]|number[][]|neap.Tensor
---@return neap.Tensor
function grid.sample(of, points)
  errors.check(
    type(points) == "table" or tensor.is_tensor(points),
    "sample: needs a point, or a list or tensor of them"
  )
  return native.sample(placed("sample", "the field", of), tensor.tensor(points, "float32"))
end

---The largest magnitude of any component of a field.
---@param of neap.Field
---@return number
function grid.largest(of)
  return (field.largest(placed("largest", "the field", of)))
end

---A field of the kind of `like` in its box, with closed sides at rest.
---@param like neap.Field
---@param value any a function of position, one value for everywhere, or a frame
---@return neap.Field
function grid.field(like, value)
  like = placed("field", "the first argument", like)
  return initial.field("field", "the value", like.domain, like.kind, value)
end

grid.public = {}
for name, value in pairs(grid) do
  grid.public[name] = type(value) == "function" and value or nil
end

return grid
