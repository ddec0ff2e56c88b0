-- Gradients of Lua functions.

local errors = require "neap.errors"
local options = require "neap.options"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local grad = {}

---The value of a scalar function, and its gradient for each variable, in that variable's structure. The function is
---given the variables, and may as well reach them through its upvalues, as a network reaches its parameters.
---@param fn fun(...): neap.Tensor
---@param ... any tensors, or nested tables of them
---@return neap.Tensor value
---@return any ...
function grad.grad(fn, ...)
  options.expect("neap.grad", "the first argument", fn, "function")
  local count, arguments = select("#", ...), { ... }
  local variables, places = {}, {}
  for i = 1, count do
    if places[arguments[i]] then
      arguments[i] = arguments[i]:clone() -- grad(f, x, x) asks for two partial derivatives
    end
    local _, leaves = tree.flatten(arguments[i])
    if #leaves == 0 then
      errors.raise("neap.grad: variable %d must hold tensors, but is %s", i, errors.describe(arguments[i]))
    end
    for _, leaf in ipairs(leaves) do
      places[leaf] = places[leaf] or #variables + 1
      variables[places[leaf]] = leaf
    end
  end
  errors.check(count > 0, "neap.grad: no variable follows the function")
  local value, gradients = tape.differentiate("neap.grad", function()
    return errors.call(fn, unpack(arguments, 1, count))
  end, variables)
  local results = {}
  for i = 1, count do
    results[i] = tree.map(arguments[i], function(leaf)
      return tensor.tensor(gradients[places[leaf]])
    end)
  end
  return value, unpack(results, 1, count)
end

return grad
