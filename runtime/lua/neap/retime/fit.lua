-- The velocity's scale, fitted to the smoke: the one at which each key is best explained by the other.
--
-- Each key is compared at its own voxels, so a scale that throws the smoke far away scores badly.

local native = require "neap.native.volume"

local fit = {}

-- The bounds, as the voxels that smoke of the typical speed moves from key to key.
local LEAST_TRAVEL, MOST_TRAVEL = 0.2, 80
local SCAN_RATIO, REFINEMENTS = 1.3, 4

local function cost_of(guides, velocities, order)
  return function(scale)
    local total = 0
    for own, direction in ipairs { 1, -1 } do
      local path = native.trace(velocities[own], guides[own], direction * scale, order, 1)
      total = total + native.mismatch(guides[own], native.warp(guides[3 - own], guides[own], path))
    end
    return total
  end
end

local function typical_speed(guides, velocities)
  local squares, voxels = 0, 0
  for i, guide in ipairs(guides) do
    local summary = velocities[i]:resample(guide):summary()
    squares, voxels = squares + summary.squares, voxels + summary.voxels
  end
  return math.sqrt(squares / voxels)
end

---The best of some scales, and its cost.
local function best_of(cost, scales, best, least)
  for _, scale in ipairs(scales) do
    local found = cost(scale)
    best, least = found < least and scale or best, math.min(found, least)
  end
  return best, least
end

---World units moved from key to key, for each unit of velocity; 0 if no motion explains them better than none.
---@param pyramid neap.Volume[][] the two guides, at ever coarser levels
---@param velocities neap.Volume[] each key's, extended around its smoke
---@param expected number? keeps the search near this scale
---@return number
function fit.scale(pyramid, velocities, expected)
  local unit, scan = native.voxel_size(native.placement(pyramid[1][1])) / typical_speed(pyramid[2], velocities), {}
  if unit == math.huge or unit ~= unit then
    return 0
  end
  local order = expected and 2 or 4
  velocities = { native.weigh(velocities[1]), native.weigh(velocities[2]) }
  scan[1] = expected and expected / SCAN_RATIO ^ 3 or unit * LEAST_TRAVEL
  while scan[#scan] < (expected and expected * 0.99 or unit * MOST_TRAVEL) do
    scan[#scan + 1] = scan[#scan] * SCAN_RATIO
  end
  local cost, best =
    cost_of(pyramid[2], velocities, order), best_of(cost_of(pyramid[3], velocities, order), scan, 0, math.huge)
  local least = cost(best)
  for step = 0, REFINEMENTS - 1 do
    local ratio = SCAN_RATIO ^ (0.5 ^ step)
    best, least = best_of(cost, { best * ratio, best / ratio }, best, least)
  end
  return least < cost(0) and best or 0
end

return fit
