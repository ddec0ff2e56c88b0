-- The plume of peers/mantaflow.py, timed through world:step.

local clock = require("neap.native.host").clock
local disk = require "neap.disk"
local neap = require "neap"

local STEPS = 10

---Prints the mean milliseconds of the steps that follow the warm-up, the most divergence that any left, the
---nanoseconds a cell, and the process's peak bytes a cell during the warm-up. The steps are repeated for a second, so
---that the collector's share is counted.
---@param size string as in "48x64"
---@param warm integer
---@param tolerance number
---@param sphere boolean
return function(size, warm, tolerance, sphere)
  local cells = {}
  for count in size:gmatch "%d+" do
    cells[#cells + 1] = tonumber(count)
  end
  local center = { cells[1] / 2, cells[2] / 10, cells[3] and cells[3] / 2 }
  local middle = { center[1], cells[2] / 2, center[3] }
  local world = neap.fluid {
    size = cells,
    cells = cells,
    dt = 0.5,
    cfl = math.huge,
    tolerance = tolerance,
    solids = { ball = sphere and { shape = neap.shape.sphere { center = middle, radius = 0.15 * cells[1] } } or nil },
    boundary = { top = "open" },
    buoyancy = { 0, 0.256, cells[3] and 0 },
    sources = { { shape = neap.shape.sphere { center = center, radius = 0.08 * cells[1] } } },
  }
  local warmed = world:initial()
  for _ = 1, warm do
    warmed = world:step(warmed)
  end
  local count = cells[1] * cells[2] * (cells[3] or 1)
  local peak = disk.read("/proc/self/status"):match "VmHWM:%s*(%d+)" * 1024
  local start, steps, residual = clock(), 0, 0
  repeat
    local state = warmed
    for _ = 1, STEPS do
      state = world:step(state)
      steps, residual = steps + 1, math.max(residual, state.residual)
    end
  until clock() - start > 1
  local seconds = (clock() - start) / steps
  print(1e3 * seconds, residual, 1e9 * seconds / count, peak / count)
end
