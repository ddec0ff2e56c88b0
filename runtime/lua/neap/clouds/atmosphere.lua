-- The air around the parcels, as levels from the ground up: a sounding's, a script's, or that of a fair summer's day.

local errors = require "neap.errors"
local native = require "neap.native.clouds"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local worlds = require "neap.world"

local atmosphere = {}

local WHO = "neap.clouds"
local SPACING, CEILING = 20, 16000
atmosphere.CEILING = CEILING
local DRY_LAPSE = native.dry_lapse

-- The sun stirs the air at most this deep, in metres. Ground air that is unsaturated there makes no cloud.
local DEEPEST_MIXING = 4000

-- The cloud layer's lapse rate lies this far from a saturated parcel's towards a dry one's.
local INSTABILITY = 0.5

-- The inversion over it: how deep it is, its warming for each metre, and the relative humidity above.
local INVERSION, WARMING, DRY_ALOFT = 400, 0.008, 0.3

-- The metres over which the humidity changes from one layer's to the next's.
local DRYING = 200

---Temperature in °C and relative humidity. It is asked for each level in turn, from the ground up.
---@alias neap.AirProfile fun(height: number, pressure: number): number, number

---@class neap.Atmosphere
---@field levels neap.Tensor the NeapAir of modules/clouds/parcels.h
---@field spacing number
---@field saturates number the height at which ground air would, or else that of the deepest mixing
---@field wind number[] there, along x and z

-- What each quantity may be, and its unit.
local RANGES = {
  temperature = { -120, 60, "°C" },
  dew_point = { -150, 60, "°C" },
  humidity = { 0, 1, "(as a fraction)" },
  wind = { -150, 150, "m/s" },
}

---Why a value cannot be this quantity, if it cannot.
---@param name "temperature"|"dew_point"|"humidity"|"wind"
---@param value any
---@return string?
function atmosphere.fault(name, value)
  local least, most, unit = unpack(RANGES[name])
  if not (type(value) == "number" and value >= least and value <= most) then
    return ("must be from %g to %g %s, but is %s"):format(least, most, unit, errors.describe(value))
  end
end

---@param temperature number
---@param dew_point number
---@return number
function atmosphere.humidity(temperature, dew_point)
  return native.saturation_pressure(dew_point) / native.saturation_pressure(temperature)
end

local function checked(name, value, height)
  local fault = atmosphere.fault(name, value)
  errors.check(not fault, "%s: '%s'%s %s", WHO, name, height and (" at %g m"):format(height) or "", fault)
  return value
end

local function value_at(name, given, height)
  if type(given) == "function" then
    return checked(name, (errors.call(given, height)), height)
  end
  return checked(name, worlds.number(WHO, name, given, "number"))
end

local function humidity_at(o, height, temperature)
  if o.humidity then
    return value_at("humidity", o.humidity, height)
  end
  local dew_point = o.dew_point and value_at("dew_point", o.dew_point, height) or temperature - 10
  local message = "%s: 'dew_point' cannot be above 'temperature', but is %g °C beside %g"
  errors.check(height > 0 or dew_point <= temperature, message, WHO, dew_point, temperature)
  return math.min(atmosphere.humidity(temperature, dew_point), 1)
end

---The cooling of a saturated parcel for each metre that it rises.
local function moist_lapse(temperature, pressure)
  local kelvin = temperature + 273.15
  local latent = native.vapour(temperature, 1, pressure) * 8710 / kelvin -- L q / (R T)
  return DRY_LAPSE * (1 + latent) / (1 + latent * 1547 / kelvin) -- 0.622 L / (cp T)
end

---The relative humidity of air with this much vapour.
local function humidity_of(vapour, temperature, pressure)
  return vapour * pressure / (0.622 + 0.378 * vapour) / native.saturation_pressure(temperature)
end

---A script's temperatures, with the ground's vapour wherever that leaves the air no more humid than the cloud layer.
---@return neap.AirProfile
local function stirred(temperature_at, humidity, o)
  local vapour
  return function(height, pressure)
    local temperature = value_at("temperature", temperature_at, height)
    vapour = vapour or native.vapour(temperature, humidity, pressure)
    return temperature, math.min(humidity_of(vapour, temperature, pressure), math.max(humidity, o.humidity_aloft))
  end
end

---A layer that is well mixed up to where it saturates, a moist and unstable one `depth` thick, and an inversion.
---@return neap.AirProfile
local function fair_day(temperature, humidity, o)
  local lapse, vapour, base, top = 0, nil, nil, nil
  return function(height, pressure)
    vapour = vapour or native.vapour(temperature, humidity, pressure)
    temperature = math.max(temperature - lapse * SPACING, -90)
    if not base then
      humidity = humidity_of(vapour, temperature, pressure)
      if humidity < 1 and height < DEEPEST_MIXING then
        lapse = DRY_LAPSE
        return temperature, humidity
      end
      base, top = height, height + (humidity >= 1 and o.depth or 0)
    end
    local moist = moist_lapse(temperature, pressure)
    local is_inversion = height >= top and height < top + INVERSION
    lapse = is_inversion and -WARMING or height < top and moist + INSTABILITY * (DRY_LAPSE - moist) or 0.8 * moist
    local aim = height < top and o.humidity_aloft or DRY_ALOFT
    humidity = height == base and math.min(humidity, 1) or humidity + (aim - humidity) * SPACING / DRYING
    return temperature, humidity
  end
end

---@return neap.AirProfile
local function profile_of(o)
  local given = o.temperature or 25
  local ground = value_at("temperature", given, 0)
  local humidity, varies = humidity_at(o, 0, ground), type(o.humidity or o.dew_point) == "function"
  local profile = type(given) == "function" and stirred(given, humidity, o) or fair_day(ground, humidity, o)
  return function(height, pressure)
    local temperature, usual = profile(height, pressure)
    return temperature, varies and humidity_at(o, height, temperature) or usual
  end
end

---@return fun(height: number): number, number
local function wind_of(given)
  local function read(height, ...)
    local wind = worlds.vector(WHO, "'wind'", select("#", ...) > 1 and { ... } or ..., 3)
    errors.check(wind[2] == 0, "%s: 'wind' must be level, with 0 for y, which is up", WHO)
    return checked("wind", wind[1], height), checked("wind", wind[3], height)
  end
  if type(given) == "function" then
    return function(height)
      return read(height, errors.call(given, height))
    end
  end
  local x, z = read(nil, given or { 0, 0, 0 })
  return function()
    return x, z
  end
end

---@param o table the options of neap.clouds
---@return neap.Atmosphere
function atmosphere.new(o)
  errors.check(not (o.humidity and o.dew_point), "%s: give 'humidity' or 'dew_point', not both", WHO)
  local profile, wind_at, pressure
  if o.sounding then
    local is_alone = not (o.temperature or o.humidity or o.dew_point)
    errors.check(is_alone, "%s: a 'sounding' gives the temperature and the humidity, so leave those out", WHO)
    profile, wind_at, pressure = require("neap.clouds.sounding").read(o.sounding)
  end
  profile, wind_at = profile or profile_of(o), not o.wind and wind_at or wind_of(o.wind)
  pressure = options.expect(WHO, "'pressure'", o.pressure or pressure or 101325, "number")
  errors.check(pressure >= 3e4 and pressure <= 12e4, "%s: 'pressure' must be from 30000 to 120000 Pa", WHO)
  local levels, saturates = {}, nil
  for height = 0, CEILING, SPACING do
    local temperature, humidity = profile(height, pressure)
    local vapour = native.vapour(temperature, humidity, pressure)
    levels[#levels + 1] = { temperature, pressure, vapour, wind_at(height) }
    local is_saturated = levels[1][3] >= native.vapour(levels[1][1] - DRY_LAPSE * height, 1, pressure)
    saturates = saturates or (is_saturated or height >= DEEPEST_MIXING) and height or nil
    pressure = pressure * math.exp(-SPACING * native.weight(temperature, pressure, vapour) / pressure)
  end
  levels = tensor.tensor(levels, "float64")
  return { levels = levels, spacing = SPACING, saturates = saturates, wind = { wind_at(saturates) } }
end

return atmosphere
