-- neap.fluid: an incompressible fluid in a box, which carries scalars s such as smoke.
--
--   ∂u/∂t + u·∇u = -∇p/ρ + ν∇²u + forces        ∇·u = 0        ∂s/∂t + u·∇s = κ∇²s - decay × s

local bodies = require "neap.fluid.bodies"
local boundary = require "neap.fluid.boundary"
local coupling = require "neap.fluid.coupling"
local domain = require "neap.domain"
local errors = require "neap.errors"
local field = require "neap.field"
local flows = require "neap.fluid.flow"
local forces = require "neap.fluid.forces"
local grid = require "neap.grid"
local initial = require "neap.initial"
local methods = require "neap.fluid.methods"
local options = require "neap.options"
local scalars = require "neap.fluid.scalars"
local solid = require "neap.native.solids"
local states = require "neap.state"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local fluid = {}

local WHO = "neap.fluid"
local MAX_SUBSTEPS = 10000
local WEAK = { __mode = "k" }

local SPEC = {
  size = { required = true },
  cells = { required = true },
  dt = { required = true },
  cfl = {},
  method = { choices = { "velocity", "vorticity", "flow_map", "finite_volume" }, default = "velocity" },
  advection = { choices = { "maccormack", "semi_lagrangian", "reflection" }, default = "maccormack" },
  tolerance = { default = grid.TOLERANCE },
  pressure_solver = { choices = { "fastest", "direct", "multigrid" }, default = "fastest" },
  viscosity = { default = 0 },
  fluid_density = { default = 1 },
  gravity = {},
  boundary = { default = "slip" },
  solids = { "table", default = {} },
  contact = {},
  velocity = {},
  vorticity = {},
  density = {},
  temperature = {},
  fuel = {},
  scalars = { "table", default = {} },
  sources = { "table", default = {} },
  combustion = { "table" },
  buoyancy = {},
  thermal_buoyancy = {},
  confinement = { default = 0 },
  force = {},
  actions = { "integer", default = 0 },
}

---The world that `neap.fluid` returns.
---@class neap.Fluid: neap.World
---@field options table as they were given
---@field domain neap.Domain
---@field boundary neap.Boundary
---@field bodies neap.Bodies?
---@field scalars neap.Scalars
---@field forces neap.Forces
---@field method neap.Method
---@field scheme neap.Advection
---@field guesses boolean whether a solve starts from the last pressure
---@field cfl number
---@field tolerance number
---@field viscous neap.LiveNumber the viscosity
---@field density neap.LiveNumber
---@field gravity neap.Varying
---@field streams { samples: neap.Tensor, weights: neap.Tensor }? see Flow:advect
---@field ends table<neap.State, { placement: neap.Placement, notes: table? }> of the last step
---@field entries table<string, neap.FieldKind|number> of a state: a field's kind, or a number's first value
---@field names string[] of those entries
---@field frozen neap.Tensor[] the tensors among the options that were read as plain numbers
---@field derived table<string, any> functions of a state
---@field unstored table<string, boolean> the entries that datasets leave out
local Fluid = {}

local meta = { __name = "fluid", __index = Fluid }

---@param time number
---@return table<string, any>
local function first_entries(time)
  return { time = time, substeps = 0, iterations = 0, residual = 0 }
end

function meta:__tostring()
  local o, on = self.options, self.domain
  local parts = {
    ("fluid of %s cells of %g m"):format(table.concat(on.cells, "x"), on.dx),
    ("dt %g s"):format(self.dt),
    ("method %s"):format(o.method or SPEC.method.default),
  }
  local _, viscosity = self.viscous()
  parts[#parts + 1] = viscosity > 0 and ("viscosity %g m²/s"):format(viscosity) or nil
  parts[#parts + 1] = "sides " .. table.concat(on.sides, "/")
  parts[#parts + 1] = self.bodies and "solids " .. table.concat(tree.keys(o.solids), "/") or nil
  parts[#parts + 1] = self.actions > 0 and ("actions %d"):format(self.actions) or nil
  return table.concat(parts, ", ")
end

---@param self neap.Fluid
---@param state neap.State?
---@return neap.Moment
local function moment_of(self, state)
  local kept, still = state and state._moment, tensor.zeros { self.actions }
  if kept and kept.time == assert(state).time and #kept.action == self.actions then
    return kept
  end
  return { time = state and state.time or 0, interval = self.dt / 16, action = still, rate = still }
end

---@param self neap.Fluid
local function describe_states(self)
  self.entries = tree.merge(
    { velocity = "face vector", _pressure = "scalar" },
    self.method.memory and self.method.memory(#self.domain.cells)
  )
  for _, scalar in ipairs(self.scalars.list) do
    self.entries[scalar.name] = "scalar"
  end
  self.names = tree.keys(self.entries)
  self.unstored = { pressure = true, vorticity = true, density = not self.scalars.has_smoke }
  self.derived = {
    vorticity = function(state)
      return grid.curl(state.velocity)
    end,
    pressure = function(state)
      return state._pressure * self.density()
    end,
    flame = self.scalars.combustion and function(state)
      return scalars.flame(self.scalars, state)
    end,
    solid = self.bodies and function(state)
      local q = self.bodies.mechanics and self.bodies.mechanics:coordinates(state.bodies)
      return field.of(self.domain, "scalar", solid.cover(bodies.place(self.bodies, moment_of(self, state), q).solids))
    end,
  }
end

---A unit stream along each periodic axis, and the weights of a velocity's mean.
---@param on neap.Domain
---@return { samples: neap.Tensor, weights: neap.Tensor }?
local function find_streams(on)
  if not domain.has(on, "periodic") or domain.has(on, "open") or domain.has(on, "inflow") then
    return nil
  end
  local along = {}
  for axis in ipairs(on.cells) do
    along[axis] = on.sides[2 * axis] == "periodic" and 1 or 0
  end
  local stream = initial.field(WHO, "velocity", on, "face vector", along)
  local _, weights = tape.differentiate(WHO, function()
    return stream:tensor():mean() * #along
  end, { stream.samples })
  return { samples = stream.samples:detach(), weights = weights[1] }
end

---Whether the sides or solids ask more of a velocity than setting its sides can give.
---@param self neap.Fluid
---@return boolean
local function is_obstructed(self)
  return self.bodies ~= nil or domain.has(self.domain, "inflow")
end

---Adds what a state says of the solids.
---@param flow neap.Flow at a step's end
---@param from neap.Placement at its start
local function report(flow, from)
  local now, free = flow.now, flow.coupling
  now.bodies = bodies.report(assert(flow.world.bodies), from, flow)
  if free then
    free:report(flow, now.bodies)
    now._motion = tensor.concatenate { free.mechanics:coordinates(now.bodies) }
  end
end

---The entries of a first state, with a velocity that obeys the sides and solids.
---@param self neap.Fluid
---@param velocity neap.Field
---@param tolerance number
---@param motions table? of the bodies
---@return table<string, any>
local function start(self, velocity, tolerance, motions)
  local now, moment, mechanics = first_entries(0), moment_of(self), self.bodies and self.bodies.mechanics
  local flow = flows.new(self, now, moment.action, 0)
  errors.check(mechanics or not motions, "world:initial: no solid is free: give one a 'relative_density'")
  if mechanics then
    flow.coupling = coupling.new(self.bodies, mechanics:initial(motions))
    now._lent = flow.coupling:zeros()
  end
  if self.bodies then
    flow:place(moment)
    bodies.check_resolved(self.bodies, flow.placement)
    report(flow, flow.placement)
    now._moment = self.bodies.moves and moment or nil
  end
  flow.tolerance, velocity = tolerance, flow:impose(velocity)
  now.velocity = is_obstructed(self) and flow:project(velocity, 1) or velocity
  now.iterations, now.residual = 0, 0
  return now
end

---A fluid in a box of square cells. docs/fluid.md describes the options.
---@param given neap.FluidOptions
---@return neap.Fluid
function fluid.new(given)
  local o = options.read(WHO, given, SPEC)
  local cells, dx = domain.read_cells(WHO, o)
  local self = setmetatable({ options = tree.merge(given) }, meta)
  self.boundary = boundary.read(WHO, o.boundary, cells, dx)
  self.domain = domain.new(WHO, cells, dx, self.boundary.sides, o.pressure_solver)
  self.method = methods[o.method == "velocity" and o.advection == "reflection" and "reflection" or o.method]
  self.scheme = o.advection == "reflection" and "maccormack" or o.advection
  self.dt = world.number(WHO, "dt", o.dt, "positive")
  self.cfl = o.cfl == math.huge and o.cfl or world.number(WHO, "cfl", o.cfl or self.method.cfl, "positive")
  self.tolerance = world.number(WHO, "tolerance", o.tolerance, "positive")
  self.viscous = world.parameter(WHO, "viscosity", o.viscosity, "nonnegative")
  self.density = world.parameter(WHO, "fluid_density", o.fluid_density, "positive")
  errors.check(type(o.gravity) ~= "function", "%s: 'gravity' must be constant; a 'force' may vary", WHO)
  self.gravity = world.varying(o.gravity or tensor.zeros { #cells }, function(value)
    return world.vector(WHO, "'gravity'", value, #cells)
  end)
  self.actions = options.expect(WHO, "'actions'", o.actions, "nonnegative")
  self.scalars, self.forces = scalars.read(WHO, o, #cells), forces.read(WHO, o, self.domain)
  self.bodies = bodies.read(WHO, o, self.domain, self.dt)
  local is_coupled = self.bodies ~= nil and self.bodies.mechanics ~= nil
  -- A guess would push the bodies with the last substep's pressure, which is the lag that light ones cannot bear.
  self.guesses = not is_coupled
    and (select(2, self.viscous()) > 0 or self.bodies ~= nil or o.pressure_solver == "multigrid")
  self.streams = is_coupled and find_streams(self.domain) or nil
  self.frozen = select(2, tree.flatten { o.size, o.dt, o.cfl, o.tolerance })
  describe_states(self)
  if is_obstructed(self) then
    -- What the sides and solids cannot do shows here, at the line that made them. It needs no accuracy.
    start(self, field.of(self.domain, "face vector"), 1e3)
  end
  return self
end

---A fluid with some options changed.
---@param changes table
---@return neap.Fluid
function Fluid:with(changes)
  return fluid.new(options.changed("world:with", self, meta, changes))
end

---The state at time 0.
---@param values { velocity: any, vorticity: any, bodies: table? }? and scalars by name, in place of the options
---@return neap.State
function Fluid:initial(values)
  options.expect_self("world:initial", self, meta)
  local spec, on = { velocity = {}, vorticity = {}, bodies = { "table" } }, self.domain
  for _, scalar in ipairs(self.scalars.list) do
    spec[scalar.name] = {}
  end
  local given = options.read("world:initial", values, spec)
  local is_given = given.velocity ~= nil or given.vorticity ~= nil
  local who, flow = is_given and "world:initial" or WHO, is_given and given or self.options
  local sides = domain.drives(on, "face vector")
      and boundary.impose(self.boundary, field.of(on, "face vector"), 0, tensor.zeros { self.actions })
    or nil
  local velocity = initial.field(who, "velocity", on, "face vector", flow.velocity, sides)
  if flow.vorticity ~= nil then
    local vorticity = grid.curl(velocity) + initial.field(who, "vorticity", on, "vorticity", flow.vorticity)
    velocity = grid.match_vorticity(velocity, vorticity, self.tolerance)
  end
  local now = start(self, velocity, self.tolerance, given.bodies)
  for _, scalar in ipairs(self.scalars.list) do
    local name = scalar.name
    who = given[name] == nil and WHO or "world:initial"
    now[name] = initial.field(who, name, on, "scalar", given[name] == nil and scalar.initial or given[name])
  end
  for name, kind in pairs(self.entries) do
    now[name] = now[name] or type(kind) == "string" and field.of(on, kind) or kind
  end
  return states.new(now, self.derived)
end

---The entries of a state, as this world's step needs them.
---@param self neap.Fluid
---@param state neap.State
---@param scratch neap.Scratch
---@return table now
---@return boolean is_foreign whether its velocity had other sides
local function adopt(self, state, scratch)
  local now, on = first_entries(state.time), self.domain
  local velocity = state.velocity
  local is_foreign = not (field.is_field(velocity) and velocity.domain and velocity.domain.key == on.key)
  for _, name in ipairs(self.names) do
    local kind, value = self.entries[name], not (is_foreign and name:find "^_") and state[name] or nil
    if type(kind) == "number" then
      now[name] = value or kind
    elseif field.is_field(value) and value.domain == on then
      now[name] = field.borrow(value, scratch)
    else
      local converted = value and field.on(on, kind, value, "world:step: the state's " .. name)
      now[name] = field.borrow(field.of(on, kind, converted and converted.samples), scratch)
    end
  end
  local vorticity = states.given(state, "vorticity")
  now.velocity = vorticity and grid.match_vorticity(now.velocity, vorticity, self.tolerance) or now.velocity
  return now, is_foreign
end

---How many equal substeps it takes to cover `left` seconds, if in each the fluid moves at most `cfl` cells.
---@param self neap.Fluid
---@param flow neap.Flow
---@param left number
---@return number
local function substeps_needed(self, flow, left)
  if self.cfl == math.huge then
    return 1
  end
  local now = flow.now
  local speed, summed = field.largest(now.velocity)
  local moving = self.bodies and self.bodies.moves and bodies.speed(self.bodies, flow:moment(now.time, left), left) or 0
  local side = math.max(
    boundary.speed(self.boundary, now.time, flow.action),
    boundary.speed(self.boundary, flow.finish, flow.action)
  )
  local acceleration = forces.largest(self.forces, flow.drive, now)
    + (flow.coupling and self.gravity(now.time, flow.action):detach():abs():max():item() or 0)
  -- The longest substep h has (speed + acceleration × h) × h = cells × dx, so that a fluid at rest is limited too.
  local function per_second(fastest, cells)
    local reach = cells * self.domain.dx
    return (fastest + math.sqrt(fastest ^ 2 + 4 * acceleration * reach)) / (2 * reach)
  end
  local needed = left * per_second(math.max(speed, moving, side), self.cfl)
  needed = self.method.limit
      and math.max(needed, left * per_second(math.max(summed, 2 * moving, side), self.method.limit))
    or needed
  if not (now.substeps + needed <= MAX_SUBSTEPS and speed == speed) then
    flow:blow_up(
      "velocity",
      ("at %g m/s and %g m/s², 'dt' needs over %d substeps"):format(speed, acceleration, MAX_SUBSTEPS)
    )
  end
  local viscous = flow.coupling and left * flow.coupling:pace(flow.thickness) or 0
  local format = "world:step: bodies in so thick a fluid need over %d substeps: lower 'dt', or set 'cfl' to math.huge"
  errors.check(viscous <= MAX_SUBSTEPS, format, MAX_SUBSTEPS)
  return math.max(1, math.ceil(math.max(needed, viscous) - 1e-6))
end

---@param self neap.Fluid
---@param flow neap.Flow
local function substep(self, flow)
  local now = flow.now
  if flow.coupling then
    flow.coupling:begin(flow)
  end
  if scalars.emit(self.scalars, now, flow.action) then
    now.velocity = flow:project(flow:own(now.velocity), self.dt)
  end
  flow:evaluate(now.velocity, now.time)
  local left = flow.finish - now.time
  local needed = substeps_needed(self, flow, left)
  local dt = now.substeps == 0 and self.dt / needed or left / needed
  local finish = needed == 1 and flow.finish or now.time + dt
  now.velocity = self.method.step(flow, flow:take_velocity(), dt, finish)
  flow:bank()
  now.time, now.substeps = finish, now.substeps + 1
  if self.scalars.combustion then
    for _, name in ipairs { "temperature", "density" } do
      if not now[name].samples:is_finite() then
        flow:blow_up(name, "it is not finite")
      end
    end
  end
end

---Puts the solids where a state has them.
---@param self neap.Fluid
---@param flow neap.Flow
---@param state neap.State
local function place_solids(self, flow, state)
  local moment, mechanics, now = moment_of(self, state), self.bodies.mechanics, flow.now
  -- No action came before the first, so a solid starts where that puts it.
  local is_first = state.substeps == 0 or moment ~= state._moment
  flow.rate = is_first and moment.rate or (flow.action - moment.action) / self.dt
  flow.coupling = mechanics and coupling.new(self.bodies, mechanics:coordinates(state.bodies))
  local last = self.ends and self.ends[state]
  local known = last and last.notes and last.notes == tape.notes() and last.placement or nil
  flow:place(is_first and flow:moment(state.time, moment.interval) or moment, known)
  if flow.coupling then
    now._lent = state._lent
    if flow.coupling:differs_from(state._motion) then
      now._lent = flow.coupling:zeros()
      now.velocity, flow.impulse = flow:project(flow:own(now.velocity), self.dt), nil
    end
  end
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Fluid:step(state, action)
  options.expect_self("world:step", self, meta)
  if not states.is_state(state) then
    errors.raise("world:step: the first argument must be a state, but is %s", errors.describe(state))
  end
  for _, number in ipairs(self.frozen) do
    errors.check(
      not tape.is_tracked(number),
      "world:step: there is no gradient for a fluid's size, dt, cfl or tolerance"
    )
  end
  local scratch = field.scratch()
  local now, is_foreign = adopt(self, state, scratch)
  local flow = flows.new(self, now, world.action("world:step", action, self.actions), state.time + self.dt)
  if self.bodies then
    place_solids(self, flow, state)
  end
  now.velocity = is_foreign and flow:impose(now.velocity) or now.velocity
  local placement = flow.placement
  repeat
    substep(self, flow)
    field.sweep(scratch, now, now.time == flow.finish)
  until now.time == flow.finish
  if placement then
    report(flow, placement)
  end
  tensor.release_temporaries()
  local after = states.new(now, self.derived)
  -- Inside a gradient equal shapes cannot stand for each other, so the next step is told where this one left them.
  if flow.coupling then
    self.ends = setmetatable({ [after] = { placement = flow.placement, notes = tape.notes() } }, WEAK)
  end
  return after
end

Fluid.step = world.checkpointed(Fluid.step)

return fluid
