-- model=generator: a decoder that draws a frame from its conditions and its number alone. It has no state to drift,
-- and cannot know anything that depends on the first frame or on earlier actions. Past the training sequences' last
-- frame, it keeps drawing that one.

local coders = require "neap.world_model.coders"
local nn = require "neap.nn"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

---@type neap.ModelKind
local kind = { ARCHITECTURE = { "code", "filters", "hidden" } } ---@diagnostic disable-line: missing-fields

kind.OPTIONS = tree.merge(training.options { steps = 5000, batch = 8, lr = 2e-3 }, {
  code = { "count", default = 32, help = "the size of the code's free part" },
  filters = { "count", default = 16, help = "channels of the convolutions" },
  hidden = { "count", default = 128, help = "the width of the network that makes the code" },
})

-- The frame's number is also given as this many sines and cosines, each half again as quick as the one before.
local WAVES = 10

---@class neap.GeneratorCore: neap.ModelCore
---@field last integer the age of a training sequence's last frame
---@field free integer
---@field rates neap.Tensor
---@field network neap.Layer
---@field decoder neap.Layer?
local Generator = {}
Generator.__index = Generator

function kind.new(schema, architecture)
  local width, free, rates = architecture.hidden, architecture.code, {}
  for i = 1, WAVES do
    rates[i] = 1.5 ^ i
  end
  local self = { last = schema.facts.frames - 1, free = free, rates = tensor.tensor(rates) }
  self.network = nn.sequential {
    nn.linear(schema.conditions + 1 + 2 * WAVES, width),
    nn.silu(),
    nn.residual { nn.linear(width, width), nn.silu() },
    nn.linear(width, free + schema.vector),
  }
  self.decoder = schema.channels > 0 and coders.decoder(schema, architecture.filters, free + schema.vector) or nil
  return setmetatable(self, Generator)
end

function Generator:__tree()
  return { network = self.network, decoder = self.decoder }
end

---@param self neap.GeneratorCore
---@param age neap.Tensor [batch, 1]
---@param conditions neap.Tensor
---@return neap.Latent
local function latent_at(self, age, conditions)
  local time = age:minimum(self.last) * (2 / self.last) - 1
  local phases = time * self.rates
  local code = self.network(tensor.concatenate({ conditions, time, phases:sin(), phases:cos() }, 2))
  return { age = age, code = code, vector = code:slice(2, self.free + 1, code:size(2)) }
end

function Generator:encode(seen)
  return latent_at(self, tensor.zeros { #seen.conditions, 1 } + seen.age, seen.conditions)
end

function Generator:step(latent, conditions)
  return latent_at(self, latent.age + 1, conditions)
end

function Generator:decode(latent)
  return self.decoder(latent.code)
end

---@param self neap.GeneratorCore
function kind.plan(self, corpus, o)
  local function loss(_, among)
    local sequences, frames = corpus:draw(among, o.batch)
    local truth = corpus:read(sequences, frames)
    local latent = latent_at(self, tensor.tensor(frames):unsqueeze(2) - 1, corpus:conditions(sequences, frames))
    local total = self.decoder and training.relative_error(self:decode(latent), truth.grid) or tensor.tensor(0)
    return truth.vector:size(2) > 0 and total + nn.l1(latent.vector, truth.vector) or total
  end
  return { name = "generator", steps = o.steps, lr = o.lr, networks = { self.network, self.decoder }, loss = loss }
end

return kind
