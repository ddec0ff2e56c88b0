-- The solver as a guess: the scene that made a dataset, on the finest grid where a step costs no more than the model's.

local axes = require "neap.world_model.axes"
local errors = require "neap.errors"
local field = require "neap.field"
local guesses = require "neap.world_model.guesses"
local models = require "neap.world_model.model"
local origin = require "neap.world_model.origin"
local params = require "neap.params"
local script = require "neap.script"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

local rival = {}

local FACTORS, FEWEST_CELLS, TIMED_SECONDS = { 1, 2, 4, 8, 16 }, 4, 0.2

---The mean seconds that a rollout's frames take, with their fields read.
---@param start fun(): fun(frame: integer): any
---@param first integer
---@param last integer
---@return number
function rival.seconds_per_step(start, first, last)
  local next_frame, frame = start(), first
  return training.time(function()
    if frame > last then
      next_frame, frame = start(), first
    end
    next_frame(frame)
    frame = frame + 1
  end, TIMED_SECONDS)
end

---A dataset's own script is never run: only a bundled scene with the same text, or one that the user names.
---@param data neap.Dataset
---@param named string|neap.Scene|nil
---@return neap.Scene?
local function scene_of(data, named)
  named = named or origin.bundled_scene(data)
  if not named then
    return nil
  end
  local scene = type(named) == "string" and script.load(named) or named
  errors.check(script.kind(scene) == "scene", "%s is no scene", errors.describe(named))
  errors.check(data.attributes.params, "%s: does not say what its scene's parameters were", data.path)
  return scene --[[@as neap.Scene]]
end

---The parameters that a sequence was made with.
local function params_of(scene, data, sequence)
  local given = origin.params(scene, data.attributes.params, data.path)
  for name, values in pairs(data:params()) do
    local value, param = values:totable()[sequence], scene.params[name]
    if param and (param.type == "string" or param.type == "path") then
      value = given[name][value + 1]
    elseif param and param.type == "boolean" then
      value = value ~= 0
    end
    given[name] = value
  end
  return given
end

---Linear interpolation from a coarse axis to a fine one, [coarse, fine].
local function interpolation(size, factor, is_on_faces)
  local places = is_on_faces and axes.range(size * factor) / factor or (axes.range(size * factor) + 0.5) / factor - 0.5
  return (1 - (places:maximum(0):minimum(size - 1) - axes.range(size):unsqueeze(2)):abs()):relu()
end

---@param schema neap.Schema
---@param part neap.Part
---@param frames neap.Tensor
---@param factor integer
local function refined(schema, part, frames, factor)
  local grid, channels = schema.facts.grid, {}
  local is_staggered = part.name == "velocity" and schema.facts.location == "face"
  frames = frames:reshape(axes.extended({ #frames, unpack(axes.coarsened(grid, factor)) }, -1))
  for c = 1, frames:size(-1) do
    channels[c] = frames:select(-1, c)
    for axis, size in ipairs(grid) do
      local matrix = interpolation(size / factor, factor, is_staggered and axis + c == #grid + 1)
      channels[c] = axes.along(channels[c], axis, matrix)
    end
  end
  return tensor.stack(channels, #grid + 2):reshape { #frames, unpack(part.shape) }
end

---A state with the fields of a true frame.
---@param schema neap.Schema
---@param state neap.State
---@param truth neap.Arrays
---@param factor integer
local function corrected(schema, state, truth, factor)
  local fine, fields = schema:pack(truth).grid, {}
  local cells = fine and axes.fold(fine, factor):matmul(axes.restriction(schema, factor, schema.channels))
  for _, part in ipairs(schema.parts) do
    if part.on_grid and field.is_field(states.given(state, part.name)) then
      local values = assert(cells):slice(-1, part.first, part.last):reshape(state[part.name]:tensor():shape())
      fields[part.name] = schema:denormalize(part, values)
    end
  end
  return state:with(fields)
end

---A function that gives each next frame of a sequence, simulated from the scene's own start. As the model is, it is
---then put right at frame `known`.
local function simulation(model, data, scene, sequence, factor, known)
  local given = params_of(scene, data, sequence)
  given.cells = factor > 1 and axes.coarsened(given.cells, factor) or given.cells
  local world, actions = scene:world(given), data.actions > 0 and data:read("actions", sequence)
  local state, reached = world:initial(), 1
  return function(frame)
    for next_frame = reached + 1, frame do
      state = world:step(state, actions and actions:select(1, next_frame) or nil)
      state = next_frame == known
          and corrected(model.schema, state, model.schema:read(data, sequence, known, known), factor)
        or state
    end
    reached = frame
    return models.frames_of(model, state)
  end
end

local function divides(factor, cells)
  local does = type(cells) == "table"
  for _, size in ipairs(does and cells or {}) do
    does = does and size % factor == 0 and size >= FEWEST_CELLS * factor
  end
  return does
end

---The guess, and the seconds that its step takes; nothing, if the dataset's scene is not known.
---@param model neap.Model
---@param data neap.Dataset
---@param named string|neap.Scene|nil
---@param budget number seconds for a step
---@param known integer the last frame that the model is shown
---@return neap.Guess?
---@return number?
function rival.guess(model, data, named, budget, known)
  local scene = scene_of(data, named)
  if not scene then
    return nil
  end
  local cells, factor, seconds = params_of(scene, data, 1).cells, 1, math.huge
  for _, tried in ipairs(FACTORS) do
    if seconds > budget and (tried == 1 or divides(tried, cells)) then
      factor, seconds =
        tried, rival.seconds_per_step(function()
          return simulation(model, data, scene, 1, tried)
        end, 2, data.frames)
    end
  end
  local function start(sequence)
    local coarse = guesses.in_blocks(simulation(model, data, scene, sequence, factor, known))
    return function(first, last, truth)
      local block = tree.merge(coarse(first, last, truth))
      for _, part in ipairs(factor > 1 and model.schema.parts or {}) do
        block[part.name] = part.on_grid and refined(model.schema, part, block[part.name], factor) or block[part.name]
      end
      return block
    end
  end
  local where = type(cells) == "table" and " at " .. params.format(axes.coarsened(cells, factor)) or ""
  return { key = "solver", label = "the solver" .. where, start = start }, seconds
end

return rival
