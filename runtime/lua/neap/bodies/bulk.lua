-- What mechanics needs to know of a shape: its volume, centre and moments, and spheres that fill it.
--
-- The moments are sums over a lattice of a smooth step of the distance d, so gradients reach the shape's parameters.
-- The step σ - π²σ''/6, with the sigmoid σ of -d/ε, has no second moment, which makes its error fourth order in ε.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"

local bulk = {}

local POINTS = { [2] = 2 ^ 13, [3] = 2 ^ 16 } -- within the shape's bounds
local MAX_SIDE, MARGIN = 1024, 4 -- in points of the lattice
local MAX_SPHERES = 48
local GAP = 0.02 -- that spheres may leave to the surface, as a fraction of the shape's half-width

---@class neap.Bulk
---@field volume neap.Tensor
---@field centre neap.Tensor
---@field inertia neap.Tensor [3, 3] about the centre, at a density of 1
---@field spheres neap.Tensor [n, 4]: offsets from the centre, and radii

---@param who string
---@param placed neap.PlacedShape
---@return neap.Tensor offsets [n, dim] of the points from the middle
---@return neap.Tensor middle
---@return number spacing
local function lattice(who, placed)
  local low, high = geometry.bounds(placed)
  local middle, extent = ((low + high) / 2):detach(), (high - low):detach()
  errors.check(extent:is_finite() and extent:min():item() > 0, "%s: the shape is empty or has no bounds", who)
  local dim, volume, counts, columns = #extent, extent:log():sum():item(), {}, {}
  local spacing = math.max(math.exp((volume - math.log(POINTS[dim])) / dim), extent:max():item() / MAX_SIDE)
  for axis = 1, dim do
    counts[axis] = math.ceil(extent[axis] / spacing - 1e-3) + 2 * MARGIN
  end
  for axis = 1, dim do
    local places, shape = {}, { 1, 1, dim == 3 and 1 or nil }
    for i = 1, counts[axis] do
      places[i] = (i - (counts[axis] + 1) / 2) * spacing
    end
    shape[axis] = -1
    columns[axis] = tensor.tensor(places):reshape(shape):expand(counts):reshape { -1 }
  end
  return tensor.stack(columns, 2), middle, spacing
end

---@param placed neap.PlacedShape
---@param points neap.Tensor
---@return neap.Tensor
local function distances(placed, points)
  return geometry.distances(placed, points):detach()
end

---Points on the surface, with their normals.
---@param placed neap.PlacedShape
---@param points neap.Tensor
---@param depths neap.Tensor
---@param spacing number
---@return neap.Tensor points
---@return neap.Tensor normals
local function surface(placed, points, depths, spacing)
  local near = (depths:less_equal(spacing) * depths:greater(0)):nonzero():reshape { -1 }
  local slopes = {}
  points = points:take(1, near)
  for axis = 1, points:size(2) do
    local step = tensor.zeros { points:size(2) }
    step[axis] = spacing / 2
    slopes[axis] = distances(placed, points + step) - distances(placed, points - step)
  end
  local normals = tensor.stack(slopes, 2)
  normals = normals / (normals ^ 2):sum(2):sqrt():maximum(1e-6 * spacing):unsqueeze(2)
  return points + normals * depths:take(1, near):unsqueeze(2), normals
end

---Adds the largest ball that touches the surface where that is farthest from those so far, until it is nowhere far.
---@param placed neap.PlacedShape
---@param points neap.Tensor
---@param normals neap.Tensor
---@param spacing number
---@return neap.Tensor centres
---@return neap.Tensor radii
local function fill(placed, points, normals, spacing)
  local gaps, centres, radii = ((points - points:mean(1)) ^ 2):sum(2):sqrt(), {}, {}
  local width = gaps:max():item()
  local steps = {}
  for i = 1, 256 do
    steps[i] = i / 256
  end
  local fractions, index = tensor.tensor(steps), gaps:argmin():item()
  repeat
    local point, normal, radius, span = points[index], normals[index], 0, 2 * width
    for _ = 1, 2 do
      local trials = fractions * span + radius
      local inside = -distances(placed, point - trials:unsqueeze(2) * normal)
      local fits = inside:greater(trials * 0.99 - spacing / 100)
      radius, span = math.max(radius, (inside * fits):max():item()), span / 64
    end
    local centre = point - normal * math.max(radius, spacing / 2)
    radius = math.max(-distances(placed, centre):item(), spacing / 100)
    centres[#centres + 1], radii[#radii + 1] = centre, radius
    local own = (((points - centre) ^ 2):sum(2):sqrt() - radius):relu()
    gaps = #radii == 1 and own or gaps:minimum(own)
    index = gaps:argmax():item()
  until #radii == MAX_SPHERES or gaps[index] < GAP * width
  return tensor.stack(centres), tensor.tensor(radii)
end

---@param placed neap.PlacedShape
---@param centre neap.Tensor
---@param points neap.Tensor on the surface
---@param normals neap.Tensor
---@param spacing number
---@return neap.Tensor
local function fit_spheres(placed, centre, points, normals, spacing)
  local radius = -distances(placed, centre:unsqueeze(1))
  local is_round = ((points - centre) ^ 2):sum(2):max():sqrt():item() < (1 + GAP) * radius:item()
  local centres, radii = centre:unsqueeze(1), radius
  if not is_round then
    centres, radii = fill(placed, points, normals, spacing)
  end
  return tensor.concatenate({ centres - centre, tensor.zeros { #radii, 3 - #centre }, radii:unsqueeze(2) }, 2)
end

local IDENTITY = tensor.tensor { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }

---@param who string
---@param placed neap.PlacedShape
---@return neap.Bulk
local function measure(who, placed)
  local offsets, middle, spacing = lattice(who, placed)
  local dim, points = #middle, offsets + middle
  local depths = -geometry.distances(placed, points)
  local step = (depths * (2 / spacing)):sigmoid()
  local weights = step * (1 - (math.pi ^ 2 / 6) * (1 - step) * (1 - 2 * step)) * spacing ^ dim
  errors.check(depths:detach():max():item() > 0, "%s: the shape is empty, or too thin for its size", who)
  local volume = weights:sum()
  local shift = (offsets * weights:unsqueeze(2)):sum(1) / volume
  local arms = tensor.concatenate({ offsets - shift, tensor.zeros { #offsets, 3 - dim } }, 2)
  local moments = (arms * weights:unsqueeze(2)):transpose():matmul(arms)
  local centre, on_surface, normals = middle + shift, surface(placed, points, depths:detach(), spacing)
  -- To a gradient, the spheres move and grow with the shape as a whole.
  local growth = (volume / volume:detach()) ^ (1 / dim)
  return {
    volume = volume,
    centre = centre,
    inertia = IDENTITY * (moments * IDENTITY):sum() - moments,
    spheres = fit_spheres(placed, centre:detach(), on_surface, normals, spacing) * growth,
  }
end

---@type table<neap.PlacedShape, neap.Bulk>
local known = setmetatable({}, { __mode = "k" })

---@param who string
---@param placed neap.PlacedShape
---@return neap.Bulk
function bulk.of(who, placed)
  local found = known[placed]
  if not found or geometry.is_tracked(placed) and not tape.is_tracked(found.volume) then
    found = measure(who, placed)
    known[placed] = found
  end
  return found
end

return bulk
