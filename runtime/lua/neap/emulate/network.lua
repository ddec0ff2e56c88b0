-- An emulator's networks, and the three transforms around them. modules/fused/rollout.h has the formula of a step.

local errors = require "neap.errors"
local frames = require "neap.emulate.frame"
local fused = require "neap.native.fused"
local layouts = require "neap.dynamics.layout"
local nn = require "neap.nn"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local network = {}

local MAX_PARTS, MAX_HIDDEN_LAYERS, MAX_WIDTH = 16, 7, 4096

-- A feature is in range until it is this fraction of its training range beyond it.
local MARGIN = 0.1

-- A spread under this fraction of a number's size is mostly rounding.
local RESOLUTION = 1e-5

local PART = { states = { "table", required = true }, sees = { "table", default = {} }, actions = { "table" } }

---@class neap.PartOptions
---@field states neap.Selection[] what it predicts; where parts share a number, their mean is taken
---@field sees neap.Selection[]? what else it reads
---@field actions integer[]? which it reads; all, if absent

---All that a file needs beside the tensors.
---@class neap.EmulatorDesign
---@field entries neap.VectorEntry[]
---@field dt number
---@field actions integer
---@field forces integer
---@field hidden integer[]
---@field modes (integer|false)?
---@field change boolean
---@field normalize boolean
---@field frame (neap.FrameOptions|false)?
---@field parts (neap.PartOptions[]|false)?

---@class neap.EmulatorNetwork
---@field design neap.EmulatorDesign
---@field layout neap.VectorLayout
---@field frame neap.Frame
---@field parts { layers: neap.Tensor[], shortcut: neap.Tensor? }[] a layer's last row is its bias
---@field sources integer[]
---@field targets integer[]
---@field plan neap.FusedPlan
local Network = {}
Network.__index = Network

---Indices as C counts them, or nil if there are none.
local function from_zero(list, offset)
  return list[1] and (tensor.tensor(list) - (offset or 1)):to "int64"
end

local function layer(inputs, outputs, gain)
  return tensor.concatenate { nn.linear(inputs, outputs, { gain = gain }).weight, tensor.zeros { 1, outputs } }
end

---@param who string
---@param self neap.EmulatorNetwork
---@param seen integer[]
---@param predicted integer[]
local function add_part(who, self, seen, predicted)
  local design, first, is_seen = self.design, #self.sources, {}
  for _, index in ipairs(seen) do
    self.sources[#self.sources + 1] = not (self.frame.hidden[index] or is_seen[index]) and index or nil
    is_seen[index] = true
  end
  for i, angle in ipairs(self.frame.angles) do
    for k = 1, is_seen[angle] and 2 or 0 do
      self.sources[#self.sources + 1] = self.layout.size + design.actions + 2 * (i - 1) + k
    end
  end
  for _, index in ipairs(predicted) do
    self.targets[#self.targets + 1] = index
  end
  local features, layers = #self.sources - first, {}
  errors.check(features > 0 and #predicted > 0, "%s: a network has nothing to read, or nothing to predict", who)
  local modes = design.modes or nil
  layers[1] = modes and layer(features, modes, 0.7)
  local width, outputs = modes or features, modes or #predicted
  for _, hidden in ipairs(design.hidden) do
    errors.check(
      options.expect(who, "a hidden width", hidden, "count") <= MAX_WIDTH,
      "%s: a layer has at most %d units",
      who,
      MAX_WIDTH
    )
    layers[#layers + 1], width = layer(width, hidden, 0.7), hidden
  end
  layers[#layers + 1] = layer(width, outputs, 0.1)
  layers[#layers + 1] = modes and layer(modes, #predicted, 0.7)
  local shortcut = design.hidden[1] and tensor.zeros { modes or features, outputs } or nil
  self.parts[#self.parts + 1] = { layers = layers, shortcut = shortcut }
end

---@param who string
---@param self neap.EmulatorNetwork
local function add_parts(who, self)
  local design, size = self.design, self.layout.size
  if not design.parts then
    return add_part(who, self, tree.range(1, size + design.actions), tree.range(1, size))
  end
  errors.check(
    #options.expect(who, "'parts'", design.parts, "table") <= MAX_PARTS,
    "%s: there are at most %d parts",
    who,
    MAX_PARTS
  )
  for i, given in ipairs(design.parts) do
    local where = ("%s: part %d"):format(who, i)
    local part = options.read(where, given, PART)
    local predicted, seen = self.layout:indices(where, part.states), self.layout:indices(where, part.states)
    for _, index in ipairs(self.layout:indices(where, part.sees)) do
      seen[#seen + 1] = index
    end
    for _, action in ipairs(part.actions or tree.range(1, design.actions)) do
      errors.check(
        options.expect(where, "an action", action, "count") <= design.actions,
        "%s: there is no action %d",
        where,
        action
      )
      seen[#seen + 1] = size + action
    end
    add_part(where, self, seen, predicted)
  end
end

---Untrained networks, which scale nothing yet.
---@param who string
---@param design neap.EmulatorDesign
---@return neap.EmulatorNetwork
function network.new(who, design)
  local layout, fits = layouts.new(who, design.entries), design.forces >= 0 and design.forces <= design.actions
  errors.check(fits and design.actions <= MAX_WIDTH, "%s: a step takes from 0 to %d actions", who, MAX_WIDTH)
  local inputs = layout.size + design.actions
  local frame = frames.read(who, design.frame, layout, tree.range(inputs - design.forces + 1, inputs))
  local self =
    setmetatable({ design = design, layout = layout, frame = frame, parts = {}, sources = {}, targets = {} }, Network)
  errors.check(#design.hidden <= MAX_HIDDEN_LAYERS, "%s: there are at most %d hidden layers", who, MAX_HIDDEN_LAYERS)
  local modes = design.modes and options.expect(who, "'modes'", design.modes, "count") or 1
  errors.check(modes <= MAX_WIDTH, "%s: there are at most %d modes", who, MAX_WIDTH)
  add_parts(who, self)
  local is_predicted = {}
  for _, target in ipairs(self.targets) do
    is_predicted[target] = true
  end
  for index = 1, layout.size do
    errors.check(is_predicted[index], "%s: no part predicts '%s'", who, layout:describe(index))
  end
  self.plan = {
    sources = from_zero(self.sources),
    targets = from_zero(self.targets),
    angles = from_zero(frame.angles),
    centred = from_zero(frame.centred),
    heading = from_zero(frame.heading),
    pairs = from_zero(frame.pairs, tensor.tensor { 1, 1, 0 }),
    reading = tensor.zeros { 4, layout.size + design.actions + 2 * #frame.angles },
    writing = tensor.zeros { 3, layout.size },
    depth = #design.hidden + (design.modes and 3 or 1),
    is_reduced = design.modes and true,
    activation = "smoothstep",
    weights = {},
  }
  return self
end

function Network:__tree()
  return { parts = self.parts, reading = self.plan.reading, writing = self.plan.writing }
end

---The mean and the spread of each column. The spread is never 0, nor lost in the rounding of `sizes`.
local function moments(values, sizes)
  local mean = values:mean(1)
  return mean, ((values - mean) ^ 2):mean(1):sqrt():maximum((sizes ^ 2):mean(1):sqrt() * RESOLUTION + 1e-12)
end

---Sets the scales and the training range from examples of a step.
---@param before neap.Tensor [count, n]
---@param actions neap.Tensor [count, k]
---@param after neap.Tensor [count, n]
---@return neap.Tensor scales [n]: how much each number of the state changes in a step, whatever the heading
function Network:calibrate(before, actions, after)
  local values, changes = fused.localise(self.plan, before, actions:unsqueeze(1), after)
  local size, normalizes = self.layout.size, self.design.normalize

  local mean, spread = moments(values, values)
  local low, high = values:min(1), values:max(1)
  local scale = normalizes and 1 / tensor.where(high:greater(low), spread, 1) or spread * 0 + 1
  local margin = (high - low + spread) * MARGIN
  self.plan.reading = tensor.stack { scale, normalizes and -mean * scale or mean * 0, low - margin, high + margin }

  -- The frame's own angle has no value in it, only a change.
  local drop = tensor.ones { size } * (self.design.change and 0 or 1)
  if #self.frame.heading == 1 then
    drop[self.frame.heading[1]] = 0
  end
  mean, spread = moments(changes + values:slice(2, 1, size) * drop, before)
  self.plan.writing = tensor.stack { normalizes and spread or spread * 0 + 1, normalizes and mean or mean * 0, drop }

  local scales = select(2, moments(changes, before))
  for _, pair in ipairs(self.frame.pairs) do
    if pair[1] <= size then
      local shared = math.sqrt((scales[pair[1]] ^ 2 + scales[pair[2]] ^ 2) / 2)
      scales[pair[1]], scales[pair[2]] = shared, shared
    end
  end
  return normalizes and scales or tensor.ones { size }
end

---Hands the plan the weights as they are now, or as a gradient is watching them.
function Network:refresh()
  local weights = {}
  for _, part in ipairs(self.parts) do
    for _, matrix in ipairs(part.layers) do
      weights[#weights + 1], weights[#weights + 2] = matrix:slice(1, 1, #matrix - 1), matrix:select(1, #matrix)
    end
    weights[#weights + 1] = part.shortcut or false
  end
  self.plan.weights = weights
end

---What a feature was made from, as in "velocity[2]".
---@param source integer
---@return string
function Network:describe(source)
  return self.layout:describe(
    self.frame.angles[math.ceil((source - self.layout.size - self.design.actions) / 2)] or source
  )
end

return network
