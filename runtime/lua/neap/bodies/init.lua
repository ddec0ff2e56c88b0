-- neap.mechanism: the bodies that a fluid takes, in a world with no fluid.

local declaration = require "neap.bodies.declaration"
local errors = require "neap.errors"
local mechanism = require "neap.bodies.mechanism"
local options = require "neap.options"
local shape = require "neap.shape"
local states = require "neap.state"
local tree = require "neap.tree"
local world = require "neap.world"

local bodies = {}

local WHO = "neap.mechanism"
local SIDES = { "left", "right", "bottom", "top", "back", "front" }
local KINDS = { "wall", "open", "periodic" }

local SPEC = {
  solids = { "table", required = true },
  dt = { required = true },
  substeps = { "count", default = 1 },
  size = {},
  boundary = { default = "wall" },
  gravity = {},
  contact = {},
  actions = { "integer", default = 0 },
}

---@class neap.MechanismOptions
---@field solids table<string, neap.BodyOptions> by name; one with only a `shape` is fixed
---@field dt number seconds in a step
---@field substeps integer? in each step; 1, if absent
---@field size neap.Vector? of a box that holds the bodies; none, if absent
---@field boundary (string|table<string, string>)? "wall", "open" or "periodic", for all the box's sides or by side
---@field gravity neap.Vector?
---@field contact (neap.ContactOptions|false)? false lets everything pass through everything
---@field actions integer? how many numbers a step takes

---The world that `neap.mechanism` returns.
---@class neap.Mechanism: neap.World
---@field options table as they were given
---@field mechanics neap.Mechanics
---@field substeps integer
local Mechanism = {}

local meta = { __name = "mechanism", __index = Mechanism }

function meta:__tostring()
  local mechanics = self.mechanics
  return ("mechanism of %d links, %d degrees of freedom, dt %g s"):format(#mechanics.links, mechanics.dofs, self.dt)
end

---@param o table
---@return integer
local function dim_of(o)
  for _, name in ipairs(tree.keys(o.solids)) do
    local solid = options.expect(WHO, ("solid '%s'"):format(name), o.solids[name], "table")
    local first = type(solid.links) == "table" and type(solid.links[1]) == "table" and solid.links[1] or solid
    if shape.is_shape(first.shape) and first.shape.dim then
      return first.shape.dim
    end
  end
  local vector = o.size or o.gravity
  return vector and #world.vector(WHO, "'size' or 'gravity'", vector) == 2 and 2 or 3
end

---@param given any
---@param dim integer
---@return string[]
local function read_sides(given, dim)
  local spec, sides = {}, {}
  for i = 1, 2 * dim do
    spec[SIDES[i]] = {
      choices = KINDS,
      default = type(given) == "table" and "wall" or options.choose(WHO, "'boundary'", given, KINDS),
    }
  end
  local o = options.read(WHO .. ": 'boundary'", type(given) == "table" and given or nil, spec)
  for i = 1, 2 * dim do
    sides[i] = o[SIDES[i]]
    local is_paired = i % 2 == 1 or (sides[i] == "periodic") == (sides[i - 1] == "periodic")
    errors.check(is_paired, "%s: '%s' and '%s' must both be periodic, or neither", WHO, SIDES[i - 1], SIDES[i])
  end
  return sides
end

---Rigid bodies and jointed characters with no fluid. docs/bodies.md describes the options.
---@param given neap.MechanismOptions
---@return neap.Mechanism
function bodies.new(given)
  local o = options.read(WHO, given, SPEC)
  local dim, moving, obstacles = dim_of(o), {}, {}
  for _, name in ipairs(tree.keys(o.solids)) do
    declaration.check_name(WHO, name, "a solid")
    if mechanism.is_body(o.solids[name]) then
      moving[name] = o.solids[name]
    else
      local where = ("%s: solid '%s', which is fixed for want of a 'density'"):format(WHO, name)
      obstacles[#obstacles + 1] =
        shape.varying(where, options.read(where, o.solids[name], { shape = { required = true } }).shape, dim)
    end
  end
  local dt = world.number(WHO, "dt", o.dt, "positive")
  return setmetatable({
    options = tree.merge(given),
    dt = dt,
    substeps = o.substeps,
    actions = options.expect(WHO, "'actions'", o.actions, "nonnegative"),
    mechanics = mechanism.new(WHO, moving, {
      dim = dim,
      dt = dt / o.substeps,
      gravity = o.gravity,
      size = o.size,
      sides = read_sides(o.boundary, dim),
      obstacles = obstacles,
      contact = o.contact,
    }),
  }, meta)
end

---A mechanism with some options changed.
---@param changes table
---@return neap.Mechanism
function Mechanism:with(changes)
  return bodies.new(options.changed("world:with", self, meta, changes))
end

---The state at time 0.
---@param values { bodies: table<string, table>? }? by body, any of the entries that a step reads
---@return neap.State
function Mechanism:initial(values)
  options.expect_self("world:initial", self, meta)
  local q, u = self.mechanics:initial(options.read("world:initial", values, { bodies = { "table" } }).bodies)
  return states.new { time = 0, bodies = self.mechanics:describe(q, u, 0, world.action(WHO, nil, self.actions)) }
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Mechanism:step(state, action)
  options.expect_self("world:step", self, meta)
  errors.check(
    states.is_state(state),
    "world:step: the first argument must be a state, but is %s",
    errors.describe(state)
  )
  local mechanics, time = self.mechanics, state.time + self.dt
  local q, u = mechanics:coordinates(state.bodies)
  action = world.action("world:step", action, self.actions)
  q, u = mechanics:step(q, u, state.time, action, self.dt / self.substeps, self.substeps)
  errors.check(u:is_finite(), "world:step: the bodies have blown up at %g s; try more 'substeps'", time)
  return states.new { time = time, bodies = mechanics:describe(q, u, time, action) }
end

Mechanism.step = world.checkpointed(Mechanism.step)

return bodies
