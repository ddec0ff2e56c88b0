-- Parcels of air: where they condense, and how they cool.

local clouds = require "neap.clouds"
local measures = require "neap.validation.measures"

local cases = {}

---The height of the lifting condensation level, by equation 15 of Bolton (1980) and a cooling of 9.76 K/km.
local function condensation_level(temperature, dew_point)
  temperature, dew_point = temperature + 273.15, dew_point + 273.15
  return (temperature - 56 - 1 / (1 / (dew_point - 56) + math.log(temperature / dew_point) / 800)) / 9.76e-3
end

---@type neap.ValidationCase
cases.cloud_base = {
  title = "The height at which thermals condense, in metres, beside Bolton's (1980) level; and their cooling below it",
  run = function(coarse)
    local rows = {}
    for i, ground in ipairs { { 30, 20 }, { 24, 18 }, { 33, 31 }, { 10, 2 }, { -10, -15 }, { 40, 12 } } do
      local temperature, dew_point = unpack(ground)
      local world = clouds.new { temperature = temperature, dew_point = dew_point, parcels = coarse and 16 or 85 }
      local base = world:with({ spin_up = 3600 }):initial().cloud_base or 0
      local name = ("%g °C, dew point %g °C"):format(temperature, dew_point)
      rows[i] = { name, base, condensation_level(temperature, dew_point), share = 0.02 }
    end
    local dry = clouds.new { humidity = 0, entrainment = 0, detrainment = 0, parcels = 1 }
    local first = dry:initial()
    local last = measures.run(dry, first, 300).particles
    local cooling = (first.particles.temperature[1] - last.temperature[1]) / last.position[1][2]
    rows[#rows + 1] = { "a dry parcel's cooling, in K/km", 1000 * cooling, 9.8, share = 0.01 }
    return rows
  end,
}

return cases
