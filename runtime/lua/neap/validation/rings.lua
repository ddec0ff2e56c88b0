-- Vortex rings that travel along x.

local fluid = require "neap.fluid"
local grid = require "neap.grid"
local measures = require "neap.validation.measures"
local tensor = require "neap.native.tensor"

local cases = {}

local ANGLES = 16

---A box a metre wide, with rings about its axis.
---@param cells integer across
---@param length number
---@param dt number
---@param profile fun(x: number, r: number): number the vorticity
---@return neap.Fluid
local function box(cells, length, dt, profile)
  return fluid.new {
    size = { length, 1, 1 },
    cells = { length * cells, cells, cells },
    dt = dt,
    method = "flow_map",
    vorticity = function(x, y, z)
      local r = math.sqrt((y - 0.5) ^ 2 + (z - 0.5) ^ 2)
      local strength = r > 0 and profile(x, r) / r or 0
      return 0, (0.5 - z) * strength, (y - 0.5) * strength
    end,
  }
end

---The mean vorticity about the axis, [r, x], at whole cells from the axis and from the left side.
---@param state neap.State
---@return neap.Tensor
local function section(state)
  local vorticity, total = state.vorticity, tensor.zeros {}
  local cells, dx = vorticity.domain.cells, vorticity.dx
  for turn = 1, ANGLES do
    local angle, points = 2 * math.pi * (turn + 0.3) / ANGLES, {}
    for r = 0, cells[2] / 2 - 1 do
      points[r + 1] = {}
      for x = 0, cells[1] - 1 do
        points[r + 1][x + 1] = { x * dx, 0.5 + r * dx * math.cos(angle), 0.5 + r * dx * math.sin(angle) }
      end
    end
    total = total + (grid.sample(vorticity, points) * tensor.tensor { 0, -math.sin(angle), math.cos(angle) }):sum(3)
  end
  return total / ANGLES
end

---Where the ring is, in cells: the centroid of its impulse, whose speed Saffman's formula gives.
---@param state neap.State
---@return number
local function centroid(state)
  local sum, moment = 0, 0
  for r, row in ipairs(section(state):totable()) do
    for x, value in ipairs(row) do
      sum, moment = sum + value * (r - 1) ^ 2, moment + value * (r - 1) ^ 2 * (x - 1)
    end
  end
  return moment / sum
end

---@type neap.ValidationCase
cases.ring = {
  title = "A vortex ring with a Gaussian core, flow_map, beside Saffman (1970)",
  run = function(coarse)
    local cells, radius, core = coarse and 64 or 128, 0.125, coarse and 0.03 or 0.02
    local world = box(cells, 1, coarse and 0.01 or 0.05, function(x, r)
      return math.exp(-((x - 0.45) ^ 2 + (r - radius) ^ 2) / core ^ 2) / (math.pi * core ^ 2)
    end)
    local start = world:initial()
    local speed = (centroid(world:step(start)) - centroid(start)) / cells / world.dt
    local saffman = (math.log(8 * radius / core) - 0.558) / (4 * math.pi * radius)
    return { { ("speed, in a box of 8 radii, %d³"):format(cells), speed, saffman, share = coarse and 0.1 or 0.05 } }
  end,
}

---The vorticity at a distance from a filament of unit circulation, smoothed by the kernel 1 - exp(-(r / core)³).
---@param distance number
---@param core number
---@return number
local function filament(distance, core)
  local sum, step = 0, 0.1
  for along = step / 2, distance < 3 * core and 2.5 or 0, step do
    sum = sum + math.exp(-((distance / core) ^ 2 + along ^ 2) ^ 1.5)
  end
  return 3 * sum * step / (2 * math.pi * core ^ 2)
end

---@type neap.ValidationCase
cases.leapfrog3d = {
  title = "Leapfrogging rings, flow_map, until they merge, break up or reach the far wall",
  long = true,
  run = function(coarse)
    local cells, core = coarse and 32 or 128, coarse and 0.04 or 0.0168
    local world = box(cells, 2, 0.5, function(x, r)
      local first, second = math.sqrt((x - 0.23) ^ 2 + (r - 0.21) ^ 2), math.sqrt((x - 0.36125) ^ 2 + (r - 0.21) ^ 2)
      return 0.02 * (filament(first, core) + filament(second, core))
    end)
    -- A leap is a half turn of the line between the cores, through the moment when one is inside the other.
    local turns, angle, start = 0, 0, world:initial()
    local faded = section(start):max():item() / 2
    for state in measures.states(world, start, coarse and 2 or 45) do
      local first, second = unpack(measures.cores(section(state)))
      if not second or first.strength < faded or first.x > 1.9 * cells then
        break
      end
      local now = math.atan2(first.y - second.y, first.x - second.x) / math.pi
      turns, angle = turns + (now - angle + 0.5) % 1 - 0.5, now
    end
    if coarse then
      return { { "half turns of the cores about each other in 2 s, 64x32x32", turns, least = 0.05 } }
    end
    return { { "leaps, 256x128x128", math.floor(turns + 0.5), least = 5 } }
  end,
}

return cases
