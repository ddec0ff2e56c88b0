-- A column of water collapses, and strikes a block. With two numbers in `cells` it is in 2D.
local neap = require "neap"

return neap.scene {
  params = { cells = { 80, 60, 25 }, length = 0.8, frames = 75, method = "flip", splash = true, secondary = false },
  world = function(p)
    local dx = p.length / p.cells[1]
    local function point(x, y, z) -- in shares of the box
      return { x * p.length, y * p.cells[2] * dx, p.cells[3] and z * p.cells[3] * dx }
    end
    return neap.liquid {
      size = point(1, 1, 1),
      cells = p.cells,
      dt = 1 / 60,
      method = p.method,
      splash = p.splash,
      secondary = p.secondary,
      fill = { neap.shape.box { min = point(0, 0, 0), max = point(0.3, 0.5, 1) } },
      solids = { block = { shape = neap.shape.box { min = point(0.7, -1, 0.3), max = point(0.775, 0.1, 0.7) } } },
    }
  end,
  measure = function(state)
    return { volume = state.volume, splashed = state.splashed }
  end,
}
