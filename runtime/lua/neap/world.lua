-- What every world shares. A world is anything that moves by `state = world:step(state, action)`.

local errors = require "neap.errors"
local options = require "neap.options"
local states = require "neap.state"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"

-- `World.step = world.checkpointed(World.step)` keeps a long gradient's memory small.
local world = { checkpointed = require("neap.checkpoints").wrap }

---Anything that moves by `state = world:step(state, action)`.
---@class neap.World
---@field dt number seconds per step
---@field actions integer how many numbers a step takes
---@field unstored table<string, boolean>? entries of its states that are derived on demand, and that datasets leave out
---@field attributes neap.Attributes? what its datasets say of it, beside the usual
---@field render table? options of neap.render for its runs' movies, under the scene's own
---@field initial fun(self: neap.World, values: table?): neap.State
---@field step fun(self: neap.World, state: neap.State, action: (neap.Tensor|number[])?): neap.State

---Checked numbers as a float32 tensor, which keeps the place of any tensor among them on the tape.
---@param who string
---@param what string
---@param given any a list of numbers and scalar tensors, or a tensor of one axis
---@param count integer? any, if absent
---@return neap.Tensor
function world.vector(who, what, given, count)
  local is_tensor = tensor.is_tensor(given)
  local is_list = type(given) == "table" and not getmetatable(given) and (#given > 0 or next(given) == nil)
  if not (is_list or is_tensor and given:rank() == 1) or count and #given ~= count then
    local expected = count == 1 and "1 number" or count and count .. " numbers" or "numbers"
    errors.raise("%s: %s must be a list or tensor of %s, but is %s", who, what, expected, errors.describe(given))
  end
  for i = 1, is_list and #given or 0 do
    local entry = given[i]
    if type(entry) ~= "number" and not (tensor.is_tensor(entry) and entry:rank() == 0) then
      errors.raise("%s: entry %d of %s must be a number, but is %s", who, i, what, errors.describe(entry))
    end
  end
  local vector = tensor.tensor(given, "float32")
  errors.check(vector:is_finite(), "%s: %s holds NaN or infinity", who, what)
  return vector
end

---A checked number as a scalar float32 tensor, which keeps a tensor's place on the tape.
---@param who string
---@param what string
---@param given any a number, or a tensor of one element
---@return neap.Tensor
function world.scalar(who, what, given)
  local is_tensor = tensor.is_tensor(given) and given:size() == 1
  local scalar = tensor.tensor(is_tensor and given:reshape {} or options.expect(who, what, given, "number"), "float32")
  errors.check(scalar:is_finite(), "%s: %s is NaN or infinite", who, what)
  return scalar
end

---An option that is a plain number, or a tensor of one element that no gradient is watching.
---@param who string
---@param name string
---@param given any
---@param kind neap.NumberKind
---@return number
function world.number(who, name, given, kind)
  local value = tensor.is_tensor(given) and given:size() == 1 and given:item() or given
  return options.expect(who, ("'%s'"):format(name), value, kind)
end

---The same, from `least` to `most`.
---@param who string
---@param name string
---@param given any
---@param least number
---@param most number
---@return number
function world.within(who, name, given, least, most)
  local value = world.number(who, name, given, "number")
  local format = "%s: '%s' must be from %g to %g, but is %g"
  errors.check(value >= least and value <= most, format, who, name, least, most, value)
  return value
end

---The option `gravity` of a world that has Earth's unless it is told otherwise.
---@param who string
---@param given any
---@param dim integer
---@return number[]
function world.gravity(who, given, dim)
  return world.vector(who, "'gravity'", given or { 0, -9.81, dim == 3 and 0 or nil }, dim):totable()
end

---A number, or a scalar tensor that a gradient is watching.
---@alias neap.Parameter number|neap.Tensor

---@alias neap.LiveNumber fun(): neap.Parameter, number

---An option that is a number or a tensor of one element, as a function that gives it as it is now, and its plain value.
---@param who string
---@param name string
---@param given any
---@param kind neap.NumberKind
---@return neap.LiveNumber
function world.parameter(who, name, given, kind)
  local is_tensor = tensor.is_tensor(given)
  local plain = world.number(who, name, is_tensor and given:detach() or given, kind)
  return function()
    if not is_tensor then
      return plain, plain
    end
    local value = world.number(who, name, given:detach(), kind)
    return tape.is_tracked(given) and given:reshape {} or value, value
  end
end

---Raises unless the value is a state, and has an entry that tells a world's own from those of other kinds.
---@param who string
---@param maker string the world's constructor
---@param state any
---@param entry string
function world.expect_state(who, maker, state, entry)
  if not (states.is_state(state) and state[entry]) then
    local found = states.is_state(state) and "another world's" or errors.describe(state)
    errors.raise("%s: the first argument must be a state of %s, but is %s", who, maker, found)
  end
end

---A step's action as a float32 tensor of `count` numbers: zeros, if none is given.
---@param who string
---@param given (neap.Tensor|number[])?
---@param count integer
---@return neap.Tensor
function world.action(who, given, count)
  if given == nil then
    return tensor.zeros { count }
  end
  return world.vector(who, "the action", given, count)
end

---@alias neap.Varying fun(t: number, action: neap.Tensor): any

---An option that is a constant or a `function(t, action)`, as a function that gives its checked value. A constant is
---checked at once. One that holds tensors is read again each time, since a gradient may be watching them by then.
---@param given any
---@param read fun(value: any): any checks and converts a value
---@return neap.Varying
---@return any constant the value, unless a function was given
function world.varying(given, read)
  if type(given) == "function" then
    return function(t, action)
      return read((errors.call(given, t, action)))
    end
  end
  local constant, is_live = read(given), tensor.is_tensor(given)
  for _, entry in ipairs(type(given) == "table" and given or {}) do
    is_live = is_live or tensor.is_tensor(entry)
  end
  return function()
    return is_live and read(given) or constant
  end, constant
end

return world
