-- Loose snow is poured for `pour` seconds into a heap, whose slope is measured from the particles.
local heap = require "neap.snow.heap"
local neap = require "neap"

return neap.scene {
  params = {
    repose = neap.param { 38, min = 15, max = 42, help = "the slope to aim for, in degrees" },
    pour = neap.param { 11, min = 0.1, help = "seconds" },
    spacing = neap.param { 0.02, min = 1e-3, help = "of the particles, in metres" },
    dt = 0.1,
    frames = 126,
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
  },
  world = function(p)
    local rise = 0.19 * math.tan(math.rad(p.repose)) ^ (2 / 3)
    local function spout(height) -- it rises, to stay just over the heap
      return function(t)
        return { 0.8, height + rise * (math.min(t, p.pour) + 0.1) ^ (1 / 3), 0.8 }
      end
    end
    return neap.snow {
      size = { 1.6, 0.64, 1.6 },
      spacing = p.spacing,
      dt = p.dt,
      device = p.device,
      repose = p.repose,
      inflows = {
        {
          shape = neap.shape.cylinder { from = spout(0.04), to = spout(0.14), radius = 0.09 },
          velocity = { 0, -0.5, 0 },
          during = { 0, p.pour },
        },
      },
    }
  end,
  measure = function(state)
    return { angle = heap.angle(state.particles), mass = state.mass }
  end,
  render = { zoom = 1.2, sun = { -100, 35 } },
}
