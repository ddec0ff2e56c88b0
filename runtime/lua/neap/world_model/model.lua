-- A trained model as a world. Its states hold the latent state, and decode their fields when one is first read.

local errors = require "neap.errors"
local field = require "neap.field"
local file = require "neap.world_model.file"
local options = require "neap.options"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local worlds = require "neap.world"

local model = {}

---A trained model as a world.
---@class neap.Model: neap.World, neap.ModelParts
---@field package params table<string, neap.Tensor>
---@field package derived table<string, function>
local Model = { __name = "model" }
Model.__index = Model

---The entry that a path such as "bodies/ball/position" leads to, in a state or in plain tables.
local function follow(root, path)
  for name in path:gmatch "[^/]+" do
    root = type(root) == "table" and root[name] or nil
  end
  return root
end

local function put(root, path, value)
  for name in path:gmatch "([^/]+)/" do
    root[name] = root[name] or {}
    root = root[name]
  end
  root[path:match "[^/]+$"] = value
end

local function top_of(part)
  return part.name:match "^[^/]+"
end

---A frame as a state holds it: a field, if it is a scalar or a vector on the grid.
---@param self neap.Model
---@param part neap.Part
---@param frame neap.Tensor
---@return neap.Field|neap.Tensor
local function entry_of(self, part, frame)
  local facts = self.schema.facts
  local is_vector = #part.shape == #facts.grid + 1 and part.shape[#part.shape] == #facts.grid
  if not part.on_grid or not (is_vector or #part.shape == #facts.grid) then
    return frame
  end
  local location = part.name == "velocity" and facts.location or nil
  return field.from_frame(frame, { dx = facts.dx or 1, location = location, vector = is_vector })
end

---@param self neap.Model
---@param top string
---@param state neap.State
local function decoded(self, top, state)
  local entries = {}
  for _, part in ipairs(self.schema.parts) do
    if top_of(part) == top then
      local frame = self.schema:unpack(part, part.on_grid and state._grid or state._latent.vector)
      put(entries, part.name, entry_of(self, part, frame:select(1, 1)))
    end
  end
  return states.new(entries)[top]
end

---@param parts neap.ModelParts
---@param params table<string, neap.Tensor>?
---@return neap.Model
function model.new(parts, params)
  local facts = parts.schema.facts
  local self = { kind = parts.kind, architecture = parts.architecture, schema = parts.schema, core = parts.core }
  self.dt, self.actions, self.params = facts.dt or 1, facts.actions, params or parts.schema:usual_params()
  local function grid(state)
    return self.core:decode(state._latent)
  end
  self.derived = { _grid = parts.schema.channels > 0 and grid or nil }
  for _, part in ipairs(parts.schema.parts) do
    self.derived[top_of(part)] = function(state)
      return decoded(self, top_of(part), state)
    end
  end
  return setmetatable(self, Model)
end

---The world that a model file holds.
---@param path string
---@param given { scene: string|neap.Scene|nil }? the scene of a model that holds a solver, unless it is bundled
---@return neap.Model
function model.load(path, given)
  local scene = options.read("neap.model", given, { scene = {} }).scene
  if scene then
    require("neap.world_model.solvers").allow(scene)
  end
  return model.new(file.read(options.expect("neap.model", "the path", path, "string")))
end

---@param self neap.Model
---@param who string
---@param part neap.Part
---@param given any
---@return neap.Tensor
local function checked_frame(self, who, part, given)
  local usual, frame = self.schema.normalisation.first[part.name], field.is_field(given) and given:tensor() or given
  if not part.on_grid and (type(frame) == "number" or type(frame) == "table" and not getmetatable(frame)) then
    frame = tensor.tensor(frame)
  end
  if not (tensor.is_tensor(frame) and frame:same_shape(usual)) then
    errors.raise("%s: the %s must be %s, but is %s", who, part.name, errors.describe(usual), errors.describe(frame))
  end
  errors.check(frame:is_finite(), "%s: the %s holds NaN or infinity", who, part.name)
  return frame:to "float32"
end

-- A solver's fields and bodies are accepted even if the model has no use for them, so that one script starts either.
local INITIAL = { velocity = {}, density = {}, bodies = {}, action = {}, time = { "number", default = 0 } }

---A state with these fields, in a frame's layout; any other is the mean of the training set's first frames. `action`
---is the one that led to it; without that, the first step takes its own action as unchanged.
---@param values { velocity: (neap.Tensor|neap.Field)?, bodies: table?, action: any, time: number? }?
---@return neap.State
function Model:initial(values)
  local who, rules = options.expect_self("model:initial", self, Model), tree.merge(INITIAL)
  for _, part in ipairs(self.schema.parts) do
    rules[top_of(part)] = rules[top_of(part)] or {}
  end
  local given = options.read(who, values, rules)
  local entries = { time = given.time, _action = given.action and worlds.action(who, given.action, self.actions) }
  for _, part in ipairs(self.schema.parts) do
    local frame = follow(given, part.name) or self.schema.normalisation.first[part.name]
    put(entries, part.name, entry_of(self, part, checked_frame(self, who, part, frame)))
  end
  return states.new(entries)
end

---The latent state. Fields that were given, at the start or by `state:with`, overrule the one that the state has.
---@param self neap.Model
---@param who string
---@param state neap.State
---@param action neap.Tensor
---@return neap.Latent
local function latent_of(self, who, state, action)
  local is_overruled, frames = not state._latent, {}
  for _, part in ipairs(self.schema.parts) do
    is_overruled = is_overruled or states.given(state, top_of(part)) ~= nil
  end
  if not is_overruled then
    return state._latent
  end
  for _, part in ipairs(self.schema.parts) do
    local given = errors.check(follow(state, part.name), "%s: the state has no %s", who, part.name)
    frames[part.name] = checked_frame(self, who, part, given):unsqueeze(1)
  end
  local conditions = self.schema:condition((state._action or action):unsqueeze(1), self.params)
  local about = { conditions = conditions, age = state.time / self.dt, previous = state._latent }
  return self.core:encode(tree.merge(self.schema:pack(frames), about))
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Model:step(state, action)
  local who = options.expect_self("model:step", self, Model)
  errors.check(states.is_state(state), "%s: needs a state, but got %s", who, errors.describe(state))
  action = worlds.action(who, action, self.actions)
  local conditions = self.schema:condition(action:unsqueeze(1), self.params)
  local latent = self.core:step(latent_of(self, who, state, action), conditions)
  for _, values in pairs(latent) do
    errors.check(values:is_finite(), "%s: the prediction is NaN or infinite after t = %g", who, state.time)
  end
  tensor.release_temporaries()
  return states.new({ time = state.time + self.dt, _latent = latent, _action = action }, self.derived)
end
Model.step = worlds.checkpointed(Model.step)

---A copy with other values of the parameters that varied in its dataset. At first each is the training set's mean.
---@param changes table<string, number|number[]|neap.Tensor>?
---@return neap.Model
function Model:with(changes)
  local who, rules, params = options.expect_self("model:with", self, Model), {}, tree.merge(self.params)
  for name in pairs(params) do
    rules[name] = {}
  end
  for name, value in pairs(options.read(who, changes, rules)) do
    local what, size = ("'%s'"):format(name), #params[name]
    params[name] = size == 1 and worlds.scalar(who, what, value):unsqueeze(1) or worlds.vector(who, what, value, size)
  end
  return model.new(self, params)
end

---Writes all that `neap.model` needs to one file.
---@param path string
function Model:save(path)
  file.write(options.expect(options.expect_self("model:save", self, Model), "the path", path, "string"), self)
end

function Model:__tostring()
  local names = {}
  for i, part in ipairs(self.schema.parts) do
    names[i] = ("%s %s"):format(part.name, table.concat(part.shape, "x"))
  end
  return ("%s model of %s"):format(self.kind, table.concat(names, ", "))
end

---A state's predicted arrays, each as a batch of one frame.
---@param self neap.Model
---@param state neap.State
---@return neap.Arrays
function model.frames_of(self, state)
  local frames = {}
  for _, part in ipairs(self.schema.parts) do
    local entry = assert(follow(state, part.name))
    frames[part.name] = (field.is_field(entry) and entry:tensor() or tensor.tensor(entry)):unsqueeze(1)
  end
  return frames
end

---A function that gives the model's state at each next frame of a sequence, having been shown it up to frame `known`.
---@param self neap.Model
---@param data neap.Dataset
---@param sequence integer
---@param known integer
---@return fun(): neap.State
function model.rollout(self, data, sequence, known)
  local actions, params = self.schema:inputs(data, sequence)
  local world, frame = model.new(self, params), 1
  local function truth()
    local entries = {}
    for name, values in pairs(self.schema:read(data, sequence, frame, frame)) do
      put(entries, name, values:select(1, 1))
    end
    return entries
  end
  local state = world:initial(tree.merge(truth(), { action = actions:select(1, 1) }))
  local function advance()
    frame = frame + 1
    state = world:step(state, actions:select(1, frame))
    return state
  end
  while frame < known do
    state = advance():with(truth())
  end
  return advance
end

return model
