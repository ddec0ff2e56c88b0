-- Limits on actions, which an optimizer keeps by changing a number whose tanh is the action's place between them.

local errors = require "neap.errors"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local limits = {}

---The least and the largest action: each is a number for all, or a list.
---@alias neap.ActionLimits (number|number[])[]

---@class neap.Limits
---@field middle neap.Tensor
---@field reach neap.Tensor

---@param who string
---@param given neap.ActionLimits?
---@param count integer
---@return neap.Limits?
function limits.read(who, given, count)
  if given == nil then
    return nil
  end
  errors.check(type(given) == "table" and #given == 2, "%s: 'limits' must be the least and the largest action", who)
  local ends = {}
  for i = 1, 2 do
    local side = given[i]
    ends[i] = type(side) == "number" and world.scalar(who, "a limit", side):expand { count }
      or world.vector(who, "a limit", side, count)
  end
  errors.check(ends[2]:greater(ends[1]):all(), "%s: in 'limits', each least action must be below the largest", who)
  return { middle = (ends[1] + ends[2]) / 2, reach = (ends[2] - ends[1]) / 2 }
end

---@param self neap.Limits?
---@param free neap.Tensor
---@return neap.Tensor
function limits.squash(self, free)
  return self and free:tanh() * self.reach + self.middle or free
end

---The inverse, which stops short of where tanh is flat.
---@param self neap.Limits?
---@param actions neap.Tensor
---@return neap.Tensor
function limits.free(self, actions)
  if not self then
    return tensor.tensor(actions)
  end
  local place = (actions - self.middle) / self.reach
  -- On a limit the gradient all but vanishes, so an action there starts a little inside.
  place = tensor.where(place:abs():less(0.995), place, place:minimum(0.9):maximum(-0.9))
  return ((1 + place) / (1 - place)):log() / 2
end

return limits
