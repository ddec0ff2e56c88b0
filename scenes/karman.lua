-- A disc in a stream: a steady wake at re=20, a regular street of vortices at re=100, an irregular one at re=10000.
local neap = require "neap"

return neap.scene {
  params = {
    re = 100,
    viscosity = neap.param { type = "number", min = 0, help = "in place of 0.2 / re" },
    cells = neap.param { { 384, 160 }, length = 2 },
    frames = 400,
    method = "finite_volume",
  },
  world = function(p)
    local size = { 1.6 * p.cells[1] / p.cells[2], 1.6 }
    local disc = neap.shape.sphere { center = { 0.8, 0.76 + 0.08 * math.random() }, radius = 0.1 }
    return neap.fluid {
      size = size,
      cells = p.cells,
      dt = 0.05,
      method = p.method,
      viscosity = p.viscosity or (0.2 / p.re),
      boundary = { left = { inflow = { 1, 0 } }, right = "open" },
      solids = { disc = { shape = disc } },
      velocity = { 1, 0 },
      vorticity = function(x, y)
        return 20 * math.exp(-((x - 1.05) ^ 2 + (y - 0.8) ^ 2) / 0.01) -- starts the shedding
      end,
    }
  end,
  measure = function(state)
    local force = state.bodies.disc.force
    return { drag_coefficient = force[1] / 0.1, lift_coefficient = force[2] / 0.1 }
  end,
}
