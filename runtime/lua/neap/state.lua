-- States: read-only trees of fields, tensors and numbers, which share what did not change.

local errors = require "neap.errors"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local state = {}

---A world at one moment: a read-only tree of fields, tensors and numbers.
---@class neap.State
---@field time number seconds since the initial state
---@field [string] any
local State = {}

local meta = { __name = "state" }

-- Private keys, which no entry can collide with.
local ENTRIES, DERIVED, CACHE = {}, {}, {}

---@param entries table<string, any> the new state takes this table over; plain tables in it become states
---@param derived table<string, fun(state: neap.State): any>? entries that are computed when first read
---@return neap.State
function state.new(entries, derived)
  for name, value in pairs(entries) do
    if tensor.is_tensor(value) then
      entries[name] = tensor.read_only(value)
    elseif type(value) == "table" and not getmetatable(value) then
      entries[name] = state.new(tree.merge(value))
    end
  end
  return setmetatable({ [ENTRIES] = entries, [DERIVED] = derived or false, [CACHE] = derived and {} or false }, meta)
end

---A state with other entries, which derives what this one does.
---@param model neap.State
---@param entries table<string, any>
---@return neap.State
function state.rebuild(model, entries)
  return state.new(entries, model[DERIVED] or nil)
end

---Makes a state derive its entries afresh.
---@param self neap.State
function state.forget_derived(self)
  self[CACHE] = self[DERIVED] and {}
end

---A copy of a state, or of anything that a state can hold, through which no gradient passes.
---@generic T
---@param value T
---@return T
function state.detach(value)
  if tensor.is_tensor(value) then
    return (value --[[@as neap.Tensor]]):detach()
  elseif type(value) ~= "table" or getmetatable(value) and not getmetatable(value).__tree then
    return value
  end
  local is_state, copy = state.is_state(value), {}
  for name, entry in next, is_state and value[ENTRIES] or value do
    copy[name] = (is_state or not getmetatable(value) or tensor.is_tensor(entry)) and state.detach(entry) or entry
  end
  return is_state and state.rebuild(value, copy) or setmetatable(copy, getmetatable(value))
end

---An entry that was given rather than derived, or nil.
---@param self neap.State
---@param name string
---@return any
function state.given(self, name)
  return self[ENTRIES][name]
end

---@param value any
---@return boolean
function state.is_state(value)
  return getmetatable(value) == meta
end

---@param self neap.State
---@return string[]
local function names(self)
  return tree.keys(tree.merge(self[ENTRIES], self[DERIVED] or nil))
end

---The names of all entries, in order, without deriving any.
state.names = names

---A copy with some entries changed. A nested table changes only the entries that it names. A tensor given for a
---field is read in a frame's layout.
---@param changes table<string, any>
---@return neap.State
function State:with(changes)
  local entries = tree.merge(self[ENTRIES])
  for _, name in ipairs(tree.keys(options.expect("state:with", "the changes", changes, "table"))) do
    local old, new = self[name], changes[name]
    if old == nil or name == "with" then
      errors.raise("state:with: unknown entry '%s' %s", tostring(name), errors.suggestion(name, names(self)))
    end
    local old_meta = debug.getmetatable(old)
    if old_meta and old_meta.__replace then
      new = old_meta.__replace(old, new, name)
    elseif tensor.is_tensor(old) then
      new = tensor.is_tensor(new) and new or tensor.tensor(new)
      if not new:same_shape(old) then
        errors.raise("state:with: '%s' must be %s, but is %s", name, errors.describe(old), errors.describe(new))
      end
    elseif type(old) == "number" then
      options.expect("state:with", ("'%s'"):format(name), new, "number")
    end
    entries[name] = new
  end
  return state.new(entries, self[DERIVED] or nil)
end

function meta:__replace(changes)
  return state.is_state(changes) and changes or self:with(changes)
end

function meta:__index(name)
  local value = self[ENTRIES][name]
  local derive = value == nil and self[DERIVED] and self[DERIVED][name]
  if derive then
    self[CACHE][name] = self[CACHE][name] or derive(self)
    return self[CACHE][name]
  elseif value == nil then
    return State[name]
  end
  return value
end

function meta.__newindex(_, name)
  errors.raise("a state is read-only: state:with { %s = ... } gives a changed copy", tostring(name))
end

function meta:__pairs()
  local keys, i = names(self), 0
  return function()
    i = i + 1
    return keys[i], keys[i] and self[keys[i]]
  end
end

function meta:__tree()
  return self[ENTRIES]
end

function meta:__tostring()
  local parts = {}
  for i, name in ipairs(names(self)) do
    local value = self[ENTRIES][name]
    parts[i] = type(value) == "number" and ("%s = %g"):format(name, value) or name
  end
  return ("state { %s }"):format(table.concat(parts, ", "))
end

return state
