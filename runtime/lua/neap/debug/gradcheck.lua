-- Gradients against central differences, along each element of a small variable and along random directions of a large
-- one.
--
-- In float32 no one step suits all: a long one crosses kinks, and a short one is lost in rounding. So each direction
-- has the step that agrees best, and what rounding could explain at that step is not held against it.

local errors = require "neap.errors"
local grad = require "neap.grad"
local options = require "neap.options"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local gradcheck = {}

local WHO = "neap.gradcheck"
local MAX_SINGLE, DIRECTIONS, EPSILON = 64, 8, 2 ^ -23

-- As shares of a variable's size.
local STEPS = { 1e-2, 3e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-1 }

local OPTIONS = { tolerance = { "positive", default = 1e-2 }, step = { "positive" } }

local function length(x)
  return math.sqrt(tensor.sum_of_squares(x))
end

---The directions to try, each with its name. Their elements are of about unit size.
local function directions_of(gradient)
  local list, shape = {}, gradient:shape()
  for i = 1, gradient:size() <= MAX_SINGLE and gradient:size() or 0 do
    local flat = tensor.zeros { gradient:size() }
    flat[i] = 1
    local direction = flat:reshape(shape)
    local index = table.concat(direction:nonzero()[1]:totable(), ", ")
    list[i] = { direction, #shape == 0 and "" or (" at [%s]"):format(index) }
  end
  for i = 1, gradient:size() > MAX_SINGLE and DIRECTIONS or 0 do
    list[i] = { random.randn(shape), " along a random direction" }
  end
  return list
end

---How far the tape is from the differences, as a share of the gradient's size, and the nearest difference.
local function compare(evaluate, variable, gradient, direction, o)
  local original, claimed = variable:detach(), (gradient * direction):sum():item()
  local size, least, nearest = length(original) / math.sqrt(original:size()), math.huge, 0 / 0
  local usual = length(gradient) * length(direction) / math.sqrt(gradient:size())
  for _, share in ipairs(o.step and { 1 } or STEPS) do
    local step = o.step or share * (size > 0 and size or 1)
    local ahead, scale = evaluate(variable, original + direction * step)
    local measured = (ahead - evaluate(variable, original - direction * step)) / (2 * step)
    local rounding = EPSILON * scale / step
    local gap, reference = math.abs(measured - claimed), math.max(math.abs(measured), math.abs(claimed), usual)
    -- A step is of no use if rounding could hide the whole gradient at it, unless it is the longest.
    local forgiven = (rounding < reference / 10 or share == STEPS[#STEPS] or o.step) and rounding or 0
    local off = gap <= forgiven and 0 or (gap - forgiven) / reference
    if off < least then
      least, nearest = off, measured
    end
    if least <= o.tolerance / 10 then
      break
    end
  end
  return least, claimed, nearest
end

local function check(fn, arguments, o)
  local weights
  -- Each call draws the same random numbers, so that dropout drops the same elements.
  local function weighted()
    local value = random.aside(function()
      return errors.call(fn, unpack(arguments))
    end)
    options.expect(WHO, "what the function returns", value, "tensor")
    weights = weights
      or value:size() == 1 and tensor.ones {}
      or random.aside(function()
        return random.randn(value:shape())
      end)
    return value * weights
  end
  local function evaluate(variable, moved)
    local original = variable:detach()
    variable:copy(moved)
    local ok, terms = pcall(weighted)
    variable:copy(original)
    return (ok and terms or error(terms, 0)):sum():item(), terms:abs():sum():item()
  end
  local _, gradients = grad.grad(function()
    return weighted():sum()
  end, arguments)
  local variables, slopes, worst = tree.flatten(arguments), tree.flatten(gradients), 0
  for _, path in ipairs(tree.keys(variables)) do
    errors.check(slopes[path]:is_finite(), "%s: the gradient of variable %s holds NaN or infinity", WHO, path)
    for _, direction in
      ipairs(random.aside(function()
        return directions_of(slopes[path])
      end))
    do
      local off, claimed, measured = compare(evaluate, variables[path], slopes[path], direction[1], o)
      local message = "%s: for variable %s%s, the gradient is %.6g, but differences give %.6g"
      errors.check(off <= o.tolerance, message, WHO, path, direction[2], claimed, measured)
      worst = math.max(worst, off)
    end
  end
  return worst
end

---Checks the gradients of `fn(x, y, ...)` against central differences, and raises an error that names the variable and
---element of the first that is wrong. The function may return a tensor of any shape. A last table with no tensor in it
---holds options: `tolerance`, a share of the gradient's size that is 0.01 by default, and `step`, by default the best
---of several.
---@param fn fun(...): neap.Tensor
---@param ... any tensors, layers, or nested tables of them; those inside are moved in place, and put back
---@return number error the largest found, as a share of the gradient's size
function gradcheck.gradcheck(fn, ...)
  options.expect(WHO, "the first argument", fn, "function")
  local arguments, count = { ... }, select("#", ...)
  local has_options = count > 1 and type(arguments[count]) == "table" and next((tree.flatten(arguments[count]))) == nil
  local o = options.read(WHO, has_options and table.remove(arguments) or nil, OPTIONS)
  errors.check(count > 0, "%s: no variable follows the function", WHO)
  for i = 1, has_options and count - 1 or count do
    local given = arguments[i]
    errors.check(
      next((tree.flatten(given))),
      "%s: variable %d must hold tensors, but is %s",
      WHO,
      i,
      errors.describe(given)
    )
    -- A state's tensor cannot be moved, but a copy of it can.
    local is_fixed = tensor.is_tensor(given) and not pcall(given.copy, given, given)
    arguments[i] = is_fixed and given:clone() or given
  end
  return check(fn, arguments, o)
end

return gradcheck
