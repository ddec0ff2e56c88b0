-- neap.sph: a liquid of particles that need no grid, in a closed box.
--
--   ρᵢ = Σ m W(xᵢ - xⱼ)        Dv/Dt = -∇p/ρ + ν∇²v + surface tension + g
--
-- IISPH solves for the pressures that keep ρ at rest. WCSPH takes p = c² (ρ - ρ₀), and needs shorter substeps.

local convey = require "neap.sph.convey"
local detail = require "neap.sph.detail"
local device = require "neap.device"
local domain = require "neap.domain"
local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local lattice = require "neap.sph.lattice"
local native = require "neap.native.sph"
local options = require "neap.options"
local outline = require "neap.outline"
local particles = require "neap.particles"
local prescribed = require "neap.prescribed"
local solids = require "neap.sph.solids"
local states = require "neap.state"
local supply = require "neap.supply"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local sph = {}

local WHO = "neap.sph"
local MAX_SUBSTEPS = 1000000

-- In spacings: how far the liquid may go before its inflows and drains act again, and a wave before sleepers wake.
local SUPPLY_REACH, WAKING_REACH = 0.4, 3

-- In spacings: how near to a wall a particle is seeded; and how near it can be without being crowded by it.
local CLEARANCE, FULL_CLEARANCE = 0.3, 0.4999

-- What each method carries from step to step, beside the particles' position, velocity and id.
local COLUMNS = {
  iisph = { "pressure", "density" },
  wcsph = { "pressure", "density", "_shift" },
  regional = { "pressure", "density", "_shift", "stride", "_first_knee", "_second_knee" },
}

local SPEC = tree.merge(supply.SPEC, {
  size = { required = true },
  spacing = { required = true },
  dt = { required = true },
  method = { choices = { "iisph", "wcsph" }, default = "iisph" },
  device = {},
  gravity = {},
  solids = { "table", default = {} },
  contact = {},
  fluid_density = { default = 1000 },
  viscosity = { default = 1e-6 },
  surface_tension = { default = 0.0728 },
  damping = { default = 1 },
  tolerance = { default = 1e-3 },
  sound_speed = {},
  cfl = { default = 0.4 },
  level_of_detail = { "boolean", default = false },
  regional_steps = { "boolean", default = false },
  actions = { "integer", default = 0 },
})

---The world that `neap.sph` returns.
---@class neap.Sph: neap.SuppliedWorld
---@field options table as they were given
---@field spacing number
---@field gravity number[]
---@field density number at rest
---@field tension number
---@field tolerance number
---@field method string
---@field sleeps boolean
---@field sound_speed number? if it was given
---@field columns string[]
---@field solids neap.SphSolids
---@field solver neap.SphSolver
---@field derived table<string, any> functions of a state
local Sph = {}

local meta = { __name = "sph", __index = Sph }

function meta:__tostring()
  return ("sph in %s m, spacing %g m, dt %g s, method %s%s"):format(
    table.concat(self.size, "x"),
    self.spacing,
    self.dt,
    self.method,
    prescribed.mention(self.solids.obstacles.names)
  )
end

---A liquid of particles in a closed box, by IISPH or WCSPH. docs/sph.md describes the options.
---@param given neap.SphOptions
---@return neap.Sph
function sph.new(given)
  local o = options.read(WHO, given, SPEC)
  local self = setmetatable({ options = tree.merge(given), method = o.method, sleeps = o.level_of_detail }, meta)
  self.size, self.spacing = domain.read_size(WHO, o.size), world.number(WHO, "spacing", o.spacing, "positive")
  local dim, is_weak = #self.size, o.method == "wcsph"
  errors.check(
    math.min(unpack(self.size)) >= self.spacing,
    "%s: 'spacing' is %g m, which is more than a side of the box",
    WHO,
    self.spacing
  )
  errors.check(is_weak or not o.regional_steps, "%s: 'regional_steps' needs method = \"wcsph\"", WHO)
  self.dt = world.number(WHO, "dt", o.dt, "positive")
  self.actions = options.expect(WHO, "'actions'", o.actions, "nonnegative")
  self.gravity = world.gravity(WHO, o.gravity, dim)
  self.density = world.number(WHO, "fluid_density", o.fluid_density, "positive")
  self.tension = world.number(WHO, "surface_tension", o.surface_tension, "nonnegative")
  self.sound_speed = o.sound_speed and world.number(WHO, "sound_speed", o.sound_speed, "positive")
  local cfl = world.number(WHO, "cfl", o.cfl, "positive")
  errors.check(cfl <= 1, "%s: 'cfl' must be at most 1, but is %g", WHO, cfl)
  self.tolerance = world.within(WHO, "tolerance", o.tolerance, 1e-6, 0.1)
  self.solids = solids.read(self, o.solids, o.contact)
  self.solver = native.new {
    size = self.size,
    spacing = self.spacing,
    gravity = self.gravity,
    density = self.density,
    viscosity = world.number(WHO, "viscosity", o.viscosity, "nonnegative"),
    tension = self.tension,
    damping = world.number(WHO, "damping", o.damping, "nonnegative"),
    cfl = cfl,
    tolerance = self.tolerance,
    lightness = self.solids.lightness,
    is_weak = is_weak,
    is_regional = o.regional_steps,
    sleeps = self.sleeps,
    on_device = device.read(WHO, o.device),
  }
  self.columns = COLUMNS[o.regional_steps and "regional" or o.method]
  self.seeding = { who = WHO, spacing = self.spacing, jitter = 0, calm = 0, clearance = CLEARANCE * self.spacing }
  supply.read(self, o)
  outline.describe(WHO, self, next(o.solids) and function(state)
    return self.solids:union(self, state)
  end)
  return self
end

---An SPH world with some options changed.
---@param changes table
---@return neap.Sph
function Sph:with(changes)
  return sph.new(options.changed("world:with", self, meta, changes))
end

---Checked particles, with the columns that this world's step needs.
---@param self neap.Sph
---@param who string
---@param given table
---@return neap.Particles
local function adopt(self, who, given)
  local set = particles.adopt(who, given, #self.size)
  for _, name in ipairs(self.columns) do
    local column = given[name]
    local fits = tensor.is_tensor(column) and column:rank() == 1 and #column == #set.id
    set[name] = fits and column:detach():to "float32":clone() or tensor.zeros { #set.id }
  end
  return set
end

---WCSPH's speed of sound: ten times what the liquid could reach by falling from its highest point, or from that of an
---inflow or a moving solid, so that it compresses by under 1%. It never falls.
---@param self neap.Sph
---@param now table
---@param course neap.SphCourse
---@param before number? in the last step
---@return number?
local function sound_speed(self, now, course, before)
  if self.method ~= "wcsph" or self.sound_speed then
    return self.method == "wcsph" and self.sound_speed or nil
  end
  local gravity, size, set = tensor.tensor(self.gravity), tensor.tensor(self.size), now.particles
  local floor = (gravity * size):relu():sum():item()
  local driven = math.max(course:place(now.time), supply.speed(self, now.time, course.action))
  local head = self.tension / (self.density * self.spacing) + (self.spacing / self.dt / 50) ^ 2
  for _, placed in ipairs(supply.shapes(self, now.time, course.action)) do
    local low, high = geometry.bounds(placed)
    head = math.max(head, floor - (gravity * low:maximum(0)):minimum(gravity * high:minimum(size)):sum():item())
  end
  if before and #set.id > 0 then
    head = math.max(head, (set.velocity ^ 2):sum(2):mean():item() / 2)
  elseif #set.id > 0 then
    head = math.max(head, floor + ((set.velocity ^ 2) / 2 - set.position * gravity):sum(2):max():item())
  end
  return math.max(before or 0, 10 * math.sqrt(2 * head), 10 * driven)
end

---Takes the solver's particles back.
---@param self neap.Sph
---@param now table
---@param course neap.SphCourse
---@param loaded neap.Particles
---@return neap.Particles
local function unload(self, now, course, loaded)
  course:place(now.time)
  local set, origins, iterations, compression, pace = self.solver:finish(course.set)
  set.id, set.density = loaded.id:take(1, origins), set.density * self.density
  now.iterations, now.density_error, now._pace = now.iterations + iterations, compression, pace
  return set
end

---@param self neap.Sph
---@param now table
---@param course neap.SphCourse
---@return neap.State
local function finish(self, now, course)
  if self.sleeps then
    detail.publish(self, now)
  end
  local set = now.particles -- of which the newest have not been through a substep
  set.stride = set.stride and set.stride:maximum(1)
  set.density = self.inflows[1] and set.density + set.density:equal(0) * self.density or set.density
  now.bodies = course:report(now.time, self.dt)
  local state = states.new(now, self.derived)
  tensor.release_temporaries()
  return state
end

---The entries of a first state, in which particles that crowd each other or a solid have been moved apart.
---@param self neap.Sph
---@param given table
---@param course neap.SphCourse
---@return table now
local function lay_out(self, given, course)
  local now = tree.merge(supply.begin(self, 0), { iterations = 0 })
  now.particles =
    particles.adopt("world:initial", given.particles or { position = tensor.zeros { 0, #self.size } }, #self.size)
  if given.particles then
    now._issued = particles.check_initial(now.particles, self.size)
  else
    local union = course:union(0)
    supply.fill(self, now, union, given.velocity or self.options.velocity, lattice.fitted(self, union))
  end
  supply.exchange(self, now, course:union(0), course.action, 0)
  now.sound_speed = sound_speed(self, now, course)
  course:place(0)
  self.solver:load(now.particles, now.sound_speed or 0)
  self.solver:settle(course.set, not given.particles)
  now.particles, now.iterations = unload(self, now, course, now.particles), 0
  return now
end

---The state at time 0. Particles that crowd each other or a solid are moved apart first.
---@param values { velocity: any, particles: table?, bodies: table? }? in place of the options `velocity` and `fill`
---@return neap.State
function Sph:initial(values)
  options.expect_self("world:initial", self, meta)
  local given = supply.read_initial(values, { bodies = { "table" } })
  local course = self.solids:course(self, nil, world.action(WHO, nil, self.actions), given.bodies)
  local now = lay_out(self, given, course)
  if not given.particles and now.density_error > self.tolerance then -- a full vessel has no room to move them
    local seeding = tree.merge(self.seeding, { clearance = FULL_CLEARANCE * self.spacing })
    now = lay_out(tree.merge(self, { seeding = seeding }), given, course)
  end
  return finish(self, now, course)
end

---Moves the particles on by some substeps, until the step ends or they need attention.
---@param self neap.Sph
---@param now table
---@param course neap.SphCourse
---@param last number the time at which the step ends
---@param switch number the time at which an inflow or a drain starts or stops
local function stretch(self, now, course, last, switch)
  local began, set, rows = now.time, now.particles, nil
  local inflow, supplies = supply.speed(self, began, course.action), supply.shapes(self, began, course.action)
  local conveyed = convey.mark(self, now, course.action)
  if self.sleeps then
    set, rows = detail.wake(self, now, course:moving(began, last - began), supplies)
  end
  self.solver:load(set, now.sound_speed or 0, now._pace)
  local has_sleepers = rows and (#rows < #now.particles.id or set._sleep:any())
  local reach = self.spacing * (supplies[1] and SUPPLY_REACH or has_sleepers and WAKING_REACH or math.huge)
  local fastest = course:place(began)
  repeat
    local left, limit, signal, needed = last - now.time, 0, 0, 0
    for _ = 1, 4 do -- again, if a solid turns out faster than it was
      local assumed = math.max(fastest, inflow)
      limit, signal = self.solver:limit(assumed)
      needed = math.max(1, math.ceil(left / limit - 1e-6))
      fastest = course:place(now.time, left / needed)
      if fastest <= 1.25 * math.max(assumed, signal) then
        break
      end
    end
    errors.check(
      now.substeps + needed <= MAX_SUBSTEPS,
      "world:step: at %g m/s, 'dt' needs over %d substeps; is 'cfl' too high, or the liquid squeezed with no way out?",
      signal,
      MAX_SUBSTEPS
    )
    local is_whole = course:advance(self.solver, now.time, left / needed)
    now.time, now.substeps = needed == 1 and last or now.time + left / needed, now.substeps + 1
    local is_far = (now.time + limit - began) * math.max(signal, fastest, inflow) > reach
  until needed == 1 or is_whole and is_far or now.time >= switch
  set = unload(self, now, course, set)
  if rows then
    detail.restore(now, rows, set)
  else
    now.particles = set
  end
  if self.inflows[1] or self.drains[1] then
    local union = course:union(now.time)
    convey.move(self, now, conveyed, union, course.action, now.time - began)
    supply.exchange(self, now, union, course.action, now.time - began)
  end
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Sph:step(state, action)
  options.expect_self("world:step", self, meta)
  local now = tree.merge(supply.resume(self, state, action), { iterations = 0 })
  local course = self.solids:course(self, state, now._action)
  now.particles, now._pace = adopt(self, "world:step", state.particles), state._pace
  if self.sleeps then
    detail.resume(self, now, state)
  end
  local switch = now.time
  repeat
    if now.time >= switch then
      now.sound_speed = sound_speed(self, now, course, now.sound_speed or state.sound_speed)
      switch = supply.next_switch(self, now.time)
    end
    stretch(self, now, course, state.time + self.dt, switch)
  until now.time == state.time + self.dt
  return finish(self, now, course)
end

return sph
