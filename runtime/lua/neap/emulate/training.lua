-- Fits an emulator's networks to trajectories. It starts on single steps, and ends on windows of several, in which the
-- networks are fed their own predictions and so learn to keep their errors from adding up.

local errors = require "neap.errors"
local fused = require "neap.native.fused"
local optim = require "neap.optim"
local progress = require "neap.progress"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"

local training = {}

-- The share of the training that is on single steps.
local SINGLE = 0.5

-- A fused rollout takes trajectories in blocks of so many.
local BLOCK = 16

local LOG_EVERY = 100

---Trajectories, one after another. A row's action leads to the next row.
---@class neap.Trajectories
---@field vectors neap.Tensor [rows, n]
---@field actions neap.Tensor [rows, k]
---@field lengths integer[] the rows of each
---@field stride integer rows in a super-step

---The rows from which so many super-steps are known.
---@param data neap.Trajectories
---@param steps integer
---@return neap.Tensor
local function starts_of(data, steps)
  local rows, before = {}, 0
  for _, length in ipairs(data.lengths) do
    for row = 1, length - steps * data.stride do
      rows[#rows + 1] = before + row
    end
    before = before + length
  end
  return tensor.tensor(rows)
end

---Windows of one length.
---@param data neap.Trajectories
---@param steps integer
---@param count integer
---@return fun(): neap.Tensor, neap.Tensor draws vectors [steps + 1, count, n] and actions [steps, count, k]
local function windows(data, steps, count)
  local starts, offsets = starts_of(data, steps), {}
  for i = 0, steps do
    offsets[i + 1] = { i * data.stride }
  end
  local later = tensor.tensor(offsets)
  return function()
    local rows = (starts:take(1, random.randint({ count }, 1, #starts)) + later):reshape({ -1 }):to "int64"
    local actions = data.actions:take(1, rows:slice(1, 1, steps * count))
    return data.vectors:take(1, rows):reshape { steps + 1, count, -1 },
      actions:reshape { steps, count, actions:size(2) }
  end
end

---@param network neap.EmulatorNetwork
---@param data neap.Trajectories
---@param o table the options of neap.emulate
function training.fit(network, data, o)
  local starts, longest = starts_of(data, 1), 0
  errors.check(#starts >= 2, "neap.emulate: the trajectories are too short for a super-step of %d", data.stride)
  local rows, next_rows = starts:to "int64", (starts + data.stride):to "int64"
  local weights = 1
    / network:calibrate(data.vectors:take(1, rows), data.actions:take(1, rows), data.vectors:take(1, next_rows))
  for _, length in ipairs(data.lengths) do
    longest = math.max(longest, math.floor((length - 1) / data.stride))
  end
  local window = math.min(o.window, math.ceil(longest / 2))
  local draw_single = windows(data, 1, o.batch)
  local draw_window = windows(data, window, BLOCK * math.ceil(o.batch / window / BLOCK))

  local lr = optim.one_cycle { lr = o.lr, steps = o.steps, warmup = 0.02 }
  local optimizer = optim.soap(network.parts, { lr = lr, betas = { 0.95, 0.99 } })
  local objects = { networks = network.parts, optimizer = optimizer }
  for step in o.run and o.run:steps(o.steps, objects, { name = o.name }) or progress.range(o.steps, o.name) do
    local truth, actions = (step <= SINGLE * o.steps and draw_single or draw_window)()
    local loss = optimizer:step(function()
      network:refresh()
      local off = (fused.rollout(network.plan, truth:select(1, 1), actions) - truth:slice(1, 2, #truth)) * weights
      -- Distances, and not their squares, so that a rare violent step does not take over a batch.
      return ((off * off):mean(3) + 1e-12):sqrt():mean() / #actions
    end)
    if o.run and (step % LOG_EVERY == 0 or step == o.steps) then
      o.run:log { step = step, loss = loss }
    end
  end
  network:refresh()
end

return training
