-- Vortices in 2D, which only a solver that does not smear them keeps apart.

local measures = require "neap.validation.measures"
local script = require "neap.script"

local cases = {}

---@type neap.ValidationCase
cases.taylor_vortices = {
  title = "The scene taylor_vortices at spacing 0.81, flow_map",
  run = function(coarse)
    local cells = coarse and 128 or 256
    local world = script.load("taylor_vortices"):world { cells = { cells, cells } }
    local first, second = unpack(measures.cores(measures.run(world, world:initial(), 7.5).vorticity:tensor()))
    local distance = second and math.sqrt((first.x - second.x) ^ 2 + (first.y - second.y) ^ 2) * world.domain.dx or 0
    return { { ("distance between the cores after 7.5 s, %d²"):format(cells), distance, least = 2 * 0.81 } }
  end,
}

---Follows the two anticlockwise vortices of the scene `leapfrog` until they merge.
---@param cells integer[]
---@param finish number
---@return number seconds for which they last
---@return number laps of their midpoint round the upper half of the box
local function leapfrog(cells, finish)
  local world = script.load("leapfrog"):world { cells = cells, variation = 0 }
  local laps, angle = 0, nil
  for state in measures.states(world:with { dt = 2 }, world:initial(), finish) do
    local cores = measures.cores(state.vorticity:tensor())
    if #cores ~= 2 then
      return state.time - 2, laps
    end
    local x, y = (cores[1].x + cores[2].x) / 2 / cells[1], (cores[1].y + cores[2].y) / 2 / cells[2]
    local now = math.atan2(y - 0.75, x - 0.5) / (2 * math.pi)
    laps, angle = laps + (now - (angle or now) + 0.5) % 1 - 0.5, now
  end
  return finish, laps
end

---@type neap.ValidationCase
cases.leapfrog = {
  title = "The scene leapfrog, flow_map: how far the pairs get before they merge",
  run = function(coarse)
    local _, laps = leapfrog(coarse and { 128, 128 } or { 256, 256 }, coarse and 40 or 300)
    return {
      {
        coarse and "laps of the box in 40 s, 128²" or "laps of the box in 300 s, 256²",
        laps,
        least = coarse and 0.4 or 3,
      },
    }
  end,
}

---@type neap.ValidationCase
cases.leapfrog_channel = {
  title = "Leapfrogging pairs in a 4 × 1 box, flow_map; published flow maps last 213 to 613 s",
  long = true,
  run = function(coarse)
    local seconds = leapfrog(coarse and { 256, 64 } or { 1024, 256 }, coarse and 4 or 400)
    return {
      { coarse and "seconds, of 4, at 256x64" or "seconds, of 400, at 1024x256", seconds, least = coarse and 4 or 250 },
    }
  end,
}

return cases
