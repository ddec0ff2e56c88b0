-- A snowball is thrown at a wall. At `speed=1` it holds together.
local neap = require "neap"

return neap.scene {
  params = {
    speed = neap.param { 5, min = 0, help = "m/s" },
    preset = neap.param { "packing", choices = { "powder", "packing", "ice" } },
    spacing = neap.param { 0.012, min = 1e-3, help = "of the particles, in metres" },
    dt = 1 / 60,
    frames = 60,
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
  },
  world = function(p)
    local reach = math.min(p.speed, 7) -- a slow ball starts near the wall and the ground
    local ball =
      neap.shape.sphere { center = { 0.26 + 0.1 * reach, 0.16 + 0.02 * math.min(reach, 5) ^ 2, 1 }, radius = 0.15 }
    return neap.snow {
      size = { 1.2, 1.2, 2 },
      spacing = p.spacing,
      dt = p.dt,
      device = p.device,
      preset = p.preset,
      fill = { { shape = ball, velocity = { -p.speed, 0, 0 } } },
      solids = { wall = { shape = neap.shape.half_space { point = { 0.1, 0, 0 }, normal = { 1, 0, 0 } } } },
    }
  end,
  measure = function(state)
    local set = state.particles
    return { bonded = set.bond:greater(0):mean(), density = set.density:mean(), mass = state.mass }
  end,
  render = { azimuth = 55, sun = { 70, 35 }, zoom = 1.3 },
}
