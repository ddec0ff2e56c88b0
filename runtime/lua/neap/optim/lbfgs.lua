-- L-BFGS (Nocedal and Wright, algorithms 7.4, 3.5 and 3.6): a direction from the latest changes s of the parameters
-- and y of the gradient, and a search along it for a point that meets the strong Wolfe conditions.

local errors = require "neap.errors"
local object = require "neap.native.object"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local variables = require "neap.optim.variables"

local optim = {}

local WHO = "neap.optim.lbfgs"
local DECREASE, CURVATURE = 1e-4, 0.9

local SPEC = {
  lr = { "positive", default = 1 },
  history = { "count", default = 10 },
  evaluations = { "count", default = 10 },
  deterministic = { "boolean", default = false },
}

---@class neap.LbfgsOptions
---@field lr number? the farthest that the first trial moves the parameters; 1, if absent
---@field history integer? how many steps it remembers; 10, if absent
---@field evaluations integer? the most that one search makes; 10, if absent
---@field deterministic boolean? promises that every step has the same loss, which saves an evaluation in each

---An optimizer that searches along a line in each step.
---@class neap.Lbfgs
local Lbfgs = {}

local meta = { __name = "optimizer", __metatable = "optimizer", __index = Lbfgs }

---@class neap.Trial
---@field x neap.Tensor
---@field loss number infinite if it or the gradient is not finite
---@field gradient neap.Tensor
---@field length number along the line
---@field slope number

---@param a neap.Tensor
---@param b neap.Tensor
---@return number
local function dot(a, b)
  return (a * b):sum():item()
end

---Limited-memory BFGS, for a loss that is the same whenever it is computed.
---@param parameters any
---@param settings neap.LbfgsOptions?
---@return neap.Lbfgs
function optim.lbfgs(parameters, settings)
  local o, list = options.read(WHO, settings, SPEC), variables.list(WHO, parameters)
  local shape = { o.history, #variables.gather(list) }
  local state =
    { parameters = list, s = tensor.zeros(shape), y = tensor.zeros(shape), pairs = tensor.zeros({ 1 }, "int64") }
  return object.new(meta, { options = o, state = state })
end

---@param state table
---@param fn fun(): neap.Tensor
---@param x neap.Tensor
---@return neap.Trial
local function evaluate(state, fn, x)
  variables.scatter(state.parameters, x)
  local loss, gradients = variables.differentiate(WHO, fn, state.parameters)
  local gradient = variables.gather(gradients)
  return { x = x, gradient = gradient, loss = loss:is_finite() and gradient:is_finite() and loss:item() or math.huge }
end

---@param state table
---@param here neap.Trial
---@param lr number
---@return neap.Tensor
local function direction_from(state, here, lr)
  local count, history, direction, weights = state.pairs[1], #state.s, -here.gradient, {}
  if count == 0 then
    -- A parabola whose least is 0 would have it this far away.
    local steepness = math.sqrt(tensor.sum_of_squares(direction))
    return direction * (math.min(lr, here.loss > 0 and 2 * here.loss / steepness or lr) / steepness)
  end
  local oldest, newest = math.max(0, count - history), (count - 1) % history + 1
  for i = count - 1, oldest, -1 do
    local s, y = state.s[i % history + 1], state.y[i % history + 1]
    weights[i] = dot(s, direction) / dot(s, y)
    direction = direction - y * weights[i]
  end
  direction = direction * (dot(state.s[newest], state.y[newest]) / tensor.sum_of_squares(state.y[newest]))
  for i = oldest, count - 1 do
    local s, y = state.s[i % history + 1], state.y[i % history + 1]
    direction = direction + s * (weights[i] - dot(y, direction) / dot(s, y))
  end
  return direction
end

---The least of the cubic through two trials, kept away from both.
---@param a neap.Trial
---@param b neap.Trial
---@return number
local function interpolate(a, b)
  local width = b.length - a.length
  local bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
  local root = math.sqrt(bend ^ 2 - a.slope * b.slope) * (width > 0 and 1 or -1)
  local fraction = 1 - (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
  return a.length + width * (fraction == fraction and math.min(math.max(fraction, 0.1), 0.9) or 0.25)
end

---The best trial, which is the start if none is lower.
---@param fields table
---@param fn fun(): neap.Tensor
---@param start neap.Trial
---@param direction neap.Tensor
---@return neap.Trial
local function search(fields, fn, start, direction)
  start.length, start.slope = 0, dot(start.gradient, direction)
  local low, high, length = start, nil, 1
  for _ = 1, start.slope < 0 and fields.options.evaluations or 0 do
    local trial = evaluate(fields.state, fn, start.x + direction * length)
    trial.length, trial.slope = length, dot(trial.gradient, direction)
    if trial.loss > start.loss + DECREASE * length * start.slope or trial.loss >= low.loss then
      high = trial
    elseif math.abs(trial.slope) <= -CURVATURE * start.slope then
      return trial
    else
      high = trial.slope * (high and high.length - length or 1) >= 0 and low or high
      low = trial
    end
    length = high and interpolate(low, high) or 4 * length
  end
  return low
end

---Takes one step, for which it calls `fn` a few times. Where no point on its line is lower, the parameters stay.
---@param fn fun(): neap.Tensor
---@return number loss before the step
function Lbfgs:step(fn)
  local fields = errors.check(object.fields(meta, self), "an optimizer's step needs a colon, as in opt:step(fn)")
  options.expect(WHO, "the argument of step", fn, "function")
  local state, o, start = fields.state, fields.options, fields.latest
  local x = variables.gather(state.parameters)
  start = o.deterministic and start and start.x:equals(x) and start or evaluate(state, fn, x)
  errors.check(start.loss < math.huge, "%s: the loss or its gradient is NaN or infinite", WHO)
  local found = start.gradient:any() and search(fields, fn, start, direction_from(state, start, o.lr)) or start
  local s, y, row = found.x - x, found.gradient - start.gradient, state.pairs[1] % o.history + 1
  if found == start then
    state.pairs[1] = 0
  elseif dot(s, y) > 1e-6 * math.sqrt(tensor.sum_of_squares(s) * tensor.sum_of_squares(y)) then
    state.s[row], state.y[row], state.pairs[1] = s, y, state.pairs[1] + 1
  end
  variables.scatter(state.parameters, found.x)
  fields.latest = found
  return start.loss
end

function meta:__tree()
  return assert(object.fields(meta, self)).state
end

function meta:__tostring()
  return ("%s of %d tensors"):format(WHO, #assert(object.fields(meta, self)).state.parameters)
end

return optim
