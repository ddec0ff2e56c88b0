-- A state as one vector: where each of its entries lies in it.

local errors = require "neap.errors"
local options = require "neap.options"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local layout = {}

local MAX_SIZE, MAX_DEPTH = 4096, 16

---@class neap.VectorEntry
---@field name string a path, such as "bodies/ball/position"
---@field shape integer[]

---An entry's name, or its name with the first and last of its rows.
---@alias neap.Selection string|[string, integer, integer?]

---@class neap.VectorLayout
---@field entries neap.VectorEntry[]
---@field size integer
---@field places table<string, { first: integer, size: integer, shape: integer[], keys: string[] }>
local Layout = {}
Layout.__index = Layout

---@param who string
---@param entries neap.VectorEntry[]
---@return neap.VectorLayout
function layout.new(who, entries)
  local self = { entries = entries, places = {}, size = 0 }
  for _, entry in ipairs(entries) do
    local place = { first = self.size + 1, size = 1, shape = entry.shape, keys = {} }
    for _, size in ipairs(entry.shape) do
      place.size = place.size * options.expect(who, ("a size of '%s'"):format(entry.name), size, "count")
    end
    for key in entry.name:gmatch "[^/]+" do
      place.keys[#place.keys + 1] = key
    end
    errors.check(place.keys[1] and entry.name ~= "time", "%s: a state cannot have an entry '%s'", who, entry.name)
    errors.check(not self.places[entry.name], "%s: two entries are named '%s'", who, entry.name)
    self.places[entry.name], self.size = place, self.size + place.size
  end
  local message = "%s: a state must have from 1 to %d numbers, but has %d"
  errors.check(self.size >= 1 and self.size <= MAX_SIZE, message, who, MAX_SIZE, self.size)
  return setmetatable(self, Layout)
end

local function is_branch(value)
  return states.is_state(value) or type(value) == "table" and not getmetatable(value) and value[1] == nil
end

---The layout of a state like this one, without its time and its private entries.
---@param who string
---@param state table
---@return neap.VectorLayout
function layout.of(who, state)
  local entries = {}
  local function collect(node, prefix, depth)
    errors.check(depth < MAX_DEPTH, "%s: the state contains itself", who)
    for _, key in ipairs(states.is_state(node) and states.names(node) or tree.keys(node)) do
      local name = prefix .. tostring(key)
      local value = name ~= "time" and not tostring(key):find "^_" and node[key] ---@type any
      if is_branch(value) then
        collect(value, name .. "/", depth + 1)
      elseif tensor.is_tensor(value) or type(value) == "number" or type(value) == "table" then
        local is_field = type(value) == "table" and getmetatable(value)
        errors.check(not is_field, "%s: '%s' is no number or tensor; neap.world_model learns fields", who, name)
        entries[#entries + 1] = { name = name, shape = tensor.tensor(value):shape() }
      end
    end
  end
  collect(state, "", 0)
  return layout.new(who, entries)
end

---@param who string
---@param self neap.VectorLayout
---@param node table
---@param prefix string
local function check_names(who, self, node, prefix)
  for _, key in ipairs(tree.keys(node)) do
    local name = prefix .. tostring(key)
    if not self.places[name] and is_branch(node[key]) then
      check_names(who, self, node[key], name .. "/")
    elseif not self.places[name] then
      errors.raise("%s: unknown entry '%s' %s", who, name, errors.suggestion(name, tree.keys(self.places)))
    end
  end
end

---An entry of nested tables, or nil.
---@param node any
---@param name string
---@return any
function Layout:find(node, name)
  for _, key in ipairs(self.places[name].keys) do
    node = type(node) == "table" and node[key] or nil
  end
  return node
end

---@param who string
---@param state any
---@param defaults neap.Tensor? a vector for the entries that are absent; with it, unknown entries are errors
---@return neap.Tensor
function Layout:pack(who, state, defaults)
  errors.check(type(state) == "table", "%s: needs a state, not %s", who, errors.describe(state))
  if defaults and not states.is_state(state) then
    check_names(who, self, state, "")
  end
  local parts = {}
  for i, entry in ipairs(self.entries) do
    local place, value = self.places[entry.name], self:find(state, entry.name)
    value = value or defaults and defaults:slice(1, place.first, place.first + place.size - 1)
    if not tensor.is_tensor(value) then
      local is_numbers = type(value) == "number" or type(value) == "table"
      errors.check(is_numbers, "%s: '%s' must be numbers, but is %s", who, entry.name, errors.describe(value))
      value = tensor.tensor(value)
    end
    if value:size() ~= place.size then
      errors.raise("%s: '%s' must have %d numbers, but is %s", who, entry.name, place.size, errors.describe(value))
    end
    parts[i] = (value:type() == "float32" and value or value:to "float32"):reshape { -1 }
  end
  return tensor.concatenate(parts)
end

---Plain tables of the entries of a vector. Any further axes stay behind each entry's own.
---@param vector neap.Tensor
---@return table
function Layout:unpack(vector)
  local root, rest = {}, vector:rank() > 1 and vector:size(2)
  for _, entry in ipairs(self.entries) do
    local place, node, shape = self.places[entry.name], root, entry.shape
    for i = 1, #place.keys - 1 do
      node[place.keys[i]] = node[place.keys[i]] or {}
      node = node[place.keys[i]]
    end
    if rest then
      shape = { unpack(shape) }
      shape[#shape + 1] = rest
    end
    node[place.keys[#place.keys]] = vector:slice(1, place.first, place.first + place.size - 1):reshape(shape)
  end
  return root
end

---Where the selected numbers lie.
---@param who string
---@param selections neap.Selection[]
---@return integer[]
function Layout:indices(who, selections)
  local indices = {}
  for _, selection in ipairs(options.expect(who, "a list of entries", selections, "table")) do
    local given = type(selection) == "table" and selection or { selection }
    local place = self.places[options.choose(who, "an entry", given[1], tree.keys(self.places))]
    local rows = place.shape[1] or 1
    local first = options.expect(who, "a row", given[2] or 1, "count")
    local last = options.expect(who, "a row", given[3] or given[2] or rows, "count")
    errors.check(first <= last and last <= rows, "%s: '%s' has no rows %d to %d", who, given[1], first, last)
    for i = (first - 1) * place.size / rows, last * place.size / rows - 1 do
      indices[#indices + 1] = place.first + i
    end
  end
  return indices
end

---As in "position[2]".
---@param index integer
---@return string
function Layout:describe(index)
  for name, place in pairs(self.places) do
    if index >= place.first and index < place.first + place.size then
      return place.size > 1 and ("%s[%d]"):format(name, index - place.first + 1) or name
    end
  end
  return ("action[%d]"):format(index - self.size)
end

---The least and the largest of each number, from the ranges of some entries.
---@param who string
---@param ranges table<string, (number|number[])[]> by path
---@param defaults neap.Tensor
---@return neap.Tensor low
---@return neap.Tensor high
function Layout:bounds(who, ranges, defaults)
  local ends = { defaults:totable(), defaults:totable() }
  for _, name in ipairs(tree.keys(options.expect(who, "'ranges'", ranges, "table"))) do
    local indices, range = self:indices(who, { name }), ranges[name]
    errors.check(type(range) == "table" and #range == 2, "%s: the range of '%s' must be { least, largest }", who, name)
    for side, given in ipairs(range) do
      for i, index in ipairs(indices) do
        local value = type(given) == "table" and #given == #indices and given[i] or given
        ends[side][index] = options.expect(who, ("an end of the range of '%s'"):format(name), value, "number")
      end
    end
  end
  return tensor.tensor(ends[1]), tensor.tensor(ends[2])
end

return layout
