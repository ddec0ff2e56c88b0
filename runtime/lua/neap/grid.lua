-- The stages of a step on a grid. Each takes fields and returns the successor of its first.

local field = require "neap.field"
local native = require "neap.native.grid"

local grid = {}

---Carries a field through a velocity for `dt` seconds.
---@param carried neap.Field
---@param velocity neap.Field
---@param dt number
---@param scheme neap.Advection? "maccormack", if absent
---@return neap.Field
function grid.advect(carried, velocity, dt, scheme)
  local a, u = field.placed("advect", "the field", carried), field.placed("advect", "the velocity", velocity)
  scheme = scheme or "maccormack"
  return field.successor(
    a,
    native.advect(a.domain.grid, a.kind, a.samples, u.domain.grid, u.kind, u.samples, dt, scheme)
  )
end

---Tops a scalar field up to a value inside a shape.
---@param scalar neap.Field
---@param value neap.Tensor
---@param shape neap.PlacedShape
---@return neap.Field
function grid.emit(scalar, value, shape)
  local a = field.placed("emit", "the field", scalar)
  return field.successor(a, native.emit(a.domain.grid, a.kind, a.samples, value, shape))
end

---velocity + scalar × acceleration × dt.
---@param velocity neap.Field
---@param scalar neap.Field
---@param acceleration neap.Tensor
---@param dt number
---@return neap.Field
function grid.add_buoyancy(velocity, scalar, acceleration, dt)
  local u, a = field.placed("buoyancy", "the velocity", velocity), field.placed("buoyancy", "the scalar", scalar)
  local samples =
    native.add_buoyancy(u.domain.grid, u.kind, u.samples, a.domain.grid, a.kind, a.samples, acceleration, dt)
  return field.successor(u, samples)
end

---Takes the divergence out of a velocity, and reports what the solve took and left.
---@param velocity neap.Field
---@param solver neap.PressureSolver
---@param tolerance number
---@return neap.Field velocity
---@return integer iterations
---@return number residual
function grid.project(velocity, solver, tolerance)
  local u = field.placed("project", "the velocity", velocity)
  local samples, iterations, residual = native.project(u.domain.grid, u.kind, u.samples, solver, tolerance)
  return field.successor(u, samples), iterations, residual
end

---The largest magnitude of any component of a field.
---@param of neap.Field
---@return number
function grid.largest(of)
  local a = field.placed("largest", "the field", of)
  return native.largest(a.domain.grid, a.kind, a.samples)
end

return grid
