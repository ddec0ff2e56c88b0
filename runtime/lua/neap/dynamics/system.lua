-- Worlds whose state is one short vector: the mechanical models, and their emulators.

local errors = require "neap.errors"
local options = require "neap.options"
local random = require "neap.native.random"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local worlds = require "neap.world"

local system = {}

---What a driver makes of random actions, for a batch. The notes are its own, and last as long as the simulations.
---@alias neap.Steering fun(vectors: neap.Tensor, actions: neap.Tensor, notes: table): neap.Tensor

---What a model says of itself.
---@class neap.SystemDefinition
---@field name string
---@field dt number
---@field substeps integer?
---@field actions integer its controls, and then its forces
---@field forces integer? how many of them are a force in the world's frame
---@field layout neap.VectorLayout
---@field rest neap.Tensor the vector that `initial` starts from
---@field advance fun(start: neap.Tensor, actions: neap.Tensor): neap.Tensor as `rollout`, unchecked
---@field remake fun(changes: table): neap.System
---@field limits neap.ActionLimits? of the actions that are met in practice
---@field sample (fun(count: integer): neap.Tensor)? draws the vectors that they start from
---@field steer neap.Steering?
---@field points (fun(vectors: neap.Tensor): neap.Tensor)? [count, points, dim]: what error measures, and pictures show
---@field lines integer[][]? between points
---@field parts neap.PartOptions[]? its hierarchy
---@field is_chaotic boolean?
---@field emulation table? its own defaults for neap.emulate

---A world whose state is a few numbers, and which can take many steps of many trajectories in one call.
---@class neap.System: neap.World, neap.SystemDefinition
local System = {}

system.methods = System

---@param self neap.System
---@return string
function system.describe(self)
  return ("%s of %d numbers and %d actions, dt %g s"):format(self.name, self.layout.size, self.actions, self.dt)
end

local meta = { __name = "system", __index = System, __tostring = system.describe, is_system = true }

---@param definition neap.SystemDefinition
---@return neap.System
function system.new(definition)
  return setmetatable(definition, meta) --[[@as neap.System]]
end

---@param value any
---@return boolean
function system.is_system(value)
  return type(value) == "table" and (getmetatable(value) or {}).is_system == true
end

---A function that draws vectors evenly between two.
---@param low neap.Tensor
---@param high neap.Tensor
---@return fun(count: integer): neap.Tensor
function system.uniform(low, high)
  return function(count)
    return random.rand { count, #low } * (high - low) + low
  end
end

local function check_self(self, who)
  errors.check(system.is_system(self), "%s: call it with a colon", who)
  return who
end

---The numbers of a state, as one vector.
---@param state table
---@return neap.Tensor
function System:vector(state)
  local who = check_self(self, "world:vector")
  return self.layout:pack(who, state)
end

---The state that such a vector stands for.
---@param vector neap.Tensor|number[]
---@param time number? 0, if absent
---@return neap.State
function System:state(vector, time)
  local who = check_self(self, "world:state")
  errors.check(not tensor.is_tensor(vector) or vector:is_finite(), "the %s has blown up by %g s", self.name, time or 0)
  local entries = self.layout:unpack(worlds.vector(who, "the vector", vector, self.layout.size))
  entries.time = options.expect(who, "the time", time or 0, "number")
  return states.new(entries)
end

---The state at time 0.
---@param values table? any of its entries
---@return neap.State
function System:initial(values)
  local who = check_self(self, "world:initial")
  local vector = self.layout:pack(who, values or {}, self.rest)
  errors.check(vector:is_finite(), "%s: the values hold NaN or infinity", who)
  return self:state(vector)
end

---The state `dt` seconds later.
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return neap.State
function System:step(state, action)
  local who = check_self(self, "world:step")
  local start, actions = self.layout:pack(who, state):unsqueeze(1), worlds.action(who, action, self.actions)
  local after = self.advance(start, actions:reshape { 1, 1, self.actions })
  return self:state(after:reshape { -1 }, (state.time or 0) + self.dt)
end

System.step = worlds.checkpointed(System.step)

---The vector after each step, in one call. It is differentiable.
---@param start neap.State|neap.Tensor a state or its vector, or [batch, n]
---@param actions neap.Tensor|integer [steps, k] or [steps, batch, k]; or a count of steps with none
---@return neap.Tensor vectors [steps, n] or [steps, batch, n]
function System:rollout(start, actions)
  local who, size = check_self(self, "world:rollout"), self.layout.size
  start = tensor.is_tensor(start) and start or self.layout:pack(who, start)
  if start:rank() < 1 or start:rank() > 2 or start:size(-1) ~= size then
    errors.raise(
      "%s: the start must be a state, [%d] or [batch, %d], but is %s",
      who,
      size,
      size,
      errors.describe(start)
    )
  end
  local is_single, batch = start:rank() == 1, start:size() / size
  if not tensor.is_tensor(actions) then
    local steps = options.expect(who, "a count of steps", actions, "count")
    actions = tensor.zeros(is_single and { steps, self.actions } or { steps, batch, self.actions })
  end
  ---@cast actions neap.Tensor
  local steps = actions:rank() > 0 and #actions or 0
  local shape = is_single and { steps, self.actions } or { steps, batch, self.actions }
  if not tree.equal_lists(actions:shape(), shape) then
    local needed = table.concat(shape, ", ", 2)
    errors.raise("%s: the actions must be [steps, %s], but are %s", who, needed, errors.describe(actions))
  end
  errors.check(start:is_finite() and actions:is_finite(), "%s: the start or the actions hold NaN or infinity", who)
  local vectors = self.advance(start:reshape { batch, size }, actions:reshape { steps, batch, self.actions })
  errors.check(steps == 0 or vectors:select(1, steps):is_finite(), "%s: the %s has blown up", who, self.name)
  return is_single and vectors:reshape { steps, size } or vectors
end

---A world with some options changed.
---@param changes table
---@return neap.System
function System:with(changes)
  local who = check_self(self, "world:with")
  return self.remake(options.expect(who, "the changes", changes, "table"))
end

return system
