-- The tensors that an optimizer changes.

local errors = require "neap.errors"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local variables = {}

---Each tensor of a tree, once.
---@param who string
---@param parameters any
---@return neap.Tensor[]
function variables.list(who, parameters)
  local list, seen = {}, {}
  for _, parameter in ipairs(select(2, tree.flatten(parameters))) do
    errors.check(parameter:type() == "float32", "%s: a parameter is %s, not float32", who, parameter:type())
    list[#list + 1], seen[parameter] = not seen[parameter] and parameter or nil, true
  end
  errors.check(#list > 0, "%s: the parameters must hold tensors, but are %s", who, errors.describe(parameters))
  return list
end

---@param who string
---@param fn fun(): neap.Tensor
---@param list neap.Tensor[]
---@return neap.Tensor loss
---@return neap.Tensor[] gradients
function variables.differentiate(who, fn, list)
  return tape.differentiate(who, function()
    local loss = errors.call(fn)
    if tensor.is_tensor(loss) and not tape.is_tracked(loss) then
      errors.raise("%s: the loss depends on no parameter; compute it inside the function given to step", who)
    end
    return loss
  end, list)
end

---All their numbers, in one vector.
---@param list neap.Tensor[]
---@return neap.Tensor
function variables.gather(list)
  local flat = {}
  for i, parameter in ipairs(list) do
    flat[i] = parameter:detach():reshape { -1 }
  end
  return tensor.concatenate(flat)
end

---Overwrites them with such a vector.
---@param list neap.Tensor[]
---@param vector neap.Tensor
function variables.scatter(list, vector)
  local used = 0
  for _, parameter in ipairs(list) do
    parameter:copy(vector:slice(1, used + 1, used + parameter:size()):reshape(parameter:shape()))
    used = used + parameter:size()
  end
end

return variables
