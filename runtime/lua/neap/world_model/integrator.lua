-- Models that step an autoencoder's code by an integrator: z′ = z + T(z, p′, p′ − p), where p′ is the next conditions.
-- The kind of model gives the network T. It trains on windows of w steps, fed its own predictions ẑ, by either of
--
--   delta     (1/w) Σ |(ẑᵢ − ẑᵢ₋₁) − (zᵢ − zᵢ₋₁)|²
--   rollout   (1/w) Σ |ẑᵢ − zᵢ|²

local autoencoders = require "neap.world_model.autoencoder"
local axes = require "neap.world_model.axes"
local errors = require "neap.errors"
local fused = require "neap.native.fused"
local nn = require "neap.nn"
local options = require "neap.options"
local progress = require "neap.progress"
local random = require "neap.native.random"
local seeding = require "neap.seeding"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"
local unrolled = require "neap.nn.unrolled"

local integrator = {}

local LR = 5e-3

-- Of the time for training, when both networks need it.
local AUTOENCODER_SHARE = 0.6

-- A bounded code stays within its training range, widened at each end by this fraction.
local MARGIN = 0.1

-- The most true frames that a network with a memory is shown before a window.
local CONTEXT = 8

---@class neap.Transition
---@field defaults table<string, number> of `window`, `hidden`, `integrator_steps` and perhaps `curriculum`
---@field OPTIONS table<string, neap.Rule>?
---@field build fun(inputs: integer, outputs: integer, architecture: table): neap.Layer
---@field apply fun(network: neap.Layer, input: neap.Tensor, memory: neap.Tensor?): neap.Tensor, neap.Tensor?
---@field prepare (fun(network: neap.Layer, done: number))? before a step, with the fraction of training that is done
---@field fuse (fun(network: neap.Layer, steps: integer, batch: integer): neap.Tensor[]?, neap.Tensor?)? its weights
---and dropout's masks, while it is only linear layers and SiLU
---@field optimizer function? as in a training plan
---@field remembers boolean?
---@field is_bounded boolean?

---@class neap.CodeCore: neap.ModelCore
---@field autoencoder neap.Autoencoder
---@field transition neap.Transition
---@field network neap.Layer
---@field scales table<string, neap.Tensor>
local Core = {}
Core.__index = Core

function Core:__tree()
  return { autoencoder = self.autoencoder, integrator = { network = self.network, scales = self.scales } }
end

---@param self neap.CodeCore
---@return neap.Latent
local function latent_of(self, z, p, memory)
  return { z = z, p = p, memory = memory, vector = z:slice(2, self.autoencoder.free + 1, self.autoencoder.size) }
end

function Core:encode(seen)
  return latent_of(self, (self.autoencoder:encode(seen)), seen.conditions, seen.previous and seen.previous.memory)
end

---@param self neap.CodeCore
---@return neap.Tensor z
---@return neap.Tensor? memory
local function advance(self, z, memory, p, next_p)
  local scales = self.scales
  local input = tensor.concatenate({ (z - scales.mean) / scales.code, next_p, (next_p - p) / scales.p_change }, 2)
  local change, next_memory = self.transition.apply(self.network, input, memory)
  z = z + change * scales.change
  return self.transition.is_bounded and z:minimum(scales.high):maximum(scales.low) or z, next_memory
end

---A code, and those after each step to the next conditions: in one fused operation, where the network allows it.
---@param z neap.Tensor
---@param memory neap.Tensor?
---@param p neap.Tensor [steps + 1, batch, conditions]
---@return neap.Tensor z [steps + 1, batch, size]
function Core:unroll(z, memory, p)
  local scales, steps, codes, weights, masks = self.scales, #p - 1, { z }, nil, nil
  if self.transition.fuse then
    weights, masks = self.transition.fuse(self.network, steps, #z)
  end
  if not weights then
    for i = 1, steps do
      codes[i + 1], memory = advance(self, codes[i], memory, p[i], p[i + 1])
    end
    return tensor.stack(codes)
  end
  local next_p, plain = p:slice(1, 2, #p), tensor.ones { 2 * p:size(3) }
  local inputs = tensor.concatenate({ next_p, (next_p - p:slice(1, 1, steps)) / scales.p_change }, 3)
  local scale, shift =
    tensor.concatenate { 1 / scales.code, plain }, tensor.concatenate { -scales.mean / scales.code, plain * 0 }
  local later = fused.rollout(unrolled.plan(weights, "silu", scale, shift, scales.change), z, inputs, masks)
  return tensor.concatenate { z:unsqueeze(1), later }
end

function Core:step(latent, conditions)
  local z, memory = advance(self, latent.z, latent.memory, latent.p, conditions)
  return latent_of(self, z, conditions, memory)
end

function Core:decode(latent)
  return self.autoencoder:decode(latent.z, latent.p)
end

---@param self neap.CodeCore
---@param corpus neap.Corpus
---@param codes neap.Tensor
local function measure(self, corpus, codes)
  local scales, free, count = self.scales, self.autoencoder.free, #corpus.training
  local function changes(values)
    local size, frames = values:size(2), corpus.frames
    values = values:slice(1, 1, count * frames):reshape { count, frames, size }
    return (values:slice(2, 2, frames) - values:slice(2, 1, frames - 1)):reshape { count * (frames - 1), size }
  end
  -- The free part shares one scale, so that a direction in which the flow hardly varies stays unimportant.
  local function scale_of(values)
    local shared = free > 0 and survey.scale_of(values:slice(2, 1, free)):expand { free } or tensor.zeros { 0 }
    return tensor.concatenate { shared, survey.scale_of(values:slice(2, free + 1, values:size(2)), 1) }
  end
  codes = codes:slice(1, 1, count * corpus.frames)
  local low, high = codes:min(1), codes:max(1)
  scales.mean, scales.low, scales.high = codes:mean(1), low - (high - low) * MARGIN, high + (high - low) * MARGIN
  scales.code, scales.change = scale_of(codes - scales.mean), scale_of(changes(codes))
  scales.p_change = survey.scale_of(changes(corpus.all_conditions), 1)
end

---The true z and p at each of `steps` + 1 frames in a row, for a batch.
---@param corpus neap.Corpus
---@return neap.Tensor z [steps + 1, batch, size]
---@return neap.Tensor p [steps + 1, batch, conditions]
local function draw_windows(corpus, codes, among, batch, steps)
  local sequences, frames = {}, {}
  for i = 1, batch do
    sequences[i] = among[math.random(#among)]
    -- Every rollout starts at the first frame, which few windows would hold if all starts were equally likely.
    frames[i] = math.max(1, math.random(2 - math.min(steps, math.ceil(corpus.frames / 4)), corpus.frames - steps))
  end
  local first = corpus:rows(sequences, frames)
  for i = batch + 1, (steps + 1) * batch do
    first[i] = first[i - batch] + 1
  end
  local rows, conditions = tensor.tensor(first, "int64"), corpus.all_conditions
  return codes:take(1, rows):reshape { steps + 1, batch, codes:size(2) },
    conditions:take(1, rows):reshape { steps + 1, batch, conditions:size(2) }
end

---What a loss compares, as [batch, window, size] of about unit size: the codes after each step, or their changes.
---@param self neap.CodeCore
---@param z neap.Tensor [window + 1, batch, size]
---@param as_changes boolean
---@return neap.Tensor
local function compared(self, z, as_changes)
  local after, scales = z:slice(1, 2, #z), self.scales
  local values = as_changes and (after - z:slice(1, 1, #z - 1)) / scales.change or (after - scales.mean) / scales.code
  return values:transpose(1, 2)
end

---The loss that an option stands for: a name, or a function.
---@param loss any
---@return string|function
local function load_loss(loss)
  local known = { "delta", "rollout", "FILE.lua" }
  if type(loss) == "function" or loss == known[1] or loss == known[2] then
    return loss
  elseif not options.expect("neap.world_model", "'loss'", loss, "string"):find "%.lua$" then
    require("neap.failure").refuse("there is no loss '%s' %s", loss, errors.suggestion(loss, known))
  end
  return options.expect(loss, "what it returns", require("neap.script").load(loss), "function")
end

---@param self neap.CodeCore
---@param corpus neap.Corpus
---@param codes neap.Tensor
---@param o table
---@return neap.TrainingPlan
local function plan(self, corpus, codes, o)
  measure(self, corpus, codes)
  local chosen, steps, transition = load_loss(o.loss), o.integrator_steps, self.transition
  local distance, as_changes = type(chosen) == "function" and chosen or nn.mse, chosen == "delta"
  local function loss(step, among)
    if transition.prepare then
      transition.prepare(self.network, (step - 1) / steps)
    end
    local growth, room = training.growth(o.curriculum, step, steps), corpus.frames - 1
    local window = math.ceil(math.min(o.window, room) * growth)
    local shown = transition.remembers and math.min(math.max(0, math.random(-CONTEXT, CONTEXT)), room - window) or 0
    local lead = math.min(shown + math.floor(math.random() * (2 * growth * o.pushforward + 1)), room - window)
    local truth, p = draw_windows(corpus, codes, among, o.integrator_batch, lead + window)
    local z, memory = truth[1], nil
    for i = 1, lead do
      z, memory = advance(self, z, memory, p[i], p[i + 1])
      z, memory = i <= shown and truth[i + 1] or z:detach(), memory and memory:detach()
    end
    local is_noisy = o.noise > 0 and among == corpus.training
    z = is_noisy and z + random.randn(z:shape()) * self.scales.code * o.noise or z
    local predicted = self:unroll(z, memory, p:slice(1, lead + 1, #p))
    truth = truth:slice(1, lead + 1, #truth)
    return errors.call(distance, compared(self, predicted, as_changes), compared(self, truth, as_changes))
  end
  local found = { name = "integrator", steps = steps, lr = LR, networks = { self.network }, loss = loss }
  found.effort, found.optimizer = 1 - o.curriculum / 2, transition.optimizer
  return found
end

---@param self neap.CodeCore
local function train(self, corpus, o, run)
  if self.autoencoder.encoder and not o.autoencoder then
    seeding.restart(o.seed, "autoencoder")
    training.fit(self.autoencoder:plan(corpus, o), corpus, o, run)
  end
  if o.window >= corpus.frames then
    progress.say("the window is cut from %d steps to the %d that a sequence has", o.window, corpus.frames - 1)
  end
  seeding.restart(o.seed, "integrator")
  training.fit(plan(self, corpus, self.autoencoder:codes(corpus), o), corpus, o, run)
end

---@param self neap.CodeCore
---@param corpus neap.Corpus
local function size(self, corpus, o, seconds)
  local autoencoder, rows = self.autoencoder, #corpus.sequences * corpus.frames
  local sequences, frames = corpus:blocks(1)()
  local encoding = training.time(function()
    autoencoder:encode(corpus:read(sequences --[[@as table]], frames))
  end, seconds / 400)
  local left = math.max(seconds / 4, seconds - encoding / #frames * rows)
  local share = autoencoder.encoder and not o.autoencoder and AUTOENCODER_SHARE or 0
  local codes = random.randn { rows, autoencoder.size }
  return {
    autoencoder_steps = share > 0 and training.steps_within(autoencoder:plan(corpus, o), corpus, o, share * left)
      or nil,
    integrator_steps = training.steps_within(plan(self, corpus, codes, o), corpus, o, (1 - share) * left),
  }
end

---The kind of model whose integrator has this network.
---@param transition neap.Transition
---@return neap.ModelKind
function integrator.kind(transition)
  local defaults, own = transition.defaults, transition.OPTIONS or {}
  local aids = { batch = 8, lr = 2e-3, window = defaults.window, pushforward = 0, noise = 0 }
  aids.curriculum = defaults.curriculum or 0
  local kind = { train = train, size = size }
  kind.ARCHITECTURE = axes.extended(autoencoders.ARCHITECTURE, "hidden", unpack(tree.keys(own)))
  kind.OPTIONS = tree.merge(autoencoders.OPTIONS, training.options(aids), own, {
    loss = {
      default = "rollout",
      help = "delta, rollout, physics, or a FILE.lua that returns function(predicted, truth)",
    },
    hidden = { "count", default = defaults.hidden, help = "the width of the network that steps the code" },
    integrator_batch = { "count", default = 48, help = "windows in each of the integrator's steps" },
    integrator_steps = { "count", default = defaults.integrator_steps, help = "unless minutes chooses" },
  })
  function kind.check(o)
    load_loss(o.loss)
    errors.check(o.integrator_batch >= 2, "neap.world_model: 'integrator_batch' must be at least 2")
  end
  function kind.new(schema, architecture)
    local self = { transition = transition, autoencoder = autoencoders.new(schema, architecture) }
    self.network = transition.build(self.autoencoder.size + 2 * schema.conditions, self.autoencoder.size, architecture)
    self.network:eval()
    self.scales = { p_change = tensor.zeros { schema.conditions } }
    for _, name in ipairs { "mean", "code", "change", "low", "high" } do
      self.scales[name] = tensor.zeros { self.autoencoder.size }
    end
    return setmetatable(self, Core)
  end
  return kind
end

return integrator
