-- The solids in SPH: those that move as the script says, and free bodies, which the mechanics moves.
--
-- In a substep, the mechanics gives the velocity that the bodies would reach with no fluid, and how an impulse would
-- change it. The pressure solve takes both in, so that even a light body is stable.

local errors = require "neap.errors"
local mechanism = require "neap.bodies.mechanism"
local obstacles = require "neap.obstacles"
local prescribed = require "neap.prescribed"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local solids = {}

local WHO = "neap.sph"

---@class neap.SphSolids
---@field obstacles neap.Obstacles
---@field lightness number the most mass of the liquid that touches a link, over its own
---@field package dim integer
---@field package mechanics neap.Mechanics?
---@field package widen neap.Tensor? takes the links' twists to six numbers each
local Solids = {}
Solids.__index = Solids

---The solids through one step.
---@class neap.SphCourse
---@field set neap.ObstacleSet
---@field action neap.Tensor
---@field action_at neap.ActionAt
---@field package solids neap.SphSolids
---@field package q neap.Tensor?
---@field package u neap.Tensor?
---@field package impulse neap.Tensor|number the fluid's so far, by obstacle
local Course = {}
Course.__index = Course

-- Where a twist's three numbers in 2D lie among the six.
local PLANAR = { 1, 2, 6 }

---@param links integer
---@param dim integer
---@return neap.Tensor
local function widening(links, dim)
  local width = 3 * dim - 3
  local matrix = tensor.zeros { 6 * links, width * links }
  for i = 0, width * links - 1 do
    matrix[6 * math.floor(i / width) + (dim == 2 and PLANAR[i % width + 1] or i % width + 1)][i + 1] = 1
  end
  return matrix
end

---@param world neap.Sph
---@param given table the option `solids`
---@param contact any
---@return neap.SphSolids
function solids.read(world, given, contact)
  local dim, free, fixed, shapes = #world.size, {}, {}, {}
  for _, name in ipairs(tree.keys(given)) do
    (mechanism.is_body(given[name]) and free or fixed)[name] = given[name]
  end
  local self = setmetatable({ dim = dim, lightness = 0 }, Solids)
  self.obstacles = obstacles.read(WHO, fixed, world, world.spacing, 2 * world.spacing)
  if next(free) == nil then
    return self
  end
  for i, name in ipairs(tree.keys(fixed)) do
    shapes[i] = shape.varying(WHO, fixed[name].shape, dim)
  end
  self.mechanics = mechanism.new(WHO, free, {
    dim = dim,
    dt = math.min(world.dt, 0.25 * math.sqrt(world.spacing / 9.81)),
    fluid_density = world.density,
    is_borne = true,
    gravity = world.gravity,
    size = world.size,
    sides = { unpack({ "wall", "wall", "wall", "wall", "wall", "wall" }, 1, 2 * dim) },
    obstacles = shapes,
    contact = contact,
  })
  for _, link in ipairs(self.mechanics:current().links) do
    local placed = shape.place(link.shape, 0, tensor.zeros { 0 }, dim)
    self.obstacles:add_free(link.name, placed, link.centre:detach())
    local low, high = shape.bounds(placed)
    local sides, face = (high - low + world.spacing):totable(), 1
    table.sort(sides)
    for axis = 2, dim do
      face = face * sides[axis]
    end
    self.lightness = math.max(self.lightness, 2 * face * world.spacing * world.density / link.mass:item())
  end
  self.widen = widening(#self.mechanics.links, dim)
  return self
end

---@param self neap.SphSolids
---@param bodies table<string, table>
---@return table<string, neap.BodyMotion>? by link
local function by_link(self, bodies)
  local motions = {}
  for _, link in ipairs(self.mechanics and self.mechanics.links or {}) do
    motions[link.name] = link.part and bodies[link.body].links[link.part] or bodies[link.body]
  end
  return self.mechanics and motions
end

---All the solids of a state, as one shape.
---@param world neap.Sph
---@param state neap.State
---@return neap.PlacedShape?
function Solids:union(world, state)
  return self.obstacles:union(state.time, prescribed.ramp(world, state), by_link(self, state.bodies))
end

---@param world neap.Sph
---@param state neap.State? absent at the start
---@param action neap.Tensor
---@param overrides table? of the bodies, at the start
---@return neap.SphCourse
function Solids:course(world, state, action, overrides)
  local course = { solids = self, set = self.obstacles.set, action = action, impulse = 0 }
  course.action_at = prescribed.ramp(world, state, state and action)
  errors.check(self.mechanics or next(overrides or {}) == nil, "world:initial: 'bodies' is given, but no solid is free")
  if self.mechanics and state then
    course.q, course.u = self.mechanics:coordinates(state.bodies)
  elseif self.mechanics then
    course.q, course.u = self.mechanics:initial(overrides)
  end
  return setmetatable(course, Course)
end

---@param self neap.SphCourse
---@return table<string, neap.BodyMotion>?
local function motions(self)
  local mechanics = self.solids.mechanics
  return mechanics and by_link(self.solids, mechanics:describe(self.q, self.u))
end

---Puts `set` where the solids are, for a substep of `span` seconds.
---@param time number
---@param span number?
---@return number fastest
function Course:place(time, span)
  return self.solids.obstacles:place(time, self.action_at, span, motions(self))
end

---@param time number
---@return neap.PlacedShape?
function Course:union(time)
  return self.solids.obstacles:union(time, self.action_at, motions(self))
end

---@param time number
---@param span number
---@return neap.PlacedShape[]
function Course:moving(time, span)
  return self.solids.obstacles:moving(time, self.action_at, span, motions(self))
end

---Takes the fluid and the free bodies through a substep together.
---@param solver neap.SphSolver
---@param time number
---@param dt number
---@return boolean is_whole
function Course:advance(solver, time, dt)
  local mechanics = self.solids.mechanics
  local impulse, is_whole
  if mechanics then
    local matrix, right = mechanics:system(self.q, self.u, time, self.action, dt)
    local jacobian = self.solids.widen:matmul(mechanics:jacobian(self.q))
    local dry, response = mechanism.solve(matrix, right), mechanism.solve(matrix, jacobian:transpose())
    impulse, is_whole =
      solver:advance(self.set, dt, jacobian:matmul((dry - self.u):unsqueeze(2)), jacobian:matmul(response))
    local on_links = impulse:slice(1, #impulse - #mechanics.links + 1, #impulse)
    self.u = dry + response:matmul(on_links:reshape { -1, 1 }):reshape { -1 }
    errors.check(self.u:is_finite(), "world:step: the bodies have blown up at %g s; try a lower 'cfl'", time)
    self.q = mechanics:advance(self.q, self.u, dt)
  else
    impulse, is_whole = solver:advance(self.set, dt)
  end
  self.impulse = #impulse > 0 and impulse + self.impulse or 0
  return is_whole
end

---The entry `bodies` of a state, if there is any solid. Forces are means over `seconds`.
---@param time number
---@param seconds number
---@return table<string, table>?
function Course:report(time, seconds)
  local all, mechanics = self.solids.obstacles, self.solids.mechanics
  local bodies =
    tree.merge(all:report(time, self.action_at), mechanics and mechanics:describe(self.q, self.u, time, self.action))
  local parts, dim = tree.merge(bodies, by_link(self.solids, bodies)), self.solids.dim
  local wrenches = (tensor.zeros { #all.names, 6 } + self.impulse) / seconds
  for i, name in ipairs(all.names) do
    local wrench, whole = wrenches:select(1, i), bodies[name:match "^[^/]*"]
    local force = wrench:slice(1, 1, dim)
    whole.force = whole.force and whole.force + force or force
    parts[name].force = parts[name].force or force
    parts[name].torque = dim == 2 and wrench:select(1, 6) or wrench:slice(1, 4, 6)
  end
  return next(bodies) and bodies or nil
end

return solids
