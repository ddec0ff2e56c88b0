-- Smoke rises in 3D, and parts around a ball.
local neap = require "neap"

local cells = neap.param { { 64, 96, 64 }, length = 3 }

return neap.scene {
  params = { cells = cells, frames = 90, method = "velocity", advection = "reflection", ball = true },
  world = function(p)
    local width, depth = p.cells[1] / p.cells[2], p.cells[3] / p.cells[2] -- the box is a metre high
    local center = { width * (0.47 + 0.06 * math.random()), 0.08, depth * (0.47 + 0.06 * math.random()) }
    local ball = neap.shape.sphere { center = { width / 2, 0.45, depth / 2 }, radius = 0.09 }
    return neap.fluid {
      size = { width, 1, depth },
      cells = p.cells,
      dt = 1 / 30,
      method = p.method,
      advection = p.advection,
      boundary = { top = "open" },
      buoyancy = { 0, 1, 0 },
      sources = { { shape = neap.shape.sphere { center = center, radius = 0.07 } } },
      solids = { ball = p.ball and { shape = ball } or nil },
    }
  end,
}
