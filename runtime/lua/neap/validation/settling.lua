-- Free bodies: a disc that starts from rest, and a sphere that settles in a tank of oil (ten Cate et al. 2002, E4).

local fluid = require "neap.fluid"
local measures = require "neap.validation.measures"
local shape = require "neap.shape"

local cases = {}

---@type neap.ValidationCase
cases.added_mass = {
  title = "A disc released from rest, 16 radii from the walls: its acceleration, beside (ρ - 1) g / (ρ + 1)",
  run = function(coarse)
    local rows, cells = {}, coarse and 256 or 512
    for i, ratio in ipairs { 0.1, 0.5, 2, 8 } do
      local disc = { shape = shape.public.sphere { center = { 16, 16 }, radius = 1 }, relative_density = ratio }
      local world = fluid.new {
        size = { 32, 32 },
        cells = { cells, cells },
        dt = 0.01,
        gravity = { 0, -1 },
        solids = { disc = disc },
      }
      local speed = measures.run(world, world:initial(), 0.03).bodies.disc.velocity[2]
      rows[i] = { ("density ratio %g"):format(ratio), -speed / 0.03, (ratio - 1) / (ratio + 1), share = 0.05 }
    end
    return rows
  end,
}

---@type neap.ValidationCase
cases.settling = {
  title = "A sphere settling at Re 32, beside ten Cate et al. (2002): its largest speed, in m/s",
  run = function(coarse)
    local rows, across = {}, coarse and 40 or 80
    for i, method in ipairs(coarse and { "finite_volume" } or { "finite_volume", "velocity" }) do
      local ball = { shape = shape.public.sphere { center = { 0.05, 0.1275, 0.05 }, radius = 0.0075 }, density = 1120 }
      local world = fluid.new {
        size = { 0.1, 0.16, 0.1 },
        cells = { across, across * 1.6, across },
        dt = 0.02,
        method = method,
        cfl = 1,
        fluid_density = 960,
        viscosity = 0.058 / 960,
        gravity = { 0, -9.81, 0 },
        boundary = "wall",
        solids = { ball = ball },
      }
      local fastest = 0
      for state in measures.states(world, world:initial(), 1.1) do
        fastest = math.max(fastest, -state.bodies.ball.velocity[2])
      end
      rows[i] = { ("%s, %g cells a diameter"):format(method, across * 0.15), fastest, 0.1226, share = 0.08 }
    end
    return rows
  end,
}

return cases
