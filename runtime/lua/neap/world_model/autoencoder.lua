-- The convolutional autoencoder, which turns a frame of velocity into a code [z, p] and back. z is free; p is trained
-- to be the action.
--
--   encoder   per level: x ⊕ conv(x), then a convolution of stride 2; last, a linear map to the code
--   decoder   a linear map to the coarsest grid; per level: x + conv(x), then linear upsampling; last, a curl
--
-- Its loss is each frame's relative L2 error, so that the slow first frames, from which every rollout starts, count
-- as much as the fast later ones.

local nn = require "neap.nn"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"

local autoencoder = {}

local SLOPE, RECTIFIED_GAIN = 0.2, math.sqrt(2)

-- Errors are relative to a frame's mean square plus this fraction of the data's, which keeps still frames finite.
local STILL = 0.03

local SUPERVISED_WEIGHT = 0.05

---Turns frames of velocity into codes, and back.
---@class neap.Autoencoder
---@field facts neap.Survey
---@field architecture { free: integer, filters: integer }
---@field normalisation neap.Normalisation
---@field encoder neap.Layer
---@field decoder neap.Layer
local Autoencoder = { __name = "autoencoder" }
Autoencoder.__index = Autoencoder

---Each level's grid, from the frame's down to one whose longest side is under 16.
---@param shape integer[]
---@return integer[][]
local function level_grids(shape)
  local grids = { { unpack(shape, 1, #shape - 1) } }
  local levels = math.max(2, math.floor(math.log(math.max(unpack(grids[1])), 2) + 1e-9) - 2)
  for level = 2, levels do
    grids[level] = {}
    for axis, size in ipairs(grids[level - 1]) do
      grids[level][axis] = math.ceil(size / 2)
    end
  end
  return grids
end

local function product(list)
  return #list == 0 and 1 or list[1] * product { unpack(list, 2) }
end

local function append(list, ...)
  for _, item in ipairs { ... } do
    list[#list + 1] = item
  end
  return list
end

---A layer that drops the cells by which doubling overshoots a grid with odd sides.
local function crop(grid)
  return function(x)
    for axis, size in ipairs(grid) do
      x = x:slice(axis + 1, 1, size)
    end
    return x
  end
end

---@class neap.Blueprint
---@field grids integer[][] of each level, the finest first
---@field widths integer[] channels at each level
---@field code integer
---@field convolution fun(inputs: integer, outputs: integer, settings: table): neap.Layer

---@param plan neap.Blueprint
local function rectified(plan, inputs, outputs, stride)
  return plan.convolution(inputs, outputs, { stride = stride, gain = RECTIFIED_GAIN }), nn.leaky_relu(SLOPE)
end

---@param plan neap.Blueprint
---@return neap.Layer
local function build_encoder(plan)
  local layers, channels = {}, #plan.grids[1]
  for level = 2, #plan.grids do
    local width = plan.widths[level]
    append(layers, rectified(plan, channels, width, 2))
    append(layers, nn.concatenate { rectified(plan, width, width) })
    channels = 2 * width
  end
  local features = product(plan.grids[#plan.grids]) * channels
  return nn.sequential(append(layers, nn.flatten(), nn.linear(features, plan.code, { gain = 0.5 })))
end

---@param plan neap.Blueprint
---@param curl "face"|"cell"|nil
---@return neap.Layer
local function build_decoder(plan, curl)
  local grids, widths, dimensions = plan.grids, plan.widths, #plan.grids[1]
  local coarsest = append({ unpack(grids[#grids]) }, widths[#grids])
  local layers = { nn.linear(plan.code, product(coarsest)), nn.reshape(coarsest) }
  for level = #grids, 2, -1 do
    append(layers, nn.residual { rectified(plan, widths[level], widths[level]) })
    if widths[level] ~= widths[level - 1] then
      append(layers, rectified(plan, widths[level], widths[level - 1]))
    end
    append(layers, nn.upsample(2, { mode = "linear" }), crop(grids[level - 1]))
  end
  local outputs = curl and dimensions == 2 and 1 or dimensions
  append(layers, plan.convolution(widths[1], outputs, { gain = 0.05, bias = not curl }))
  if curl then
    -- A stream function is a speed times a length, which is taken as the size of a large eddy.
    local length = math.max(unpack(grids[1])) / 8
    append(layers, function(x)
      return x * length
    end, nn.curl { location = curl })
  end
  return nn.sequential(layers)
end

---An untrained autoencoder.
---@param facts neap.Survey
---@param architecture { free: integer, filters: integer }
---@param normalisation neap.Normalisation? zeros, if absent, for a file to fill
---@return neap.Autoencoder
function autoencoder.new(facts, architecture, normalisation)
  local self = { facts = facts, architecture = architecture }
  self.normalisation = normalisation
    or {
      speed = tensor.zeros {},
      action_mean = tensor.zeros { facts.actions },
      action_deviation = tensor.zeros { facts.actions },
      first_frame = tensor.zeros(facts.shape),
    }
  local plan = { grids = level_grids(facts.shape), widths = {}, code = architecture.free + facts.actions }
  plan.convolution = #facts.shape == 3 and nn.conv2d or nn.conv3d
  for level = 1, #plan.grids do
    plan.widths[level] = architecture.filters * (level > 2 and 2 or 1) -- coarse levels are cheap, so they are wider
  end
  self.encoder, self.decoder = build_encoder(plan), build_decoder(plan, facts.curl)
  return setmetatable(self, Autoencoder)
end

function Autoencoder:__tree()
  return { encoder = self.encoder, decoder = self.decoder, normalisation = self.normalisation }
end

---The code of each frame.
---@param velocity neap.Tensor [batch, (z,) y, x, dim]
---@return neap.Tensor z [batch, free]
---@return neap.Tensor p [batch, k]: the encoder's estimate of `supervised(action)`
function Autoencoder:encode(velocity)
  local code, free = self.encoder(velocity / self.normalisation.speed), self.architecture.free
  return code:slice(2, 1, free), code:slice(2, free + 1, code:size(2))
end

---The velocity of each code.
---@param z neap.Tensor
---@param p neap.Tensor
---@return neap.Tensor
function Autoencoder:decode(z, p)
  return self.decoder(tensor.concatenate({ z, p }, 2)) * self.normalisation.speed
end

---The supervised part of the code that stands for each action.
---@param actions neap.Tensor [..., k]
---@return neap.Tensor
function Autoencoder:supervised(actions)
  return (actions - self.normalisation.action_mean) / self.normalisation.action_deviation
end

---The true p of every training frame, as [sequence × frame, k].
---@param self neap.Autoencoder
---@param data neap.Dataset
---@return neap.Tensor
function autoencoder.training_actions(self, data)
  local actions = {}
  for sequence = 1, self.facts.training do
    actions[sequence] = survey.actions(data, sequence)
  end
  return self:supervised(tensor.concatenate(actions))
end

autoencoder.OPTIONS = {
  code = { "count", default = 16 },
  filters = { "count", default = 16 },
  steps = { "count", default = 5000 },
  batch = { "count", default = 8 },
  lr = { "positive", default = 2e-3 },
  seed = { "integer", default = 0 },
}

---@class neap.AutoencoderOptions
---@field code integer? the size of z
---@field filters integer? channels at the finest levels
---@field steps integer?
---@field batch integer?
---@field lr number?
---@field seed integer?

---@param predicted neap.Tensor
---@param truth neap.Tensor both in units of the data's speed
---@return neap.Tensor
local function relative_error(predicted, truth)
  local function mean_square(x)
    return (x ^ 2):reshape({ x:size(1), -1 }):mean(2)
  end
  return ((mean_square(predicted - truth) + 1e-8) / (mean_square(truth) + STILL)):sqrt():mean()
end

---A new autoencoder for a dataset, and the plan that trains it.
---@param data neap.Dataset
---@param o table checked options
---@return neap.Autoencoder
---@return neap.TrainingPlan
function autoencoder.plan(data, o)
  local facts, normalisation = survey.take(data)
  training.seed(o.seed, "autoencoder")
  local self = autoencoder.new(facts, { free = o.code, filters = o.filters }, normalisation)
  local supervised, speed = autoencoder.training_actions(self, data), normalisation.speed
  local function loss()
    local sequences, frames, rows = {}, {}, {}
    for i = 1, o.batch do
      sequences[i], frames[i] = math.random(facts.training), math.random(data.frames)
      rows[i] = (sequences[i] - 1) * data.frames + frames[i]
    end
    local velocity, true_p = data:gather("velocity", sequences, frames), supervised:take(1, rows)
    local z, p = self:encode(velocity)
    -- The decoder is given the true p, as it will be in a rollout.
    local total = relative_error(self:decode(z, true_p) / speed, velocity / speed)
    return facts.actions > 0 and total + nn.mse(p, true_p) * SUPERVISED_WEIGHT or total
  end
  return self,
    { name = "autoencoder", steps = o.steps, lr = o.lr, networks = { self.encoder, self.decoder }, loss = loss }
end

return autoencoder
