-- What a model needs to know of its data: the split, the scales, and whether the flow is divergence-free.
-- Everything but the check for NaN comes from the training sequences alone.

local errors = require "neap.errors"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"

local survey = {}

-- Reads are at most this many numbers, so that data may be larger than memory.
local BLOCK_NUMBERS = 2 ^ 18

-- Walls and outflows leave odd cells this deep at the border.
local BORDER = 3

-- Divergence counts as none below this fraction of the size of its terms. A solver leaves about 1e-4, float16
-- rounding 1e-2, and reading samples at the wrong places 1e-1.
local DIVERGENCE_FREE = 0.02

local SAMPLED_FRAMES = 32

---@class neap.Survey
---@field path string of the dataset, absolute
---@field shape integer[] of one frame of velocity
---@field actions integer
---@field training integer how many sequences, from the first, were trained on
---@field curl "face"|"cell"|nil where the samples lie, if the velocity is divergence-free there
---@field location "face"|"cell"|nil
---@field dx number?
---@field dt number?

---@class neap.Normalisation
---@field speed neap.Tensor the root mean square of the velocity's components
---@field action_mean neap.Tensor
---@field action_deviation neap.Tensor
---@field first_frame neap.Tensor the mean of the first frames

---How many frames of this shape make one read.
---@param shape integer[]
---@return integer
function survey.block_length(shape)
  local numbers = 1
  for _, size in ipairs(shape) do
    numbers = numbers * size
  end
  return math.max(1, math.floor(BLOCK_NUMBERS / numbers))
end

---Walks a sequence's velocity in blocks: `for first, frames in survey.blocks(data, sequence) do`.
---@param data neap.Dataset
---@param sequence integer
---@return fun(): integer?, neap.Tensor
function survey.blocks(data, sequence)
  local length = survey.block_length(data:shape "velocity")
  local first = 1 - length
  return function()
    first = first + length
    if first > data.frames then
      return ---@diagnostic disable-line: missing-return-value
    end
    return first, data:read("velocity", sequence, first, math.min(first + length - 1, data.frames))
  end
end

---The mean velocity of the first `count` sequences at one frame.
---@param data neap.Dataset
---@param count integer
---@param frame integer
---@return neap.Tensor
function survey.mean_frame(data, count, frame)
  local length, total = survey.block_length(data:shape "velocity"), tensor.tensor(0)
  for first = 1, count, length do
    local sequences, frames = {}, {}
    for i = 1, math.min(length, count - first + 1) do
      sequences[i], frames[i] = first + i - 1, frame
    end
    total = total + data:gather("velocity", sequences, frames):sum(1)
  end
  return total / count
end

---The actions of a sequence, as [frame, k]. No step made the first frame, so whatever a file has for it is not
---trusted: it takes the second's.
---@param data neap.Dataset
---@param sequence integer
---@return neap.Tensor
function survey.actions(data, sequence)
  if data.actions == 0 then
    return tensor.zeros { data.frames, 0 }
  end
  local actions = data:read("actions", sequence)
  actions[1] = actions:select(1, math.min(2, data.frames))
  return actions
end

---The sum of the squares of the divergence in the interior of a frame, and that of its terms.
---@param frame neap.Tensor [(z,) y, x, dim]
---@param location "face"|"cell"
---@return number divergence
---@return number terms
local function divergence_squares(frame, location)
  local dimensions = frame:rank() - 1
  local divergence, terms = tensor.tensor(0), 0
  for component = 1, dimensions do
    local function interior(shift)
      local values = frame:select(-1, component)
      for axis = 1, dimensions do
        local size, moved = frame:size(axis), axis == dimensions + 1 - component and shift or 0
        local border = math.max(1, math.min(BORDER, math.floor(size / 4)))
        values = values:slice(axis, 1 + border + moved, size - border + moved)
      end
      return values
    end
    local term = interior(1) - interior(location == "face" and 0 or -1)
    divergence, terms = divergence + term, terms + tensor.sum_of_squares(term)
  end
  return tensor.sum_of_squares(divergence), terms
end

---Where the velocity's samples lie if it is divergence-free there, by measuring frames from all over the training set.
---@param data neap.Dataset
---@param training integer
---@param speed number
---@return "face"|"cell"|nil
local function divergence_free_location(data, training, speed)
  local shape = data:shape "velocity"
  if math.min(unpack(shape, 1, #shape - 1)) < 3 then
    return nil
  end
  local best, least = nil, DIVERGENCE_FREE ^ 2
  for _, location in ipairs(data.location and { data.location } or { "face", "cell" }) do
    local divergence, terms = 0, 0
    for i = 1, SAMPLED_FRAMES do
      local frame = math.ceil(i / SAMPLED_FRAMES * data.frames)
      local values = data:read("velocity", 1 + i % training, frame, frame)[1] / speed
      local frame_divergence, frame_terms = divergence_squares(values, location)
      divergence, terms = divergence + frame_divergence, terms + frame_terms
    end
    if divergence < least * terms then
      best, least = location, divergence / terms
    end
  end
  return best
end

---Raises unless a dataset is a flow with enough in it to train on and to hold out.
---@param data neap.Dataset
function survey.check(data)
  local shape = data:shape "velocity"
  if #shape < 3 or #shape > 4 or shape[#shape] ~= #shape - 1 then
    errors.raise("%s: 'velocity' is no 2D or 3D field: a frame has shape %s", data.path, table.concat(shape, "x"))
  end
  errors.check(data.sequences >= 2, "%s: a model needs two sequences or more, so that one can be held out", data.path)
  errors.check(data.frames >= 2, "%s: a model needs two frames or more in each sequence", data.path)
end

---Raises unless a dataset has whichever of these sizes are given.
---@param data neap.Dataset
---@param cells integer[]? along x, y and z
---@param frames integer?
function survey.check_sizes(data, cells, frames)
  local shape, sides = data:shape "velocity", {}
  for axis = 1, #shape - 1 do
    sides[axis] = shape[#shape - axis]
  end
  local has, needs = table.concat(sides, "x"), table.concat(cells or sides, "x")
  errors.check(has == needs, "%s: has cells=%s, not %s", data.path, has, needs)
  errors.check(data.frames == (frames or data.frames), "%s: has frames=%d, not %s", data.path, data.frames, frames)
end

---Raises unless a dataset has the grid and the actions that a model was made for.
---@param facts neap.Survey
---@param data neap.Dataset
function survey.check_match(facts, data)
  local has, needs = table.concat(data:shape "velocity", "x"), table.concat(facts.shape, "x")
  errors.check(has == needs, "%s: a frame of velocity has shape %s, but the model takes %s", data.path, has, needs)
  if data.actions ~= facts.actions then
    errors.raise("%s: an action has %d numbers, but the model takes %d", data.path, data.actions, facts.actions)
  end
  for _, scale in ipairs { "dx", "dt" } do
    if data[scale] and facts[scale] and math.abs(data[scale] / facts[scale] - 1) > 1e-4 then
      errors.raise("%s: %s is %g, but the model was trained at %g", data.path, scale, data[scale], facts[scale])
    end
  end
end

---Raises unless a dataset can be split as a model's was.
---@param facts neap.Survey
---@param data neap.Dataset
function survey.check_split(facts, data)
  survey.check(data)
  survey.check_match(facts, data)
  if data.sequences <= facts.training then
    local format = "%s: has %d sequences, but the model's split trains on %d and holds out the rest"
    errors.raise(format, data.path, data.sequences, facts.training)
  end
end

---Reads every frame, which finds NaN before training does, and gives the training set's root mean square.
---@param data neap.Dataset
---@param training integer
---@return number
function survey.scan(data, training)
  data:cache "velocity"
  local squares, count = 0, 0
  for sequence = 1, data.sequences do
    survey.actions(data, sequence)
    for _, frames in survey.blocks(data, sequence) do
      if sequence <= training then
        squares, count = squares + tensor.sum_of_squares(frames), count + frames:size()
      end
    end
  end
  errors.check(squares > 0, "%s: the velocity is zero throughout the training sequences", data.path)
  return math.sqrt(squares / count)
end

---Raises unless a dataset's training sequences are those that an autoencoder learnt from, without which its split and
---its normalisation mean nothing. Their root mean square serves as a fingerprint.
---@param autoencoder neap.Autoencoder
---@param data neap.Dataset
function survey.check_same(autoencoder, data)
  local facts, expected = autoencoder.facts, autoencoder.normalisation.speed:item()
  survey.check_split(facts, data)
  local found = survey.scan(data, facts.training)
  if math.abs(found / expected - 1) > 1e-6 then
    local format = "%s: not the data that the autoencoder was trained on: "
      .. "the first %d sequences have a root mean square of %.7g, not %.7g"
    errors.raise(format, data.path, facts.training, found, expected)
  end
end

---Holds out the last tenth of the sequences, and measures the rest.
---@param data neap.Dataset
---@return neap.Survey
---@return neap.Normalisation
function survey.take(data)
  survey.check(data)
  local training = data.sequences - math.max(1, math.floor(data.sequences / 10))
  local speed, actions = survey.scan(data, training), {}
  for sequence = 1, training do
    actions[sequence] = survey.actions(data, sequence)
  end
  local all = tensor.concatenate(actions)
  local mean = all:mean(1)
  local deviation = ((all - mean) ^ 2):mean(1):sqrt()
  local curl = divergence_free_location(data, training, speed)
  local facts = {
    path = system.real_path(data.path),
    shape = data:shape "velocity",
    actions = data.actions,
    training = training,
    curl = curl,
    location = data.location or curl,
    dx = data.dx,
    dt = data.dt,
  }
  return facts,
    {
      speed = tensor.tensor(speed),
      action_mean = mean,
      action_deviation = deviation + (1 - deviation:greater(0)), -- a constant action stays unscaled
      first_frame = survey.mean_frame(data, training, 1),
    }
end

return survey
