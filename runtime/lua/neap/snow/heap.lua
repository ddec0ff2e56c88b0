-- The slope of a heap of particles.

local particles = require "neap.particles"

local heap = {}

-- In m/s: what moves faster is still falling or sliding.
local RESTING = 0.1

---The highest resting particle over each square of the ground, as its distance from the heap's axis and its height.
---@param set neap.Particles
---@return number[][]
local function profile(set)
  local resting = particles.take(set, particles.rows(particles.lengths(set.velocity):less(RESTING)))
  if #resting.id == 0 then
    return {}
  end
  local side, middle, tops, list = 3 * resting.radius:max():item(), resting.position:mean(1):totable(), {}, {}
  for _, point in ipairs(resting.position:totable()) do
    local square = math.floor(point[1] / side) + 2 ^ 20 * math.floor((point[3] or 0) / side)
    local top = tops[square] or { 0, -math.huge }
    if point[2] > top[2] then
      top[1], top[2] = math.sqrt((point[1] - middle[1]) ^ 2 + (point[3] and point[3] - middle[3] or 0) ^ 2), point[2]
    end
    list[#list + 1], tops[square] = not tops[square] and top or nil, top
  end
  return list
end

---The slope in degrees of the straight line that fits a heap's flank, leaving out the fifth of its height at the
---rounded top and the fifth at the scattered foot. It is 0 until there is a flank.
---@param set neap.Particles on level ground at y = 0, with a `radius` each
---@return number
function heap.angle(set)
  local tops, peak = profile(set), 0
  for _, top in ipairs(tops) do
    peak = math.max(peak, top[2])
  end
  -- The flank is chosen by distance, since choosing by height would flatten the fit.
  local counts = { 0, 0 }
  for _, top in ipairs(tops) do
    counts[1], counts[2] = counts[1] + (top[2] > 0.8 * peak and 1 or 0), counts[2] + (top[2] > 0.2 * peak and 1 or 0)
  end
  table.sort(tops, function(a, b)
    return a[1] < b[1]
  end)
  local n, x, y, xx, xy = 0, 0, 0, 0, 0
  for i = counts[1] + 1, counts[2] do
    local distance, height = tops[i][1], tops[i][2]
    n, x, y, xx, xy = n + 1, x + distance, y + height, xx + distance ^ 2, xy + distance * height
  end
  return n >= 4 and n * xx > x * x and math.deg(math.atan((x * y - n * xy) / (n * xx - x * x))) or 0
end

return heap
