-- model=grid: a small solver with learned terms. Its state is a coarse grid whose first channels are the fields and
-- whose others are hidden. A step
--
--   carries every channel along a flow that it reads off the state,
--   adds what a convolutional network makes of the result and of maps drawn from the conditions,
--   and projects the velocity, if the data's is divergence-free.
--
-- Hidden channels learn what the fields leave out, such as smoke and small eddies. Only the past can fill them, so
-- training does not start from a frame: it keeps a pool of rollouts, takes each a window further at a time, and now
-- and then corrects it with the truth.

local arrays = require "neap.data.arrays"
local axes = require "neap.world_model.axes"
local errors = require "neap.errors"
local incompressible = require "neap.world_model.incompressible"
local nn = require "neap.nn"
local optim = require "neap.optim"
local random = require "neap.native.random"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

local kind = { ARCHITECTURE = { "coarsen", "channels", "filters", "depth", "periodic" } }

kind.OPTIONS = tree.merge(
  training.options { steps = 3000, batch = 4, lr = 6e-3, window = 12, pushforward = 24, noise = 0, curriculum = 0.5 },
  {
    coarsen = { "count", help = "cells to a latent cell, along each axis; by default enough to leave about 1,000" },
    channels = { "count", default = 16, help = "of the latent grid, with the fields' own" },
    filters = { "count", default = 32, help = "channels of the convolutions" },
    depth = { "count", default = 1, help = "residual convolutions in a step" },
    keep_energy = { "nonnegative", default = 0, help = "the weight of a loss on each frame's energy, against fading" },
    periodic = { "string", help = "the axes whose opposite sides are joined, as in x+y" },
  }
)

local SLOPE, LATENT_CELLS, MAPS, WAVES, VECTOR_WIDTH = 0.2, 1100, 4, 32, 64

-- What a network adds in one step is small, and so must be the optimizer's changes to it.
local GENTLE = 0.1

-- The rollouts in training's pool, for each one in a batch; how many start at a sequence's first frame; and the steps
-- between frames that are decoded and scored.
local POOLED, FROM_THE_START, SCORED_EVERY = 8, 0.75, 4

local VALIDATED_FRAMES = 50

-- Cubic interpolation reaches two cells, so a flow of three in a step crosses a periodic side exactly.
local CARRY_HALO = 5

---@class neap.GridCore: neap.ModelCore
---@field schema neap.Schema
---@field factor integer
---@field cells integer[] the latent grid's sizes
---@field channels integer
---@field depth integer
---@field periodic table<integer, boolean> by axis of the grid
---@field restriction neap.Tensor [folded channels, channels]
---@field prolongation neap.Tensor [channels, folded channels]: gives each cell its coarse cell's fields
---@field networks table<string, neap.Layer>
---@field measured { pace: neap.Tensor, limit: neap.Tensor, coarse: neap.Projection?, fine: neap.Projection? }
local Grid = {}
Grid.__index = Grid

---A convolution that starts by giving the velocity at cell centres, over GENTLE.
local function flow_network(schema, convolution, channels)
  local dimensions = #schema.facts.grid
  local layer = convolution(channels, dimensions, { gain = 0, bias = false })
  local taps, centre = layer.weight:reshape { -1, channels, dimensions }, (3 ^ dimensions + 1) / 2
  for c = 1, schema.has_velocity and dimensions or 0 do
    local other = schema.facts.location == "face" and centre + 3 ^ (c - 1) or centre
    taps[centre][c][c] = 0.5 / GENTLE
    taps[other][c][c] = taps[other][c][c] + 0.5 / GENTLE
  end
  layer.weight:copy(taps:reshape(layer.weight:shape()))
  return layer
end

---@param list string? as in "x+y"
---@param grid integer[]
---@param factor integer
---@return table<integer, boolean>
local function periodic_axes(list, grid, factor)
  local periodic, known = {}, { x = #grid, y = #grid - 1, z = #grid == 3 and 1 or nil }
  for name in (list and list .. "+" or ""):gmatch "(.-)%+" do
    local format = "model=grid: 'periodic' must join axes of a %dD grid by +, as in x+y, but is '%s'"
    local axis = errors.check(known[name], format, #grid, list)
    format = "model=grid: the periodic axis %s has %d cells, which is no multiple of coarsen=%d"
    errors.check(grid[axis] % factor == 0, format, name, grid[axis], factor)
    periodic[axis] = true
  end
  return periodic
end

function kind.new(schema, architecture)
  local grid, factor, filters = schema.facts.grid, architecture.coarsen or 2, architecture.filters
  errors.check(#grid > 0, "model=grid needs a field on a grid")
  errors.check(factor <= math.max(2, unpack(grid)), "model=grid: 'coarsen' is %d, more than the grid's sides", factor)
  while not architecture.coarsen and arrays.count(axes.coarsened(grid, factor)) > LATENT_CELLS do
    factor = 2 * factor
  end
  local cells, channels = axes.coarsened(grid, factor), architecture.channels
  errors.check(channels > schema.channels, "model=grid: 'channels' must be more than the fields' %d", schema.channels)
  local convolution, folded = #grid == 2 and nn.conv2d or nn.conv3d, factor ^ #grid * schema.channels
  local blocks, inputs = {}, math.max(1, schema.conditions + schema.vector)
  for i = 1, architecture.depth do
    blocks[i] = nn.residual { convolution(filters, filters), nn.leaky_relu(SLOPE) }
  end
  local networks = {
    -- With no bias, a correction of zero changes nothing.
    encoder = nn.sequential {
      convolution(folded, filters, { bias = false }),
      nn.leaky_relu(SLOPE),
      convolution(filters, channels, { gain = GENTLE, bias = false }),
    },
    flow = flow_network(schema, convolution, channels),
    waves = nn.linear(inputs, WAVES, { gain = 3 }),
    maps = nn.sequential {
      nn.linear(WAVES, arrays.count(cells) * MAPS, { gain = GENTLE }),
      nn.reshape(axes.extended(cells, MAPS)),
    },
    from_maps = convolution(MAPS, filters, { bias = false }),
    from_state = convolution(channels, filters),
    change = nn.sequential(axes.extended(blocks, convolution(filters, channels, { gain = GENTLE }))),
    decoder = nn.sequential {
      convolution(channels, filters),
      nn.leaky_relu(SLOPE),
      convolution(filters, folded, { gain = GENTLE }),
    },
    vector = schema.vector > 0 and nn.sequential {
      nn.linear(schema.vector + 2 * schema.conditions + MAPS * channels, VECTOR_WIDTH),
      nn.silu(),
      nn.residual { nn.linear(VECTOR_WIDTH, VECTOR_WIDTH), nn.silu() },
      nn.linear(VECTOR_WIDTH, schema.vector, { gain = GENTLE }),
    } or nil,
  }
  networks.waves.bias:copy(random.rand { WAVES } * (2 * math.pi))
  local measured = { pace = tensor.zeros {}, limit = tensor.zeros {} }
  if schema.facts.curl then
    measured.coarse, measured.fine = incompressible.projection(cells), incompressible.projection(grid)
  end
  local self = { schema = schema, factor = factor, cells = cells, channels = channels, depth = architecture.depth }
  self.periodic = periodic_axes(architecture.periodic, grid, factor)
  self.networks, self.measured, self.restriction = networks, measured, axes.restriction(schema, factor, channels)
  self.prolongation = axes.diagonal(channels, 0):slice(2, 1, schema.channels):unsqueeze(2)
  self.prolongation = self.prolongation:expand({ channels, factor ^ #grid, schema.channels }):reshape { channels, -1 }
  return setmetatable(self, Grid)
end

function Grid:__tree()
  return { networks = self.networks, measured = self.measured }
end

---Projects the first channels, if the data calls for it.
local function project(projection, x)
  if not projection then
    return x
  end
  local dimensions = x:rank() - 2
  local velocity = incompressible.project(projection, x:slice(-1, 1, dimensions))
  return x:size(-1) == dimensions and velocity
    or tensor.concatenate({ velocity, x:slice(-1, dimensions + 1, x:size(-1)) }, -1)
end

local function carry(self, cells)
  return axes.wrapped(self.periodic, CARRY_HALO, function(x)
    return nn.warp(x, self.networks.flow(x) * (self.measured.pace * GENTLE))
  end, cells)
end

local function folded_fields(self, cells)
  return cells:matmul(self.prolongation) + axes.wrapped(self.periodic, 2, self.networks.decoder, cells)
end

---What to add to the latent grid, where the folded fields are off by this much.
local function correction(self, miss)
  return miss:matmul(self.restriction) + axes.wrapped(self.periodic, 2, self.networks.encoder, miss)
end

function Grid:encode(seen)
  local truth, before = axes.fold(seen.grid, self.factor), seen.previous and seen.previous.cells
  local cells = before and before + correction(self, truth - folded_fields(self, before)) or correction(self, truth)
  return { cells = cells, vector = seen.vector, conditions = seen.conditions }
end

function Grid:step(latent, conditions)
  local networks, vector, limit = self.networks, latent.vector, self.measured.limit
  local given = tensor.concatenate({ conditions, vector }, 2)
  local maps = networks.maps(networks.waves(given:size(2) > 0 and given or tensor.zeros { #given, 1 }):sin())
  local carried = carry(self, latent.cells)
  local change = axes.wrapped(self.periodic, self.depth + 2, function(x, drawn)
    return networks.change((networks.from_state(x) + networks.from_maps(drawn)):leaky_relu(SLOPE))
  end, carried, maps)
  local cells = project(self.measured.coarse, (carried + change * GENTLE):minimum(limit):maximum(-limit))
  if networks.vector then
    -- The maps follow the vector, so they also say where it feels the grid.
    local weights = maps:reshape({ #maps, -1, MAPS }):transpose(2, 3)
    local felt = weights:matmul(cells:reshape { #cells, -1, self.channels }):reshape { #cells, -1 }
    local inputs = { vector, conditions, conditions - latent.conditions, felt / arrays.count(self.cells) ^ 0.75 }
    vector = vector + networks.vector(tensor.concatenate(inputs, 2)) * GENTLE
  end
  return { cells = cells, vector = vector, conditions = conditions }
end

function Grid:decode(latent)
  return project(
    self.measured.fine,
    axes.unfold(folded_fields(self, latent.cells), self.factor, self.schema.facts.grid)
  )
end

local function later(frames, steps)
  local moved = {}
  for i, frame in ipairs(frames) do
    moved[i] = frame + steps
  end
  return moved
end

---Finds the walls and the outflows, the largest value that a channel may take, and the pace: the cells that unit
---velocity moves in a frame, which is taken as whatever best explains how the frames change.
---@param self neap.GridCore
---@param corpus neap.Corpus
local function measure(self, corpus)
  local measured, curl, dimensions = self.measured, self.schema.facts.curl, #self.cells
  local sequences, frames = survey.sample(self.schema)
  local fine = corpus:read(sequences, frames).grid --[[@as neap.Tensor]]
  local before = axes.fold(fine, self.factor):matmul(self.restriction)
  local after = axes.fold(corpus:read(sequences, later(frames, 1)).grid, self.factor):matmul(self.restriction)
  measured.limit = (fine:abs():max() * 2):maximum(8)
  if curl then
    local velocity = tensor.concatenate { fine, corpus:read(sequences, later(frames, 1)).grid }:slice(-1, 1, dimensions)
    local layers, coarse_layers = incompressible.layers(velocity, curl), {}
    for axis, flags in ipairs(layers) do
      coarse_layers[axis] = {}
      for i, flag in ipairs(flags) do
        local place = math.ceil(i / self.factor)
        coarse_layers[axis][place] = math.min(flag, coarse_layers[axis][place] or 1)
      end
    end
    incompressible.fit(measured.fine, velocity, curl, layers, self.periodic)
    incompressible.fit(
      measured.coarse,
      tensor.concatenate { before, after }:slice(-1, 1, dimensions),
      curl,
      coarse_layers,
      self.periodic
    )
  end
  local best, least = 1, math.huge
  for power = -32, self.schema.has_velocity and 8 or -33 do
    measured.pace = tensor.tensor(2 ^ (power / 4))
    local miss = tensor.sum_of_squares(project(measured.coarse, carry(self, before)) - after)
    if miss < least then
      best, least = 2 ^ (power / 4), miss
    end
  end
  measured.pace = tensor.tensor(best)
end

---Steps a batch through a window. The loss is over every few frames, the last among them.
---@param self neap.GridCore
---@param corpus neap.Corpus
---@param latent neap.Latent
---@param where { sequences: integer[], frames: integer[] }
---@param window integer
---@param keep_energy number
---@return neap.Tensor loss
---@return neap.Latent
local function unroll(self, corpus, latent, where, window, keep_energy)
  local loss = tensor.tensor(0)
  for step = 1, window do
    local frames = later(where.frames, step)
    latent = self:step(latent, corpus:conditions(where.sequences, frames))
    if (window - step) % SCORED_EVERY == 0 then
      local truth = corpus:read(where.sequences, frames)
      local predicted, wanted = folded_fields(self, latent.cells), axes.fold(truth.grid, self.factor)
      loss = loss + training.relative_error(predicted, wanted)
      loss = keep_energy > 0 and loss + training.size_error(predicted, wanted) * keep_energy or loss
      loss = self.networks.vector and loss + nn.l1(latent.vector, truth.vector) or loss
    end
  end
  return loss / math.ceil(window / SCORED_EVERY), latent
end

---Takes a batch of rollouts from the pool. One that is at its sequence's end starts another, and the others are
---corrected with the truth by this chance.
---@return neap.Latent
---@return { slots: table[], sequences: integer[], frames: integer[] }
local function draw(self, corpus, pool, window, chance)
  local where, cells, vectors, corrected, kept = { slots = {}, sequences = {}, frames = {} }, {}, {}, {}, {}
  for i = 1, #pool / POOLED do
    local slot = pool[(i - 1) * POOLED + math.random(POOLED)]
    local is_fresh = not slot.frame or slot.frame + window > corpus.frames
    if is_fresh then
      local is_first = slot.frame and math.random() < FROM_THE_START
      slot.sequence = corpus.training[math.random(#corpus.training)]
      slot.frame = is_first and 1 or math.random(corpus.frames - window)
      slot.cells, slot.vector =
        tensor.zeros(axes.extended(self.cells, self.channels)), tensor.zeros { self.schema.vector }
    end
    where.slots[i], where.sequences[i], where.frames[i] = slot, slot.sequence, slot.frame
    cells[i], vectors[i] = slot.cells, slot.vector
    kept[i], corrected[i] = is_fresh and 0 or 1, (is_fresh or math.random() < chance) and 1 or 0
  end
  local function each(flags, rank)
    return axes.lying(tensor.tensor(flags), 1, rank)
  end
  local truth, before, vector = corpus:read(where.sequences, where.frames), tensor.stack(cells), tensor.stack(vectors)
  local miss = axes.fold(truth.grid, self.factor) - folded_fields(self, before):detach() * each(kept, before:rank())
  return {
    cells = before + correction(self, miss * each(corrected, before:rank())),
    vector = vector + (truth.vector - vector) * each(corrected, 2),
    conditions = corpus:conditions(where.sequences, where.frames),
  },
    where
end

---@param self neap.GridCore
function kind.plan(self, corpus, o)
  measure(self, corpus)
  local pool, networks, window = {}, {}, math.min(o.window, corpus.frames - 1)
  for i = 1, POOLED * o.batch do
    pool[i] = {}
  end
  for i, name in ipairs(tree.keys(self.networks)) do
    networks[i] = self.networks[name]
  end
  local function loss(step)
    local growth = training.growth(o.curriculum, step, o.steps)
    local length = math.ceil(window * (1 + growth) / 2)
    local latent, where = draw(self, corpus, pool, length, length / (length + growth * o.pushforward))
    latent.cells = o.noise > 0 and latent.cells + random.randn(latent.cells:shape()) * o.noise or latent.cells
    local total, last = unroll(self, corpus, latent, where, length, o.keep_energy)
    for i, slot in ipairs(where.slots) do
      -- Unlike `select`, `take` copies, and so lets go of the rest of the batch.
      slot.cells, slot.vector = last.cells:detach():take(1, { i }):select(1, 1), last.vector:detach():select(1, i)
      slot.frame = slot.frame + length
    end
    return total
  end
  local function validate()
    local total = 0
    for _, sequence in ipairs(corpus.validation) do
      local where = { sequences = { sequence }, frames = { 1 } }
      local seen = tree.merge(corpus:read({ sequence }, { 1 }), { conditions = corpus:conditions({ sequence }, { 1 }) })
      local length = math.min(VALIDATED_FRAMES, corpus.frames - 1)
      total = total + unroll(self, corpus, self:encode(seen), where, length, o.keep_energy):item()
    end
    return total / #corpus.validation
  end
  local plan =
    { name = "grid", steps = o.steps, lr = o.lr, optimizer = optim.soap, networks = networks, objects = pool }
  plan.loss, plan.validate, plan.effort = loss, validate, 1 - o.curriculum / 5
  return plan
end

return kind
