-- model=generator: a decoder that draws a frame from its number, its conditions, and a few numbers that tell how its
-- sequence began. It has no state to drift, and cannot know anything that depends on earlier actions. Past the
-- training sequences' last frame, it keeps drawing that one.
--
-- The beginning is told by the principal components of the first frame's longest waves. Those vary smoothly as eddies
-- are moved about, where the cells' own values jump.

local arrays = require "neap.data.arrays"
local axes = require "neap.world_model.axes"
local coders = require "neap.world_model.coders"
local nn = require "neap.nn"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

local kind = { ARCHITECTURE = { "code", "filters", "hidden", "start", "waves" } }

kind.OPTIONS = tree.merge(training.options { steps = 5000, batch = 8, lr = 2e-3, noise = 0, curriculum = 0 }, {
  code = { "count", default = 32, help = "the size of the code's free part" },
  filters = { "count", default = 16, help = "channels of the convolutions" },
  hidden = { "count", default = 128, help = "the width of the network that makes the code" },
  start = { "count", default = 6, help = "how many numbers describe a sequence's first frame" },
  waves = { "count", default = 10, help = "sines of the frame's number, each half again as quick as the one before" },
})

local LONGEST_WAVES = 8

-- Late frames of two sequences are out of phase, and pull the waves' pace either way. So a curriculum starts with this
-- share of the frames, and the pace that it learns there is nearly right for the next ones.
local FIRST_REACH = 0.05

-- A component that varies less than this, in the data's own scale or relative to the first, is left out.
local CONSTANT = 1e-4

---@class neap.GeneratorCore: neap.ModelCore
---@field grid integer[]
---@field last integer the age of a training sequence's last frame
---@field free integer
---@field rates neap.Tensor
---@field start { mean: neap.Tensor, components: neap.Tensor }
---@field pace neap.Layer how far each wave has run ahead by the last frame, since some flows go faster than others
---@field network neap.Layer
---@field decoder neap.Layer?
local Generator = {}
Generator.__index = Generator

function kind.new(schema, architecture)
  local width, free, rates, outline = architecture.hidden, architecture.code, {}, schema.channels
  for i = 1, architecture.waves do
    rates[i] = 2 * 1.5 ^ i
  end
  for _, size in ipairs(schema.facts.grid) do
    outline = outline * math.min(size, LONGEST_WAVES)
  end
  outline = outline + schema.vector
  local self = { grid = schema.facts.grid, last = schema.facts.frames - 1, free = free, rates = tensor.tensor(rates) }
  self.start = { mean = tensor.zeros { outline }, components = tensor.zeros { outline, architecture.start } }
  self.pace = nn.linear(schema.conditions + architecture.start, #rates, { gain = 0 })
  self.network = nn.sequential {
    nn.linear(schema.conditions + architecture.start + 1 + 2 * #rates, width),
    nn.silu(),
    nn.residual { nn.linear(width, width), nn.silu() },
    nn.linear(width, free + schema.vector),
  }
  self.decoder = schema.channels > 0 and coders.decoder(schema, architecture.filters, free + schema.vector) or nil
  return setmetatable(self, Generator)
end

function Generator:__tree()
  return { pace = self.pace, network = self.network, decoder = self.decoder, start = self.start }
end

---The amplitudes of a grid's longest waves, and then the vector.
---@param self neap.GeneratorCore
---@param frames neap.Packed
local function outline_of(self, frames)
  local waves = frames.grid
  if not waves then
    return frames.vector
  end
  for axis, size in ipairs(self.grid) do
    waves = axes.along(waves, axis, axes.cosines(size):slice(2, 1, math.min(size, LONGEST_WAVES)))
  end
  return tensor.concatenate({ waves:reshape { #waves, -1 } / math.sqrt(arrays.count(self.grid)), frames.vector }, 2)
end

local function start_of(self, outline)
  return (outline - self.start.mean):matmul(self.start.components)
end

---@param self neap.GeneratorCore
---@param age neap.Tensor [batch, 1]
---@param start neap.Tensor
---@param conditions neap.Tensor
---@return neap.Latent
local function latent_at(self, age, start, conditions)
  local time, given = age:minimum(self.last) / self.last, tensor.concatenate({ conditions, start }, 2)
  local phases = time * (self.rates + self.pace(given) * self.rates:sqrt())
  local code = self.network(tensor.concatenate({ given, time * 2 - 1, phases:sin(), phases:cos() }, 2))
  return { age = age, start = start, code = code, vector = code:slice(2, self.free + 1, code:size(2)) }
end

function Generator:encode(seen)
  -- A later frame says nothing of the kind that a first one does.
  local start = seen.previous and seen.previous.start
    or start_of(self, outline_of(self, seen)) * (seen.age < 0.5 and 1 or 0)
  return latent_at(self, tensor.zeros { #start, 1 } + seen.age, start, seen.conditions)
end

function Generator:step(latent, conditions)
  return latent_at(self, latent.age + 1, latent.start, conditions)
end

function Generator:decode(latent)
  return self.decoder(latent.code)
end

---Finds the components, each of unit variance over the training set, and gives each sequence's start.
---@param self neap.GeneratorCore
---@param corpus neap.Corpus
---@return table<integer, neap.Tensor>
local function measure(self, corpus)
  local outlines, starts, count = {}, {}, #corpus.training
  for i, sequence in ipairs(corpus.sequences) do
    outlines[i] = outline_of(self, corpus:read({ sequence }, { 1 }))
  end
  local known = tensor.concatenate(outlines):slice(1, 1, count)
  self.start.mean = known:mean(1)
  local _, spreads, directions = ((known - self.start.mean) / math.sqrt(count)):svd()
  local components = self.start.components:transpose()
  for i = 1, math.min(#components, #spreads) do
    components[i] = spreads[i] > CONSTANT * math.max(1, spreads[1]) and directions[i] / spreads[i] or 0
  end
  self.start.components = components:transpose()
  for i, sequence in ipairs(corpus.sequences) do
    starts[sequence] = start_of(self, outlines[i])
  end
  return starts
end

---@param self neap.GeneratorCore
function kind.plan(self, corpus, o)
  local starts = measure(self, corpus)
  local function loss(step, among)
    local picked, sequences, frames = {}, corpus:draw(among, o.batch)
    local reach = FIRST_REACH + (1 - FIRST_REACH) * training.growth(o.curriculum, step, o.steps)
    for i, sequence in ipairs(sequences) do
      picked[i], frames[i] = starts[sequence], math.min(math.ceil(frames[i] * reach), frames[i])
    end
    local truth, start = corpus:read(sequences, frames), tensor.concatenate(picked)
    start = among == corpus.training and start + random.randn(start:shape()) * o.noise or start
    local latent = latent_at(self, tensor.tensor(frames):unsqueeze(2) - 1, start, corpus:conditions(sequences, frames))
    local total = self.decoder and training.relative_error(self:decode(latent), truth.grid) or tensor.tensor(0)
    return truth.vector:size(2) > 0 and total + nn.l1(latent.vector, truth.vector) or total
  end
  return {
    name = "generator",
    steps = o.steps,
    lr = o.lr,
    networks = { self.pace, self.network, self.decoder },
    loss = loss,
  }
end

return kind
