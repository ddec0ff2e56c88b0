-- Parcels as a state has them, by column, and as modules/clouds/parcels.h has them, in rows.

local errors = require "neap.errors"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"

local parcels = {}

local COLUMNS =
  { "position", "velocity", "mass", "radius", "temperature", "water", "condensed", "mixed", "base", "age", "id" }
local VECTORS = 2

---@param rows neap.Tensor
---@return neap.Particles
function parcels.unpack(rows)
  local set = { position = rows:slice(2, 1, 3), velocity = rows:slice(2, 4, 6) }
  for i = VECTORS + 1, #COLUMNS do
    set[COLUMNS[i]] = rows:select(2, 2 * VECTORS + i)
  end
  set.id = set.id:to "int64"
  return set
end

---@param who string
---@param set neap.Particles
---@return neap.Tensor rows
function parcels.pack(who, set)
  local columns = {}
  for i, name in ipairs(COLUMNS) do
    errors.check(tensor.is_tensor(set[name]), "%s: the parcels have no '%s'", who, name)
    errors.check(not tape.is_tracked(set[name]), "%s: clouds have no gradient", who)
    columns[i] = (i > VECTORS and set[name]:unsqueeze(2) or set[name]):to "float32"
  end
  return tensor.concatenate(columns, 2)
end

return parcels
