-- The collapse of a column of water, which every liquid must get right.

local shape = require("neap.shape").public

local dam = { WIDTH = 0.05715 }

-- The front Z = x / a at T = t √(2g / a), of a column a wide and 2a high. Martin and Moyce (1952), both their sizes, as
-- PySPH's authors read them from the plot.
local MARTIN_MOYCE = {
  { 1.212, 1.443 },
  { 1.219, 1.474 },
  { 1.602, 1.884 },
  { 1.997, 2.292 },
  { 2.283, 2.689 },
  { 2.547, 2.995 },
  { 2.950, 3.728 },
  { 3.345, 4.134 },
  { 3.598, 4.528 },
}

-- Their gate took about this long to open.
local GATE_DELAY = 0.2

---The front's largest error, for T from 1.2 to 3.6.
---@param across integer cells or particles across the column; in 3D the tank is four of them deep
---@param dim integer
---@param make fun(size: number[], fill: neap.Shape[]): table a world, whose `dt` is then changed
---@return number
function dam.front_error(across, dim, make)
  local a, worst = dam.WIDTH, 0
  local column = shape.box { min = { 0, 0, dim == 3 and 0 or nil }, max = { a, 2 * a, dim == 3 and 1 or nil } }
  local world = make({ 6 * a, 2.5 * a, dim == 3 and 4 * a / across or nil }, { column })
  local state = world:initial()
  for _, point in ipairs(MARTIN_MOYCE) do
    state = world:with({ dt = (point[1] - GATE_DELAY) / math.sqrt(2 * 9.81 / a) - state.time }):step(state)
    local front = state.particles.position:select(2, 1):max():item() / a
    worst = math.max(worst, math.abs(front / point[2] - 1))
  end
  return worst
end

return dam
