-- Thermals rise from warm ground, and condense into a few cumulus clouds.
local neap = require "neap"
local weather = require "neap.clouds.weather"

return neap.scene {
  params = weather.parameters(3, { parcels = neap.param { 85, type = "integer", min = 1, max = 128 } }),
  world = function(p)
    return weather.world(p, { parcels = p.parcels, dt = 8 })
  end,
  measure = weather.measure,
  render = { azimuth = 0 },
}
