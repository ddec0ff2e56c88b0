-- Laying snow out. Its particles touch, in level layers that are packed as closely as spheres can be, so that it is a
-- solid from the start. A perfect crystal would split along its planes; this one has weak seams that wander.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local particles = require "neap.particles"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"
local count_from = require("neap.native.particles").count_from

local packing = {}

local MAX_POINTS = 2 ^ 26

-- In diameters: the length of the waves whose sum is zero on the seams.
local WAVELENGTH, WAVES = 13, 9

---@return number share from 0 to 1
local function draw(key, index)
  return random.hash(key, index) % 2 ^ 20 / 2 ^ 20
end

---The numbers `first + i step`, for whole i, from `low` to `high`.
---@return neap.Tensor
local function series(first, step, low, high)
  local from, to = math.ceil((low - first) / step - 1e-6), math.floor((high - first) / step + 1e-6)
  return count_from(0, math.max(to - from + 1, 0)):to "float32" * step + (first + from * step)
end

---The points of a layer, as two interleaved rectangular lattices; in a plane, one row.
---@param place integer which of the three places, or in a plane two, its hollows give it
---@return neap.Tensor
local function layer(y, place, low, high, diameter)
  if #low == 2 then
    local x = series((1 + place) * diameter / 2, diameter, low[1], high[1])
    return tensor.stack({ x, x * 0 + y }, 2)
  end
  local halves, pitch = {}, math.sqrt(3) * diameter
  for half = 0, 1 do
    local x = series((1 + half) * diameter / 2, diameter, low[1], high[1])
    local z = series(diameter / 2 + (half / 2 + place / 3) * pitch, pitch, low[3], high[3])
    local grid = tensor.zeros { #z, #x }
    halves[half + 1] = tensor.stack({ grid + x, grid + y, grid + z:unsqueeze(2) }, 3):reshape { #z * #x, 3 }
  end
  return tensor.concatenate(halves)
end

---The points that are in a shape, and whose particles clear the solids and the box's sides.
---@param size number[]
---@param diameter number
---@param placed neap.PlacedShape
---@param solids neap.PlacedShape?
---@return neap.Tensor
function packing.points(size, diameter, placed, solids)
  local dim, low, high, total = #size, {}, {}, 1
  local from, to = geometry.bounds(placed)
  for axis = 1, dim do
    low[axis], high[axis] = math.max(from[axis], diameter / 2), math.min(to[axis], size[axis] - diameter / 2)
    total = total * (high[axis] >= low[axis] and (high[axis] - low[axis]) / diameter + 1 or 0)
  end
  errors.check(total <= MAX_POINTS, "neap.snow: 'fill' spans over %d particles: raise 'spacing'", MAX_POINTS)
  local layers, rise, place = { tensor.zeros { 0, dim } }, diameter * math.sqrt(dim == 3 and 2 / 3 or 3 / 4), 0
  for level = 0, total > 0 and (high[2] - diameter / 2) / rise + 1e-6 or -1 do
    local y = diameter / 2 + level * rise
    if y >= low[2] - 1e-6 * rise then
      local points = layer(y, place, low, high, diameter)
      local is_kept = geometry.distances(placed, points):less(0)
      is_kept = solids and is_kept * geometry.distances(solids, points):greater(0.495 * diameter) or is_kept
      layers[#layers + 1] = points:take(1, particles.rows(is_kept))
    end
    place = dim == 2 and 1 - place or (place + (draw(0, level) < 0.5 and 1 or 2)) % 3
  end
  return tensor.concatenate(layers)
end

---What multiplies the strength of particles: 1 on average, and least on the seams.
---@param position neap.Tensor
---@param diameter number
---@param key integer
---@return neap.Tensor
function packing.bonds(position, diameter, key)
  local sum = tensor.zeros { #position }
  for wave = 1, WAVES do
    local angle, rise = 2 * math.pi * draw(key, 3 * wave), position:size(2) == 3 and 2 * draw(key, 3 * wave + 1) - 1
    local level = rise and math.sqrt(1 - rise ^ 2) or 1
    local direction = tensor.tensor { level * math.cos(angle), level * math.sin(angle), rise or nil }
    local along = (position * direction):sum(2) / (WAVELENGTH * diameter)
    sum = sum + ((along + draw(key, 3 * wave + 2)) * (2 * math.pi)):sin()
  end
  return (sum:abs() * (2 / math.sqrt(WAVES / 2))):minimum(1) * 0.875 + 0.3
end

return packing
