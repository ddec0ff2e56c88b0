-- Smoke rises from a disc on the floor.
local neap = require "neap"

local cells = neap.param { { 192, 256 }, length = 2 }

return neap.scene {
  params = { cells = cells, frames = 150, method = "velocity", advection = "reflection", buoyancy = 1 },
  world = function(p)
    local width = p.cells[1] / p.cells[2] -- the box is a metre high
    local center = { width * (0.45 + 0.1 * math.random()), 0.1 }
    return neap.fluid {
      size = { width, 1 },
      cells = p.cells,
      dt = 1 / 30,
      method = p.method,
      advection = p.advection,
      viscosity = 3e-5,
      boundary = { top = "open" },
      buoyancy = { 0, p.buoyancy },
      sources = { { shape = neap.shape.sphere { center = center, radius = 0.05 } } },
    }
  end,
}
