-- A trained model as a world. Its states hold the code, and decode their velocity when it is first read.

local errors = require "neap.errors"
local field = require "neap.field"
local file = require "neap.world_model.file"
local options = require "neap.options"
local states = require "neap.state"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local worlds = require "neap.world"

local model = {}

---A trained model as a world.
---@class neap.Model: neap.World
---@field autoencoder neap.Autoencoder
---@field integrator neap.Integrator
---@field package derived table<string, function>
local Model = { __name = "model" }
Model.__index = Model

---@param self neap.Model
---@param frame neap.Tensor
---@return neap.Field
local function velocity_field(self, frame)
  local facts = self.autoencoder.facts
  return field.from_frame(frame, { dx = facts.dx or 1, location = facts.location, vector = true })
end

---@param autoencoder neap.Autoencoder
---@param integrator neap.Integrator
---@return neap.Model
function model.new(autoencoder, integrator)
  local facts = autoencoder.facts
  local self = { autoencoder = autoencoder, integrator = integrator, dt = facts.dt or 1, actions = facts.actions }
  self.derived = {
    velocity = function(state)
      return velocity_field(self, autoencoder:decode(state._z, state._p):select(1, 1))
    end,
  }
  return setmetatable(self, Model)
end

---The world that a model file holds.
---@param path string
---@return neap.Model
function model.load(path)
  return model.new(file.read(options.expect("neap.model", "the path", path, "string")))
end

local function check_self(self, method)
  errors.check(getmetatable(self) == Model, "model:%s is a method: call it with a colon", method)
  return "model:" .. method
end

---@param self neap.Model
---@param who string
---@param velocity any
---@return neap.Tensor
local function checked_frame(self, who, velocity)
  local frame, usual =
    field.is_field(velocity) and velocity:tensor() or velocity, self.autoencoder.normalisation.first_frame
  if not (tensor.is_tensor(frame) and frame:same_shape(usual)) then
    errors.raise("%s: the velocity must be %s, but is %s", who, errors.describe(usual), errors.describe(frame))
  end
  errors.check(frame:is_finite(), "%s: the velocity holds NaN or infinity", who)
  return frame:to "float32"
end

-- A solver's density is accepted, so that one script starts either; the model has no use for it.
local INITIAL = { velocity = {}, density = {}, action = {}, time = { "number", default = 0 } }

---A state with this velocity, or else with the mean of the training set's first frames. `action` is the one that led
---to it; without that, the first step takes its own action as unchanged.
---@param values { velocity: (neap.Tensor|neap.Field)?, action: any, time: number? }?
---@return neap.State
function Model:initial(values)
  local who, autoencoder = check_self(self, "initial"), self.autoencoder
  local given = options.read(who, values, INITIAL)
  local velocity = checked_frame(self, who, given.velocity or autoencoder.normalisation.first_frame)
  local p = given.action and autoencoder:supervised(worlds.action(who, given.action, self.actions)):unsqueeze(1)
  return states.new { time = given.time, velocity = velocity_field(self, velocity), _p = p }
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function Model:step(state, action)
  local who, autoencoder = check_self(self, "step"), self.autoencoder
  errors.check(states.is_state(state), "%s: needs a state, but got %s", who, errors.describe(state))
  local p = autoencoder:supervised(worlds.action(who, action, self.actions)):unsqueeze(1)
  -- A velocity that was given, at the start or by state:with, overrules the code.
  local given, z = states.given(state, "velocity"), state._z
  errors.check(given or z, "%s: the state has no velocity", who)
  if given then
    z = autoencoder:encode(checked_frame(self, who, given):unsqueeze(1))
  end
  z = self.integrator:step(z, state._p or p, p)
  errors.check(z:is_finite(), "%s: the prediction is NaN or infinite after t = %g", who, state.time)
  return states.new({ time = state.time + self.dt, _z = z, _p = p }, self.derived)
end

---A copy. A model has no options to change.
---@param changes table?
---@return neap.Model
function Model:with(changes)
  options.read(check_self(self, "with"), changes, {})
  return model.new(self.autoencoder, self.integrator)
end

function Model:__tostring()
  local shape = table.concat(self.autoencoder.facts.shape, "x")
  return ("model of velocity %s, code of %d + %d"):format(shape, self.autoencoder.architecture.free, self.actions)
end

---A function that gives the model's velocity at each next frame of a sequence, having seen it up to frame `known`.
---@param self neap.Model
---@param data neap.Dataset
---@param sequence integer
---@param known integer
---@return fun(): neap.Tensor
function model.rollout(self, data, sequence, known)
  local actions, frame = survey.actions(data, sequence), known
  local velocity = data:read("velocity", sequence, known, known):select(1, 1)
  local state = self:initial { velocity = velocity, action = actions:select(1, known) }
  return function()
    frame = frame + 1
    state = self:step(state, actions:select(1, frame))
    return state.velocity:tensor()
  end
end

return model
