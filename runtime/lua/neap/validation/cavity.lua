-- The lid-driven cavity, beside Ghia, Ghia and Shin, J. Comput. Phys. 48 (1982), tables I and II. Converged solvers
-- differ from those tables by up to 0.017 at Re 1000.

local grid = require "neap.grid"
local measures = require "neap.validation.measures"
local script = require "neap.script"

-- y, then u on x = 0.5 at Re 100 and 1000.
local U = {
  { 0.0547, -0.03717, -0.18109 },
  { 0.0625, -0.04192, -0.20196 },
  { 0.0703, -0.04775, -0.22220 },
  { 0.1016, -0.06434, -0.29730 },
  { 0.1719, -0.10150, -0.38289 },
  { 0.2813, -0.15662, -0.27805 },
  { 0.4531, -0.21090, -0.10648 },
  { 0.5000, -0.20581, -0.06080 },
  { 0.6172, -0.13641, 0.05702 },
  { 0.7344, 0.00332, 0.18719 },
  { 0.8516, 0.23151, 0.33304 },
  { 0.9531, 0.68717, 0.46604 },
  { 0.9609, 0.73722, 0.51117 },
  { 0.9688, 0.78871, 0.57492 },
  { 0.9766, 0.84123, 0.65928 },
}

-- x, then v on y = 0.5.
local V = {
  { 0.0625, 0.09233, 0.27485 },
  { 0.0703, 0.10091, 0.29012 },
  { 0.0781, 0.10890, 0.30353 },
  { 0.0938, 0.12317, 0.32627 },
  { 0.1563, 0.16077, 0.37095 },
  { 0.2266, 0.17507, 0.33075 },
  { 0.2344, 0.17527, 0.32235 },
  { 0.5000, 0.05454, 0.02526 },
  { 0.8047, -0.24533, -0.31966 },
  { 0.8594, -0.22445, -0.42665 },
  { 0.9063, -0.16914, -0.51550 },
  { 0.9453, -0.10313, -0.39188 },
  { 0.9531, -0.08864, -0.33714 },
  { 0.9609, -0.07391, -0.27669 },
  { 0.9688, -0.05906, -0.21388 },
}

---@param velocity neap.Field
---@param component integer
---@param column integer
---@return number
local function largest_difference(velocity, component, column)
  local largest = 0
  for _, row in ipairs(component == 1 and U or V) do
    local point = component == 1 and { 0.5, row[1] } or { row[1], 0.5 }
    largest = math.max(largest, math.abs(grid.sample(velocity, point)[component] - row[column]))
  end
  return largest
end

local cases = {}

---@type neap.ValidationCase
cases.cavity = {
  title = "Lid-driven cavity, finite_volume: largest difference from Ghia et al. (1982) on the centre lines",
  run = function(coarse)
    local cells, rows = coarse and 32 or 128, {}
    local settings =
      { { re = 100, seconds = 10, most = 0.015 }, not coarse and { re = 1000, seconds = 40, most = 0.025 } or nil }
    for i, setting in ipairs(settings) do
      local world = script.load("cavity"):world { re = setting.re, cells = { cells, cells } }
      local velocity = measures.run(world, measures.warmed(world, setting.seconds), setting.seconds / 2).velocity
      for component, name in ipairs { "u", "v" } do
        local quantity = ("%s at Re %d, %d²"):format(name, setting.re, cells)
        rows[#rows + 1] = { quantity, largest_difference(velocity, component, i + 1), most = setting.most }
      end
    end
    return rows
  end,
}

return cases
