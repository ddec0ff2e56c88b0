-- A plane strip of water without gravity, squeezed along its length so hard that its necks tear.
local neap = require "neap"

local THICKNESS, WAVELENGTH = 0.01, 0.045

return neap.scene {
  params = {
    cells = neap.param { { 1000, 100 }, length = 2 },
    length = neap.param { 0.8, min = 0.1, max = 1.2, help = "of the strip, in a box of 1.25 m" },
    speed = neap.param { 0.7, min = 0, help = "of the disturbance, in m/s" },
    frames = 20,
  },
  world = function(p)
    local height, phases = 1.25 * p.cells[2] / p.cells[1], neap.rand { 2 } * (2 * math.pi)
    local ends = { { 0.625 - p.length / 2, height / 2 }, { 0.625 + p.length / 2, height / 2 } }
    return neap.liquid {
      size = { 1.25, height },
      cells = p.cells,
      dt = 0.005,
      gravity = { 0, 0 },
      fill = { neap.shape.capsule { from = ends[1], to = ends[2], radius = THICKNESS / 2 } },
      velocity = function(x)
        local angle = 2 * math.pi * x / WAVELENGTH
        return p.speed * (math.sin(angle + phases[1]) + 0.5 * math.sin(0.62 * angle + phases[2])), 0
      end,
    }
  end,
}
