-- model=linear: proper orthogonal decomposition, and dynamic mode decomposition with control. A frame is the mean plus
-- a sum of the modes that hold the most energy, and their amplitudes a step by
--
--   a′ = a + [a, p′, 1] K
--
-- with K by least squares. The modes come from subspace iteration, which passes over the data a few times and never
-- holds more than a block of it.

local arrays = require "neap.data.arrays"
local axes = require "neap.world_model.axes"
local progress = require "neap.progress"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"

local kind = { ARCHITECTURE = { "modes" } }

kind.OPTIONS = { modes = { "count", default = 64, help = "how many modes are kept" } }

local PASSES, SPARE_MODES = 3, 16

-- Directions that are weaker than this, relative to the strongest, are left out of the least squares.
local CUTOFF = 1e-4

---@class neap.LinearCore: neap.ModelCore
---@field shape integer[] of the packed grid
---@field mean neap.Tensor [numbers]
---@field modes neap.Tensor [numbers, mode]
---@field operator neap.Tensor K
local Linear = {}
Linear.__index = Linear

function kind.new(schema, architecture)
  local shape = axes.extended(schema.facts.grid, schema.channels)
  local numbers = arrays.count(shape)
  local count = math.min(architecture.modes, numbers)
  local self = { shape = shape, mean = tensor.zeros { numbers }, modes = tensor.zeros { numbers, count } }
  self.operator = tensor.zeros { count + schema.vector + schema.conditions + 1, count + schema.vector }
  return setmetatable(self, Linear)
end

function Linear:__tree()
  return { mean = self.mean, modes = self.modes, operator = self.operator }
end

local function centred(self, grid)
  return grid:reshape { #grid, -1 } - self.mean
end

local function latent_of(self, amplitudes)
  return { amplitudes = amplitudes, vector = amplitudes:slice(2, self.modes:size(2) + 1, amplitudes:size(2)) }
end

local function regressors(amplitudes, conditions)
  return tensor.concatenate({ amplitudes, conditions, tensor.ones { #amplitudes, 1 } }, 2)
end

---The modes' amplitudes, in units of the root mean square over cells, and then the vector.
local function amplitudes_of(self, frames)
  return frames.grid
      and tensor.concatenate(
        { centred(self, frames.grid):matmul(self.modes) / math.sqrt(#self.mean), frames.vector },
        2
      )
    or frames.vector
end

function Linear:encode(seen)
  return latent_of(self, amplitudes_of(self, seen))
end

function Linear:step(latent, conditions)
  return latent_of(self, latent.amplitudes + regressors(latent.amplitudes, conditions):matmul(self.operator))
end

function Linear:decode(latent)
  local amplitudes = latent.amplitudes:slice(2, 1, self.modes:size(2)) * math.sqrt(#self.mean)
  return (self.modes:matmul(amplitudes:transpose()):transpose() + self.mean):reshape { #amplitudes, unpack(self.shape) }
end

---The sum of what a function makes of each block of the training set's grids.
local function total_over(corpus, label, fn)
  local total = 0
  for i in progress.range(#corpus.training, label) do
    for sequences, frames in corpus:blocks(corpus.training[i]) do
      total = fn(corpus:read(sequences, frames).grid) + total
    end
  end
  return total
end

---@param self neap.LinearCore
---@param corpus neap.Corpus
local function find_modes(self, corpus)
  local numbers, count = unpack(self.modes:shape())
  self.mean = total_over(corpus, "mean", function(grid)
    return grid:sum(1):reshape { -1 }
  end) / (#corpus.training * corpus.frames)
  local basis = random.randn { numbers, math.min(numbers, count + SPARE_MODES) }
  for pass = 1, PASSES do
    basis = total_over(corpus, "modes " .. pass, function(grid)
        local rows = centred(self, grid)
        return rows:matmul(basis):transpose():matmul(rows)
      end)
      :transpose()
      :svd()
  end
  self.modes = basis:slice(2, 1, count)
end

---@param self neap.LinearCore
function kind.train(self, corpus)
  if #self.mean > 0 then
    find_modes(self, corpus)
  end
  -- Least squares needs only the triangle of the rows so far, for which the scaled right vectors do as well. Unlike
  -- the normal equations, that does not square the rounding errors.
  local inputs, outputs = unpack(self.operator:shape())
  local rows = tensor.zeros { 0, inputs + outputs }
  for i in progress.range(#corpus.training, "dynamics") do
    local found, conditions, last = {}, {}, corpus.frames
    for sequences, frames in corpus:blocks(corpus.training[i]) do
      found[#found + 1] = amplitudes_of(self, corpus:read(sequences, frames))
      conditions[#conditions + 1] = corpus:conditions(sequences, frames)
    end
    local all = tensor.concatenate(found)
    local before, next_p = all:slice(1, 1, last - 1), tensor.concatenate(conditions):slice(1, 2, last)
    local fresh = tensor.concatenate({ regressors(before, next_p), all:slice(1, 2, last) - before }, 2)
    local _, values, right = tensor.concatenate({ rows, fresh }):svd()
    rows = right * values:unsqueeze(2)
  end
  local left, values, right = rows:slice(2, 1, inputs):svd()
  local least = values[1] * CUTOFF
  local inverse = (right:transpose() * (values:greater(least) / values:maximum(least))):matmul(left:transpose())
  self.operator = inverse:matmul(rows:slice(2, inputs + 1, inputs + outputs))
end

return kind
