-- A column of water, twice as high as wide, collapses along a tank, by SPH.
local neap = require "neap"

return neap.scene {
  params = {
    particles = neap.param { 31250, type = "integer", min = 100, help = "about how many" },
    dim = neap.param { 3, type = "integer", min = 2, max = 3 },
    frames = 75,
    method = neap.param { "iisph", choices = { "iisph", "wcsph" } },
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
    level_of_detail = false,
    regional_steps = neap.param { false, help = "needs method=wcsph" },
    tolerance = neap.param { 1e-3, help = "IISPH's most mean compression" },
    width = neap.param { 0.25, min = 1e-3, help = "of the column, in metres" },
  },
  world = function(p)
    local function point(x, y, z) -- in widths
      return { x * p.width, y * p.width, p.dim == 3 and z * p.width or nil }
    end
    return neap.sph {
      size = point(4, 3, 1),
      spacing = p.width / math.floor((p.particles / 2) ^ (1 / p.dim) + 0.5),
      dt = 1 / 60,
      fill = { neap.shape.box { min = point(0, 0, 0), max = point(1, 2, 1) } },
      method = p.method,
      device = p.device,
      level_of_detail = p.level_of_detail,
      regional_steps = p.regional_steps,
      tolerance = p.tolerance,
    }
  end,
  measure = function(state)
    local position = state.particles.position
    return {
      front = position:select(2, 1):max(),
      mean_height = position:select(2, 2):mean(),
      density_error = state.density_error,
      substeps = state.substeps,
      iterations = state.iterations,
      active = state.active,
    }
  end,
}
