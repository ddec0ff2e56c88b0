-- Operations along the axes of a batch of grids, [batch, (z,) y, x, ...]. A grid's sizes are listed in that order.

local arrays = require "neap.data.arrays"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local axes = {}

---A list with more entries at its end.
---@generic T
---@param list T[]
---@param ... T
---@return T[]
function axes.extended(list, ...)
  local longer = { unpack(list) }
  for _, item in ipairs { ... } do
    longer[#longer + 1] = item
  end
  return longer
end

---0, 1, ... count − 1.
---@param count integer
---@return neap.Tensor
function axes.range(count)
  return tensor.tensor(tree.range(0, count - 1))
end

---The matrix with ones where the column is the row plus an offset.
---@param size integer
---@param offset integer
---@return neap.Tensor
function axes.diagonal(size, offset)
  return (axes.range(size):unsqueeze(2) + offset):equal(axes.range(size))
end

local transforms = {}

---The orthonormal cosine transform, [cell, mode]. Unlike Fourier's, it sees no jump between opposite sides.
---@param size integer
---@return neap.Tensor
function axes.cosines(size)
  if not transforms[size] then
    local modes = axes.range(size)
    local weights = ((modes:greater(0) + 1) / size):sqrt()
    transforms[size] = ((modes:unsqueeze(2) + 0.5) * modes * (math.pi / size)):cos() * weights
  end
  return transforms[size]
end

---A vector, shaped to broadcast along one axis of a grid.
---@param values neap.Tensor
---@param axis integer
---@param dimensions integer
---@return neap.Tensor
function axes.lying(values, axis, dimensions)
  for _ = axis + 1, dimensions do
    values = values:unsqueeze(values:rank() + 1)
  end
  return values
end

---Multiplies each line along an axis by a matrix, [from, to].
---@param x neap.Tensor
---@param axis integer of the grid
---@param matrix neap.Tensor
---@return neap.Tensor
function axes.along(x, axis, matrix)
  if axis + 1 == x:rank() then
    return x:matmul(matrix)
  end
  return x:transpose(axis + 1, -1):matmul(matrix):transpose(axis + 1, -1)
end

---The sums over all but one axis of a grid.
---@param x neap.Tensor [batch, (z,) y, x]
---@param axis integer
---@return neap.Tensor
function axes.layer_sums(x, axis)
  return x:transpose(1, axis + 1):reshape({ x:size(axis + 1), -1 }):sum(2)
end

---The sizes of a grid whose cells are blocks of another's.
---@param grid integer[]
---@param factor integer
---@return integer[]
function axes.coarsened(grid, factor)
  local coarse = {}
  for axis, size in ipairs(grid) do
    coarse[axis] = math.ceil(size / factor)
  end
  return coarse
end

---Drops the cells past a grid's far sides.
---@param x neap.Tensor
---@param grid integer[]
---@return neap.Tensor
function axes.crop(x, grid)
  for axis, size in ipairs(grid) do
    x = x:slice(axis + 1, 1, size)
  end
  return x
end

---Applies a function of grids as if opposite sides were joined: its arguments get a halo, which its result loses.
---@param periodic table<integer, boolean> by axis
---@param halo integer how many cells away the function looks
---@param apply fun(...: neap.Tensor): neap.Tensor
---@param ... neap.Tensor
---@return neap.Tensor
function axes.wrapped(periodic, halo, apply, ...)
  local grids, shape = { ... }, (...):shape()
  for axis = 1, #shape - 2 do
    local size, indices = shape[axis + 1], {}
    for i = 1, periodic[axis] and size + 2 * halo or 0 do
      indices[i] = (i - halo - 1) % size + 1
    end
    for i, x in ipairs(periodic[axis] and grids or {}) do
      grids[i] = x:take(axis + 1, indices)
    end
  end
  local result = apply(unpack(grids))
  for axis = 1, #shape - 2 do
    result = periodic[axis] and result:slice(axis + 1, halo + 1, halo + shape[axis + 1]) or result
  end
  return result
end

---Makes each block of factor × factor (× factor) cells one cell, whose channels are [(z,) y, x, channel]. Zeros fill
---the blocks that overhang.
---@param x neap.Tensor [batch, (z,) y, x, channel]
---@param factor integer
---@return neap.Tensor
function axes.fold(x, factor)
  local batch, dimensions, block = #x, x:rank() - 2, x:size(-1) * factor
  local coarse = axes.coarsened({ unpack(x:shape(), 2, dimensions + 1) }, factor)
  for axis, size in ipairs(coarse) do
    local missing = x:shape()
    missing[axis + 1] = size * factor - missing[axis + 1]
    x = missing[axis + 1] > 0 and tensor.concatenate({ x, tensor.zeros(missing) }, axis + 1) or x
  end
  for axis = dimensions - 1, 1, -1 do
    x = x:reshape({ -1, factor, arrays.count { unpack(coarse, axis + 1) }, block }):transpose(2, 3)
    block = block * factor
  end
  return x:reshape(axes.extended({ batch, unpack(coarse) }, block))
end

---Undoes `fold`.
---@param x neap.Tensor
---@param factor integer
---@param grid integer[]
---@return neap.Tensor
function axes.unfold(x, factor, grid)
  local shape, block, coarse = x:shape(), x:size(-1), axes.coarsened(grid, factor)
  for axis, size in ipairs(coarse) do
    block, shape[axis + 1] = block / factor, size * factor
    x = axis < #grid and x:reshape({ -1, arrays.count { unpack(coarse, axis + 1) }, factor, block }):transpose(2, 3)
      or x
  end
  shape[#shape] = block
  return axes.crop(x:reshape(shape), grid)
end

---The matrix that averages each field over a folded cell, into the first channels. A velocity on faces is averaged
---over the coarse face alone, which keeps it divergence-free.
---@param schema neap.Schema
---@param factor integer
---@param channels integer
---@return neap.Tensor
function axes.restriction(schema, factor, channels)
  local dimensions, rows = #schema.facts.grid, {}
  for cell = 0, factor ^ dimensions - 1 do
    for c = 1, schema.channels do
      local row, share = tensor.zeros { channels }, factor ^ -dimensions
      if schema.has_velocity and schema.facts.location == "face" and c <= dimensions then
        share = math.floor(cell / factor ^ (c - 1)) % factor == 0 and share * factor or 0
      end
      rows[#rows + 1], row[c] = row, share
    end
  end
  return tensor.stack(rows)
end

return axes
