-- Arrays that stay in their files, and are read a region at a time.

local errors = require "neap.errors"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local arrays = {}

-- How many numbers are worth handling at once.
local PIECE_NUMBERS = 2 ^ 20

---@class neap.Array
---@field type string as stored, such as "float16"
---@field shape integer[]
---@field read fun(first: integer[], sizes: integer[]): neap.Tensor
---@field frames (fun(): neap.Frames)? a quicker way to whole frames

---@param shape integer[]
---@return integer
function arrays.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

---As in "3x4", or "()" for a scalar's.
---@param shape integer[]
---@return string
function arrays.shape_text(shape)
  return #shape == 0 and "()" or table.concat(shape, "x")
end

---@param stored string a stored type
---@return integer bytes of one number
function arrays.width(stored)
  return (tonumber(stored:match "%d+") or 8) / 8
end

---The type of the tensors that a stored type is read as.
---@param stored string
---@return neap.TensorType
function arrays.tensor_type(stored)
  return not stored:find "float" and "int64" or arrays.width(stored) > 4 and "float64" or "float32"
end

---The first indices of an array of this rank.
---@param rank integer
---@return integer[]
function arrays.origin(rank)
  local first = {}
  for axis = 1, rank do
    first[axis] = 1
  end
  return first
end

---@param value any
---@return boolean
function arrays.is_array(value)
  return type(value) == "table" and type(value.read) == "function"
end

---@param value neap.Array|neap.Tensor
---@return neap.Tensor
function arrays.whole(value)
  local array = arrays.of(value)
  return array.read(arrays.origin(#array.shape), array.shape)
end

---@param value neap.Array|neap.Tensor
---@return neap.Array
function arrays.of(value)
  if not tensor.is_tensor(value) then
    return value --[[@as neap.Array]]
  end
  local whole = value --[[@as neap.Tensor]]
  local function read(first, sizes)
    local region = whole:detach()
    for axis, size in ipairs(sizes) do
      region = size == region:size(axis) and region or region:slice(axis, first[axis], first[axis] + size - 1)
    end
    return region
  end
  return { type = whole:type(), shape = whole:shape(), read = read }
end

---The entries of a list, in this order of their places.
---@generic T
---@param list T[]
---@param order integer[]
---@return T[]
local function pick(list, order)
  local picked = {}
  for i, place in ipairs(order) do
    picked[i] = list[place]
  end
  return picked
end

---The place of each entry in a list. Of an order, that is the order that undoes it.
---@param order any[]
---@return table<any, integer>
function arrays.inverse(order)
  local inverse = {}
  for i, place in ipairs(order) do
    inverse[place] = i
  end
  return inverse
end

---A tensor whose axis i is axis `order[i]` of another.
---@param values neap.Tensor
---@param order integer[]
---@return neap.Tensor
function arrays.permute(values, order)
  -- Axes of size 1 move for nothing.
  local shape, wanted, held = values:shape(), {}, {}
  for i, axis in ipairs(order) do
    wanted[#wanted + 1] = shape[axis] ~= 1 and axis or nil
    held[#held + 1] = shape[i] ~= 1 and i or nil
  end
  values = values:reshape(pick(shape, held))
  for i, axis in ipairs(wanted) do
    local place = arrays.inverse(held)[axis]
    if place ~= i then
      values, held[i], held[place] = values:transpose(i, place), axis, held[i]
    end
  end
  return values:reshape(pick(shape, order))
end

---An array whose axis i is axis `order[i]` of another.
---@param array neap.Array
---@param order integer[]
---@return neap.Array
function arrays.permuted(array, order)
  local inverse = arrays.inverse(order)
  local function read(first, sizes)
    return arrays.permute(array.read(pick(first, inverse), pick(sizes, inverse)), order)
  end
  return { type = array.type, shape = pick(array.shape, order), read = read }
end

---The low corner of an array.
---@param array neap.Array
---@param shape integer[]
---@return neap.Array
function arrays.cropped(array, shape)
  return { type = array.type, shape = shape, read = array.read }
end

---How many entries of this shape make a piece of a few megabytes; at least one.
---@param shape integer[]
---@return integer
function arrays.per_piece(shape)
  return math.max(1, math.floor(PIECE_NUMBERS / math.max(1, arrays.count(shape))))
end

---Visits all of an array in row-major order, a few megabytes at a time. The first `whole_from - 1` axes alone are cut.
---@param array neap.Array|{ whole_from: integer }
---@param visit fun(piece: neap.Tensor)
function arrays.each_piece(array, visit)
  local shape, first, sizes = array.shape, arrays.origin(#array.shape), { unpack(array.shape) }
  local function walk(axis)
    local inner = { unpack(shape, axis + 1) }
    local is_last = arrays.count(inner) <= PIECE_NUMBERS or axis + 1 == array.whole_from
    local step = is_last and arrays.per_piece(inner) or 1
    for start = 1, shape[axis], step do
      first[axis], sizes[axis] = start, math.min(step, shape[axis] - start + 1)
      if is_last then
        visit(array.read(first, sizes))
        tensor.release_temporaries()
      else
        walk(axis + 1)
      end
    end
  end
  if #shape == 0 then
    visit(array.read(first, sizes))
  elseif arrays.count(shape) > 0 then
    walk(1)
  end
end

---The leaves of nested tables of tensors and arrays, in order, with paths such as "net/1/bias".
---@param root table
---@return { name: string, array: neap.Array, [string]: any }[]
function arrays.flatten(root)
  local leaves, seen = {}, {}
  local function walk(group, prefix)
    for _, key in ipairs(tree.keys(group)) do
      local name, child = prefix .. key, group[key]
      if tensor.is_tensor(child) or arrays.is_array(child) then
        errors.check(not seen[name], "neap.save: two tensors are named '%s'", name)
        leaves[#leaves + 1], seen[name] = { name = name, array = arrays.of(child) }, true
      else
        walk(child, name .. "/")
      end
    end
  end
  walk(root, "")
  return leaves
end

return arrays
