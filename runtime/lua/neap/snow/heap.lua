-- The slope of a heap of particles.

local particles = require "neap.particles"

local heap = {}

-- In m/s: what moves faster is still falling or sliding.
local RESTING = 0.1

---The highest particle over each square of the ground, as its distance from the heap's axis and its height.
---@param set neap.Particles
---@return number[][] tops
---@return number foot the radius of a cone, or in 2D a triangle, whose mass is as far out as the heap's
local function profile(set)
  local side, middle, tops, list, sum = 3 * set.radius:max():item(), set.position:mean(1):totable(), {}, {}, 0
  for _, point in ipairs(set.position:totable()) do
    local distance = math.sqrt((point[1] - middle[1]) ^ 2 + (point[3] and point[3] - middle[3] or 0) ^ 2)
    local square = math.floor(point[1] / side) + 2 ^ 20 * math.floor((point[3] or 0) / side)
    local top = tops[square] or { 0, -math.huge }
    if point[2] > top[2] then
      top[1], top[2] = distance, point[2]
    end
    list[#list + 1], tops[square], sum = not tops[square] and top or nil, top, sum + distance
  end
  return list, (#middle == 3 and 2 or 3) * sum / #set.id
end

---The slope in degrees of the straight line that fits a heap's flank, leaving out the tenth of its radius at the
---rounded top and the tenth at the scattered foot. It is 0 until there is a flank.
---@param set neap.Particles on level ground, with a `radius` each
---@return number
function heap.angle(set)
  local resting = particles.take(set, particles.rows(particles.lengths(set.velocity):less(RESTING)))
  if #resting.id == 0 then
    return 0
  end
  local tops, foot = profile(resting)
  local n, x, y, xx, xy = 0, 0, 0, 0, 0
  for _, top in ipairs(tops) do
    local distance, height = top[1], top[2]
    if distance > 0.1 * foot and distance < 0.9 * foot then
      n, x, y, xx, xy = n + 1, x + distance, y + height, xx + distance ^ 2, xy + distance * height
    end
  end
  return n >= 4 and n * xx > x * x and math.deg(math.atan((x * y - n * xy) / (n * xx - x * x))) or 0
end

return heap
