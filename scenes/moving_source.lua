-- Smoke rises from a source that wanders along the floor; the action is its position.
local neap = require "neap"

return neap.scene {
  params = { cells = { 48, 64 }, frames = 200 },
  world = function(p)
    local dx = 1 / p.cells[2] -- the box is a metre high
    local width, depth = p.cells[1] * dx, p.cells[3] and p.cells[3] * dx
    local function center(_, action)
      return { action:select(1, 1), 0.1, depth and depth / 2 }
    end
    return neap.fluid {
      size = { width, 1, depth },
      cells = p.cells,
      dt = 0.02,
      cfl = math.huge,
      boundary = { top = "open" },
      buoyancy = { 0, 2.5, depth and 0 },
      actions = 1,
      sources = { { shape = neap.shape.sphere { center = center, radius = 0.08 * width } } },
    }
  end,
  action = function(p, t)
    return { p.cells[1] / p.cells[2] * (0.5 + 0.4 * neap.noise(t / 2, p.seed)) }
  end,
}
