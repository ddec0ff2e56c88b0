-- Losses. Each takes two tensors of one shape, and gives a scalar tensor.

local errors = require "neap.errors"
local options = require "neap.options"
local tensor = require "neap.native.tensor"

local nn = {}

---a - b. Broadcasting is refused, since here it is nearly always a mistake.
---@param who string
---@param a neap.Tensor
---@param b neap.Tensor
---@return neap.Tensor
local function difference(who, a, b)
  options.expect(who, "the first argument", a, "tensor")
  options.expect(who, "the second argument", b, "tensor")
  if not a:same_shape(b) then
    errors.raise("%s: the shapes differ: %s against %s", who, errors.describe(a), errors.describe(b))
  end
  return a - b
end

---The mean squared difference.
---@param a neap.Tensor
---@param b neap.Tensor
---@return neap.Tensor
function nn.mse(a, b)
  return (difference("neap.nn.mse", a, b) ^ 2):mean()
end

---The mean absolute difference.
---@param a neap.Tensor
---@param b neap.Tensor
---@return neap.Tensor
function nn.l1(a, b)
  return difference("neap.nn.l1", a, b):abs():mean()
end

---The mean absolute difference of the spatial gradients of two batches of grids, [batch, (z,) y, x, channel]: over
---every forward difference, in cells, of every channel.
---@param a neap.Tensor
---@param b neap.Tensor
---@return neap.Tensor
function nn.gradient_loss(a, b)
  local d = difference("neap.nn.gradient_loss", a, b)
  local total, count = tensor.tensor(0), 0
  for axis = 2, d:rank() - 1 do
    local length = d:size(axis)
    local slopes = d:slice(axis, math.min(2, length + 1), length) - d:slice(axis, 1, math.max(0, length - 1))
    total, count = slopes:abs():sum() + total, count + slopes:size()
  end
  if count == 0 then
    errors.raise("neap.nn.gradient_loss: %s has no neighbours in [batch, (z,) y, x, channel]", errors.describe(a))
  end
  return total / count
end

return nn
