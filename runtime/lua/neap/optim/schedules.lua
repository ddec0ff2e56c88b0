-- Schedules: functions from the step, counted from 1, to the learning rate.

local options = require "neap.options"

local optim = {}

---@alias neap.Schedule fun(step: integer): number

local RATE, STEPS = { "positive", required = true }, { "count", required = true }

---Half a cosine wave from one rate to another, which holds once progress passes 1.
local function ease(from, to, progress)
  return to + (from - to) * (1 + math.cos(math.pi * math.min(progress, 1))) / 2
end

local COSINE = { lr = RATE, steps = STEPS, final = { "nonnegative", default = 0 } }

---From `lr` at the first step to `final` after the last.
---@param settings { lr: number, steps: integer, final: number? }
---@return neap.Schedule
function optim.cosine(settings)
  local o = options.read("neap.optim.cosine", settings, COSINE)
  return function(step)
    return ease(o.lr, o.final, (step - 1) / o.steps)
  end
end

local ONE_CYCLE = { lr = RATE, steps = STEPS, warmup = { "fraction", default = 0.3 } }

---Up from a 25th of `lr` over the fraction `warmup` of the steps, and then down to a 10,000th of where it began.
---@param settings { lr: number, steps: integer, warmup: number? }
---@return neap.Schedule
function optim.one_cycle(settings)
  local o = options.read("neap.optim.one_cycle", settings, ONE_CYCLE)
  local peak = math.max(1, o.warmup * o.steps)
  return function(step)
    if step < peak then
      return ease(o.lr / 25, o.lr, (step - 1) / (peak - 1))
    end
    return step == peak and o.lr or ease(o.lr, o.lr / 25e4, (step - peak) / (o.steps - peak))
  end
end

local STEP_DECAY = { lr = RATE, every = { "count", default = 1 }, factor = { "positive", required = true } }

---`lr`, multiplied by `factor` after each `every` steps.
---@param settings { lr: number, factor: number, every: integer? }
---@return neap.Schedule
function optim.step_decay(settings)
  local o = options.read("neap.optim.step_decay", settings, STEP_DECAY)
  return function(step)
    return o.lr * o.factor ^ math.floor((step - 1) / o.every)
  end
end

return optim
