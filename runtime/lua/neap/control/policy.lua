-- Neural policies: tanh networks from an observation to an action, which may remember.
--
-- Beside the action, a network with memory h gives a candidate c and a gate g, and h' = h + σ(g) (tanh c - h).

local errors = require "neap.errors"
local files = require "neap.files"
local json = require "neap.json"
local limits = require "neap.control.limits"
local nn = require "neap.nn"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local policy = {}

local SPEC = {
  inputs = { "count", required = true },
  actions = { "count", required = true },
  hidden = { "table", default = { 32, 32 } },
  memory = { "integer", default = 0 },
  limits = {},
  parts = { "table" },
  gain = { "nonnegative", default = 0.1 },
}
local PART = { inputs = { "table", required = true }, actions = { "table", required = true } }

---@class neap.PolicyOptions
---@field inputs integer numbers in an observation
---@field actions integer
---@field hidden integer[]? the layers' widths; { 32, 32 }, if absent
---@field memory integer? numbers that each network carries from step to step
---@field limits neap.ActionLimits?
---@field parts { inputs: integer[], actions: integer[] }[]? a network for each, which sees and gives only those entries
---@field gain number? of the last layer at the start; 0.1, if absent

---A network that chooses actions. It is called as `action, memory = policy(observation, memory)`.
---@class neap.Policy
---@field options neap.PolicyOptions
---@field networks neap.Layer[] one for each part
---@field package limits neap.Limits?
---@field package seen neap.Tensor[] each part's inputs
---@field package order neap.Tensor? where each action is among the parts' outputs
---@overload fun(observation: neap.Tensor|number[], memory: neap.Tensor?): neap.Tensor, neap.Tensor?
local Policy = {}

local meta = { __name = "policy", __index = Policy }

---@param who string
---@param o table
---@param inputs integer
---@param actions integer
---@return neap.Layer
local function network_of(who, o, inputs, actions)
  local layers, width = {}, inputs + o.memory
  for i, hidden in ipairs(options.expect_list(who, "'hidden'", o.hidden, "count")) do
    layers[2 * i - 1], layers[2 * i] = nn.linear(width, hidden), nn.tanh()
    width = hidden
  end
  layers[#layers + 1] = nn.linear(width, actions + 2 * o.memory, { gain = o.gain })
  return nn.sequential(layers)
end

---@param who string
---@param self neap.Policy
local function read_parts(who, self)
  local o, order, given = self.options, {}, 0
  local function check(list, count, what)
    for _, index in ipairs(list) do
      local is_valid = not options.mismatch(index, "count") and index <= count
      errors.check(is_valid, "%s: a part's %s must be from 1 to %d, not %s", who, what, count, errors.describe(index))
    end
  end
  for i, declared in ipairs(assert(o.parts)) do
    local part = options.read(("%s: part %d"):format(who, i), declared, PART)
    check(part.inputs, o.inputs, "inputs")
    check(part.actions, o.actions, "actions")
    for _, index in ipairs(part.actions) do
      errors.check(not order[index], "%s: two parts give action %d", who, index)
      given = given + 1
      order[index] = given
    end
    self.networks[i], self.seen[i] =
      network_of(who, o, #part.inputs, #part.actions), tensor.tensor(part.inputs, "int64")
  end
  errors.check(given == o.actions, "%s: the parts give %d of the %d actions", who, given, o.actions)
  self.order = tensor.tensor(order, "int64")
end

---@param who string
---@param given any
---@return neap.Policy
local function build(who, given)
  local o = options.read(who, given, SPEC)
  options.expect(who, "'memory'", o.memory, "nonnegative")
  local self = { options = o, limits = limits.read(who, o.limits, o.actions), networks = {}, seen = {} }
  if o.parts then
    read_parts(who, self)
  else
    self.networks[1] = network_of(who, o, o.inputs, o.actions)
  end
  return setmetatable(self, meta)
end

---An untrained policy, whose actions start near the middle of their limits.
---@param given neap.PolicyOptions
---@return neap.Policy
function policy.new(given)
  return build("neap.control.policy", given)
end

---@param value any
---@return boolean
function policy.is_policy(value)
  return getmetatable(value) == meta
end

function meta:__call(observation, memory)
  local size, actions, memories = self.options.memory, {}, {}
  observation = world.vector("policy", "the observation", observation, self.options.inputs)
  memory = size > 0 and (memory or tensor.zeros { #self.networks, size })
  for i, network in ipairs(self.networks) do
    local seen, held = self.order and observation:take(1, self.seen[i]) or observation, memory and memory:select(1, i)
    local output = network(held and tensor.concatenate { seen, held } or seen)
    local count = #output - 2 * size
    actions[i] = held and output:slice(1, 1, count) or output
    if held then
      local candidate, gate = output:slice(1, count + 1, count + size), output:slice(1, count + size + 1, #output)
      memories[i] = held + gate:sigmoid() * (candidate:tanh() - held)
    end
  end
  local free = self.order and tensor.concatenate(actions):take(1, self.order) or actions[1]
  return limits.squash(self.limits, free), memory and tensor.stack(memories) or nil
end

function meta:__tree()
  return self.networks
end

function meta:__tostring()
  local o = self.options
  return ("policy of %d inputs and %d actions, hidden %s"):format(o.inputs, o.actions, table.concat(o.hidden, ", "))
end

---Writes it, with its options, to a .safetensors, .h5 or .npz file. In the first, the layers of the networks `part1`,
---`part2`, ... have PyTorch's names and layouts.
---@param path string
function Policy:save(path)
  errors.check(policy.is_policy(self), "policy:save: call it with a colon")
  local named = {}
  for i, network in ipairs(self.networks) do
    named["part" .. i] = network
  end
  files.save(path, named, { policy = json.encode(self.options) })
end

---The policy that `policy:save` wrote.
---@param path string
---@return neap.Policy
function policy.load(path)
  local saved, attributes = files.load(path)
  errors.check(type(attributes.policy) == "string", "%s: the file holds no policy", path)
  local self, named = build(path, json.decode(attributes.policy, path)), {}
  for i, network in ipairs(self.networks) do
    named["part" .. i] = network
  end
  tree.assign(named, saved, path)
  return self
end

return policy
