-- What a fluid carries: smoke, heat, fuel and any other scalars, with their sources. With T the temperature above the
-- surroundings', fuel f burns as
--
--   flame = f × clamp(2 T / ignition - 1, 0, 1)        ∂f/∂t = -rate × flame
--
-- and each unit burnt adds `heat` to T and `smoke` to the density.

local errors = require "neap.errors"
local field = require "neap.field"
local grid = require "neap.grid"
local native = require "neap.native.grid"
local options = require "neap.options"
local shape = require "neap.shape"
local solid = require "neap.native.solids"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local scalars = {}

---@class neap.Scalar
---@field name string
---@field initial any
---@field diffusivity neap.LiveNumber
---@field decay neap.LiveNumber

---@class neap.FluidSource
---@field shape neap.Varying
---@field names string[] of the fields that it sets
---@field values table<string, neap.Varying>

---@class neap.Scalars
---@field list neap.Scalar[] in the order of their names
---@field sources neap.FluidSource[]
---@field combustion table<"ignition"|"rate"|"heat"|"smoke", neap.LiveNumber>?
---@field has_smoke boolean whether anything in the options makes smoke

local SCALAR = { initial = {}, diffusivity = { default = 0 }, decay = { default = 0 } }
local COMBUSTION =
  { ignition = { default = 300 }, rate = { default = 4 }, heat = { default = 1200 }, smoke = { default = 0.5 } }
local BUILT_IN = { "density", "fuel", "temperature" }
local TAKEN = " actions bodies flame iterations params particles pressure residual shape solid substeps time velocity "
  .. "vorticity with "

---The entries of the option `scalars`, by name.
---@param who string
---@param given table
---@return table<string, table>
local function read_declared(who, given)
  local declared = {}
  for _, key in ipairs(tree.keys(given)) do
    local name, entry = key, given[key]
    if type(key) == "number" then
      name, entry = entry, {}
    elseif type(entry) ~= "table" or getmetatable(entry) then
      entry = { initial = entry }
    end
    local is_name = type(name) == "string" and name:find "^%a[%w_]*$"
    errors.check(is_name, "%s: %s cannot name a scalar: use letters, digits and _", who, errors.describe(name))
    errors.check(not TAKEN:find(" " .. name .. " "), "%s: a scalar cannot be called '%s', which is taken", who, name)
    declared[name] = entry
  end
  return declared
end

---@param who string
---@param given any
---@param dim integer
---@param declared table<string, table>
---@return neap.FluidSource
local function read_source(who, given, dim, declared)
  errors.check(not shape.is_shape(given), "%s must be { shape = ..., density = ... }, but is a bare shape", who)
  local spec = { shape = { required = true }, velocity = {}, density = {}, fuel = {}, temperature = {} }
  for name in pairs(declared) do
    spec[name] = {}
  end
  local o = options.read(who, given, spec)
  local source = { shape = shape.varying(who, o.shape, dim), values = {} }
  o.shape = nil
  o.density = next(o) == nil and 1 or o.density
  source.names = tree.keys(o)
  for _, name in ipairs(source.names) do
    local what = ("'%s'"):format(name)
    source.values[name] = world.varying(o[name], function(value)
      return name == "velocity" and world.vector(who, what, value, dim) or world.scalar(who, what, value)
    end)
  end
  return source
end

---@param who string
---@param given table
---@param spec table<string, neap.Rule>
---@return table
local function read_numbers(who, given, spec)
  local o = options.read(who, given, spec)
  for _, name in ipairs(tree.keys(o)) do
    o[name] = name == "initial" and o[name] or world.parameter(who, name, o[name], "nonnegative")
  end
  return o
end

---@param who string
---@param o table a fluid's options
---@param dim integer
---@return neap.Scalars
function scalars.read(who, o, dim)
  local self, declared, present = { list = {}, sources = {} }, read_declared(who, o.scalars), {}
  errors.check(#tree.keys(o.sources) == #o.sources, "%s: 'sources' must be a list, as in { { shape = ... } }", who)
  for i, source in ipairs(o.sources) do
    self.sources[i] = read_source(("%s: source %d"):format(who, i), source, dim, declared)
    present = tree.merge(present, self.sources[i].values)
  end
  for _, name in ipairs(BUILT_IN) do
    present[name] = present[name] or o[name] or declared[name]
  end
  if present.fuel or o.combustion then
    self.combustion = read_numbers(who .. ": 'combustion'", o.combustion, COMBUSTION)
    present.density, present.fuel = true, true
  end
  present.temperature = present.temperature or present.fuel or o.thermal_buoyancy
  self.has_smoke, present.density, present.velocity = present.density ~= nil, true, nil
  for i, name in ipairs(tree.keys(tree.merge(present, declared))) do
    local scalar = read_numbers(("%s: scalar '%s'"):format(who, name), declared[name], SCALAR)
    if scalar.initial == nil and (name == "density" or name == "fuel" or name == "temperature") then
      scalar.initial = o[name]
    end
    scalar.name, self.list[i] = name, scalar
  end
  return self
end

---Lets the sources set the fields in `now`.
---@param self neap.Scalars
---@param now table
---@param action neap.Tensor
---@return boolean whether the velocity is among them
function scalars.emit(self, now, action)
  local stirs = false
  for _, source in ipairs(self.sources) do
    local placed = source.shape(now.time, action)
    for _, name in ipairs(source.names) do
      now[name] = field.successor(now[name], native.emit(now[name], source.values[name](now.time, action), placed))
    end
    stirs = stirs or source.values.velocity ~= nil
  end
  return stirs
end

---The fuel that is alight.
---@param self neap.Scalars
---@param now { fuel: neap.Field, temperature: neap.Field }|neap.State
---@return neap.Field
function scalars.flame(self, now)
  local ignition = self.combustion.ignition()
  local alight = ignition == 0 and 1 or (now.temperature.samples * (2 / ignition) - 1):relu():minimum(1)
  return field.successor(now.fuel, now.fuel.samples * alight)
end

---What is left of 1 after it has decayed at a rate. It is float32 for a plain number too, so that a run has the same
---bits inside a gradient as outside.
---@param rate neap.Parameter
---@param dt number
---@return neap.Tensor
local function left_after(rate, dt)
  return (tensor.tensor(rate) * -dt):exp()
end

---@param self neap.Scalars
---@param now table
---@param dt number
local function burn(self, now, dt)
  local fire, flame = assert(self.combustion), scalars.flame(self, now)
  local burnt = 1 - left_after(fire.rate(), dt)
  now.fuel = field.combine(1, now.fuel, -burnt, flame)
  now.temperature = field.combine(1, now.temperature, fire.heat() * burnt, flame)
  now.density = field.combine(1, now.density, fire.smoke() * burnt, flame)
end

---Takes the scalars in `now` on by `dt` seconds.
---@param self neap.Scalars
---@param now table
---@param velocity neap.Field
---@param dt number
---@param scheme neap.Advection
---@param solids neap.NativeSolids?
function scalars.carry(self, now, velocity, dt, scheme, solids)
  for _, scalar in ipairs(self.list) do
    local value = now[scalar.name]
    if tape.is_tracked(value.samples) or field.largest(value) ~= 0 then
      local diffusivity, decay = scalar.diffusivity(), scalar.decay()
      value = grid.advect(value, velocity, dt, scheme)
      value = diffusivity ~= 0 and grid.diffuse(value, diffusivity, dt, solids) or value
      value = decay ~= 0 and field.combine(left_after(decay, dt), value) or value
      now[scalar.name] = solids and field.successor(value, solid.clear(solids, value)) or value
    end
  end
  if self.combustion then
    burn(self, now, dt)
  end
end

return scalars
