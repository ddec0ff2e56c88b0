-- A model from a Lua function for its derivative, integrated by the classical Runge-Kutta method.
--
-- The function sees a whole batch, along a last axis, so that its code reads as if there were one trajectory.

local errors = require "neap.errors"
local layouts = require "neap.dynamics.layout"
local limits = require "neap.control.limits"
local options = require "neap.options"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local derivative = {}

local WHO = "neap.dynamics.new"

local SPEC = {
  state = { "table", required = true },
  derivative = { "function", required = true },
  dt = { "positive", required = true },
  substeps = { "count", default = 1 },
  actions = { "integer", default = 0 },
  limits = {},
  ranges = { "table" },
}

---@class neap.DerivativeOptions
---@field state table<string, number|number[]> its entries, at their initial values
---@field derivative fun(state: table<string, neap.Tensor>, action: neap.Tensor): table the rate of each entry
---@field dt number seconds in a step
---@field substeps integer? in each step; 1, if absent
---@field actions integer? how many numbers a step takes
---@field limits neap.ActionLimits? of the actions that an emulator is trained on; -1 and 1, if absent
---@field ranges table<string, (number|number[])[]>? the least and largest values that its simulations start from

---Adds an entry's rate to the rows, as [size, batch].
local function add_rate(rows, name, rate, size, batch)
  if type(rate) == "table" and #rate > 0 and size % #rate == 0 then
    for _, part in ipairs(rate) do
      add_rate(rows, name, part, size / #rate, batch)
    end
  elseif type(rate) == "number" or tensor.is_tensor(rate) and rate:rank() == 0 then
    rows[#rows + 1] = tensor.tensor(rate):expand { size, batch }
  elseif tensor.is_tensor(rate) and rate:size() == size * batch and rate:size(-1) == batch then
    rows[#rows + 1] = rate:reshape { size, batch }
  else
    errors.raise("%s: the rate of '%s' must be shaped like that entry, but is %s", WHO, name, errors.describe(rate))
  end
end

---A mechanical model of your own. docs/emulators.md has an example.
---@param given neap.DerivativeOptions
---@return neap.System
function derivative.new(given)
  local o = options.read(WHO, given, SPEC)
  local layout = layouts.of(WHO, o.state)
  local rest, h = layout:pack(WHO, o.state), o.dt / o.substeps
  limits.read(WHO, o.limits, options.expect(WHO, "'actions'", o.actions, "nonnegative"))

  local function rates(values, action)
    local found, rows = errors.call(o.derivative, layout:unpack(values), action), {}
    options.expect(WHO, "what 'derivative' returns", found, "table")
    for _, entry in ipairs(layout.entries) do
      add_rate(rows, entry.name, layout:find(found, entry.name), layout.places[entry.name].size, values:size(2))
    end
    return tensor.concatenate(rows)
  end

  local function advance(start, actions)
    local values, vectors = start:transpose(), {}
    for step = 1, #actions do
      local action = actions:select(1, step):transpose()
      for _ = 1, o.substeps do
        local first = rates(values, action)
        local second = rates(values + first * (h / 2), action)
        local third = rates(values + second * (h / 2), action)
        values = values + (first + (second + third) * 2 + rates(values + third * h, action)) * (h / 6)
      end
      vectors[step] = values:transpose()
      tensor.release_temporaries()
    end
    return #vectors > 0 and tensor.stack(vectors) or tensor.zeros { 0, #start, layout.size }
  end

  return system.new {
    name = "model",
    dt = o.dt,
    substeps = o.substeps,
    actions = o.actions,
    limits = o.limits,
    layout = layout,
    rest = rest,
    advance = advance,
    sample = o.ranges and system.uniform(layout:bounds(WHO, o.ranges, rest)),
    remake = function(changes)
      return derivative.new(tree.merge(o, changes))
    end,
  }
end

return derivative
