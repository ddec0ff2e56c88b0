-- The dam of peers/mantaflow.py, timed through world:step. Lengths are in cells.

local clock = require("neap.native.host").clock
local neap = require "neap"

local WARM, STEPS = 20, 40

---Prints the median milliseconds of a step, the same in processor time, and the number of particles.
---@param res integer the peer's cells along a side, of which two are its walls
---@param corrects boolean whether the volume is corrected, which the peer does not do
return function(res, corrects)
  local n = res - 2
  local world = neap.liquid {
    size = { n, n, n },
    cells = { n, n, n },
    dt = 0.5,
    cfl = math.huge,
    gravity = { 0, -0.002 * res, 0 },
    surface_tension = 0,
    volume_correction = corrects,
    tolerance = 3e-4, -- the peer's 1e-3 cells a unit of time, at a speed of about 3
    fill = {
      neap.shape.box { min = { 0, 0, 0 }, max = { math.floor(0.4 * res - 0.5), math.floor(0.6 * res - 0.5), n } },
    },
  }
  local state, times, busy = world:initial(), {}, {}
  for step = 1, WARM + STEPS do
    local start, used = clock(), os.clock()
    state = world:step(state)
    times[#times + 1] = step > WARM and clock() - start or nil
    busy[#busy + 1] = step > WARM and os.clock() - used or nil
  end
  table.sort(times)
  table.sort(busy)
  print(1e3 * times[STEPS / 2], 1e3 * busy[STEPS / 2], #state.particles.id)
end
