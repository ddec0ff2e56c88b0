-- A step in progress: what the methods share, so that each can read like its equations.

local bodies = require "neap.fluid.bodies"
local boundary = require "neap.fluid.boundary"
local domain = require "neap.domain"
local errors = require "neap.errors"
local field = require "neap.field"
local forces = require "neap.fluid.forces"
local grid = require "neap.grid"
local native = require "neap.native.grid"
local scalars = require "neap.fluid.scalars"
local solid = require "neap.native.solids"

local flow = {}

-- Past this ν dt / dx², a pressure that stood up to the viscosity would drown the velocity in rounding.
local THICKEST = 1e7

---@class neap.Flow
---@field world neap.Fluid
---@field now table the entries of the state in the making; its time is the substep's start
---@field action neap.Tensor
---@field time number the moment that the sides and solids are at
---@field finish number the time at the step's end
---@field rate neap.Tensor? of the action, as solids see it
---@field placement neap.Placement?
---@field solids neap.NativeSolids?
---@field coupling neap.Coupling? of the bodies that the fluid moves
---@field package known_speeds neap.Tensor?
---@field tolerance number
---@field viscosity neap.Parameter
---@field thickness number the viscosity's plain value
---@field density neap.Parameter
---@field is_explicit boolean? whether the method applies the viscosity itself
---@field drive neap.Drive
---@field impulse neap.Tensor? the solids', since it was last taken
---@field total neap.Tensor? and in the substeps before this one
local Flow = {}
Flow.__index = Flow

---@param world neap.Fluid
---@param now table
---@param action neap.Tensor
---@param finish number
---@return neap.Flow
function flow.new(world, now, action, finish)
  local self =
    { world = world, now = now, action = action, time = now.time, finish = finish, density = world.density() }
  self.tolerance, self.viscosity, self.thickness = world.tolerance, world.viscous()
  return setmetatable(self, Flow)
end

---@param time number
---@param interval number
---@return neap.Moment
function Flow:moment(time, interval)
  local action = #self.action > 0 and self.action + self.rate * (time - self.finish) or self.action
  return { time = time, interval = interval, action = action, rate = self.rate }
end

---@param moment neap.Moment
---@param placement neap.Placement? that of this moment, if it is known
function Flow:place(moment, placement)
  self.placement = placement or bodies.place(self.world.bodies, moment, self.coupling and self.coupling.q)
  self.solids, self.known_speeds = self.placement.solids, nil
end

---@return boolean
function Flow:has_moving_solids()
  return self.coupling ~= nil or self.solids ~= nil and self.world.bodies.moves
end

---The solids' speeds through the faces, unless all are at rest.
---@return neap.Tensor?
function Flow:speeds()
  if self.coupling then
    self.known_speeds = self.known_speeds or self.coupling:speeds(self.placement)
  end
  return self.known_speeds or self.placement and self.placement.speeds
end

---Moves the sides and the solids on to a time in the substep.
---@param time number
function Flow:reach(time)
  local now = self.now
  self.time = time
  if self.coupling then
    self.coupling:reach(time - now.time)
  end
  if self:has_moving_solids() then
    local moment = self:moment(time, (time - now.time) / 2)
    now._moment = self.solids and self.world.bodies.moves and moment or nil
    self:place(moment)
  end
end

---@param impulse neap.Tensor?
---@param weight number?
function Flow:credit(impulse, weight)
  if impulse then
    impulse = weight and impulse * weight or impulse
    self.impulse = self.impulse and self.impulse + impulse or impulse
  end
end

---The solids' impulse so far, which then starts again from nothing.
---@return neap.Tensor?
function Flow:take_impulse()
  local impulse = self.impulse
  self.impulse = nil
  return impulse
end

---Ends a substep.
function Flow:bank()
  local impulse = self:take_impulse()
  self.total = self.total and self.total + impulse or impulse
end

---The velocity at the substep's start, which the state lets go of so that a method can free it early.
---@return neap.Field
function Flow:take_velocity()
  local velocity = self.now.velocity
  self.now.velocity = nil
  return velocity
end

---Stops with the step, the field and a likely cause.
---@param name string
---@param how string
function Flow:blow_up(name, how)
  local world, cause = self.world, "a force, a source or a side is too strong"
  if world.cfl == math.huge then
    cause = "'dt' is too long with no 'cfl', or " .. cause
  elseif select(2, world.forces.confinement()) > 0 then
    cause = "'confinement' is too high, or " .. cause
  end
  local step = math.floor(self.finish / world.dt + 0.5)
  errors.raise(
    "world:step: the %s has blown up in step %d (t = %g s): %s. Probably %s",
    name,
    step,
    self.now.time,
    how,
    cause
  )
end

---@param velocity neap.Field
---@param blend neap.Blend
---@return neap.Field
function Flow:blend(velocity, blend)
  if not self.solids then
    return velocity
  end
  local samples, change = solid.blend(self.solids, velocity, self:speeds(), blend)
  self:credit(bodies.sum(self.placement, change, "flow"))
  return field.successor(velocity, samples)
end

---The fluid's own velocity, from the mean over each face that a projection gives.
---@param velocity neap.Field
---@return neap.Field
function Flow:own(velocity)
  return self:blend(velocity, "own")
end

---Carries a velocity through another. Where bodies share their momentum with a fluid that has no way in or out, it
---gives back the little that interpolation loses along periodic axes.
---@param carried neap.Field
---@param velocity neap.Field
---@param dt number
---@param scheme neap.Advection?
---@return neap.Field
function Flow:advect(carried, velocity, dt, scheme)
  local moved, streams = grid.advect(carried, velocity, dt, scheme), self.world.streams
  if not streams then
    return moved
  end
  local lost = ((carried.samples - moved.samples) * streams.weights):sum(2):unsqueeze(2)
  return field.successor(moved, moved.samples + streams.samples * lost)
end

---Takes the scalars on through a velocity.
---@param velocity neap.Field
---@param dt number
function Flow:carry(velocity, dt)
  scalars.carry(self.world.scalars, self.now, velocity, dt, self.world.scheme, self.solids)
end

---Evaluates the forces that `accelerate` applies.
---@param velocity neap.Field
---@param time number
function Flow:evaluate(velocity, time)
  self.drive = forces.evaluate(self.world.forces, self.now, velocity, time, self.action)
end

---@param velocity neap.Field
---@param dt number
---@return neap.Field
function Flow:accelerate(velocity, dt)
  local driven = forces.apply(self.world.forces, self.drive, self.now, velocity, dt)
  -- Forces are meant for the fluid, so what falls inside a solid counts as the solid's doing.
  if self.solids and driven ~= velocity then
    local change = solid.by_face(self.solids, driven) - solid.by_face(self.solids, velocity)
    self:credit(bodies.sum(self.placement, change, "covered"))
  end
  return driven
end

---@param velocity neap.Field
---@param dt number? for how long open sides resist backflow
---@return neap.Field
function Flow:impose(velocity, dt)
  local on = self.world.domain
  local is_needed = self.solids or domain.drives(on, "face vector") or dt and domain.has(on, "open")
  return is_needed and boundary.impose(self.world.boundary, velocity, self.time, self.action, dt) or velocity
end

---Lets a pressure act on the fluid, and not on the inside of solids.
---@param velocity neap.Field
---@param pressure neap.Field
---@param dt number
---@return neap.Field
function Flow:press(velocity, pressure, dt)
  return self:blend(field.successor(velocity, native.add_gradient(velocity, pressure, -dt)), "held")
end

---Applies the sides and the viscosity.
---@param velocity neap.Field
---@param dt number
---@param pressure neap.Field? a guess, which acts first. Walls then hold what the projection will leave.
---@return neap.Field
function Flow:diffuse(velocity, dt, pressure)
  velocity = self:impose(velocity, dt)
  velocity = pressure and field.successor(velocity, native.add_gradient(velocity, pressure, -dt)) or velocity
  if self.viscosity == 0 or self.is_explicit then
    return velocity
  end
  velocity = self:blend(velocity, "held")
  local samples, change =
    native.diffuse(velocity, self.solids or domain.empty(velocity.domain), self.viscosity * dt, self:speeds())
  self:credit(self.solids and bodies.sum(self.placement, change, "flow"))
  return field.successor(velocity, samples)
end

---@param velocity neap.Field the fluid's own
---@param dt number
---@param pressure neap.Field? the guess that has acted
---@param is_last boolean? in its substep, so that bodies give way to it
---@return neap.Field velocity the mean over each face
---@return neap.Field pressure over the density
function Flow:project(velocity, dt, pressure, is_last)
  local world, now, coupling = self.world, self.now, is_last and self.coupling or nil
  local mobility = coupling and coupling:predict(self, velocity)
  self.known_speeds = not coupling and self.known_speeds or nil
  velocity = self:blend(velocity, "mean")
  local samples, total, push, iterations, residual = native.project(
    velocity,
    self.solids or domain.empty(world.domain),
    self.tolerance,
    dt,
    pressure,
    self.is_explicit and 0 or self.viscosity,
    self:speeds(),
    coupling and self.placement.centres,
    mobility
  )
  if not samples then
    local speed = field.largest(velocity)
    self:blow_up("velocity", speed < math.huge and ("it has reached %g m/s"):format(speed) or "it is not finite")
  end
  local wrenches = self.solids and bodies.sum(self.placement, push, "cell")
  self:credit(wrenches, -1)
  if coupling then
    coupling:correct(self, assert(wrenches))
    self.known_speeds = nil
  end
  now.iterations, now.residual = now.iterations + iterations, residual
  return field.successor(velocity, assert(samples)), field.successor(velocity, total, "scalar")
end

---Whether nothing but its own pressure acts on the fluid, in a box that nothing enters.
---@return boolean
function Flow:is_ideal()
  local on, drive = self.world.domain, self.drive
  local is_driven = #drive.buoyancies + #drive.accelerations > 0 or domain.has(on, "open") or domain.has(on, "inflow")
  return not (is_driven or self.solids or self.viscosity ~= 0)
end

---@param base neap.Field
---@param vorticity neap.Field
---@return neap.Field velocity
function Flow:match(base, vorticity)
  local velocity, iterations = grid.match_vorticity(base, vorticity, self.world.tolerance)
  self.now.iterations = self.now.iterations + iterations
  return velocity
end

---The last pressure, if it should act before the viscosity and the projection.
---@param dt number
---@return neap.Field?
function Flow:guess(dt)
  local world, pressure = self.world, self.now._pressure
  if not world.guesses or self.thickness * dt / world.domain.dx ^ 2 > THICKEST then
    return nil
  end
  return pressure
end

---Keeps a pressure. Where moving solids nearly shut a cell it fades, so that the next guess does not jump as they do.
---@param pressure neap.Field
function Flow:keep(pressure)
  self.now._pressure = self:has_moving_solids() and field.successor(pressure, solid.clear(self.solids, pressure))
    or pressure
end

---Applies the sides, the viscosity and the pressure, which it keeps.
---@param velocity neap.Field
---@param dt number
---@param is_early boolean? whether another projection follows in this substep
---@return neap.Field
function Flow:settle(velocity, dt, is_early)
  local guess = self:guess(dt)
  -- Each stage is left as the only holder of its velocity, so that the next can have the memory.
  local function hand_over()
    local taken = velocity
    velocity = nil ---@diagnostic disable-line: cast-local-type
    return taken
  end
  local settled, pressure = self:project(self:diffuse(hand_over(), dt, guess), dt, guess, not is_early)
  self:keep(pressure)
  return settled
end

return flow
