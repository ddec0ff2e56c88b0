-- `neap.clouds`: cumulus, as a few parcels of warm air that rise through an atmosphere and condense.

local atmospheres = require "neap.clouds.atmosphere"
local device = require "neap.device"
local errors = require "neap.errors"
local native = require "neap.native.clouds"
local options = require "neap.options"
local parcels = require "neap.clouds.parcels"
local particles = require "neap.particles"
local seeding = require "neap.seeding"
local skies = require "neap.clouds.sky"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local worlds = require "neap.world"

local clouds = {}

local WHO = "neap.clouds"

-- The numbers: the least, the most and the default of each.
local NUMBERS = {
  depth = { 0, 12000, 1200 },
  humidity_aloft = { 0, 1, 0.85 },
  parcels = { 1, native.most_parcels },
  size = { 4000, 100000, 24000 },
  cover = { 0, 1, 0.25 },
  radius = { 10, 2000 },
  heat = { 0, 20, 1.5 },
  entrainment = { 0, 1, 0.2 },
  detrainment = { 0, 1, 0.12 },
  drag = { 0, 10, 0.5 },
  sound_speed = { 0, 10, 2 },
  dt = { 0.001, 3600, 10 },
  spin_up = { 0, 86400, 0 },
}

local SPEC = {
  temperature = {},
  dew_point = {},
  humidity = {},
  wind = {},
  sounding = { "string" },
  pressure = { "positive" },
  form = { choices = { "parcels", "map" }, default = "parcels" },
  sources = { "table" },
  renew = { "boolean", default = true },
  device = { choices = device.CHOICES, default = "cpu" },
  normals = { "boolean", default = false },
}
for name in pairs(NUMBERS) do
  SPEC[name] = {}
end

-- The first parcels leave over this many seconds, which is about a life; a spent one waits up to the second.
local PERIOD, PAUSE = 1500, 120
local SPIN_UP_STEP = 60

-- Without `sources`: x, z and radius, in parcels' radii. They make a large cloud between two small ones.
local PATCHES = { { 0, 0, 2.5 }, { -3, 1, 3 }, { 3, 0, 3.5 }, { -13, -9, 3 }, { 0, 1, 5.5 }, { 12, -6, 3 } }

---The world that `neap.clouds` returns.
---@class neap.Clouds: neap.World
---@field options table as they were given
---@field package settings table the same, checked and with their defaults
---@field package convection table
local Clouds = {}

local meta = { __index = Clouds, __name = "clouds" }

function meta:__tostring()
  local o = self.settings
  return ("clouds of %d parcels%s, dt %g s"):format(o.parcels, o.form == "map" and " and a map" or "", self.dt)
end

local function read_options(given)
  local o = options.read(WHO, given, SPEC)
  for _, name in ipairs(tree.keys(NUMBERS)) do
    local least, most, default = unpack(NUMBERS[name])
    o[name] = o[name] ~= nil and worlds.within(WHO, name, o[name], least, most) or default
  end
  options.expect(WHO, "'parcels'", o.parcels or 1, "count")
  return o
end

local function read_sources(o)
  if not o.sources then
    return o.form == "map" and tensor.tensor { { 0, 0, 0.56 * o.size } } or tensor.tensor(PATCHES) * o.radius
  end
  local rows = {}
  for i, given in ipairs(o.sources) do
    local who = ("%s: source %d"):format(WHO, i)
    local source = options.read(who, given, { center = { required = true }, radius = { "nonnegative", default = 0 } })
    local center = worlds.vector(who, "'center'", source.center, 3)
    errors.check(center[2] == 0, "%s: 'center' must be on the ground, with 0 for y", who)
    errors.check(center:abs():max():item() + source.radius <= 1e6, "%s: must lie within 1000 km of the origin", who)
    rows[i] = { center[1], center[3], source.radius }
  end
  errors.check(rows[1], "%s: 'sources' must be a list of at least one", WHO)
  return tensor.tensor(rows)
end

---Cumulus clouds: parcels of warm air that rise, mix and condense in a given atmosphere. Temperatures are in °C.
---@param given neap.CloudsOptions?
---@return neap.Clouds
function clouds.new(given)
  local o = read_options(given)
  local atmosphere = atmospheres.new(o)
  device.read(WHO, o.device)
  -- Thermals are as wide as the layer that makes them is deep.
  o.radius = o.radius or math.min(math.max(0.19 * atmosphere.saturates, 200), 420)
  o.parcels = o.parcels or o.form == "map" and 16 or 64
  local convection = tree.merge(o, {
    atmosphere = atmosphere.levels,
    spacing = atmosphere.spacing,
    sources = read_sources(o),
    drift_x = atmosphere.wind[1],
    drift_z = atmosphere.wind[2],
    pause = o.renew and PAUSE or -1,
  })
  return setmetatable({
    options = tree.merge(given),
    dt = o.dt,
    actions = 0,
    unstored = { cloud_base = true },
    render = { device = o.device, normals = o.normals },
    settings = o,
    convection = convection,
  }, meta)
end

---A world with some options changed.
---@param changes table
---@return neap.Clouds
function Clouds:with(changes)
  return clouds.new(options.changed("world:with", self, meta, changes))
end

---Moves the parcels and the entries of a state on by some seconds.
---@param self neap.Clouds
---@param rows neap.Tensor
---@param now table
---@param dt number
---@return neap.Tensor rows
local function advance(self, rows, now, dt)
  local moved, bases, saturated = native.move(tree.merge(self.convection, { key = now._key }), rows, now.time, dt)
  now.time, now._bases, now._saturated = now.time + dt, now._bases + bases, now._saturated + saturated
  now.sky.activity, now.sky.base, now.sky.depth = native.follow(now.sky, moved, dt)
  return moved
end

local function finish(self, rows, now)
  local o, sky = self.settings, now.sky
  sky.tile, sky.cover, sky.key = o.form == "map" and o.size or 0, o.cover, now._key % 2 ^ 20
  sky.wind_x, sky.wind_z = self.convection.drift_x, self.convection.drift_z
  now.particles, now.cloud_base = parcels.unpack(rows), now._saturated > 0 and now._bases / now._saturated or nil
  return states.new(now)
end

---Parcels that wait on the ground, and leave in turn; or that start at once from `particles.position`.
---@param values { particles: { position: neap.Tensor|number[][] } }?
---@return neap.State
function Clouds:initial(values)
  local who, o = options.expect_self("world:initial", self, meta), self.settings
  local given = options.read(who, values, { particles = { "table" } }).particles
  local places = given and options.read(who, given, { position = { required = true } }).position
  if places then
    places = tensor.tensor(places, "float32")
    local is_list = places:rank() == 2 and places:size(2) == 3 and #places >= 1 and #places <= native.most_parcels
    errors.check(is_list, "%s: 'position' must be from 1 to %d rows of x, y and z", who, native.most_parcels)
    local heights = places:select(2, 2)
    local is_inside = places:is_finite() and heights:min():item() >= 0 and heights:max():item() <= atmospheres.CEILING
    errors.check(is_inside, "%s: a parcel must be from 0 to %d m over the ground", who, atmospheres.CEILING)
  end
  local now = { time = -o.spin_up, _key = seeding.key(), _bases = 0, _saturated = 0 }
  now.sky = { activity = 0, base = 0, depth = 0 }
  local convection = tree.merge(self.convection, { key = now._key })
  local rows = native.launch(convection, places and #places or o.parcels, now.time, PERIOD, places)
  while now.time < 0 do
    rows = advance(self, rows, now, math.min(-now.time, SPIN_UP_STEP))
  end
  now.time = 0
  return finish(self, rows, now)
end

local function check_call(who, self, state)
  options.expect_self(who, self, meta)
  worlds.expect_state(who, WHO, state, "_bases")
  errors.check(particles.is_set(state.particles) and state.sky, "%s: the state has lost its parcels or its sky", who)
end

---The state `dt` seconds later.
---@param state neap.State
---@param action nil clouds take none
---@return neap.State
function Clouds:step(state, action)
  check_call("world:step", self, state)
  worlds.action("world:step", action, 0)
  local now = { time = state.time, _key = state._key, _bases = state._bases, _saturated = state._saturated }
  now.sky = { activity = state.sky.activity, base = state.sky.base, depth = state.sky.depth }
  return finish(self, advance(self, parcels.pack("world:step", state.particles), now, self.dt), now)
end

---A state's clouds as sparse volumes: their density from 0 to 1, and their velocity in m/s.
---@param state neap.State
---@param voxel number? in metres; one that gives a few million voxels, if absent
---@return neap.Volume density
---@return neap.Volume velocity
function Clouds:volumes(state, voxel)
  local who = "world:volumes"
  check_call(who, self, state)
  local sky = skies.of_state(who, state)
  return skies.volumes(who, sky, options.expect(who, "the voxel's size", voxel or skies.voxel(sky), "positive"))
end

return clouds
