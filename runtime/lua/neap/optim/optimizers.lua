-- Optimizers: userdata that hold their parameters' moments, and change the parameters in place.

local errors = require "neap.errors"
local native = require "neap.native.optim"
local object = require "neap.native.object"
local options = require "neap.options"
local soap = require "neap.optim.soap"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local variables = require "neap.optim.variables"

local optim = {}

---Changes its parameters in place, and holds their moments.
---@class neap.Optimizer
local Optimizer = {}

local meta = { __name = "optimizer", __metatable = "optimizer", __index = Optimizer }

---@class neap.OptimizerOptions
---@field lr (number|neap.Schedule)? the rate, or a function that gives it for each step
---@field weight_decay number?
---@field clip number? the longest that the whole gradient may be; a longer one is scaled down

---@class neap.SgdOptions: neap.OptimizerOptions
---@field momentum number? 0, if absent

---@class neap.AdamOptions: neap.OptimizerOptions
---@field betas number[]? how much of the running means of the gradient and of its square a step keeps
---@field epsilon number? 1e-8, if absent

local SHARED = { lr = { default = 1e-3 }, weight_decay = { "nonnegative", default = 0 }, clip = { "positive" } }
local SGD = tree.merge(SHARED, { momentum = { "fraction", default = 0 } })
local ADAM =
  tree.merge(SHARED, { betas = { "table", default = { 0.9, 0.999 } }, epsilon = { "positive", default = 1e-8 } })
local ADAMW = tree.merge(ADAM, { weight_decay = { "nonnegative", default = 0.01 } })
local SOAP = tree.merge(ADAM, { betas = { "table", default = { 0.9, 0.99 } } })

---@class neap.UpdateRule
---@field start fun(parameter: neap.Tensor): table a parameter's moments, before any step
---@field apply fun(update: table<string, number>, parameter: neap.Tensor, gradient: neap.Tensor, moments: table)

---The rule of a kernel that takes this many moments, each of the parameter's shape.
---@return neap.UpdateRule
local function elementwise(kernel, count)
  local function start(parameter)
    local moments = {}
    for k = 1, count do
      moments[k] = tensor.zeros(parameter:shape())
    end
    return moments
  end
  local function apply(update, parameter, gradient, moments)
    kernel(update, parameter, gradient, unpack(moments))
  end
  return { start = start, apply = apply }
end

---@param who string
---@param parameters any
---@param o table checked options
---@param rule neap.UpdateRule
---@param update table<string, number> its constants
---@return neap.Optimizer
local function new(who, parameters, o, rule, update)
  if type(o.lr) ~= "function" then
    options.expect(who, "'lr'", o.lr, "nonnegative")
  end
  local list, moments = variables.list(who, parameters), {}
  for i, parameter in ipairs(list) do
    moments[i] = rule.start(parameter)
  end
  local state = { parameters = list, moments = moments, steps = tensor.zeros({ 1 }, "int64") }
  return object.new(
    meta,
    { who = who, lr = o.lr, clip = o.clip or math.huge, rule = rule, update = update, state = state }
  )
end

---Stochastic gradient descent, with momentum if asked.
---@param parameters any a list of tensors, such as `layer:parameters()`, or nested tables of them
---@param settings neap.SgdOptions?
---@return neap.Optimizer
function optim.sgd(parameters, settings)
  local o = options.read("neap.optim.sgd", settings, SGD)
  local update = { momentum = o.momentum, weight_decay = o.weight_decay }
  return new("neap.optim.sgd", parameters, o, elementwise(native.sgd, 1), update)
end

---@param rule neap.UpdateRule? Adam's own, if absent
local function adam(who, parameters, o, decay_name, rule)
  errors.check(#o.betas == 2, "%s: 'betas' must be two numbers", who)
  local update = {
    momentum = options.expect(who, "the first beta", o.betas[1], "fraction"),
    second_momentum = options.expect(who, "the second beta", o.betas[2], "fraction"),
    epsilon = o.epsilon,
    [decay_name] = o.weight_decay,
  }
  return new(who, parameters, o, rule or elementwise(native.adam, 2), update)
end

---Adam. Its weight decay is added to the gradient.
---@param parameters any
---@param settings neap.AdamOptions?
---@return neap.Optimizer
function optim.adam(parameters, settings)
  return adam("neap.optim.adam", parameters, options.read("neap.optim.adam", settings, ADAM), "weight_decay")
end

---Adam whose weight decay shrinks the parameters directly.
---@param parameters any
---@param settings neap.AdamOptions?
---@return neap.Optimizer
function optim.adamw(parameters, settings)
  return adam("neap.optim.adamw", parameters, options.read("neap.optim.adamw", settings, ADAMW), "shrink")
end

---Adam in the axes along which each weight's gradients are uncorrelated. A step costs a few products of matrices more,
---and a small network needs several times fewer. Its weight decay shrinks the parameters directly.
---@param parameters any
---@param settings neap.AdamOptions?
---@return neap.Optimizer
function optim.soap(parameters, settings)
  return adam("neap.optim.soap", parameters, options.read("neap.optim.soap", settings, SOAP), "shrink", soap)
end

---Takes one step down the gradient of the loss that `fn` computes. If the loss or its gradient is not finite, it
---raises and changes no parameter.
---@param fn fun(): neap.Tensor
---@return number loss before the step
function Optimizer:step(fn)
  local fields = errors.check(object.fields(meta, self), "an optimizer's step needs a colon, as in opt:step(fn)")
  local who, state, update = fields.who, fields.state, fields.update
  options.expect(who, "the argument of step", fn, "function")
  local step = state.steps[1] + 1
  local value, gradients = variables.differentiate(who, fn, state.parameters)
  local loss, squares = value:item(), 0
  errors.check(value:is_finite(), "%s: the loss is %s at step %d", who, loss ~= loss and "NaN" or "infinite", step)
  for i, gradient in ipairs(gradients) do
    squares = squares + tensor.sum_of_squares(gradient)
    errors.check(squares < math.huge, "%s: the gradient of parameter %d is NaN or infinite at step %d", who, i, step)
  end

  local rate = type(fields.lr) == "function" and errors.call(fields.lr, step) or fields.lr
  update.rate = options.expect(who, "the scheduled rate", rate, "nonnegative")
  update.step, update.gradient_scale = step, math.min(1, fields.clip / math.sqrt(squares))
  for i, parameter in ipairs(state.parameters) do
    fields.rule.apply(update, parameter, gradients[i], state.moments[i])
  end
  state.steps[1] = step
  return loss
end

function meta:__tree()
  return assert(object.fields(meta, self)).state
end

function meta:__tostring()
  local fields = assert(object.fields(meta, self))
  return ("%s of %d tensors, after %d steps"):format(fields.who, #fields.state.parameters, fields.state.steps[1])
end

return optim
