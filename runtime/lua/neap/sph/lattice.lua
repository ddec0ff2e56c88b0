-- Filling a tank whose sides are no multiple of the spacing. The cubic lattice would leave a gap at the far side, into
-- which the liquid slumps, or crowd it. So the lattice is stretched to fit, and its layers are then set closer or
-- further apart, so that each particle keeps its volume.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local particles = require "neap.particles"
local tensor = require "neap.native.tensor"
local count_from = require("neap.native.particles").count_from

local lattice = {}

local MAX_POINTS = 2 ^ 26

-- In spacings. Two layers that are closer than this between the sides are so crowded that they gain energy.
local LEAST_PITCH = 0.85

---The distance between the points along each axis; or nothing, if the cubic lattice fits.
---@param world neap.Sph
---@return number[]?
local function fit(world)
  local spacing, pitch, upright, stretch, is_odd = world.spacing, {}, 2, 1, false
  for axis, pull in ipairs(world.gravity) do
    pitch[axis], upright = spacing, math.abs(pull) > math.abs(world.gravity[upright]) and axis or upright
  end
  for _, part in ipairs(world.fill) do
    local low, high = geometry.bounds(part.place(0, tensor.zeros { world.actions }))
    for axis, side in ipairs(world.size) do
      local count = math.floor(math.min(side / spacing + 0.5, side / spacing / LEAST_PITCH))
      local is_across = axis ~= upright and low[axis] < spacing / 2 and high[axis] > side - spacing / 2
      if is_across and math.abs(side / spacing - count) > 0.01 then
        pitch[axis], is_odd = side / count, true
      end
    end
  end
  for _, own in ipairs(pitch) do
    stretch = stretch * own / spacing
  end
  pitch[upright] = spacing / stretch
  return is_odd and pitch or nil
end

---The points of the lattice that lie within a shape's bounds, and clear the box's sides.
---@param world neap.Sph
---@param pitch number[]
---@param placed neap.PlacedShape
---@return neap.Tensor
local function points_about(world, pitch, placed)
  local low, high = geometry.bounds(placed)
  local dim, lines, counts, total = #pitch, {}, {}, 1
  for axis, own in ipairs(pitch) do
    local margin = world.seeding.clearance / world.spacing * own
    local from = math.ceil(math.max(low[axis], margin) / own - 0.5)
    local count = math.floor(math.min(high[axis], world.size[axis] - margin) / own - 0.5) - from + 1
    if count <= 0 then
      return tensor.zeros { 0, dim }
    end
    lines[axis], counts[dim + 1 - axis], total =
      (count_from(from, count):to "float32" + 0.5) * own, count, total * count
  end
  errors.check(total <= MAX_POINTS, "neap.sph: 'fill' spans over %d particles: raise 'spacing'", MAX_POINTS)
  for axis, line in ipairs(lines) do
    lines[axis] = line:reshape({ #line, unpack({ 1, 1 }, 1, axis - 1) }):expand(counts)
  end
  return tensor.stack(lines, dim + 1):reshape { total, dim }
end

---For `supply.fill`: gives the points that are in a shape, and clear the solids.
---@param world neap.Sph
---@param solids neap.PlacedShape?
---@return (fun(placed: neap.PlacedShape): neap.Tensor)? absent if the cubic lattice fits
function lattice.fitted(world, solids)
  local pitch = fit(world)
  return pitch
    and function(placed)
      local points = points_about(world, pitch, placed)
      local is_kept = geometry.distances(placed, points):less(0)
      is_kept = solids and is_kept * geometry.distances(solids, points):greater(world.seeding.clearance) or is_kept
      return points:take(1, particles.rows(is_kept))
    end
end

return lattice
