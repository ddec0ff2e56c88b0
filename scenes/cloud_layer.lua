-- A whole layer of cumulus drifts over a landscape: 16 parcels, and the cloud map.
local neap = require "neap"
local weather = require "neap.clouds.weather"

local cover = neap.param { 0.25, min = 0, max = 1, help = "about the share of the ground under cloud" }

return neap.scene {
  params = weather.parameters(5, { cover = cover }),
  world = function(p)
    return weather.world(p, { form = "map", cover = p.cover, dt = 5 })
  end,
  measure = weather.measure,
  render = { azimuth = 0 },
}
