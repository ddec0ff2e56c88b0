-- Two boots walk through fresh snow, and pack it where they tread.
local neap = require "neap"

local STRIDE, PACE = 0.66, 1.2 -- metres and seconds, from one tread of a boot to its next

local function boot(side, delay)
  local shape = neap.shape
  local function pad(x, radius)
    return shape.cylinder { from = { x, 0, 0 }, to = { x, 0.07, 0 }, radius = radius }
  end
  local leg = shape.capsule { from = { -0.08, 0.08, 0 }, to = { -0.08, 0.25, 0 }, radius = 0.05 }
  local upper = shape.capsule { from = { -0.07, 0.07, 0 }, to = { 0.08, 0.055, 0 }, radius = 0.042 }
  return shape
    .union(pad(-0.09, 0.05), pad(0.03, 0.06), pad(0.06, 0.064), pad(0.1, 0.055), upper, leg)
    :translate(function(t)
      local steps = (t + delay) / PACE
      local swing = math.min(2 * (steps % 1), 1) -- it stands for the other half of the time
      local ahead = math.min(math.max((swing - 0.16) / 0.68, 0), 1)
      local x = STRIDE * (math.floor(steps) + ahead * ahead * (3 - 2 * ahead) - delay / PACE) + 0.16
      return { x, 0.04 + 0.16 * math.sin(math.pi * swing), 0.35 + side * 0.11 }
    end)
end

return neap.scene {
  params = { preset = "powder", spacing = 0.014, dt = 1 / 30, frames = 66, device = "cpu" },
  world = function(p)
    return neap.snow {
      size = { 1.5, 0.52, 0.7 },
      spacing = p.spacing,
      dt = p.dt,
      device = p.device,
      preset = p.preset,
      strength = { 1200, 6000 },
      bond_threshold = 0.4,
      fill = { neap.shape.box { min = { 0, 0, 0 }, max = { 1.5, 0.1, 0.7 } } },
      solids = { left = { shape = boot(-1, 0) }, right = { shape = boot(1, PACE / 2) } },
    }
  end,
  measure = function(state)
    return { densest = state.particles.density:max(), mass = state.mass }
  end,
  render = { azimuth = 15, elevation = 38, sun = { -125, 32 }, zoom = 1.1 },
}
