-- Milliseconds in a substep of each method: a Taylor-Green vortex at Re 1600 in a box, alone and around a ball.

local clock = require("neap.native.host").clock
local neap = require "neap"

local sin, cos, pi = math.sin, math.cos, math.pi
local WARM, STEPS, COURANT = 2, 20, 0.4

-- The steps are repeated for this long, and the quickest run counts.
local SECONDS = 0.3

local METHODS = {
  { method = "velocity" },
  { method = "velocity", advection = "reflection" },
  { method = "vorticity" },
  { method = "flow_map" },
  { method = "finite_volume" },
}

---@param cells integer[]
---@param choice table
---@param has_ball boolean
---@return number
local function milliseconds(cells, choice, has_ball)
  local ball = neap.shape.sphere { center = { 1, 1, cells[3] and 1 }, radius = 0.4 }
  local world = neap.fluid {
    size = { pi, pi, cells[3] and pi },
    cells = cells,
    dt = COURANT * pi / cells[1],
    cfl = math.huge,
    viscosity = 1 / 1600,
    method = choice.method,
    advection = choice.advection,
    solids = { ball = has_ball and { shape = ball } or nil },
    velocity = function(x, y, z)
      local depth = cells[3] and cos(z) or 1
      return sin(x) * cos(y) * depth, -cos(x) * sin(y) * depth, cells[3] and 0
    end,
  }
  local warmed, least = world:initial(), math.huge
  for _ = 1, WARM do
    warmed = world:step(warmed)
  end
  local deadline = clock() + SECONDS
  repeat
    local state, start = warmed, clock()
    for _ = 1, STEPS do
      state = world:step(state)
    end
    least = math.min(least, clock() - start)
  until clock() > deadline
  return 1e3 * least / STEPS
end

print(("%-14s %9s %9s %9s %9s"):format("ms", "256x256", "ball", "64x64x64", "ball"))
for _, choice in ipairs(METHODS) do
  local line = ("%-14s"):format(choice.advection or choice.method)
  for _, cells in ipairs { { 256, 256 }, { 64, 64, 64 } } do
    line = line .. (" %9.2f %9.2f"):format(milliseconds(cells, choice, false), milliseconds(cells, choice, true))
  end
  print(line)
end
