-- Domains: a box of cells with its sides, on which fields lie.

local errors = require "neap.errors"
local native = require "neap.native.grid"
local options = require "neap.options"

local domain = {}

---@class neap.Domain
---@field cells integer[] along x, y and in 3D z
---@field dx number the side of a cell, in metres
---@field grid neap.NativeGrid
---@field key string the same for domains with the same cells, size and sides

local SIDE_NAMES = { "left", "right", "bottom", "top", "back", "front" }
local SIDE_KINDS = { "slip", "open" }

---@param who string
---@param boundary any one kind for all sides, or kinds by the sides' names
---@param dim integer
---@return neap.Side[]
local function read_sides(who, boundary, dim)
  local spec, sides = {}, {}
  for i = 1, 2 * dim do
    spec[SIDE_NAMES[i]] = { choices = SIDE_KINDS, default = "slip" }
  end
  local named = type(boundary) == "table" and options.read(who .. ": 'boundary'", boundary, spec)
  for i = 1, 2 * dim do
    sides[i] = named and named[SIDE_NAMES[i]] or options.choose(who, "'boundary'", boundary, SIDE_KINDS)
  end
  return sides
end

---@param who string
---@param cells integer[]
---@param dx number
---@param boundary neap.Side|table<string, neap.Side>
---@return neap.Domain
function domain.new(who, cells, dx, boundary)
  errors.check(#cells == 2 or #cells == 3, "%s: a grid has 2 or 3 axes, not %d", who, #cells)
  local sides = read_sides(who, boundary, #cells)
  local key = ("%s %.17g %s"):format(table.concat(cells, "x"), dx, table.concat(sides, " "))
  return { cells = cells, dx = dx, grid = native.new_grid(who, cells, dx, sides), key = key }
end

---@param who string
---@param what string
---@param given any
---@param kind neap.Kind
---@return number[]
local function read_list(who, what, given, kind)
  local list = options.mismatch(given, "tensor") and given or given:totable()
  if type(list) ~= "table" or #list < 2 or #list > 3 then
    errors.raise("%s: %s must be a list of 2 or 3 numbers, but is %s", who, what, errors.describe(given))
  end
  local numbers = {}
  for axis, entry in ipairs(list) do
    entry = options.mismatch(entry, "tensor") and entry or entry:item()
    numbers[axis] = options.expect(who, ("entry %d of %s"):format(axis, what), entry, kind)
  end
  return numbers
end

---The domain that a world's options `size`, `cells` and `boundary` describe.
---@param who string
---@param given { size: any, cells: any, boundary: any }
---@return neap.Domain
function domain.from_options(who, given)
  local size, cells = read_list(who, "'size'", given.size, "positive"), read_list(who, "'cells'", given.cells, "count")
  errors.check(#size == #cells, "%s: 'size' has %d numbers, but 'cells' has %d", who, #size, #cells)
  local dx = size[1] / cells[1]
  for axis = 2, #cells do
    local side = size[axis] / cells[axis]
    if math.abs(side - dx) > 1e-3 * dx then
      errors.raise(
        "%s: cells must be square, but are %g m along x and %g m along %s",
        who,
        dx,
        side,
        ("xyz"):sub(axis, axis)
      )
    end
  end
  return domain.new(who, cells, dx, given.boundary)
end

return domain
