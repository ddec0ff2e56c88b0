-- The option `solids` of a world of particles: shapes that move as the script says, whatever pushes on them.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local options = require "neap.options"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local prescribed = {}

---@alias neap.ActionAt fun(time: number): neap.Tensor

---@class neap.PrescribedSolids
---@field who string
---@field names string[]
---@field moves boolean
---@field package shapes neap.Varying[]
local Solids = {}
Solids.__index = Solids

---@param who string
---@param given table
---@param dim integer
---@return neap.PrescribedSolids
function prescribed.read(who, given, dim)
  local self = { who = who, names = tree.keys(given), shapes = {}, moves = false }
  for i, name in ipairs(self.names) do
    local is_name = type(name) == "string" and name ~= "shape" and name:find "^%a[%w_]*$"
    errors.check(is_name, "%s: 'solids' must name each solid, as in { rock = { shape = ... } }", who)
    local where = ("%s: solid '%s'"):format(who, name)
    errors.check(not shape.is_shape(given[name]), "%s must be { shape = ... }, but is a bare shape", where)
    local form = options.read(where, given[name], { shape = { required = true } }).shape
    self.shapes[i] = shape.varying(where, form, dim)
    self.moves = self.moves or type(form) == "function" or form.moves
  end
  return setmetatable(self, Solids)
end

---The end of a world's description, which names its solids if it has any.
---@param names string[]
---@return string
function prescribed.mention(names)
  return names[1] and ", solids " .. table.concat(names, "/") or ""
end

---An action that moves a solid is ramped across its step, so that the solid does not jump.
---@param world { actions: integer, dt: number }
---@param state neap.State?
---@param action neap.Tensor? of the step that follows; absent for the state itself
---@return neap.ActionAt
function prescribed.ramp(world, state, action)
  local before = state and state._action
  before = before and #before == world.actions and before or action or tensor.zeros { world.actions }
  return function(time)
    return action and world.actions > 0 and before + (action - before) * ((time - assert(state).time) / world.dt)
      or before
  end
end

---Each solid at one moment, in the order of their names.
---@param time number
---@param action_at neap.ActionAt
---@return neap.PlacedShape[]
function Solids:parts(time, action_at)
  local parts = {}
  for i, place in ipairs(self.shapes) do
    parts[i] = place(time, action_at(time))
    errors.check(not shape.is_tracked(parts[i]), "world:step: %s has no gradient", self.who)
  end
  return parts
end

---All of them together, if there is any.
---@param time number
---@param action_at neap.ActionAt
---@param others neap.PlacedShape[]?
---@return neap.PlacedShape?
function Solids:union(time, action_at, others)
  local parts = self:parts(time, action_at)
  for _, other in ipairs(others or {}) do
    parts[#parts + 1] = other
  end
  return parts[2] and geometry.combine(self.who, "union", parts) or parts[1]
end

---The entry `bodies` of a state, if there is any solid.
---@param time number
---@param action_at neap.ActionAt
---@param interval number over which velocities are measured
---@return table<string, table<string, neap.Tensor>>?
function Solids:report(time, action_at, interval)
  local entries, now, after = {}, self:parts(time, action_at), self:parts(time + interval, action_at)
  for i, name in ipairs(self.names) do
    entries[name] = shape.motion(now[i], now[i], after[i], interval)
  end
  return next(entries) and entries or nil
end

return prescribed
