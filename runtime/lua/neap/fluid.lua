-- neap.fluid: an incompressible, inviscid fluid that carries smoke of density s.
--
--   ∂u/∂t + u·∇u = -∇p + s × buoyancy      ∇·u = 0      ∂s/∂t + u·∇s = 0

local domain = require "neap.domain"
local errors = require "neap.errors"
local field = require "neap.field"
local grid = require "neap.grid"
local initial = require "neap.initial"
local native = require "neap.native.grid"
local options = require "neap.options"
local shape = require "neap.shape"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local fluid = {}

local WHO = "neap.fluid"
local MAX_SUBSTEPS = 10000

local SPEC = {
  size = { required = true },
  cells = { required = true },
  dt = { required = true },
  cfl = { default = 2 },
  method = { choices = { "velocity" }, default = "velocity" },
  advection = { choices = { "maccormack", "semi_lagrangian" }, default = "maccormack" },
  tolerance = { default = 1e-5 },
  pressure_solver = { choices = { "fastest", "direct", "multigrid" }, default = "fastest" },
  boundary = { default = "slip" },
  velocity = {},
  density = {},
  sources = { "table", default = {} },
  buoyancy = {},
  actions = { "integer", default = 0 },
}
local SOURCE = { shape = { required = true }, density = { default = 1 } }
local INITIAL = { velocity = {}, density = {} }

---@class neap.Fluid: neap.World
---@field options table as they were given
---@field domain neap.Domain
---@field solver neap.PressureSolver
---@field cfl number
---@field tolerance number
---@field advection neap.Advection
---@field sources { shape: neap.Varying, density: neap.Varying }[]
---@field buoyancy neap.Varying?
local Fluid = {}

local meta = { __name = "fluid", __index = Fluid }

---@param name string
---@param given any a number, or a tensor that no gradient is watching
---@return number
local function positive(name, given)
  local value = tensor.is_tensor(given) and given:size() == 1 and given:item() or given
  return name == "cfl" and value == math.huge and value or options.expect(WHO, ("'%s'"):format(name), value, "positive")
end

---@param who string
---@param given any
---@param dim integer
---@return { shape: neap.Varying, density: neap.Varying }
local function read_source(who, given, dim)
  errors.check(not shape.is_shape(given), "%s must be { shape = ..., density = ... }, but is a bare shape", who)
  local o = options.read(who, given, SOURCE)
  local function read_shape(value)
    if not shape.is_shape(value) then
      errors.raise("%s: 'shape' must be one of neap.shape, but is %s", who, errors.describe(value))
    end
    errors.check((value.dim or dim) == dim, "%s: the shape has %s axes, but the fluid has %d", who, value.dim, dim)
    return value
  end
  local function read_density(value)
    return world.scalar(who, "'density'", value)
  end
  return { shape = world.varying(o.shape, read_shape), density = world.varying(o.density, read_density) }
end

---A fluid in a box of square cells. docs/fluid.md describes the options.
---@param given table
---@return neap.Fluid
function fluid.new(given)
  local o = options.read(WHO, given, SPEC)
  local self = { options = tree.merge(given), domain = domain.from_options(WHO, o), sources = {} }
  local dim = #self.domain.cells
  self.dt, self.cfl, self.tolerance = positive("dt", o.dt), positive("cfl", o.cfl), positive("tolerance", o.tolerance)
  self.actions, self.advection = options.expect(WHO, "'actions'", o.actions, "nonnegative"), o.advection
  errors.check(#tree.keys(o.sources) == #o.sources, "%s: 'sources' must be a list, as in { { shape = ... } }", WHO)
  for i, source in ipairs(o.sources) do
    self.sources[i] = read_source(("%s: source %d"):format(WHO, i), source, dim)
  end
  if o.buoyancy ~= nil then
    self.buoyancy = world.varying(o.buoyancy, function(value)
      return world.vector(WHO, "'buoyancy'", value, dim)
    end)
  end
  self.solver = native.new_solver(WHO, self.domain.grid, o.pressure_solver)
  return setmetatable(self, meta)
end

---A fluid with some options changed.
---@param changes table
---@return neap.Fluid
function Fluid:with(changes)
  errors.check(getmetatable(self) == meta, "world:with: call it with a colon")
  return fluid.new(tree.merge(self.options, options.expect("world:with", "the changes", changes, "table")))
end

---The state at time 0.
---@param values { velocity: any, density: any }? in place of the options of those names
---@return neap.State
function Fluid:initial(values)
  errors.check(getmetatable(self) == meta, "world:initial: call it with a colon")
  local given = options.read("world:initial", values, INITIAL)
  local entries = { time = 0, substeps = 0, iterations = 0, residual = 0 }
  for _, name in ipairs { "velocity", "density" } do
    local who, value = "world:initial", given[name]
    if value == nil then
      who, value = WHO, self.options[name]
    end
    entries[name] = initial.field(who, name, self.domain, name == "velocity", value)
  end
  return states.new(entries)
end

---How many equal substeps it takes to cover `left` seconds, if in each the fluid moves at most `cfl` cells.
---@param self neap.Fluid
---@param left number
---@param velocity neap.Field
---@param density neap.Field
---@param buoyancy neap.Tensor?
---@return number
local function substeps_needed(self, left, velocity, density, buoyancy)
  if self.cfl == math.huge then
    return 1
  end
  -- The longest substep h has (speed + acceleration × h) × h = reach, so that a fluid at rest is limited too.
  local speed, reach, acceleration = grid.largest(velocity), self.cfl * self.domain.dx, 0
  if buoyancy then
    acceleration = buoyancy:detach():abs():max():item() * grid.largest(density)
  end
  return math.max(1, math.ceil(left * (speed + math.sqrt(speed ^ 2 + 4 * acceleration * reach)) / (2 * reach)))
end

---One substep of the `velocity` method, of at most `left` seconds.
---@param self neap.Fluid
---@param now table the entries of the state in the making
---@param action neap.Tensor
---@param left number
---@return number dt
local function substep(self, now, action, left)
  local velocity, density, t = now.velocity, now.density, now.time
  for _, source in ipairs(self.sources) do
    local placed = shape.place(source.shape(t, action), t, action, #self.domain.cells)
    density = grid.emit(density, source.density(t, action), placed)
  end
  local buoyancy = self.buoyancy and self.buoyancy(t, action)
  local needed = substeps_needed(self, left, velocity, density, buoyancy)
  if now.substeps + needed > MAX_SUBSTEPS then
    local message = "world:step: at t = %g s, 'cfl' needs over %d substeps: the flow has blown up, or 'dt' is too long"
    errors.raise(message, t, MAX_SUBSTEPS)
  end
  local dt = left / needed

  density = grid.advect(density, velocity, dt, self.advection)
  velocity = grid.advect(velocity, velocity, dt, self.advection)
  if buoyancy then
    velocity = grid.add_buoyancy(velocity, density, buoyancy, dt)
  end
  local iterations
  now.velocity, iterations, now.residual = grid.project(velocity, self.solver, self.tolerance)
  now.density, now.time = density, t + dt
  now.substeps, now.iterations = now.substeps + 1, now.iterations + iterations
  return dt
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Fluid:step(state, action)
  errors.check(getmetatable(self) == meta, "world:step: call it with a colon")
  if not states.is_state(state) then
    errors.raise("world:step: the first argument must be a state, but is %s", errors.describe(state))
  end
  action = world.action("world:step", action, self.actions)
  local now = {
    velocity = field.draft(field.on(self.domain, "face vector", state.velocity, "world:step: the state's velocity")),
    density = field.draft(field.on(self.domain, "scalar", state.density, "world:step: the state's density")),
    time = state.time,
    substeps = 0,
    iterations = 0,
    residual = 0,
  }
  local left = self.dt
  while left > 0 do
    left = left - substep(self, now, action, left)
  end
  now.time, now.velocity.draft, now.density.draft = state.time + self.dt, nil, nil
  tensor.release_temporaries()
  return states.new(now)
end

return fluid
