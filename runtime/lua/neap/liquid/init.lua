-- neap.liquid: an incompressible liquid with a free surface, in a closed box. Particles carry it, and a grid finds its
-- pressure.
--
--   Du/Dt = -∇p/ρ + g        ∇·u = 0        p = σκ on the surface

local domain = require "neap.domain"
local errors = require "neap.errors"
local options = require "neap.options"
local outline = require "neap.outline"
local particles = require "neap.particles"
local prescribed = require "neap.prescribed"
local seeding = require "neap.seeding"
local solids = require "neap.liquid.solids"
local splashes = require "neap.liquid.splashes"
local states = require "neap.state"
local supply = require "neap.supply"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"
local discard = require("neap.native.field").discard

local liquid = {}

local WHO = "neap.liquid"
local MAX_SUBSTEPS = 10000
local ramp = prescribed.ramp

-- The share of the particles' crowding that a substep takes away.
local CORRECTION = 0.5

local SPEC = tree.merge(supply.SPEC, {
  size = { required = true },
  cells = { required = true },
  dt = { required = true },
  cfl = { default = 1 },
  gravity = {},
  solids = { "table", default = {} },
  surface_tension = { default = 0.0728 },
  fluid_density = { default = 1000 },
  method = { choices = { "flip", "apic" }, default = "flip" },
  flip = { default = 0.97 },
  particles_per_axis = { "count", default = 2 },
  jitter = { "fraction", default = 0.5 },
  volume_correction = { "boolean", default = true },
  splash = {},
  secondary = {},
  tolerance = { default = 1e-3 },
  actions = { "integer", default = 0 },
})

---The world that `neap.liquid` returns.
---@class neap.Liquid: neap.SuppliedWorld
---@field options table as they were given
---@field domain neap.Domain
---@field cfl number
---@field gravity number[]
---@field tension number the surface tension over the density
---@field flip number
---@field is_affine boolean
---@field per_axis integer
---@field share number of a cell's volume, that a particle has
---@field correction number
---@field tolerance number
---@field solids neap.LiquidSolids
---@field splashes neap.Splashes?
---@field derived table<string, any> functions of a state
---@field lists table<neap.State, neap.CellList> of the latest state's particles
local Liquid = {}

local meta = { __name = "liquid", __index = Liquid }

function meta:__tostring()
  local on = self.domain
  local text = ("liquid of %s cells of %g m, dt %g s, method %s"):format(
    table.concat(on.cells, "x"),
    on.dx,
    self.dt,
    self.is_affine and "apic" or "flip"
  )
  return text .. prescribed.mention(self.solids.names)
end

---@param self neap.Liquid
local function describe_states(self)
  local function tank_of(state)
    return self.solids:place(state.time, ramp(self, state)).tank
  end
  self.unstored = { volume = true }
  self.derived = outline.entries(self.domain, self.share, tank_of, self.solids.names[1] and function(state)
    return tank_of(state):cover()
  end)
end

---A liquid in a closed box of square cells. docs/liquid.md describes the options.
---@param given neap.LiquidOptions
---@return neap.Liquid
function liquid.new(given)
  local o = options.read(WHO, given, SPEC)
  local cells, dx = domain.read_cells(WHO, o)
  local self, dim = setmetatable({ options = tree.merge(given), size = {} }, meta), #cells
  self.domain, self.lists = domain.new(WHO, cells, dx), {}
  for axis, count in ipairs(cells) do
    self.size[axis] = count * dx
  end
  self.dt = world.number(WHO, "dt", o.dt, "positive")
  self.cfl = o.cfl == math.huge and o.cfl or world.number(WHO, "cfl", o.cfl, "positive")
  self.gravity = world.gravity(WHO, o.gravity, dim)
  self.tension = world.number(WHO, "surface_tension", o.surface_tension, "nonnegative")
    / world.number(WHO, "fluid_density", o.fluid_density, "positive")
  self.flip, self.is_affine = world.within(WHO, "flip", o.flip, 0, 1), o.method == "apic"
  self.per_axis = world.within(WHO, "particles_per_axis", o.particles_per_axis, 1, 4)
  self.share = self.per_axis ^ -dim
  -- Particles that count to a cell at the surface stay on the lattice, so that a liquid starts level.
  self.seeding = { who = WHO, spacing = dx / self.per_axis, jitter = o.jitter, calm = 2.5 * dx, clearance = 0 }
  self.correction = o.volume_correction and CORRECTION or 0
  self.tolerance = world.number(WHO, "tolerance", o.tolerance, "positive")
  self.actions = options.expect(WHO, "'actions'", o.actions, "nonnegative")
  self.solids = solids.read(self, o.solids)
  supply.read(self, o)
  self.splashes = splashes.read(self, o.splash, o.secondary)
  self.attributes = { particle_spacing = dx / self.per_axis }
  self.solids:place(0, ramp(self))
  describe_states(self)
  return self
end

---A liquid with some options changed.
---@param changes table
---@return neap.Liquid
function Liquid:with(changes)
  return liquid.new(options.changed("world:with", self, meta, changes))
end

---Checked particles, with the columns that this world's step needs.
---@param self neap.Liquid
---@param who string
---@param given table
---@return neap.Particles
local function adopt(self, who, given)
  local dim, affine = #self.size, given._affine
  local set = particles.adopt(who, given, dim)
  set._affine = self.is_affine and (affine and affine:clone() or tensor.zeros { #set.id, dim * dim }) or nil
  return set
end

---@param self neap.Liquid
---@param now table
---@param list neap.CellList
---@param action_at neap.ActionAt
---@return neap.State
local function finish(self, now, list, action_at)
  now.bodies = self.solids:report(now.time, action_at)
  local state = states.new(now, self.derived)
  self.lists = setmetatable({ [state.particles] = list }, { __mode = "k" })
  tensor.release_temporaries()
  return state
end

---The state at time 0.
---@param values { velocity: any, particles: table? }? in place of the options `velocity` and `fill`
---@return neap.State
function Liquid:initial(values)
  options.expect_self("world:initial", self, meta)
  local given, on = supply.read_initial(values), self.domain
  local now = tree.merge(supply.begin(self, seeding.key()), { iterations = 0, residual = 0 })
  local action_at = ramp(self)
  local placement = self.solids:place(0, action_at)
  now.particles = adopt(self, "world:initial", given.particles or { position = tensor.zeros { 0, #on.cells } })
  if given.particles then
    now._issued = particles.check_initial(now.particles, self.size)
    placement.tank:collide(now.particles, now.particles.position:clone())
  else
    supply.fill(self, now, placement.now, given.velocity or self.options.velocity)
  end
  supply.exchange(self, now, placement.now, action_at(0), 0)
  if self.splashes then
    self.splashes:resume(now)
  end
  local list
  now.particles, list = particles.sort(now.particles, on.cells, on.dx)
  return finish(self, now, list, action_at)
end

---The length of the next substep, of some equal ones that cover `left` seconds. In each, the liquid moves at most `cfl`
---cells, and the shortest waves, of gravity and of surface tension, stay stable.
---@param self neap.Liquid
---@param now table
---@param speed number
---@param left number
---@return number
local function substep_length(self, now, speed, left)
  local dx, gravity = self.domain.dx, 0
  for _, part in ipairs(self.gravity) do
    gravity = gravity + part ^ 2
  end
  local reach, capillary = self.cfl * dx, math.sqrt(2 * math.pi * self.tension / dx ^ 3)
  local per_second = (speed + math.sqrt(speed ^ 2 + 4 * math.sqrt(gravity) * reach)) / (2 * reach)
  per_second = math.max(per_second, capillary, math.sqrt(2 * math.sqrt(gravity) / dx))
  local needed = self.cfl == math.huge and 1 or math.max(1, math.ceil(left * per_second - 1e-6))
  errors.check(
    now.substeps + needed <= MAX_SUBSTEPS,
    "world:step: at %g m/s, 'dt' needs over %d substeps",
    speed,
    MAX_SUBSTEPS
  )
  return left / needed
end

---Moves the sorted particles on by a substep, and returns their new list.
---@param self neap.Liquid
---@param now table
---@param list neap.CellList
---@param step { finish: number, action: neap.Tensor, action_at: neap.ActionAt }
---@return neap.CellList
local function substep(self, now, list, step)
  local old, placement, left = now.particles, self.solids:place(now.time, step.action_at), step.finish - now.time
  local flow = placement.tank:flow(list, old, self.share)
  local speed = math.max(flow:speeds(), placement.fastest, supply.speed(self, now.time, step.action))
  local dt = substep_length(self, now, speed, left)

  flow:accelerate(self.gravity, self.tension, dt)
  for _, inflow in supply.running(self.inflows, now.time) do
    flow:admit(inflow.place(now.time, step.action), inflow.velocity(now.time, step.action):totable())
  end
  local iterations, residual = flow:project(self.tolerance)
  local leaving = self.splashes and self.splashes:decide(now, flow, list, dt)
  flow:correct(self.correction)
  local position, velocity, affine = flow:carry(old, self.gravity, self.flip, dt)
  flow:close()

  now.particles = { position = position, velocity = velocity, id = old.id, _affine = affine }
  now.time, now.substeps = dt == left and step.finish or now.time + dt, now.substeps + 1
  now.iterations, now.residual = now.iterations + iterations, math.max(now.residual, residual)
  placement = self.solids:place(now.time, step.action_at)
  if self.splashes then
    self.splashes:move(now, leaving, placement.tank)
  end
  placement.tank:collide(now.particles, old.position)
  discard(old.position)
  discard(old.velocity)
  supply.exchange(self, now, placement.now, step.action, dt)
  local moved = now.particles
  now.particles, list = particles.sort(moved, self.domain.cells, self.domain.dx)
  particles.map(moved, discard)
  return list
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Liquid:step(state, action)
  options.expect_self("world:step", self, meta)
  local now = supply.resume(self, state, action)
  local list = self.lists[state.particles]
  now.particles, now.iterations, now.residual = adopt(self, "world:step", state.particles), 0, 0
  if not list then
    now.particles, list = particles.sort(now.particles, self.domain.cells, self.domain.dx)
  end
  if self.splashes then
    self.splashes:resume(now, state)
  end
  local step = { finish = state.time + self.dt, action = now._action, action_at = ramp(self, state, now._action) }
  repeat
    list = substep(self, now, list, step)
    tensor.release_temporaries()
  until now.time == step.finish
  return finish(self, now, list, step.action_at)
end

return liquid
