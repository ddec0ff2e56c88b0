-- Fuel from a flickering burner turns to flame, heat and smoke.
local neap = require "neap"

return neap.scene {
  params = {
    cells = neap.param { { 64, 96, 64 }, length = 3 },
    frames = 120,
    confinement = 3,
    burn_rate = 6,
    soot = 0.6,
  },
  world = function(p)
    local width, depth = p.cells[1] / p.cells[2], p.cells[3] / p.cells[2] -- the box is a metre high
    local function center(t)
      return { width / 2 + 0.04 * neap.noise(5 * t, p.seed), 0.03, depth / 2 + 0.04 * neap.noise(5 * t, -p.seed) }
    end
    return neap.fluid {
      size = { width, 1, depth },
      cells = p.cells,
      dt = 1 / 60,
      advection = "reflection",
      boundary = { top = "open" },
      sources = { { shape = neap.shape.sphere { center = center, radius = 0.09 }, fuel = 1, temperature = 900 } },
      combustion = { rate = p.burn_rate, heat = 1600, smoke = p.soot },
      scalars = { temperature = { decay = 4 } },
      thermal_buoyancy = { 0, 0.003, 0 },
      confinement = p.confinement,
    }
  end,
}
