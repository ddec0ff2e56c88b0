-- Flow past a cylinder: in a channel (Schäfer and Turek 1996, with the refined values of later work), in the open
-- (Williamson 1988), and in the scene `karman`.

local fluid = require "neap.fluid"
local grid = require "neap.grid"
local measures = require "neap.validation.measures"
local script = require "neap.script"
local shape = require "neap.shape"

local cases = {}

---@param per_diameter integer a multiple of 10
---@param peak_speed number
---@param dt number
---@return neap.Fluid
local function channel(per_diameter, peak_speed, dt)
  local function parabola(_, y)
    return 4 * peak_speed * y * (0.41 - y) / 0.41 ^ 2, 0
  end
  return fluid.new {
    size = { 2.2, 0.41 },
    cells = { 22 * per_diameter, 41 * per_diameter / 10 },
    dt = dt,
    method = "finite_volume",
    viscosity = 1e-3,
    boundary = { left = { profile = parabola }, right = "open", bottom = "wall", top = "wall" },
    solids = { disc = { shape = shape.public.sphere { center = { 0.2, 0.2 }, radius = 0.05 } } },
    velocity = parabola,
  }
end

---The cycles of the lift, and the largest drag, between two times.
---@param world neap.Fluid
---@param state neap.State
---@param from number
---@param to number
---@return neap.Cycles lift
---@return number drag
local function shedding(world, state, from, to)
  local lifts, drag = {}, 0
  for later in measures.states(world, measures.run(world, state, from), to) do
    lifts[#lifts + 1], drag = later.bodies.disc.force[2], math.max(drag, later.bodies.disc.force[1])
  end
  return measures.cycles(lifts, world.dt), drag
end

---@type neap.ValidationCase
cases.schaefer_turek = {
  title = "Cylinder in a channel, finite_volume, beside Schäfer and Turek (1996)",
  run = function(coarse)
    local cells = coarse and 10 or 40
    local steady = channel(cells, 0.3, 0.1)
    local state = coarse and steady:initial() or measures.warmed(steady, 8)
    local force = measures.run(steady, state, coarse and 5 or 2).bodies.disc.force
    local rows =
      { { ("Re 20: drag coefficient, %d cells a diameter"):format(cells), force[1] / 0.002, 5.5795, share = 0.02 } }
    if not coarse then
      local periodic = channel(cells, 1.5, 0.004)
      local lift, drag = shedding(periodic, measures.warmed(periodic, 5), 1, 2.1)
      rows[2] = { "Re 100: Strouhal number", 0.1 / lift.period, 0.30184, share = 0.02 }
      rows[3] = { "Re 100: peak drag coefficient", drag / 0.05, 3.22739, share = 0.04 }
    end
    return rows
  end,
}

---@type neap.ValidationCase
cases.strouhal = {
  title = "Open cylinder at Re 100, finite_volume, beside Williamson (1988)",
  run = function(coarse)
    local cells, width = coarse and 6 or 16, coarse and 16 or 32
    local world = fluid.new {
      size = { 28, width },
      cells = { 28 * cells, width * cells },
      dt = 0.1,
      method = "finite_volume",
      viscosity = 0.01,
      boundary = { left = { inflow = { 1, 0 } }, right = "open" },
      solids = { disc = { shape = shape.public.sphere { center = { 12, width / 2 }, radius = 0.5 } } },
      velocity = { 1, 0 },
      vorticity = function(x, y)
        return math.exp(-(x - 13) ^ 2 - (y - width / 2) ^ 2) -- starts the shedding
      end,
    }
    local lift = coarse and shedding(world, world:initial(), 30, 50)
      or shedding(world, measures.warmed(world, 70), 10, 29)
    local name = ("Strouhal number, blockage %.1f%%, %d cells a diameter"):format(100 / width, cells)
    return { { name, 1 / lift.period, 0.164335, share = 0.04 } }
  end,
}

---The cycles of the sideways velocity ten diameters behind the disc.
---@param overrides table
---@return neap.Cycles
local function wake(overrides)
  local world, values = script.load("karman"):world(overrides), {}
  for state in measures.states(world, measures.run(world, world:initial(), 10), 17) do
    values[#values + 1] = grid.sample(state.velocity, { 2.8, 0.8 })[2]
  end
  return measures.cycles(values, world.dt)
end

---@type neap.ValidationCase
cases.karman = {
  title = "The scene karman: sideways velocity in the wake, in m/s, and how much its cycles differ",
  run = function(coarse)
    local rows, cells = {}, coarse and { 144, 60 } or nil
    for _, method in ipairs { "finite_volume", "vorticity" } do
      local steady, regular = wake { method = method, re = 20, cells = cells }, wake { method = method, cells = cells }
      rows[#rows + 1] = { method .. ", Re 20: amplitude", steady.amplitude, most = 0.005 }
      rows[#rows + 1] = { method .. ", Re 100: amplitude", regular.amplitude, least = 0.1 }
      rows[#rows + 1] = { method .. ", Re 100: irregularity", regular.irregularity, most = 0.05 }
      if not coarse then
        rows[#rows + 1] =
          { method .. ", Re 10000: irregularity", wake({ method = method, re = 1e4 }).irregularity, least = 0.2 }
      end
    end
    return rows
  end,
}

return cases
