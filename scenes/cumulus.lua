-- Thermals rise from warm ground, and condense into a few cumulus clouds.
local neap = require "neap"

return neap.scene {
  params = {
    temperature = neap.param { 28, min = -60, max = 60, help = "°C at the ground" },
    dew_point = neap.param { type = "number", min = -100, max = 60, help = "°C at the ground; 10 less by default" },
    lapse = neap.param { type = "number", min = -2, max = 10, help = "K/km throughout; well under 9.8 is stable" },
    sounding = neap.param { type = "path", help = "a CSV file of the air by height, in place of those and the wind" },
    wind = neap.param { 3, min = -50, max = 50, help = "m/s" },
    parcels = neap.param { 85, type = "integer", min = 1, max = 128 },
    device = neap.param { "cpu", choices = { "cpu", "gpu" }, help = "what draws the movie" },
    normals = neap.param { false, help = "also shade by the surface's slope" },
    frames = 60,
  },
  world = function(p)
    local function cooling(y)
      return math.max(p.temperature - p.lapse * y / 1000, -90)
    end
    local day = { temperature = p.lapse and cooling or p.temperature, dew_point = p.dew_point, wind = { p.wind, 0, 0 } }
    local air = p.sounding and { sounding = p.sounding } or day
    return neap.clouds(air):with { parcels = p.parcels, dt = 8, spin_up = 3600, device = p.device, normals = p.normals }
  end,
  measure = function(state)
    return { cloud_base = state.cloud_base, cloudy_parcels = #state.particles.condensed:nonzero() }
  end,
  render = { azimuth = 0 },
}
