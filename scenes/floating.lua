-- A box and a ball drop into a tank of SPH water, and bob until they float. A stone sinks.
local neap = require "neap"

return neap.scene {
  params = {
    particles = neap.param { 30000, type = "integer", min = 100, help = "about how many" },
    dim = neap.param { 3, type = "integer", min = 2, max = 3 },
    frames = 150,
    method = neap.param { "iisph", choices = { "iisph", "wcsph" } },
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
    relative_density = neap.param { 0.5, min = 0.01, help = "of the box" },
  },
  world = function(p)
    local function point(x, y, z)
      return { x, y, p.dim == 3 and z or nil }
    end
    local box = neap.shape.box { min = point(0.35, 0.27, 0.1), max = point(0.65, 0.43, 0.4) }
    return neap.sph {
      size = point(1, 0.75, 0.5),
      spacing = 0.25 / math.floor((p.particles / 2 ^ p.dim) ^ (1 / p.dim) + 0.5),
      dt = 1 / 60,
      method = p.method,
      device = p.device,
      fill = { neap.shape.box { min = point(0, 0, 0), max = point(1, 0.25, 0.5) } },
      solids = {
        box = { shape = box, relative_density = p.relative_density },
        ball = { shape = neap.shape.sphere { center = point(0.15, 0.5, 0.3), radius = 0.07 }, relative_density = 0.3 },
        stone = { shape = neap.shape.sphere { center = point(0.85, 0.4, 0.2), radius = 0.05 }, relative_density = 2.5 },
      },
    }
  end,
  measure = function(state)
    local bodies = state.bodies
    return {
      box_height = bodies.box.position[2],
      buoyancy = bodies.box.force[2],
      stone_height = bodies.stone.position[2],
    }
  end,
}
