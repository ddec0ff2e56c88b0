-- A whole layer of cumulus drifts over a landscape: 16 parcels, and the cloud map.
local neap = require "neap"

return neap.scene {
  params = {
    cover = neap.param { 0.25, min = 0, max = 1, help = "about the share of the ground under cloud" },
    temperature = neap.param { 28, min = -60, max = 60, help = "°C at the ground" },
    dew_point = neap.param { type = "number", min = -100, max = 60, help = "°C at the ground; 10 less by default" },
    wind = neap.param { 5, min = -50, max = 50, help = "m/s" },
    sounding = neap.param { type = "path", help = "a CSV file of the air by height, in place of those three" },
    device = neap.param { "cpu", choices = { "cpu", "gpu" }, help = "what draws the movie" },
    normals = neap.param { false, help = "also shade by the surface's slope" },
    frames = 60,
  },
  world = function(p)
    local day = { temperature = p.temperature, dew_point = p.dew_point, wind = { p.wind, 0, 0 } }
    local world = neap.clouds(p.sounding and { sounding = p.sounding } or day)
    return world:with { form = "map", cover = p.cover, dt = 5, spin_up = 3600, device = p.device, normals = p.normals }
  end,
  measure = function(state)
    return { cloud_base = state.cloud_base, cloudy_parcels = #state.particles.condensed:nonzero() }
  end,
  render = { azimuth = 0 },
}
