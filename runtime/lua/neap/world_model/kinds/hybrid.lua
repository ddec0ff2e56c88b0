-- model=hybrid: the data's own solver on a coarser grid, with a network that corrects each of its steps. The network is
-- trained through the solver, on windows of its own predictions (Um et al. 2020). A second one restores the fine grid.

local axes = require "neap.world_model.axes"
local nn = require "neap.nn"
local optim = require "neap.optim"
local solvers = require "neap.world_model.solvers"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

local kind =
  { ARCHITECTURE = { "coarsen", "filters", "depth", "method", unpack(solvers.ARCHITECTURE) }, adapt = solvers.adapt }

kind.OPTIONS = tree.merge(
  training.options { steps = 1500, batch = 1, lr = 4e-3, window = 20, pushforward = 8, curriculum = 0.5 },
  solvers.OPTIONS,
  {
    coarsen = { "count", default = 4, help = "cells to a latent cell, along each axis" },
    filters = { "count", default = 32, help = "channels of the convolutions" },
    depth = { "count", default = 2, help = "residual convolutions in a step" },
    method = {
      choices = { "velocity", "vorticity", "finite_volume" },
      default = "velocity",
      help = "of the coarse solver",
    },
  }
)

-- What the network adds in one step is small, and so must be the optimizer's changes to it.
local GENTLE, SLOPE, POOLED, SCORED_EVERY = 0.1, 0.2, 8, 4

---@class neap.HybridCore: neap.ModelCore
---@field schema neap.Schema
---@field factor integer
---@field solver neap.ModelSolver
---@field restriction neap.Tensor
---@field networks table<"correction"|"decoder", neap.Layer>
local Hybrid = {}
Hybrid.__index = Hybrid

function kind.new(schema, architecture)
  local factor, filters, channels = architecture.coarsen, architecture.filters, schema.channels
  local convolution, inputs = #schema.facts.grid == 2 and nn.conv2d or nn.conv3d, channels + 1
  local layers = { convolution(inputs + schema.conditions, filters), nn.leaky_relu(SLOPE) }
  for _ = 1, architecture.depth do
    layers[#layers + 1] = nn.residual { convolution(filters, filters), nn.leaky_relu(SLOPE) }
  end
  layers[#layers + 1] = convolution(filters, channels, { gain = 0 })
  local folded = factor ^ #schema.facts.grid * channels
  return setmetatable({
    schema = schema,
    factor = factor,
    solver = solvers.new(schema, architecture, factor, { method = architecture.method, tolerance = 1e-4 }),
    restriction = axes.restriction(schema, factor, channels),
    networks = {
      correction = nn.sequential(layers),
      decoder = nn.sequential {
        convolution(inputs, filters),
        nn.leaky_relu(SLOPE),
        convolution(filters, folded, { gain = 0 }),
      },
    },
  }, Hybrid)
end

function Hybrid:__tree()
  return { networks = self.networks }
end

function Hybrid:encode(seen)
  local cells = axes.fold(seen.grid, self.factor):matmul(self.restriction)
  local covers = {}
  for i = 1, #cells do
    covers[i] = solvers.cover(self.solver:setting(seen.conditions:select(1, i), seen.vector:select(1, i)).first)
  end
  local time = tensor.zeros { #cells } + seen.age * self.schema.facts.dt
  return { cells = cells, vector = seen.vector, time = time, covers = tensor.stack(covers) }
end

function Hybrid:step(latent, conditions)
  local stepped, covers = self.solver:step(latent, conditions), latent.covers
  local shape, spread = covers:shape(), { #conditions, 1, 1, 1 }
  shape[#shape], spread[#shape] = conditions:size(2), conditions:size(2)
  local inputs = tensor.concatenate({ stepped.cells, covers, conditions:reshape(spread):expand(shape) }, -1)
  stepped.cells, stepped.covers = stepped.cells + self.networks.correction(inputs) * GENTLE, covers
  return stepped
end

function Hybrid:decode(latent)
  local detail = self.networks.decoder(tensor.concatenate({ latent.cells, latent.covers }, -1))
  local smooth = nn.upsample(self.factor, { mode = "linear" })(latent.cells)
  return smooth + axes.unfold(detail, self.factor, self.schema.facts.grid)
end

---@param self neap.HybridCore
---@param corpus neap.Corpus
---@param sequence integer
---@param frame integer
---@return neap.Latent
local function start(self, corpus, sequence, frame)
  local about = { conditions = corpus:conditions({ sequence }, { frame }), age = frame - 1 }
  return self:encode(tree.merge(corpus:read({ sequence }, { frame }), about))
end

---@param self neap.HybridCore
---@param corpus neap.Corpus
---@param rollout { latent: neap.Latent, sequence: integer, frame: integer } which it takes further
---@param window integer
---@return neap.Tensor loss
local function unroll(self, corpus, rollout, window)
  local loss, latent, sequences = tensor.tensor(0), rollout.latent, { rollout.sequence }
  for step = 1, window do
    local frames = { rollout.frame + step }
    latent = self:step(latent, corpus:conditions(sequences, frames))
    if (window - step) % SCORED_EVERY == 0 then
      local truth = corpus:read(sequences, frames).grid --[[@as neap.Tensor]]
      local coarse = axes.fold(truth, self.factor):matmul(self.restriction)
      loss = loss + training.relative_error(latent.cells, coarse) + training.relative_error(self:decode(latent), truth)
    end
  end
  rollout.latent, rollout.frame = tree.map(latent, latent.cells.detach), rollout.frame + window
  return loss / (2 * math.ceil(window / SCORED_EVERY))
end

---@param self neap.HybridCore
function kind.plan(self, corpus, o)
  local pool, longest = {}, math.min(o.window, corpus.frames - 1)
  local function loss(step, sequences)
    local growth, total = training.growth(o.curriculum, step, o.steps), tensor.tensor(0)
    local window = math.ceil(longest * (1 + 2 * growth) / 3)
    for _ = 1, o.batch do
      local slot = sequences == corpus.training and math.random(POOLED)
      local rollout = pool[slot]
      local goes_on = math.random() * (window + growth * o.pushforward) > window
      if not (goes_on and rollout and rollout.frame + window <= corpus.frames) then
        -- Every rollout that is scored starts at the first frame, so some of these do too.
        local frame = math.random() < 0.2 and 1 or math.random(corpus.frames - window)
        rollout = { sequence = sequences[math.random(#sequences)], frame = frame }
        rollout.latent = start(self, corpus, rollout.sequence, frame)
      end
      pool[slot or 0] = slot and rollout or nil
      total = total + unroll(self, corpus, rollout, window) / o.batch
    end
    return total
  end
  return {
    name = "hybrid",
    steps = o.steps,
    lr = o.lr,
    networks = { self.networks.correction, self.networks.decoder },
    optimizer = optim.soap,
    loss = loss,
    objects = pool,
    effort = 1 - o.curriculum / 3,
  }
end

return kind
