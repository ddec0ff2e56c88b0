-- Domains: a box of cells with its sides, on which fields lie.

local errors = require "neap.errors"
local native = require "neap.native.field"
local options = require "neap.options"

local domain = {}

---@class neap.Domain
---@field cells integer[] along x, y and in 3D z
---@field dx number the side of a cell, in metres
---@field grid neap.NativeGrid
---@field sides neap.Side[] low and high along x, then y, then z
---@field key string the same for domains with the same cells, size and sides
---@field solver neap.Solver
---@field package empty neap.NativeSolids?
---@field package stream neap.Stream?

---@param who string
---@param cells integer[]
---@param dx number
---@param sides neap.Side[]? open ones, if absent
---@param solver neap.Solver?
---@return neap.Domain
function domain.new(who, cells, dx, sides, solver)
  errors.check(#cells == 2 or #cells == 3, "%s: a grid has 2 or 3 axes, not %d", who, #cells)
  sides = sides or { unpack({ "open", "open", "open", "open", "open", "open" }, 1, 2 * #cells) }
  local key = ("%s %.17g %s"):format(table.concat(cells, "x"), dx, table.concat(sides, " "))
  local grid = native.new_grid(who, cells, dx, sides)
  return { cells = cells, dx = dx, sides = sides, grid = grid, key = key, solver = solver or "fastest" }
end

---@param on neap.Domain
---@param kind neap.Side
---@return boolean
function domain.has(on, kind)
  return on.key:find(kind, 1, true) ~= nil
end

---Whether a side can give fields of this kind a value other than zero.
---@param on neap.Domain
---@param kind neap.FieldKind
---@return boolean
function domain.drives(on, kind)
  return kind == "face vector" and (domain.has(on, "wall") or domain.has(on, "inflow"))
end

---The domain's pressure problem with no solid in it.
---@param on neap.Domain
---@return neap.NativeSolids
function domain.empty(on)
  on.empty = on.empty or require("neap.native.solids").new("project", on, on.solver, {}, 1)
  return on.empty
end

---@param on neap.Domain
---@return neap.Stream
function domain.stream(on)
  on.stream = on.stream or require("neap.native.grid").new_stream(on, on.solver)
  return on.stream
end

---@param who string
---@param what string
---@param given any
---@param kind neap.Kind
---@return number[]
local function read_list(who, what, given, kind)
  local list = not options.mismatch(given, "tensor") and given:totable() or given
  if type(list) ~= "table" or #list < 2 or #list > 3 then
    errors.raise("%s: %s must be a list of 2 or 3 numbers, but is %s", who, what, errors.describe(given))
  end
  local numbers = {}
  for axis = 1, #list do
    local entry = not options.mismatch(list[axis], "tensor") and list[axis]:item() or list[axis]
    numbers[axis] = options.expect(who, ("entry %d of %s"):format(axis, what), entry, kind)
  end
  return numbers
end

---A world's option `size`.
---@param who string
---@param given any
---@return number[]
function domain.read_size(who, given)
  return read_list(who, "'size'", given, "positive")
end

---The cells and their size, from a world's options `size` and `cells`.
---@param who string
---@param given { size: any, cells: any }
---@return integer[] cells
---@return number dx
function domain.read_cells(who, given)
  local size, cells = domain.read_size(who, given.size), read_list(who, "'cells'", given.cells, "count")
  errors.check(#size == #cells, "%s: 'size' has %d numbers, but 'cells' has %d", who, #size, #cells)
  local dx = size[1] / cells[1]
  for axis = 2, #cells do
    local side = size[axis] / cells[axis]
    if math.abs(side - dx) > 1e-3 * dx then
      local name = ("xyz"):sub(axis, axis)
      errors.raise("%s: cells must be square, but are %g m along x and %g m along %s", who, dx, side, name)
    end
  end
  return cells, dx
end

return domain
