-- The Taylor-Green vortex. In 2D it keeps its shape and decays as exp(-2νt); in 3D it breaks down into turbulence.

local fluid = require "neap.fluid"
local measures = require "neap.validation.measures"

local cases = {}

local sin, cos, PI = math.sin, math.cos, math.pi

---The relative error after 1 s, in a uniform stream so that advection counts. dt shrinks with the cells.
---@param changes table
---@param cells integer
---@return number
local function error_2d(changes, cells)
  local viscosity = 0.05
  local function exact(t)
    return function(x, y)
      local decay = math.exp(-2 * viscosity * t)
      x, y = x - t, y - t / 2
      return 1 + decay * sin(x) * cos(y), 0.5 - decay * cos(x) * sin(y)
    end
  end
  local given = { size = { 2 * PI, 2 * PI }, cells = { cells, cells }, dt = 2 / cells, viscosity = viscosity }
  local world = fluid.new(given):with({ boundary = "periodic", velocity = exact(0) }):with(changes)
  local truth = world:initial({ velocity = exact(1) }).velocity:tensor()
  local difference = measures.run(world, world:initial(), 1).velocity:tensor() - truth
  return math.sqrt(((difference ^ 2):sum() / (truth ^ 2):sum()):item())
end

---@type neap.ValidationCase
cases.taylor_green = {
  title = "Decaying Taylor-Green vortex in a stream: order of convergence, with dt ∝ dx",
  run = function(coarse)
    local cells, rows = coarse and 32 or 64, {}
    for i, variant in ipairs {
      { "velocity", 0.9, { method = "velocity" } },
      { "velocity, reflection", 0.9, { advection = "reflection" } },
      { "vorticity", 0.9, { method = "vorticity" } },
      { "flow_map", 0.9, { method = "flow_map" } },
      { "finite_volume", 1.8, { method = "finite_volume" } },
    } do
      local rough, fine = error_2d(variant[3], cells), error_2d(variant[3], 2 * cells)
      local name = ("%s (error %.1e at %d²)"):format(variant[1], fine, 2 * cells)
      rows[i] = { name, math.log(rough / fine, 2), least = variant[2] }
    end
    return rows
  end,
}

---@type neap.ValidationCase
cases.taylor_green3d = {
  title = "Taylor-Green vortex at Re 1600, finite_volume, beside a spectral simulation at 512³ (Wang et al. 2013)",
  long = true,
  run = function(coarse)
    local cells = coarse and 24 or 128
    local world = fluid.new {
      size = { 2 * PI, 2 * PI, 2 * PI },
      cells = { cells, cells, cells },
      dt = 0.1,
      method = "finite_volume",
      viscosity = 1 / 1600,
      boundary = "periodic",
      velocity = function(x, y, z)
        return sin(x) * cos(y) * cos(z), -cos(x) * sin(y) * cos(z), 0
      end,
    }
    local energy, peak, when = 0.125, 0, 0
    for state in measures.states(world, world:initial(), coarse and 1 or 10) do
      local before = energy
      energy = 1.5 * (state.velocity:tensor() ^ 2):mean():item()
      if (before - energy) / world.dt > peak then
        peak, when = (before - energy) / world.dt, state.time - world.dt / 2
      end
    end
    if coarse then
      return { { "energy at t = 1, 24³", energy, 0.124515, share = 0.01 } }
    end
    return { { "peak dissipation at 128³", peak, 0.0128575, share = 0.1 }, { "its time", when, 8.97, share = 0.1 } }
  end,
}

return cases
