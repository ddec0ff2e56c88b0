-- The autoencoder, which turns a frame into a code [z, p] and back. z is free, and ends with the packed vector as it
-- is; p is trained to be the conditions.

local coders = require "neap.world_model.coders"
local nn = require "neap.nn"
local progress = require "neap.progress"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"

local autoencoder = {}

local SUPERVISED_WEIGHT = 0.05

autoencoder.ARCHITECTURE = { "code", "filters", "supervision" }

autoencoder.OPTIONS = {
  autoencoder = { "string", type = "path", help = "a model whose autoencoder, data and split are reused" },
  code = { "count", default = 16, help = "the size of the code's free part" },
  filters = { "count", default = 16, help = "channels of the convolutions" },
  supervision = {
    choices = { "together", "apart" },
    default = "together",
    help = "whether z and p come from one encoder or from two",
  },
  autoencoder_steps = { "count", default = 5000, help = "unless minutes chooses" },
}

---@class neap.Autoencoder
---@field size integer of z
---@field free integer how much of z stands for the grid
---@field encoder neap.Layer? absent, with the other networks, if there is no grid
---@field supervised neap.Layer? p's own encoder
---@field decoder neap.Layer?
local Autoencoder = { __name = "autoencoder" }
Autoencoder.__index = Autoencoder

---@param schema neap.Schema
---@param architecture table
---@return neap.Autoencoder
function autoencoder.new(schema, architecture)
  local free, filters = schema.channels > 0 and architecture.code or 0, architecture.filters
  local self = { free = free, size = free + schema.vector }
  if free > 0 then
    local is_apart = architecture.supervision == "apart" and schema.conditions > 0
    self.encoder = coders.encoder(schema, filters, free + (is_apart and 0 or schema.conditions))
    self.decoder = coders.decoder(schema, filters, self.size + schema.conditions)
    self.supervised = is_apart and coders.encoder(schema, filters, schema.conditions) or nil
  end
  return setmetatable(self, Autoencoder)
end

function Autoencoder:__tree()
  return { encoder = self.encoder, supervised = self.supervised, decoder = self.decoder }
end

---@param frames neap.Packed
---@return neap.Tensor z
---@return neap.Tensor? p as much of it as the same encoder gives
function Autoencoder:encode(frames)
  if not self.encoder then
    return frames.vector
  end
  local code = self.encoder(frames.grid)
  return tensor.concatenate({ code:slice(2, 1, self.free), frames.vector }, 2),
    code:slice(2, self.free + 1, code:size(2))
end

---@param z neap.Tensor
---@param p neap.Tensor
---@return neap.Tensor grid
function Autoencoder:decode(z, p)
  return self.decoder(tensor.concatenate({ z, p }, 2))
end

---The z of each of a corpus's rows.
---@param corpus neap.Corpus
---@return neap.Tensor
function Autoencoder:codes(corpus)
  local codes = {}
  for i in progress.range(#corpus.sequences, "encoding") do
    for sequences, frames in corpus:blocks(corpus.sequences[i]) do
      codes[#codes + 1] = self:encode(corpus:read(sequences, frames))
    end
  end
  return tensor.concatenate(codes)
end

---@param corpus neap.Corpus
---@param o table checked options
---@return neap.TrainingPlan
function Autoencoder:plan(corpus, o)
  local function loss(_, among)
    local sequences, frames = corpus:draw(among, o.batch)
    local truth, true_p = corpus:read(sequences, frames), corpus:conditions(sequences, frames)
    local z, p = self:encode(truth)
    -- The decoder is given the true p, as it will be in a rollout.
    local total = training.relative_error(self:decode(z, true_p), truth.grid)
    if true_p:size(2) == 0 then
      return total
    end
    local p_loss = nn.mse(self.supervised and self.supervised(truth.grid) or assert(p), true_p)
    return total + p_loss * SUPERVISED_WEIGHT, { p_loss = p_loss }
  end
  local networks = { self.encoder, self.decoder, self.supervised }
  return { name = "autoencoder", steps = o.autoencoder_steps, lr = o.lr, networks = networks, loss = loss }
end

return autoencoder
