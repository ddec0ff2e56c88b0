-- neap.snow: particles that stick, rub, break apart, pack into ice and melt, in a closed box.

local device = require "neap.device"
local domain = require "neap.domain"
local errors = require "neap.errors"
local material = require "neap.snow.material"
local native = require "neap.native.snow"
local obstacles = require "neap.obstacles"
local options = require "neap.options"
local outline = require "neap.outline"
local packing = require "neap.snow.packing"
local particles = require "neap.particles"
local prescribed = require "neap.prescribed"
local seeding = require "neap.seeding"
local states = require "neap.state"
local supply = require "neap.supply"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local snow = {}

local WHO = "neap.snow"
local ZERO_KELVIN, MAX_SPANS, LONGEST_SPAN = -273.15, 10000, 1 / 30

local SPEC = tree.merge(supply.SPEC, material.SPEC, {
  size = { required = true },
  spacing = { required = true },
  dt = { required = true },
  cfl = { default = 1 },
  gravity = {},
  solids = { "table", default = {} },
  temperature = { default = -10 },
  snow_temperature = {},
  heat_transfer = { default = 25 },
  time_lapse = { default = 600 },
  device = {},
  actions = { "integer", default = 0 },
})

---The world that `neap.snow` returns.
---@class neap.Snow: neap.SuppliedWorld
---@field options table as they were given
---@field spacing number
---@field diameter number of a particle, as it is seeded
---@field density number of the snow, as it is seeded
---@field particle_mass number in kg, or in 2D kg/m
---@field air neap.Varying its temperature
---@field snow_temperature number as it is seeded
---@field heat_transfer number
---@field time_lapse number
---@field solids neap.Obstacles
---@field native neap.NativeSnow
---@field loaded table<neap.State, boolean> the particles that it holds, if they are a state's
---@field derived table<string, any> functions of a state
local Snow = {}

local meta = { __name = "snow", __index = Snow }

function meta:__tostring()
  local text = ("snow of %g kg/m³ in a box of %s m, spacing %g m, dt %g s"):format(
    self.density,
    table.concat(self.size, "x"),
    self.spacing,
    self.dt
  )
  return text .. prescribed.mention(self.solids.names)
end

---@param self neap.Snow
---@param o table
local function read_heat(self, o)
  self.air = world.varying(o.temperature, function(value)
    return world.within(WHO, "temperature", value, ZERO_KELVIN, 2000)
  end)
  local start = o.snow_temperature or math.min(self.air(0, tensor.zeros { self.actions }), 0)
  self.snow_temperature = world.within(WHO, "snow_temperature", start, ZERO_KELVIN, 0)
  self.heat_transfer = world.within(WHO, "heat_transfer", o.heat_transfer, 0, 1e6)
  self.time_lapse = world.within(WHO, "time_lapse", o.time_lapse, 0, 1e6)
end

---@param self neap.Snow
local function describe_states(self)
  outline.describe(WHO, self, self.solids.names[1] and function(state)
    return self.solids:union(state.time, prescribed.ramp(self, state))
  end)
  -- A grid's velocity would be the bulk of a dataset, and its volume counts particles as if none were packed.
  self.derived.velocity, self.derived.volume = nil, nil
end

---Snow in a closed box. docs/snow.md describes the options.
---@param given neap.SnowOptions
---@return neap.Snow
function snow.new(given)
  local o = options.read(WHO, given, SPEC)
  local self = setmetatable({ options = tree.merge(given), size = domain.read_size(WHO, o.size) }, meta)
  local dim, settings = #self.size, material.read(o)
  self.spacing = world.within(WHO, "spacing", o.spacing, 1e-4, 100)
  self.diameter, self.density = native.diameter(dim, self.spacing), settings.density
  local is_roomy = math.min(unpack(self.size)) >= 2 * self.diameter
  errors.check(is_roomy, "%s: the box must be at least %.3g m across, for this 'spacing'", WHO, 2 * self.diameter)
  self.particle_mass = self.density * self.spacing ^ dim
  self.dt = world.number(WHO, "dt", o.dt, "positive")
  self.actions = options.expect(WHO, "'actions'", o.actions, "nonnegative")
  read_heat(self, o)
  settings.size, settings.spacing, settings.cfl = self.size, self.spacing, world.within(WHO, "cfl", o.cfl, 0.01, 1)
  settings.gravity = world.gravity(WHO, o.gravity, dim)
  self.native, self.loaded = native.new(settings, device.read(WHO, o.device)), {}
  self.solids = obstacles.read(WHO, o.solids, self, self.spacing, 1.2 * self.diameter)
  -- What flows in is loose, with room to be jumbled.
  self.seeding =
    { who = WHO, spacing = 1.25 * self.diameter, jitter = 0.2, calm = 0, clearance = 0.625 * self.diameter }
  supply.read(self, o)
  describe_states(self)
  return self
end

---Snow with some options changed.
---@param changes table
---@return neap.Snow
function Snow:with(changes)
  return snow.new(options.changed("world:with", self, meta, changes))
end

---Checked particles, with the columns that this world's step needs.
---@param self neap.Snow
---@param who string
---@param given table
---@return neap.Particles
local function adopt(self, who, given)
  local set = particles.adopt(who, given, #self.size)
  local count = #set.id
  for _, entry in ipairs {
    { "density", self.density, self.density, material.ICE },
    { "bond", 1, 0, 1000 },
    { "temperature", self.snow_temperature, ZERO_KELVIN, 0 },
    { "water", 0, 0, 1 },
  } do
    local name, usual, low, high = entry[1], entry[2], entry[3], entry[4]
    local column = tensor.tensor(given[name] or tensor.ones { count } * usual, "float32")
    local fits = column:rank() == 1 and #column == count
    fits = fits and (count == 0 or column:min():item() >= low and column:max():item() <= high and column:is_finite())
    errors.check(fits, "%s: the particles need one %s each, from %g to %g", who, name, low, high)
    set[name] = column
  end
  set._shear, set._grip, set._most, set._contacts = given._shear, given._grip, given._most, given._contacts
  return set
end

---Drains and feeds the particles, and lets those that have melted run off.
---@param self neap.Snow
---@param now table
---@param action_at neap.ActionAt
---@param seconds number since the last time
local function exchange(self, now, action_at, seconds)
  local issued = now._issued
  if tensor.sum_of_squares(now.particles.water) > 0 then
    local melted = particles.rows(now.particles.water:greater_equal(1))
    now.particles, now.meltwater =
      particles.without(now.particles, melted), now.meltwater + #melted * self.particle_mass
  end
  local solids = self.inflows[1] and self.solids:union(now.time, action_at)
  supply.exchange(self, now, solids, action_at(now.time), seconds)
  if now._issued > issued then
    local set = now.particles
    local is_new = set.density:equal(0)
    set.density, set.temperature = set.density + is_new * self.density, set.temperature + is_new * self.snow_temperature
  end
end

---@param self neap.Snow
---@param now table
local function fetch(self, now)
  local set, rows = self.native:read()
  set.id = now.particles.id:take(1, rows)
  now.particles = set
end

---@param self neap.Snow
---@param now table
---@param action_at neap.ActionAt
---@return neap.State
local function finish(self, now, action_at)
  now.bodies, now.mass = self.solids:report(now.time, action_at), #now.particles.id * self.particle_mass
  local state = states.new(now, self.derived)
  tensor.release_temporaries()
  return state
end

---Sets the radii by the densities.
---@param self neap.Snow
---@param now table
local function measure_radii(self, now)
  now.particles.radius = (self.density / now.particles.density) ^ (1 / #self.size) * (self.diameter / 2)
end

---@param self neap.Snow
---@param now table
---@param solids neap.PlacedShape?
---@param velocity any
local function fill(self, now, solids, velocity)
  supply.fill(self, now, solids, velocity, function(placed)
    return packing.points(self.size, self.diameter, placed, solids)
  end)
  now.particles.bond = packing.bonds(now.particles.position, self.diameter, now._key)
end

---The state at time 0.
---@param values { velocity: any, particles: table? }? in place of the options `velocity` and `fill`
---@return neap.State
function Snow:initial(values)
  options.expect_self("world:initial", self, meta)
  local given = supply.read_initial(values)
  local now = tree.merge(supply.begin(self, seeding.key()), { searches = 0, meltwater = 0 })
  local action_at = prescribed.ramp(self)
  now.particles = given.particles or particles.adopt(WHO, { position = tensor.zeros { 0, #self.size } }, #self.size)
  if not given.particles then
    fill(self, now, self.solids:union(0, action_at), given.velocity or self.options.velocity)
  end
  now.particles = adopt(self, "world:initial", now.particles)
  now._issued = given.particles and particles.check_initial(now.particles, self.size) or now._issued
  exchange(self, now, action_at, 0)
  measure_radii(self, now)
  self.loaded = {}
  self.native:load(now.particles)
  fetch(self, now)
  return finish(self, now, action_at)
end

---Into how many spans a step is cut, so that in each no solid or inflow moves further than a diameter.
---@param self neap.Snow
---@param time number
---@param action_at neap.ActionAt
---@return integer
local function count_spans(self, time, action_at)
  local speed = supply.speed(self, time, action_at(time))
  for part = 0, self.solids.moves and 1 or -1 do
    speed = math.max(speed, self.solids:place(time + part * self.dt * 15 / 16, action_at))
  end
  local count = math.max(math.ceil(speed * self.dt / self.diameter), math.ceil(self.dt / LONGEST_SPAN - 1e-6), 1)
  local format = "world:step: 'dt' must be at most %g s here, but is %g"
  errors.check(count <= MAX_SPANS, format, MAX_SPANS * math.min(self.diameter / speed, LONGEST_SPAN), self.dt)
  return count
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Snow:step(state, action)
  options.expect_self("world:step", self, meta)
  world.expect_state("world:step", WHO, state, "meltwater")
  local now = supply.resume(self, state, action)
  local action_at, is_loaded = prescribed.ramp(self, state, now._action), self.loaded[state.particles]
  now.searches, now.meltwater, self.loaded = 0, state.meltwater, {}
  now.particles = is_loaded and state.particles or adopt(self, "world:step", state.particles)
  local count, is_supplied = count_spans(self, state.time, action_at), self.inflows[1] or self.drains[1]
  local span = { seconds = self.dt / count, heat_transfer = self.heat_transfer }
  for i = 1, count do
    if not is_loaded then
      self.native:load(now.particles)
    end
    span.fastest, span.air = self.solids:place(now.time, action_at, span.seconds), self.air(now.time, now._action)
    local is_even = (span.heat_seconds or 0) == 0 and tensor.sum_of_squares(now.particles.temperature - span.air) == 0
    span.heat_seconds = is_even and 0 or span.seconds * self.time_lapse
    local substeps, searches = self.native:advance(self.solids.set, span)
    now.time, now.substeps = state.time + self.dt * (i / count), now.substeps + substeps
    now.searches, is_loaded = now.searches + searches, true
    if i == count or is_supplied then
      fetch(self, now)
      local fetched = now.particles
      exchange(self, now, action_at, span.seconds)
      is_loaded = now.particles == fetched and not is_supplied
      tensor.release_temporaries()
    end
  end
  if self.inflows[1] then
    measure_radii(self, now)
  end
  state = finish(self, now, action_at)
  self.loaded = setmetatable({ [state.particles] = is_loaded }, { __mode = "k" })
  return state
end

return snow
