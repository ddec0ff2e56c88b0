-- SOAP (Vyas et al. 2024): Adam, in the axes along which a weight's gradients are uncorrelated. With the weight as a
-- matrix and G its gradient, those are the eigenvectors Q and P of running means of G Gᵀ and Gᵀ G:
--
--   W′ = W + Q adam(Qᵀ G P) Pᵀ
--
-- Neighbouring cells of a smooth field are nearly equal, so a convolution's loss is steep along their sum and flat
-- along the differences that it has to learn. Adam scales each number alone, and cannot even that out.

local native = require "neap.native.optim"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local soap = {}

-- A longer side keeps its own axes, since finding others costs the cube of its length.
local LONGEST_SIDE = 300

-- The axes are found again after this many steps, and at first whenever the count of steps has doubled. Even the first
-- step needs them: a steep direction that is mixed into the flat ones would slow those for hundreds of steps.
local REFRESH_EVERY = 64

---@class neap.SoapSide
---@field products neap.Tensor the running mean
---@field axes neap.Tensor as columns

---@class neap.SoapMoments
---@field mean neap.Tensor in the sides' axes
---@field square neap.Tensor
---@field rows neap.SoapSide?
---@field columns neap.SoapSide?

---@return neap.SoapSide?
local function new_side(size)
  if size < 2 or size > LONGEST_SIDE then
    return nil
  end
  local axes = tensor.zeros { size, size }
  for i = 1, size do
    axes[i][i] = 1
  end
  return { products = tensor.zeros { size, size }, axes = axes }
end

---@param parameter neap.Tensor
---@return neap.SoapMoments
function soap.start(parameter)
  if parameter:rank() < 2 or parameter:size() == 0 then
    return { mean = tensor.zeros(parameter:shape()), square = tensor.zeros(parameter:shape()) }
  end
  local shape = { parameter:size() / parameter:size(-1), parameter:size(-1) }
  return {
    mean = tensor.zeros(shape),
    square = tensor.zeros(shape),
    rows = new_side(shape[1]),
    columns = new_side(shape[2]),
  }
end

---Leftᵀ x right, where either may be absent.
local function turned(x, left, right)
  x = left and left:transpose():matmul(x) or x
  return right and x:matmul(right) or x
end

---Finds a side's axes again, and gives the rotation from the old to the new.
---@param side neap.SoapSide?
---@return neap.Tensor?
local function refresh(side)
  if not side then
    return nil
  end
  local axes = side.products:svd()
  local rotation = side.axes:transpose():matmul(axes)
  side.axes:copy(axes)
  return rotation
end

---@param side neap.SoapSide?
---@param gradient neap.Tensor whose rows are that side
---@param update table<string, number>
local function gather(side, gradient, update)
  if side then
    local scaled = gradient * update.gradient_scale
    side.products:copy(side.products * update.second_momentum + scaled:matmul(scaled:transpose()))
  end
end

---@param update table<string, number> as for Adam
---@param parameter neap.Tensor
---@param gradient neap.Tensor
---@param moments neap.SoapMoments
function soap.apply(update, parameter, gradient, moments)
  local rows, columns, step = moments.rows, moments.columns, update.step
  if not (rows or columns) and moments.mean:same_shape(parameter) then
    return native.adam(update, parameter, gradient, moments.mean, moments.square)
  end
  gradient = gradient:reshape(moments.mean:shape())
  gather(rows, gradient, update)
  gather(columns, columns and gradient:transpose() or gradient, update)
  if step % REFRESH_EVERY == 0 or REFRESH_EVERY % step == 0 then
    local left, right = refresh(rows), refresh(columns)
    moments.mean:copy(turned(moments.mean, left, right))
    -- The mean squares of uncorrelated numbers turn by the squares of a rotation's entries.
    moments.square:copy(turned(moments.square, left and left * left, right and right * right))
  end
  local left, right, change = rows and rows.axes, columns and columns.axes, tensor.zeros(gradient:shape())
  native.adam(tree.merge(update, { shrink = 0 }), change, turned(gradient, left, right), moments.mean, moments.square)
  change = left and left:matmul(change) or change
  change = right and change:matmul(right:transpose()) or change
  parameter:copy(parameter * (1 - update.rate * update.shrink) + change:reshape(parameter:shape()))
end

return soap
