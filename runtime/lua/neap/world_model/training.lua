-- The training loop that both networks share.

local optim = require "neap.optim"
local random = require "neap.native.random"

local training = {}

local LOG_ROWS = 200

---@class neap.TrainingPlan
---@field name string labels the progress, the curve and the metric
---@field steps integer
---@field lr number the peak rate
---@field networks neap.Layer[]
---@field loss fun(step: integer): neap.Tensor draws a batch, and gives its loss

---A function that takes a step of a plan, and the optimizer that it uses.
---@param plan neap.TrainingPlan
---@return fun(step: integer): number
---@return neap.Optimizer
function training.stepper(plan)
  local parameters = {}
  for i, network in ipairs(plan.networks) do
    parameters[i] = network:train():parameters()
  end
  local lr = optim.one_cycle { lr = plan.lr, steps = plan.steps, warmup = 0.1 }
  local opt = optim.adam(parameters, { lr = lr, betas = { 0.9, 0.99 }, clip = 1 })
  return function(step)
    return opt:step(function()
      return plan.loss(step)
    end)
  end, opt
end

---Trains the networks, and leaves them ready to predict. With a run, it shows progress, logs the mean loss of every
---few steps, and can be resumed.
---@param plan neap.TrainingPlan
---@param run neap.Run?
function training.fit(plan, run)
  local take_step, opt = training.stepper(plan)
  if run then
    local every, tally = math.ceil(plan.steps / LOG_ROWS), { total = 0, count = 0 }
    for step in run:steps(plan.steps, { networks = plan.networks, opt = opt, tally = tally }, { name = plan.name }) do
      tally.total, tally.count = tally.total + take_step(step), tally.count + 1
      if step % every == 0 or step == plan.steps then
        run:log { step = step, [plan.name .. "_loss"] = tally.total / tally.count }
        tally.total, tally.count = 0, 0
      end
    end
  else
    for step = 1, plan.steps do
      take_step(step)
    end
  end
  for _, network in ipairs(plan.networks) do
    network:eval()
  end
end

---Restarts the random numbers for one stage, so that it does not depend on which others ran before it.
---@param seed integer
---@param stage string
function training.seed(seed, stage)
  random.seed(random.hash(seed, stage))
end

return training
