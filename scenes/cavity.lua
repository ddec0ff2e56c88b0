-- A lid slides over a square cavity.
local neap = require "neap"

return neap.scene {
  params = { re = 1000, cells = neap.param { { 128, 128 }, length = 2 }, frames = 120, method = "finite_volume" },
  world = function(p)
    return neap.fluid {
      size = { p.cells[1] / p.cells[2], 1 },
      cells = p.cells,
      dt = 0.25,
      method = p.method,
      viscosity = 1 / p.re,
      boundary = { left = "wall", right = "wall", bottom = "wall", top = { wall = { 1, 0 } } },
    }
  end,
  render = { field = "speed", streamlines = true },
}
