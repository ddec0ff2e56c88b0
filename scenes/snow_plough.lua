-- A slanting blade clears a road, and rolls the snow off to one side.
local neap = require "neap"

return neap.scene {
  params = {
    speed = neap.param { 2, min = 0, help = "m/s" },
    preset = neap.param { "packing", choices = { "powder", "packing", "ice" } },
    spacing = neap.param { 0.025, min = 1e-3, help = "of the particles, in metres" },
    dt = 1 / 30,
    frames = 54,
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
  },
  world = function(p)
    local shape = neap.shape
    local blade = shape
      .box({ min = { -0.12, -0.1, -0.45 }, max = { 0.15, 0.42, 0.45 } })
      :difference(shape.cylinder { from = { 0.24, 0.24, -1 }, to = { 0.24, 0.24, 1 }, radius = 0.26 })
      :rotate({ axis = { 0, 1, 0 }, angle = -0.7 })
      :translate(function(t)
        return { math.min(0.1 + p.speed * t, 2.6), 0, 0.65 }
      end)
    return neap.snow {
      size = { 3.6, 0.7, 2.2 },
      spacing = p.spacing,
      dt = p.dt,
      device = p.device,
      preset = p.preset,
      strength = { 400, 2000 },
      adhesion = 0,
      solid_friction = 0.15,
      fill = { shape.box { min = { 0.5, 0, 0 }, max = { 3.2, 0.13, 1.4 } } },
      solids = { blade = { shape = blade } },
    }
  end,
  measure = function(state)
    return { bonded = state.particles.bond:greater(0):mean(), mass = state.mass }
  end,
  render = { azimuth = 20, elevation = 28, sun = { 100, 35 }, zoom = 1.08 },
}
