-- A fluid's sides: their kinds, and the velocity that walls and inflows prescribe.

local errors = require "neap.errors"
local field = require "neap.field"
local initial = require "neap.initial"
local native = require "neap.native.grid"
local options = require "neap.options"
local tree = require "neap.tree"
local world = require "neap.world"

local boundary = {}

local NAMES = { "left", "right", "bottom", "top", "back", "front" }
local KINDS = { "slip", "wall", "open", "periodic" }
local MOVING = { wall = {}, inflow = {}, profile = { "function" } }

---@class neap.Boundary
---@field sides neap.Side[]
---@field values table<integer, neap.Varying> of the sides that move

---@param who string
---@param fn function
---@param side integer
---@param cells integer[]
---@param dx number
---@return neap.Varying
local function read_profile(who, fn, side, cells, dx)
  local axis, counts, origins = math.ceil(side / 2), {}, initial.origins("face vector", #cells)
  local size = {}
  for other, count in ipairs(cells) do
    counts[other], size[other] = other == axis and 1 or count + 1, count * dx
  end
  for _, origin in ipairs(origins) do
    origin[axis] = side % 2 == 0 and cells[axis] or 0
  end
  -- The last sample of a component at cell centres lies beyond the box, where a profile need not exist.
  local function within(x, y, z)
    return errors.call(fn, math.min(x, size[1]), math.min(y, size[2]), z and math.min(z, size[3]))
  end
  local values = initial.sample(within, counts, origins, dx, who .. ": 'profile'"):select(#cells + 1 - axis, 1)
  errors.check(values:is_finite(), "%s: 'profile' gives NaN or infinity", who)
  return function()
    return values
  end
end

---@param who string
---@param given any
---@param side integer
---@param cells integer[]
---@param dx number
---@return neap.Side
---@return neap.Varying?
local function read_side(who, given, side, cells, dx)
  if type(given) ~= "table" then
    local name = ("'%s'"):format(NAMES[side])
    errors.check(given ~= "inflow", "%s: %s needs a velocity, as in { inflow = { 1, 0 } }", who, name)
    return options.choose(who, name, given, KINDS)
  end
  who = ("%s: '%s'"):format(who, NAMES[side])
  local o = options.read(who, given, MOVING)
  errors.check(#tree.keys(o) == 1, "%s: give one of 'wall', 'inflow' and 'profile'", who)
  if o.profile then
    return "inflow", read_profile(who, o.profile, side, cells, dx)
  end
  local kind = o.wall ~= nil and "wall" or "inflow"
  return kind,
    (world.varying(o[kind], function(value)
      local velocity = world.vector(who, ("'%s'"):format(kind), value, #cells)
      local is_along = kind == "inflow" or velocity:detach()[math.ceil(side / 2)] == 0
      errors.check(is_along, "%s: a wall moves only along itself; { inflow = ... } lets fluid through", who)
      return velocity
    end))
end

---@param who string
---@param given any one kind for all sides, or kinds by the sides' names
---@param cells integer[]
---@param dx number
---@return neap.Boundary
function boundary.read(who, given, cells, dx)
  who = who .. ": 'boundary'"
  local self, spec = { sides = {}, values = {} }, {}
  local is_one = type(given) ~= "table" or given.wall ~= nil or given.inflow ~= nil or given.profile ~= nil
  for side = 1, 2 * #cells do
    spec[NAMES[side]] = { default = is_one and given or nil }
  end
  local named = options.read(who, not is_one and given or nil, spec)
  for side = 1, 2 * #cells do
    local name, opposite = NAMES[side], NAMES[side % 2 == 1 and side + 1 or side - 1]
    local kind, is_periodic = named[name], named[opposite] == "periodic"
    if kind == nil then
      kind = is_periodic and "periodic" or "slip"
    elseif is_periodic and kind ~= "periodic" then
      errors.raise("%s: '%s' is periodic, so '%s' must be too", who, opposite, name)
    end
    self.sides[side], self.values[side] = read_side(who, kind, side, cells, dx)
  end
  return self
end

---A velocity that has on its closed sides what they prescribe at this moment.
---@param self neap.Boundary
---@param velocity neap.Field
---@param t number
---@param action neap.Tensor
---@param dt number? for how long open sides resist backflow
---@return neap.Field
function boundary.impose(self, velocity, t, action, dt)
  local values = {}
  for side = 1, #self.sides do
    values[side] = self.values[side] and self.values[side](t, action)
  end
  return field.successor(velocity, native.impose(velocity, dt or 0, unpack(values, 1, #self.sides)))
end

---The largest component of any side's velocity at this moment.
---@param self neap.Boundary
---@param t number
---@param action neap.Tensor
---@return number
function boundary.speed(self, t, action)
  local fastest = 0
  for side = 1, #self.sides do
    fastest = self.values[side] and math.max(fastest, self.values[side](t, action):detach():abs():max():item())
      or fastest
  end
  return fastest
end

return boundary
