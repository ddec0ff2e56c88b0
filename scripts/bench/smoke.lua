-- The plume of peers/mantaflow.py, timed through world:step.

local clock = require("neap.native.host").clock
local neap = require "neap"

local STEPS = 10

---Prints the mean milliseconds of the steps that follow the warm-up, the most divergence that any left, and their
---mean iterations. They are repeated for a second, so that the collector's share is counted.
---@param size string as in "48x64"
---@param warm integer
---@param tolerance number
---@param solver string
return function(size, warm, tolerance, solver)
  local cells = {}
  for count in size:gmatch "%d+" do
    cells[#cells + 1] = tonumber(count)
  end
  local center = { cells[1] / 2, cells[2] / 10, cells[3] and cells[3] / 2 }
  local world = neap.fluid {
    size = cells,
    cells = cells,
    dt = 0.5,
    cfl = math.huge,
    tolerance = tolerance,
    pressure_solver = solver,
    boundary = { top = "open" },
    buoyancy = { 0, 0.256, cells[3] and 0 },
    sources = { { shape = neap.shape.sphere { center = center, radius = 0.08 * cells[1] } } },
  }
  local warmed = world:initial()
  for _ = 1, warm do
    warmed = world:step(warmed)
  end
  local start, steps, residual, iterations = clock(), 0, 0, 0
  repeat
    local state = warmed
    for _ = 1, STEPS do
      state = world:step(state)
      steps, residual, iterations = steps + 1, math.max(residual, state.residual), iterations + state.iterations
    end
  until clock() - start > 1
  print(1e3 * (clock() - start) / steps, residual, iterations / steps)
end
