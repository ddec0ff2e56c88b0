-- Sets of particles: tables of tensors, their columns, which have a row for each particle.

local native = require "neap.native.particles"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local particles = {}

---@class neap.Particles
---@field position neap.Tensor [n, dim], in metres
---@field velocity neap.Tensor [n, dim]
---@field id neap.Tensor [n], int64: a particle keeps it for life
---@field [string] any

---@param value any
---@return boolean
function particles.is_set(value)
  local is_table = states.is_state(value) or type(value) == "table" and not getmetatable(value)
  return is_table and tensor.is_tensor(value.position) and tensor.is_tensor(value.id)
end

---A plain table with what `fn` makes of each column. It may leave one out.
---@param set table<string, neap.Tensor>|neap.Particles
---@param fn fun(column: neap.Tensor, name: string): neap.Tensor?
---@return neap.Particles
function particles.map(set, fn)
  local mapped = {}
  for _, name in
    ipairs(states.is_state(set) and states.names(set --[[@as neap.State]]) or tree.keys(set))
  do
    mapped[name] = fn(set[name], name)
  end
  return mapped
end

---The columns that a dataset stores.
---@param set neap.Particles
---@return neap.Particles
function particles.public(set)
  return particles.map(set, function(column, name)
    return not name:find "^_" and column or nil
  end)
end

---@param set neap.Particles
---@param rows neap.Tensor
---@return neap.Particles
function particles.take(set, rows)
  return particles.map(set, function(column)
    return column:take(1, rows)
  end)
end

---@param set neap.Particles
---@param rows neap.Tensor
---@return neap.Particles
function particles.without(set, rows)
  return #rows == 0 and set or particles.take(set, native.others(rows, #set.id))
end

---The particles of both. A column that the second lacks is zero for them.
---@param set neap.Particles
---@param more neap.Particles
---@return neap.Particles
function particles.join(set, more)
  return particles.map(set, function(column, name)
    local added = more[name] or tensor.zeros({ #more.id, unpack(column:shape(), 2) }, column:type())
    return tensor.concatenate { column, added }
  end)
end

---The rows where a vector is not zero.
---@param mask neap.Tensor
---@return neap.Tensor
function particles.rows(mask)
  local found = mask:nonzero()
  return found:reshape { #found }
end

---The rows of the particles that two sets both have, in each.
---@param first neap.Particles
---@param second neap.Particles
---@return neap.Tensor in_first
---@return neap.Tensor in_second
function particles.pair(first, second)
  local found = native.match(first.id, second.id)
  local rows = particles.rows(found)
  return rows, found:take(1, rows)
end

---A copy in the order of the cells.
---@param set table<string, neap.Tensor>|neap.Particles
---@param cells integer[]
---@param side number
---@return neap.Particles
---@return neap.CellList
function particles.sort(set, cells, side)
  local list = native.cell_list(set.position, cells, side)
  return particles.map(set, function(column)
    return list:sort(column)
  end), list
end

---A column of vectors with three components, as other programs want them.
---@param vectors neap.Tensor
---@return neap.Tensor
function particles.in_space(vectors)
  return vectors:size(2) == 2 and tensor.concatenate({ vectors, tensor.zeros { #vectors, 1 } }, 2) or vectors
end

---The length of each row of a column.
---@param vectors neap.Tensor
---@return neap.Tensor
function particles.lengths(vectors)
  return (vectors * vectors):sum(2):sqrt()
end

return particles
