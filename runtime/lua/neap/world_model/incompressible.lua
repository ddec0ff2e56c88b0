-- What data shows of incompressibility, and the projection that enforces the same.
--
-- Along each axis, A is the difference that the divergence takes, less the columns of walls and the rows of layers
-- where the data's divergence is not zero, as at an outflow. The nearest velocity with no divergence is
--
--   u − Aᵀ (Σ A Aᵀ)⁺ Σ A u
--
-- and the sum over the axes is diagonal in the product of their eigenvectors.

local axes = require "neap.world_model.axes"
local tensor = require "neap.native.tensor"

local incompressible = {}

-- Walls and outflows leave odd cells this deep at the border.
local BORDER = 3

-- Divergence counts as none below this fraction of the size of its terms. A solver leaves about 1e-4, float16
-- rounding 1e-2, and reading samples at the wrong places 1e-1.
local DIVERGENCE_FREE = 0.02

-- A Aᵀ has no eigenvalue above 4, so this one keeps the layers that are left out apart from the rest.
local APART = 10

---@alias neap.Location "face"|"cell"

---The difference along an axis, [cell, sample], with zeros past the ends unless they are joined.
local function difference(size, location, is_periodic)
  local function shift(offset)
    local inside = axes.diagonal(size, offset)
    return is_periodic and offset ~= 0 and inside + axes.diagonal(size, offset * (1 - size)) or inside
  end
  return shift(1) - shift(location == "face" and 0 or -1)
end

local function border(size)
  return math.max(1, math.min(BORDER, math.floor(size / 4)))
end

---The divergence of each cell, and the sum of the squares of its terms.
local function divergence(velocity, location)
  local dimensions, total, squares = velocity:size(-1), tensor.tensor(0), tensor.tensor(0)
  for axis = 1, dimensions do
    local matrix = difference(velocity:size(axis + 1), location):transpose()
    local term = axes.along(velocity:select(-1, dimensions + 1 - axis), axis, matrix)
    total, squares = term + total, term ^ 2 + squares
  end
  return total, squares
end

---Drops the border along each axis but one.
local function interior(x, spared)
  for axis = 1, x:rank() - 1 do
    local size = x:size(axis + 1)
    x = axis == spared and x or x:slice(axis + 1, 1 + border(size), size - border(size))
  end
  return x
end

---The sum of the squares of the divergence away from the border, and that of its terms.
---@param velocity neap.Tensor [batch, (z,) y, x, dim]
---@param location neap.Location
---@return number divergence
---@return number terms
function incompressible.divergence_squares(velocity, location)
  if math.min(unpack(velocity:shape(), 2, velocity:rank() - 1)) < 3 then
    return 0, 0
  end
  local total, squares = divergence(velocity, location)
  return tensor.sum_of_squares(interior(total)), interior(squares):sum():item()
end

---Where the samples lie, if the velocity is divergence-free there.
---@param velocity neap.Tensor frames from all over the data, of about unit size
---@param stated neap.Location?
---@return neap.Location?
function incompressible.location(velocity, stated)
  local best, least = nil, DIVERGENCE_FREE ^ 2
  for _, location in ipairs(stated and { stated } or { "face", "cell" }) do
    local found, terms = incompressible.divergence_squares(velocity, location)
    if found < least * terms then
      best, least = location, found / terms
    end
  end
  return best
end

---For each axis, 1 for the layers of cells that have no divergence, and 0 for the others.
---@param velocity neap.Tensor frames from all over the data
---@param location neap.Location
---@return number[][]
function incompressible.layers(velocity, location)
  local total, squares = divergence(velocity, location)
  local layers, terms = {}, interior(squares):mean():item()
  -- A faint outflow may be under the usual limit, but stands out against what the solver leaves inside.
  local limit = math.min(DIVERGENCE_FREE ^ 2 * terms, 100 * (interior(total) ^ 2):mean():item() + 1e-10 * terms)
  for axis = 1, velocity:size(-1) do
    local size, inside = total:size(axis + 1), interior(total, axis)
    local found = axes.layer_sums(inside ^ 2, axis) * (size / inside:size())
    layers[axis] = {}
    for i = 1, size do
      local is_inside = i > border(size) and i <= size - border(size)
      layers[axis][i] = (is_inside or found[i] < limit) and 1 or 0
    end
  end
  return layers
end

---@class neap.Projection
---@field moving neap.Tensor [(z,) y, x, dim]: 0 where the velocity is always zero, and 1 elsewhere
---@field differences neap.Tensor[] A of each axis
---@field bases neap.Tensor[] the eigenvectors of each axis, as columns
---@field inverse neap.Tensor [(z,) y, x]

---A projection of zeros, for `fit` or a file to fill.
---@param grid integer[]
---@return neap.Projection
function incompressible.projection(grid)
  local self = { moving = tensor.zeros(axes.extended(grid, #grid)), inverse = tensor.zeros(grid) }
  self.differences, self.bases = {}, {}
  for axis, size in ipairs(grid) do
    self.differences[axis], self.bases[axis] = tensor.zeros { size, size }, tensor.zeros { size, size }
  end
  return self
end

---@param self neap.Projection
---@param velocity neap.Tensor frames from all over the data, on the projection's grid
---@param location neap.Location
---@param layers number[][]
---@param periodic table<integer, boolean> by axis
function incompressible.fit(self, velocity, location, layers, periodic)
  local dimensions, eigenvalues = #layers, tensor.tensor(0)
  self.moving = (velocity ^ 2):sum(1):greater(0)
  for axis, flags in ipairs(layers) do
    local kept = periodic[axis] and tensor.ones { #flags, 1 } or tensor.tensor(flags):unsqueeze(2)
    local free = axes.layer_sums(self.moving:select(-1, dimensions + 1 - axis):unsqueeze(1), axis):greater(0)
    local matrix = kept * difference(#flags, location, periodic[axis]) * free
    local basis, values = (matrix:matmul(matrix:transpose()) + axes.diagonal(#flags, 0) * (1 - kept) * APART):svd()
    self.differences[axis], self.bases[axis] = matrix, basis * kept
    eigenvalues = eigenvalues + axes.lying(values, axis, dimensions)
  end
  self.inverse = eigenvalues:greater(1e-10) / eigenvalues:maximum(1e-10)
end

---@param self neap.Projection
---@param velocity neap.Tensor [batch, (z,) y, x, dim]
---@return neap.Tensor
function incompressible.project(self, velocity)
  local dimensions, components, pressure = #self.bases, {}, tensor.tensor(0)
  for axis, matrix in ipairs(self.differences) do
    local component = dimensions + 1 - axis
    components[component] = velocity:select(-1, component) * self.moving:select(-1, component)
    pressure = axes.along(components[component], axis, matrix:transpose()) + pressure
  end
  for axis, basis in ipairs(self.bases) do
    pressure = axes.along(pressure, axis, basis)
  end
  pressure = pressure * self.inverse
  for axis, basis in ipairs(self.bases) do
    pressure = axes.along(pressure, axis, basis:transpose())
  end
  for axis, matrix in ipairs(self.differences) do
    components[dimensions + 1 - axis] = components[dimensions + 1 - axis] - axes.along(pressure, axis, matrix)
  end
  return tensor.stack(components, dimensions + 2)
end

return incompressible
