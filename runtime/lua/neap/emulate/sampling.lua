-- Short simulations of a world, from random states and under random actions like those met in practice.

local errors = require "neap.errors"
local layouts = require "neap.dynamics.layout"
local limits = require "neap.control.limits"
local options = require "neap.options"
local progress = require "neap.progress"
local random = require "neap.native.random"
local states = require "neap.state"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"

local sampling = {}

local WHO = "neap.emulate"

-- In super-steps: how long the wandering part of an action remembers, and the period of its swinging part.
local MEMORY, PERIOD = { 1, 30 }, { 4, 40 }

---A world at its super-step, and what is met in practice.
---@class neap.Sampler
---@field world neap.World
---@field layout neap.VectorLayout
---@field rest neap.Tensor
---@field dt number
---@field actions integer
---@field limits neap.Limits?
---@field simulator neap.System? the world, if it can take a super-step of a batch in one call
---@field options table
local Sampler = {}
Sampler.__index = Sampler

---@param world neap.World
---@param o table the options of neap.emulate
---@return neap.Sampler
function sampling.new(world, o)
  local self, actions = { world = world, options = o, dt = world.dt * o.super_step }, world.actions or 0
  if system.is_system(world) then
    ---@cast world neap.System
    errors.check(world.substeps, "%s: that is an emulator already", WHO)
    self.simulator = world:with { dt = self.dt, substeps = world.substeps * o.super_step }
    self.layout, self.rest = world.layout, world.rest
  else
    local first = errors.call(world.initial, world)
    self.layout = layouts.of(WHO, first)
    self.rest = self.layout:pack(WHO, first)
  end
  local own = self.simulator or {}
  self.actions, self.limits =
    actions, actions > 0 and limits.read(WHO, o.limits or own.limits or { -1, 1 }, actions) or nil
  local message = "%s: a world with no actions needs 'ranges' or 'initial', or all its simulations are the same"
  errors.check(actions > 0 or o.ranges or o.initial or own.sample, message, WHO)
  return setmetatable(self, Sampler)
end

local function log_uniform(count, range)
  return (random.rand { count, 1 } * math.log(range[2] / range[1])):exp() * range[1]
end

---A function that gives the next actions, in units of their limits. Each trajectory has its own mix of wandering and of
---swinging, as in a gait, and its own strength: most are gentle, and some rest on their limits.
---@param count integer
---@param size integer
---@return fun(): neap.Tensor
local function explorer(count, size)
  local shape, strength, mix =
    { count, size }, random.rand { count, 1 } * 1.2 + 0.1, random.rand { count, 1 } * (math.pi / 2)
  local kept, frequency = (-1 / log_uniform(count, MEMORY)):exp(), 2 * math.pi / log_uniform(count, PERIOD)
  local wandering, phase, swing = random.randn(shape), random.rand(shape) * (2 * math.pi), random.rand(shape) * 1.5
  return function()
    wandering, phase = wandering * kept + random.randn(shape) * (1 - kept * kept):sqrt(), phase + frequency
    return (wandering * mix:cos() * 0.7 + phase:sin() * swing * mix:sin()) * strength
  end
end

---The values for world:initial, with the entries that have ranges taken from a vector.
local function values_of(self, vector)
  local drawn, values = self.layout:unpack(vector), {}
  for name in pairs(self.options.ranges) do
    local keys, node, value = self.layout.places[name].keys, values, self.layout:find(drawn, name)
    for i = 1, #keys - 1 do
      node[keys[i]] = node[keys[i]] or {}
      node = node[keys[i]]
    end
    node[keys[#keys]] = value:rank() == 0 and value:item() or value
  end
  return values
end

---A random state of the world.
local function draw_state(self, draw_vector)
  local o = self.options
  local given = o.initial and errors.call(o.initial, self.world)
    or draw_vector and values_of(self, draw_vector(1)[1])
    or nil
  return states.is_state(given) and given or errors.call(self.world.initial, self.world, given)
end

---The first vectors of some trajectories, and a function that takes them all a super-step further.
---@param self neap.Sampler
---@param count integer
---@return neap.Tensor
---@return fun(vectors: neap.Tensor, actions: neap.Tensor): neap.Tensor
local function begin(self, count)
  local o, simulator, current = self.options, self.simulator, {}
  local draw = o.ranges and system.uniform(self.layout:bounds(WHO, o.ranges, self.rest))
    or simulator and simulator.sample
  local function packed()
    local rows = {}
    for i, state in ipairs(current) do
      rows[i] = self.layout:pack(WHO, state)
    end
    return tensor.stack(rows)
  end
  for i = 1, (o.initial or not (simulator and draw)) and count or 0 do
    current[i] = draw_state(self, o.ranges and draw)
  end
  return current[1] and packed() or assert(draw)(count),
    function(vectors, actions)
      if simulator then
        return simulator.advance(vectors, actions:unsqueeze(1)):select(1, 1)
      end
      for i = 1, count do
        for _ = 1, o.super_step do
          current[i] =
            errors.call(self.world.step, self.world, current[i], self.actions > 0 and actions:select(1, i) or nil)
        end
      end
      return packed()
    end
end

---@param count integer
---@param steps integer
---@return neap.Tensor vectors [steps + 1, count, n]
---@return neap.Tensor actions [steps, count, k]
function Sampler:simulate(count, steps)
  local first, advance = begin(self, count)
  local vectors, actions, explore, bounds = { first }, {}, explorer(count, self.actions), self.limits
  local steer, notes = self.options.steer or self.simulator and self.simulator.steer, {}
  for step in progress.range(steps, "simulating") do
    local action = explore()
    if bounds then
      action = action * bounds.reach + bounds.middle
      action = steer and errors.call(steer, vectors[step], action, notes) or action
      options.expect("neap.emulate", "what 'steer' returns", action, "tensor")
      action = action:minimum(bounds.middle + bounds.reach):maximum(bounds.middle - bounds.reach)
    end
    vectors[step + 1], actions[step] = advance(vectors[step], action), action
    local message = "%s: a simulation has blown up within %g s; try a smaller step, or narrower 'ranges' or 'limits'"
    errors.check(vectors[step + 1]:is_finite(), message, WHO, step * self.dt)
  end
  return tensor.stack(vectors), tensor.stack(actions)
end

---About so many super-steps, in trajectories of the options' length.
---@param samples integer
---@return neap.Trajectories
function Sampler:trajectories(samples)
  local steps = math.min(self.options.length, samples)
  local count, lengths = math.ceil(samples / steps), {}
  local vectors, actions = self:simulate(count, steps)
  for i = 1, count do
    lengths[i] = steps + 1
  end
  actions = tensor.concatenate { actions, tensor.zeros { 1, count, self.actions } }
  return {
    lengths = lengths,
    stride = 1,
    vectors = vectors:transpose(1, 2):reshape { -1, self.layout.size },
    actions = actions:transpose(1, 2):reshape { count * (steps + 1), self.actions },
  }
end

return sampling
