-- The training loop that all networks share, with its loss, its curriculum and its early stopping.

local host = require "neap.native.host"
local layer = require "neap.nn.layer"
local optim = require "neap.optim"
local progress = require "neap.progress"
local seeding = require "neap.seeding"
local tree = require "neap.tree"

local training = {}

local LOG_ROWS, CHECKS, CHECKED_BATCHES = 200, 20, 8

-- Errors are relative to a frame's mean square plus this fraction of the data's, which keeps still frames finite.
local STILL = 0.03

local HELP = {
  steps = "of training, unless minutes chooses",
  batch = "frames or windows in each step of training",
  lr = "the peak learning rate",
  window = "steps that the model takes on its own predictions, with the gradient passing through them",
  pushforward = "steps that it has taken before a window, on average, with no gradient",
  noise = "is added to the latent state at the start of each window, relative to its size",
  curriculum = "the fraction of training over which window and pushforward, or a generator's frames, grow",
}

local RULES = { lr = "positive", pushforward = "nonnegative", noise = "nonnegative", curriculum = "fraction" }

---The rules of the options that several kinds of model have, with one kind's defaults.
---@param defaults table<string, number>
---@return table<string, neap.Rule>
function training.options(defaults)
  local rules = {
    patience = { "count", help = "stops after this many checks, of 20, bring no better validation loss" },
    precision = { choices = layer.PRECISIONS, default = "float32", help = "of the convolutions' gradients" },
  }
  for name, default in pairs(defaults) do
    rules[name] = { RULES[name] or "count", default = default, help = HELP[name] }
  end
  return rules
end

---@class neap.TrainingPlan
---@field name string labels the progress, the curves and the metrics
---@field steps integer
---@field lr number the peak rate
---@field networks neap.Layer[]
---@field optimizer (fun(parameters: any, settings: neap.OptimizerOptions): neap.Optimizer)? Adam, if absent
---@field loss fun(step: integer, sequences: integer[]): neap.Tensor, table? of a batch of those; and parts to log
---@field validate (fun(): number)? the validation loss, if that is not the loss of some fixed batches
---@field objects table? whatever else the steps change
---@field effort number? the cost of a mean step, as a fraction of the last one's

local function mean_square(x)
  return (x * x):reshape({ #x, -1 }):mean(2)
end

---The mean over frames of the relative L2 error. So the slow first frames, from which every rollout starts, count as
---much as the fast later ones.
---@param predicted neap.Tensor
---@param truth neap.Tensor both of about unit size
---@return neap.Tensor
function training.relative_error(predicted, truth)
  return ((mean_square(predicted - truth) + 1e-8) / (mean_square(truth) + STILL)):sqrt():mean()
end

---The mean over frames of the relative error of their size. Where a chaotic flow cannot be foreseen, the L2 error is
---least for a guess that fades; this one is not.
---@param predicted neap.Tensor
---@param truth neap.Tensor
---@return neap.Tensor
function training.size_error(predicted, truth)
  return (((mean_square(predicted) + STILL) / (mean_square(truth) + STILL)):sqrt() - 1):abs():mean()
end

---How far a curriculum has come at a step, from 0 to 1.
---@param curriculum number
---@param step integer
---@param steps integer
---@return number
function training.growth(curriculum, step, steps)
  return math.min(1, step / (curriculum * steps))
end

---@param plan neap.TrainingPlan
---@param mode "train"|"eval"
local function set_mode(plan, mode)
  for _, network in ipairs(plan.networks) do
    network[mode](network)
  end
end

---A function that takes a step of a plan, and the optimizer that it uses.
---@param plan neap.TrainingPlan
---@param corpus neap.Corpus
---@param precision neap.Precision
---@return fun(step: integer): number
---@return neap.Optimizer
local function stepper(plan, corpus, precision)
  local parameters = {}
  for i, network in ipairs(plan.networks) do
    parameters[i] = network:train():precision(precision):parameters()
  end
  local lr = optim.one_cycle { lr = plan.lr, steps = plan.steps, warmup = 0.1 }
  local opt = (plan.optimizer or optim.adam)(parameters, { lr = lr, betas = { 0.9, 0.99 }, clip = 1 })
  return function(step)
    return opt:step(function()
      return (plan.loss(step, corpus.training))
    end)
  end,
    opt
end

---The validation loss and its parts, under the names that they are logged by.
---@param plan neap.TrainingPlan
---@param corpus neap.Corpus
---@return table<string, number>
local function check(plan, corpus)
  local found = {}
  set_mode(plan, "eval")
  seeding.restart(0, "validation")
  for _ = 1, plan.validate and 0 or CHECKED_BATCHES do
    local loss, parts = plan.loss(plan.steps, corpus.validation)
    for name, value in pairs(tree.merge(parts, { loss = loss })) do
      local key = ("%s_validation_%s"):format(plan.name, name)
      found[key] = (found[key] or 0) + value:item() / CHECKED_BATCHES
    end
  end
  found = plan.validate and { [plan.name .. "_validation_loss"] = plan.validate() } or found
  set_mode(plan, "train")
  return found
end

---Counts as `run:steps` does, with the same random numbers.
local function plain_steps(count)
  local key, step = seeding.key(), 0
  return function()
    step = step + 1
    seeding.restart(key, step)
    return step <= count and step or nil
  end
end

---Trains the networks, and leaves them as a file would give them: ready to predict, and in float32. With patience, they
---end as they were at the best check. With a run, it shows progress, logs the mean loss of every few steps, and can be
---resumed.
---@param plan neap.TrainingPlan
---@param corpus neap.Corpus
---@param o { patience: integer?, precision: neap.Precision }
---@param run neap.Run?
function training.fit(plan, corpus, o, run)
  local take_step, opt = stepper(plan, corpus, o.precision)
  local log_every, check_every = math.ceil(plan.steps / LOG_ROWS), math.ceil(plan.steps / CHECKS)
  local tally = { total = 0, count = 0, stale = 0 }
  local objects = { networks = plan.networks, opt = opt, tally = tally, plan = plan.objects }
  for step in run and run:steps(plan.steps, objects, { name = plan.name }) or plain_steps(plan.steps) do
    tally.total, tally.count = tally.total + take_step(step), tally.count + 1
    local is_last = step == plan.steps
    local row = #corpus.validation > 0 and (step % check_every == 0 or is_last) and check(plan, corpus) or nil
    if run and (row or step % log_every == 0 or is_last) then
      run:log(tree.merge(row, { step = step, [plan.name .. "_loss"] = tally.total / tally.count }))
      tally.total, tally.count = 0, 0
    end
    if row and o.patience then
      local loss = row[plan.name .. "_validation_loss"]
      tally.stale = tally.stale + 1
      if loss < (tally.least or math.huge) then
        tally.least, tally.stale, tally.step = loss, 0, step
        tally.weights = tree.map(plan.networks, function(weight)
          return weight:clone()
        end)
      elseif tally.stale >= o.patience then
        progress.say("%s: stopping after step %d, and going back to step %d", plan.name, step, tally.step)
        break
      end
    end
  end
  if tally.weights then
    tree.assign(plan.networks, tally.weights, plan.name)
  end
  for _, network in ipairs(plan.networks) do
    network:eval():precision "float32"
  end
end

---The mean seconds per call, after one that warms the caches.
---@param fn function
---@param seconds number about how long to spend
---@return number
function training.time(fn, seconds)
  fn()
  local started, calls = host.clock(), 0
  repeat
    calls = calls + 1
    fn()
  until host.clock() - started >= seconds
  return (host.clock() - started) / calls
end

---How many steps of a plan take this long, by timing a few. That spoils its networks.
---@param plan neap.TrainingPlan
---@param corpus neap.Corpus
---@param o { precision: neap.Precision }
---@param seconds number
---@return integer
function training.steps_within(plan, corpus, o, seconds)
  local take_step, trial = stepper(plan, corpus, o.precision), math.min(5, 0.02 * seconds)
  local cost = training.time(function()
    take_step(plan.steps)
  end, trial) * (plan.effort or 1)
  local checking = #corpus.validation > 0 and CHECKS * training.time(function()
    check(plan, corpus)
  end, 0) or 0
  return math.ceil(math.max(seconds / 4, seconds - trial - checking) / cost)
end

return training
