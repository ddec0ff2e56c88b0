-- A drop falls into a wide, calm pool, by SPH. With level_of_detail=true, most of the pool sleeps.
local neap = require "neap"

return neap.scene {
  params = {
    particles = neap.param { 100000, type = "integer", min = 100, help = "about how many" },
    dim = neap.param { 3, type = "integer", min = 2, max = 3 },
    frames = 60,
    method = neap.param { "iisph", choices = { "iisph", "wcsph" } },
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
    level_of_detail = false,
    regional_steps = neap.param { false, help = "needs method=wcsph" },
    tolerance = neap.param { 1e-3, help = "IISPH's most mean compression" },
    width = neap.param { 2, min = 0.5, help = "of the pool, in metres; it is 0.125 m deep" },
    radius = neap.param { 0.04, min = 0.01, max = 0.15, help = "of the drop, in metres" },
  },
  world = function(p)
    local spacing = 0.125
      / math.max(math.floor(0.125 * (p.particles / 0.125 / p.width ^ (p.dim - 1)) ^ (1 / p.dim) + 0.5), 2)
    local width = spacing * math.floor(p.width / spacing + 0.5)
    local function point(across, y)
      return { across * width, y, p.dim == 3 and across * width or nil }
    end
    return neap.sph {
      size = point(1, 0.5),
      spacing = spacing,
      dt = 1 / 60,
      fill = {
        neap.shape.box { min = point(0, 0), max = point(1, 0.125) },
        neap.shape.sphere { center = point(0.5, 0.3), radius = p.radius },
      },
      method = p.method,
      device = p.device,
      level_of_detail = p.level_of_detail,
      regional_steps = p.regional_steps,
      tolerance = p.tolerance,
    }
  end,
  measure = function(state)
    return {
      mean_height = state.particles.position:select(2, 2):mean(),
      density_error = state.density_error,
      substeps = state.substeps,
      active = state.active,
    }
  end,
}
