-- Sets of particles: tables of tensors, their columns, which have a row for each particle.

local errors = require "neap.errors"
local native = require "neap.native.particles"
local options = require "neap.options"
local states = require "neap.state"
local tape = require "neap.native.tape"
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

---A checked copy of the position, velocity and id of a user's particles, or a state's. Only the first is required.
---@param who string
---@param given table
---@param dim integer
---@return neap.Particles
function particles.adopt(who, given, dim)
  local set = {}
  for _, name in ipairs { "position", "velocity" } do
    local column = given[name] or name == "velocity" and tensor.zeros(set.position:shape()) or nil ---@type any
    column = type(column) == "table" and tensor.tensor(column)
      or options.expect(who, "the particles' " .. name, column, "tensor")
    local fits = column:rank() == 2 and column:size(2) == dim and #column == #(set.position or column)
    errors.check(fits, "%s: the particles' %s must be [n, %d], but is %s", who, name, dim, errors.describe(column))
    errors.check(not tape.is_tracked(column), "%s: a world of particles has no gradient", who)
    set[name] = column:to "float32":clone()
  end
  set.id = tensor.tensor(given.id or native.count_from(1, #set.position), "int64"):clone()
  errors.check(set.id:rank() == 1 and #set.id == #set.position, "%s: the particles need one id each", who)
  return set
end

---Raises unless the particles can start a world in a box.
---@param set neap.Particles
---@param size number[]
---@return integer issued an id beyond theirs
function particles.check_initial(set, size)
  local is_inside = set.position:greater_equal(0):all() and set.position:less_equal(tensor.tensor(size)):all()
  errors.check(is_inside and set.velocity:is_finite(), "world:initial: a particle is outside the box, or not finite")
  errors.check(#particles.pair(set, set) == #set.id, "world:initial: two particles have one id")
  -- Compared as float32, the largest id may be missed by a little.
  return #set.id > 0 and set.id[set.id:to("float32"):argmax():item()] + 2 ^ 10 or 0
end

return particles
