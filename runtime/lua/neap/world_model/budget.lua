-- Sizing the training to a time, by timing a few steps of throwaway networks on this machine.

local autoencoders = require "neap.world_model.autoencoder"
local host = require "neap.native.host"
local integrators = require "neap.world_model.integrator"
local random = require "neap.native.random"
local training = require "neap.world_model.training"

local budget = {}

-- Of the time for training, when both networks need it.
local AUTOENCODER_SHARE = 0.6

-- Each timing takes this fraction of the budget, up to a second.
local TRIAL_SHARE = 0.015

-- Checkpoints, the report and a machine's moods.
local MARGIN = 0.9

---The mean seconds per call, after one that warms the caches.
---@param fn fun(call: integer)
---@param seconds number about how long to spend
---@return number
local function time(fn, seconds)
  fn(1)
  local started, calls = host.clock(), 0
  repeat
    calls = calls + 1
    fn(calls + 1)
  until host.clock() - started >= seconds
  return (host.clock() - started) / calls
end

---The seconds that encoding the training set and rolling out the rest will take.
local function fixed_cost(autoencoder, data, seconds)
  local frames = data:read("velocity", 1, 1, math.min(data.frames, 4))
  local encoding = time(function()
    autoencoder:encode(frames)
  end, seconds) / #frames
  local z, p = autoencoder:encode(frames:slice(1, 1, 1))
  local decoding = time(function()
    autoencoder:decode(z, p)
  end, seconds)
  local held_out = data.sequences - autoencoder.facts.training
  return data.frames * (data.sequences * encoding + 3 * (held_out + 1) * decoding)
end

---Step counts with which the rest of the job takes about this long.
---@param data neap.Dataset
---@param seconds number
---@param trained neap.Autoencoder? one that needs no training
---@param settings { autoencoder: table, integrator: table } checked options
---@return { autoencoder: integer?, integrator: integer }
function budget.steps(data, seconds, trained, settings)
  local started, trial = host.clock(), math.min(1, TRIAL_SHARE * seconds)
  local autoencoder, costs = trained, {}
  if not autoencoder then
    local plan
    autoencoder, plan = autoencoders.plan(data, settings.autoencoder)
    costs.autoencoder = time(training.stepper(plan), trial)
  end
  local setup = host.clock() - started - trial -- the real training surveys the data again
  local codes = random.randn { autoencoder.facts.training * data.frames, autoencoder.architecture.free }
  local _, plan = integrators.plan(autoencoder, data, codes, settings.integrator)
  costs.integrator = time(training.stepper(plan), trial)
  local fixed = fixed_cost(autoencoder, data, trial / 4) + math.max(0, setup)
  -- However short the budget, training gets a quarter of it.
  local left = math.max(seconds / 4, MARGIN * (seconds - (host.clock() - started) - fixed))
  local share = trained and 0 or AUTOENCODER_SHARE
  return {
    autoencoder = costs.autoencoder and math.ceil(share * left / costs.autoencoder),
    integrator = math.ceil((1 - share) * left / costs.integrator),
  }
end

return budget
