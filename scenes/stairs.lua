-- Water pours down a flight of stairs, and drains away at its foot.
local neap = require "neap"

return neap.scene {
  params = {
    resolution = neap.param { 96, type = "integer", min = 24, help = "cells along the stairs" },
    frames = 90,
    splash = true,
    secondary = false,
  },
  render = { azimuth = 40, elevation = 24 },
  world = function(p)
    local n, steps = 6 * math.floor(p.resolution / 6), {}
    for i = 1, 4 do
      steps["step" .. i] = { shape = neap.shape.box { min = { -1, -1, -1 }, max = { 0.12 * i, 0.3 - 0.06 * i, 1 } } }
    end
    local spout = neap.shape.cylinder { from = { 0.01, 0.32, 0.12 }, to = { 0.05, 0.32, 0.12 }, radius = 0.035 }
    return neap.liquid {
      size = { 0.72, 0.48, 0.24 },
      cells = { n, 2 * n / 3, n / 3 },
      dt = 1 / 60,
      splash = p.splash,
      secondary = p.secondary,
      solids = steps,
      inflows = { { shape = spout, velocity = { 0.9, 0, 0 } } },
      drains = { neap.shape.box { min = { 0.69, 0, 0 }, max = { 0.72, 0.48, 0.24 } } },
    }
  end,
}
