-- Two boots walk through fresh snow, and pack it where they tread.
local neap = require "neap"
local shape = neap.shape

local STRIDE, PACE = 0.66, 1 -- metres and seconds, from one tread of a boot to its next

local function pad(x, radius)
  return shape.cylinder { from = { x, 0, 0 }, to = { x, 0.07, 0 }, radius = radius }
end

local BOOT = shape.union {
  shape.union(pad(-0.09, 0.055), pad(0.03, 0.062), pad(0.06, 0.066), pad(0.1, 0.057)),
  shape.capsule { from = { -0.07, 0.07, 0 }, to = { 0.08, 0.055, 0 }, radius = 0.042 },
  shape.capsule { from = { -0.08, 0.08, 0 }, to = { -0.08, 0.25, 0 }, radius = 0.05 },
}

local function walking(z, lag)
  return BOOT:translate(function(t)
    local steps = t / PACE + 0.2 - lag
    local swing = math.min(1.4 * (steps % 1), 1) -- it stands for the rest of the time
    local ahead = math.min(math.max((swing - 0.2) / 0.6, 0), 1)
    local x = STRIDE * (math.floor(steps) + lag + ahead * ahead * (3 - 2 * ahead)) - 0.47
    return { x, 0.03 + 0.18 * math.sin(math.pi * swing) ^ 2, z }
  end)
end

return neap.scene {
  params = {
    preset = neap.param { "powder", choices = { "powder", "packing", "ice" } },
    spacing = neap.param { 0.014, min = 1e-3, help = "of the particles, in metres" },
    dt = 1 / 30,
    frames = 84,
    device = neap.param { "cpu", choices = { "cpu", "gpu" } },
  },
  world = function(p)
    return neap.snow {
      size = { 1.36, 0.52, 0.6 },
      spacing = p.spacing,
      dt = p.dt,
      device = p.device,
      preset = p.preset,
      strength = { 400, 3750 },
      bond_threshold = 0.4,
      fill = { shape.box { min = { 0, 0, 0 }, max = { 1.36, 0.1, 0.6 } } },
      solids = { left = { shape = walking(0.19, 0) }, right = { shape = walking(0.41, 0.5) } },
    }
  end,
  measure = function(state)
    return { densest = state.particles.density:max(), mass = state.mass }
  end,
  render = { azimuth = 15, elevation = 38, sun = { -125, 32 }, zoom = 1.05 },
}
