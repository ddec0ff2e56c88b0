-- What the bundled scenes of clouds share: a day's weather as parameters, and their measures.

local clouds = require "neap.clouds"
local param = require("neap.params").param
local tree = require "neap.tree"

local weather = {}

---The parameters of the air and the movie, with a scene's own.
---@param wind number the default, in m/s
---@param own table<string, any>
---@return table<string, any>
function weather.parameters(wind, own)
  return tree.merge({
    temperature = param { 28, min = -60, max = 60, help = "°C at the ground" },
    dew_point = param { type = "number", min = -100, max = 60, help = "°C at the ground; 10 less by default" },
    lapse = param { type = "number", min = -2, max = 10, help = "K/km throughout; well under 9.8 is stable" },
    wind = param { wind, min = -50, max = 50, help = "m/s" },
    sounding = param { type = "path", help = "a CSV file of the air by height, in place of the four numbers" },
    device = param { "cpu", choices = { "cpu", "gpu" }, help = "what draws the movie" },
    normals = param { false, help = "also shade by the surface's slope" },
    frames = 60,
  }, own)
end

---Clouds in the weather that those parameters describe, which have grown for an hour.
---@param p table<string, any>
---@param given neap.CloudsOptions the rest
---@return neap.Clouds
function weather.world(p, given)
  local function cooling(y)
    return math.max(p.temperature - p.lapse * y / 1000, -90)
  end
  local day = { temperature = p.lapse and cooling or p.temperature, dew_point = p.dew_point, wind = { p.wind, 0, 0 } }
  local air = p.sounding and { sounding = p.sounding } or day
  return clouds.new(tree.merge(air, { spin_up = 3600, device = p.device, normals = p.normals }, given))
end

---@param state neap.State
---@return table<string, number?>
function weather.measure(state)
  return { cloud_base = state.cloud_base, cloudy_parcels = #state.particles.condensed:nonzero() }
end

return weather
