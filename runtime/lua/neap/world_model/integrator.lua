-- The integrator, which steps the code: z′ = z + T(z, p, p′ − p), where p′ is the next action. T is three linear layers
-- with batch norm and dropout between them.
--
-- It trains on windows of w steps, fed its own predictions ẑ, by either of
--
--   delta     (1/w) Σ |(ẑᵢ − ẑᵢ₋₁) − (zᵢ − zᵢ₋₁)|²
--   rollout   (1/w) Σ |ẑᵢ − zᵢ|²

local autoencoders = require "neap.world_model.autoencoder"
local errors = require "neap.errors"
local nn = require "neap.nn"
local progress = require "neap.progress"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"

local integrator = {}

-- Batch norm sees each step of a window as a batch, and so takes out the drift that the batch's members share: the
-- network would never learn it. So its statistics are gathered over this fraction of the steps, and then held.
local GATHERING = 0.05

---Predicts an autoencoder's next code.
---@class neap.Integrator
---@field architecture { hidden: integer }
---@field scales { mean: neap.Tensor, code: neap.Tensor, change: neap.Tensor, action_change: neap.Tensor }
---@field network neap.Layer
local Integrator = { __name = "integrator" }
Integrator.__index = Integrator

---An untrained integrator, with scales of zero.
---@param autoencoder neap.Autoencoder
---@param architecture { hidden: integer }
---@param dropout number?
---@return neap.Integrator
function integrator.new(autoencoder, architecture, dropout)
  local free, actions = autoencoder.architecture.free, autoencoder.facts.actions
  local function hidden(inputs, outputs)
    local linear = nn.linear(inputs, outputs, { bias = false })
    return nn.sequential { linear, nn.batch_norm(outputs), nn.silu(), nn.dropout(dropout or 0) }
  end
  local first, second = architecture.hidden, math.ceil(architecture.hidden / 2)
  local network =
    nn.sequential { hidden(free + 2 * actions, first), hidden(first, second), nn.linear(second, free, { gain = 0.1 }) }
  local scales = { mean = tensor.zeros { free }, code = tensor.zeros {}, change = tensor.zeros {} }
  scales.action_change = tensor.zeros { actions }
  return setmetatable({ architecture = architecture, scales = scales, network = network:eval() }, Integrator)
end

function Integrator:__tree()
  return { network = self.network, scales = self.scales }
end

---The next z.
---@param z neap.Tensor [batch, free]
---@param p neap.Tensor [batch, k]
---@param next_p neap.Tensor [batch, k]
---@return neap.Tensor
function Integrator:step(z, p, next_p)
  local scales = self.scales
  local input = tensor.concatenate({ (z - scales.mean) / scales.code, next_p, (next_p - p) / scales.action_change }, 2)
  return z + self.network(input) * scales.change
end

---The z of every training frame, as [sequence × frame, free].
---@param autoencoder neap.Autoencoder
---@param data neap.Dataset
---@return neap.Tensor
function integrator.training_codes(autoencoder, data)
  local codes = {}
  for sequence in progress.range(autoencoder.facts.training, "encoding") do
    for _, frames in survey.blocks(data, sequence) do
      codes[#codes + 1] = autoencoder:encode(frames)
    end
  end
  return tensor.concatenate(codes)
end

---The root mean square along the first axis or of everything, and 1 where that is 0.
local function scale_of(values, axis)
  local scale = (values ^ 2):mean(axis):sqrt()
  return scale + (1 - scale:greater(0))
end

local function changes(values, sequences)
  local size, frames = values:size(2), values:size(1) / sequences
  values = values:reshape { sequences, frames, size }
  return (values:slice(2, 2, frames) - values:slice(2, 1, frames - 1)):reshape { sequences * (frames - 1), size }
end

integrator.OPTIONS = {
  loss = { default = "rollout" },
  window = { "count", default = 30 },
  hidden = { "count", default = 256 },
  dropout = { "fraction", default = 0.02 },
  steps = { "count", default = 1200 },
  batch = { "count", default = 48 },
  lr = { "positive", default = 5e-3 },
  seed = { "integer", default = 0 },
}

---@class neap.IntegratorOptions
---@field loss "delta"|"rollout"|(fun(predicted: neap.Tensor, truth: neap.Tensor): neap.Tensor)|nil
---@field window integer?
---@field hidden integer? the first hidden layer's width; the second has half
---@field dropout number?
---@field steps integer?
---@field batch integer?
---@field lr number?
---@field seed integer?

---The true z and p at each step of a batch of windows.
---@param codes neap.Tensor
---@param supervised neap.Tensor
---@param sizes { sequences: integer, frames: integer, window: integer, batch: integer }
---@return neap.Tensor z [window + 1, batch, free]
---@return neap.Tensor p [window + 1, batch, k]
local function draw_windows(codes, supervised, sizes)
  local rows, length, batch = {}, sizes.window + 1, sizes.batch
  for i = 1, batch do
    -- Every rollout starts at the first frame, which few windows would hold if all starts were equally likely.
    local start = math.max(1, math.random(2 - sizes.window, sizes.frames - sizes.window))
    rows[i] = (math.random(sizes.sequences) - 1) * sizes.frames + start
  end
  for i = batch + 1, length * batch do
    rows[i] = rows[i - batch] + 1
  end
  local indices = tensor.tensor(rows, "int64")
  return codes:take(1, indices):reshape { length, batch, codes:size(2) },
    supervised:take(1, indices):reshape { length, batch, supervised:size(2) }
end

---What a loss compares, as [batch, window, free] of about unit size: the codes after each step, or their changes.
---@param self neap.Integrator
---@param z neap.Tensor [window + 1, batch, free]
---@param as_changes boolean
---@return neap.Tensor
local function compared(self, z, as_changes)
  local after, scales = z:slice(1, 2, #z), self.scales
  local values = as_changes and (after - z:slice(1, 1, #z - 1)) / scales.change or (after - scales.mean) / scales.code
  return values:transpose(1, 2)
end

---A new integrator for these codes, and the plan that trains it.
---@param autoencoder neap.Autoencoder
---@param data neap.Dataset
---@param codes neap.Tensor
---@param o table checked options
---@return neap.Integrator
---@return neap.TrainingPlan
function integrator.plan(autoencoder, data, codes, o)
  training.seed(o.seed, "integrator")
  local self = integrator.new(autoencoder, { hidden = o.hidden }, o.dropout)
  local sequences, scales = autoencoder.facts.training, self.scales
  local supervised = autoencoders.training_actions(autoencoder, data)
  scales.mean = codes:mean(1)
  scales.code, scales.change = scale_of(codes - scales.mean), scale_of(changes(codes, sequences))
  scales.action_change = scale_of(changes(supervised, sequences), 1)

  local sizes =
    { sequences = sequences, frames = data.frames, window = math.min(o.window, data.frames - 1), batch = o.batch }
  local measure, as_changes = type(o.loss) == "function" and o.loss or nn.mse, o.loss == "delta"
  local function loss(step)
    if step > math.ceil(GATHERING * o.steps) then
      self.network[1][2]:eval()
      self.network[2][2]:eval()
    end
    local truth, p = draw_windows(codes, supervised, sizes)
    local predicted = { truth[1] }
    for i = 1, sizes.window do
      predicted[i + 1] = self:step(predicted[i], p[i], p[i + 1])
    end
    return errors.call(measure, compared(self, tensor.stack(predicted), as_changes), compared(self, truth, as_changes))
  end
  return self, { name = "integrator", steps = o.steps, lr = o.lr, networks = { self.network }, loss = loss }
end

return integrator
