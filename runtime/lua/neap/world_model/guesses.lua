-- What a model is measured beside. A guess starts on a sequence, and then gives its frames a block at a time, in order.

local models = require "neap.world_model.model"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"

local guesses = {}

---@alias neap.GuessedFrames fun(first: integer, last: integer, truth: neap.Arrays): neap.Arrays

---@class neap.Guess
---@field key string
---@field label string
---@field start fun(sequence: integer): neap.GuessedFrames

---Blocks of the frames that a function gives one by one.
---@param next_frame fun(frame: integer): neap.Arrays
---@return neap.GuessedFrames
function guesses.in_blocks(next_frame)
  return function(first, last)
    local block = {}
    for frame = first, last do
      for name, values in pairs(next_frame(frame)) do
        block[name] = block[name] or {}
        table.insert(block[name], values)
      end
    end
    for name, list in pairs(block) do
      block[name] = tensor.concatenate(list)
    end
    return block
  end
end

---@param model neap.Model
---@param data neap.Dataset
---@param context integer
---@return neap.Guess
function guesses.model(model, data, context)
  local function start(sequence)
    local advance = models.rollout(model, data, sequence, context)
    return guesses.in_blocks(function()
      return models.frames_of(model, advance())
    end)
  end
  return { key = "model", label = "the model", start = start }
end

---@param model neap.Model
---@param data neap.Dataset
---@return neap.Guess
function guesses.autoencoder(model, data)
  local schema, autoencoder = model.schema, assert(model.core.autoencoder)
  local function start(sequence)
    local conditions = schema:condition(schema:inputs(data, sequence))
    return function(first, last, truth)
      local grid = autoencoder:decode((autoencoder:encode(schema:pack(truth))), conditions:slice(1, first, last))
      local block = {}
      for _, part in ipairs(schema.parts) do
        block[part.name] = part.on_grid and schema:unpack(part, grid) or truth[part.name]
      end
      return block
    end
  end
  return { key = "autoencoder", label = "the autoencoder, given the truth", start = start }
end

---@param schema neap.Schema
---@param data neap.Dataset
---@param context integer
---@return neap.Guess
function guesses.persistence(schema, data, context)
  local function start(sequence)
    local known = schema:read(data, sequence, context, context)
    return guesses.in_blocks(function()
      return known
    end)
  end
  return { key = "persistence", label = "nothing changes", start = start }
end

---@param schema neap.Schema
---@param trained_on neap.Dataset
---@return neap.Guess
function guesses.mean(schema, trained_on)
  local held_first, held
  -- Every sequence asks for a block before any asks for the next.
  local function frames(first, last)
    held_first, held = first, first == held_first and held or survey.mean_frames(schema, trained_on, first, last)
    return held
  end
  local function start()
    return frames
  end
  return { key = "mean", label = "the training mean at that frame", start = start }
end

---The training sequence that is nearest in all that the model has been given: the last known frame, and the conditions
---so far. Each counts by its mean squared difference, in normalised units.
---@param schema neap.Schema
---@param data neap.Dataset
---@param trained_on neap.Dataset
---@param context integer
---@return neap.Guess
function guesses.nearest(schema, data, trained_on, context)
  local function conditions_of(source, sequence)
    return schema:condition(schema:inputs(source, sequence)):slice(1, 1, data.frames)
  end
  local function known_of(source, sequence)
    local packed = schema:pack(schema:read(source, sequence, context, context))
    return packed.grid and tensor.concatenate({ packed.grid:reshape { 1, -1 }, packed.vector }, 2) or packed.vector
  end
  local others = {}
  for other = 1, schema.facts.training do
    others[other] = conditions_of(trained_on, other)
  end
  local conditions = tensor.stack(others)
  local function start(sequence)
    local known, apart = known_of(data, sequence), {}
    for other = 1, #others do
      apart[other] = tensor.sum_of_squares(known_of(trained_on, other) - known) / known:size()
    end
    local at_start = tensor.tensor(apart)
    local each = ((conditions - conditions_of(data, sequence)) ^ 2):sum(3) / math.max(1, schema.conditions)
    local so_far = each:slice(2, 1, context):sum(2)
    return guesses.in_blocks(function(frame)
      so_far = so_far + each:select(2, frame)
      return schema:read(trained_on, (at_start + so_far / frame):argmin():item(), frame, frame)
    end)
  end
  return { key = "nearest", label = "the nearest training sequence", start = start }
end

return guesses
