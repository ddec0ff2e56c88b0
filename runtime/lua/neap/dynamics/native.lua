-- What the models that modules/dynamics integrates share: their options, and the call.

local layouts = require "neap.dynamics.layout"
local native = require "neap.native.dynamics"
local options = require "neap.options"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local worlds = require "neap.world"

local models = {}

---@class neap.ModelOptions
---@field dt number? seconds in a step
---@field substeps integer? in each step; 1, if absent
---@field active boolean? whether a step takes its controls; true, if absent, except for the pendulum
---@field forces boolean? whether a step then takes a force from outside, in newtons

---@class neap.NativeModel
---@field name "pendulum"|"truck"|"lander"|"dolphin"
---@field dt number
---@field entries neap.VectorEntry[]
---@field parameters [string, number|number[], neap.NumberKind][] in the order that C reads them
---@field controls number[][] the least and the largest of each
---@field force number[] the largest along each axis that is met in practice
---@field describe fun(o: table, layout: neap.VectorLayout): table the rest of its definition, from plain numbers

---@param dt number
---@return table<string, neap.Rule>
function models.spec(dt)
  return {
    dt = { "positive", default = dt },
    substeps = { "count", default = 1 },
    active = { "boolean", default = true },
    forces = { "boolean", default = false },
  }
end

---The entries of a definition that follow from the options that all models have.
---@param o table
---@param controls number[][]
---@param force number[]
---@return table
function models.common(o, controls, force)
  local low, high = {}, {}
  for i, range in ipairs(o.active and controls or {}) do
    low[i], high[i] = range[1], range[2]
  end
  for _, largest in ipairs(o.forces and force or {}) do
    low[#low + 1], high[#high + 1] = -largest, largest
  end
  local forces = o.forces and #force or 0
  return { dt = o.dt, substeps = o.substeps, actions = #low, forces = forces, limits = low[1] and { low, high } }
end

---The parameters as a tensor, and by name as plain numbers.
local function read_parameters(who, model, o)
  local parts, plain = {}, {}
  for i, parameter in ipairs(model.parameters) do
    local name, default, kind = unpack(parameter)
    local what = ("'%s'"):format(name)
    parts[i] = type(default) == "table" and worlds.vector(who, what, o[name], #default)
      or worlds.scalar(who, what, o[name]):reshape { 1 }
    local numbers = parts[i]:detach():totable()
    for _, number in ipairs(numbers) do
      options.expect(who, what, number, kind)
    end
    plain[name] = type(default) == "table" and numbers or numbers[1]
  end
  return tensor.concatenate(parts), plain
end

---@param model neap.NativeModel
---@param given table?
---@return neap.System
function models.new(model, given)
  local who, spec = "neap.dynamics." .. model.name, models.spec(model.dt)
  for _, parameter in ipairs(model.parameters) do
    spec[parameter[1]] = { default = parameter[2] }
  end
  local o, layout = options.read(who, given, spec), layouts.new(who, model.entries)
  local constant, plain = read_parameters(who, model, o)
  -- A gradient may come to watch a tensor among the options after the world is made.
  local is_live = next((tree.flatten(o))) ~= nil
  return system.new(tree.merge(models.common(o, model.controls, model.force), {
    name = model.name,
    layout = layout,
    advance = function(start, actions)
      local parameters = is_live and read_parameters(who, model, o) or constant
      return native.simulate(model.name, parameters, start, actions, o.dt, o.substeps, o.active, o.forces)
    end,
    remake = function(changes)
      return models.new(model, tree.merge(o, changes))
    end,
  }, model.describe(tree.merge(o, plain), layout)))
end

return models
