-- An open file of any format, as named arrays and attributes.

local arrays = require "neap.data.arrays"
local bytes = require "neap.data.bytes"
local errors = require "neap.errors"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local stores = {}

local MOST_OPEN = 8

---Things that can be closed, of which only the latest few are kept open.
---@class neap.Pool
---@field package keys any[]
---@field package open table<any, any>
local Pool = {}
Pool.__index = Pool

---@return neap.Pool
function stores.pool()
  return setmetatable({ keys = {}, open = {} }, Pool)
end

---@generic K, T
---@param key K
---@param open fun(key: K): T
---@return T
function Pool:get(key, open)
  if not self.open[key] then
    if #self.keys == MOST_OPEN then
      local oldest = table.remove(self.keys, 1)
      self.open[oldest]:close()
      self.open[oldest] = nil
    end
    self.open[key] = open(key)
    self.keys[#self.keys + 1] = key
  end
  return self.open[key]
end

function Pool:close()
  for _, key in ipairs(self.keys) do
    self.open[key]:close()
  end
  self.keys, self.open = {}, {}
end

---@class neap.Store
---@field path string
---@field kind string as in "HDF5 file"
---@field size integer in bytes
---@field arrays table<string, neap.Array> by path, as in "params/seed"
---@field groups table<string, true>
---@field skipped table<string, string> why each other entry is not read
---@field attributes neap.Attributes
---@field lists table<string, any[]> the attributes that are lists
---@field file neap.Hdf5File?
---@field pool neap.Pool
local Store = {}
Store.__index = Store

---@param path string
---@param kind string
---@return neap.Store
function stores.new(path, kind)
  local self = { path = path, kind = kind, size = select(2, system.kind(path)), pool = stores.pool() }
  self.arrays, self.groups, self.skipped, self.attributes, self.lists = {}, {}, {}, {}, {}
  return setmetatable(self, Store)
end

---Raises unless a condition on the file holds.
---@generic T
---@param condition T?
---@param format string
---@param ... any
---@return T
function Store:check(condition, format, ...)
  return (errors.check(condition, "%s: " .. format, self.path, ...))
end

---An array that must be there.
---@param name string
---@return neap.Array
function Store:array(name)
  return (self:check(self.arrays[name], "has no array of numbers named '%s'", name))
end

---The arrays that a user lists, as in "u,v", which must be there. A name with a comma of its own stands alone.
---@param list string
---@return string[]
function Store:listed(list)
  local names, seen = {}, {}
  for name in (list .. ","):gmatch(self.arrays[list] and "(.+)," or "/?([^,]*),") do
    if not self.arrays[name] then
      self:check(false, "has no array '%s' %s", name, errors.suggestion(name, tree.keys(self.arrays)))
    end
    self:check(not seen[name], "the array '%s' is named twice", name)
    names[#names + 1], seen[name] = name, true
  end
  return names
end

---@param extent neap.Extent
---@return neap.ByteStream
function Store:stream(extent)
  return (self.pool:get(extent, bytes.open))
end

---A row-major array in some of the file's bytes, which must be enough for it.
---@param name string
---@param extent neap.Extent
---@param raw { offset: integer, type: string, shape: integer[], is_big_endian: boolean? }
---@return neap.Array
function Store:raw(name, extent, raw)
  local needed, held = arrays.count(raw.shape) * arrays.width(raw.type), math.max(0, extent.size - raw.offset)
  if needed > held or math.max(0, unpack(raw.shape)) > 2 ^ 48 then
    local format = "the file is truncated or corrupt: '%s' claims the shape %s, or %s, but has %s"
    self:check(false, format, name, arrays.shape_text(raw.shape), text.bytes(needed), text.bytes(held))
  end
  local function read(first, sizes)
    return self:stream(extent):read(raw.offset, raw.shape, raw.type, raw.is_big_endian, first, sizes)
  end
  return { type = raw.type, shape = raw.shape, read = read }
end

local function key_of(name)
  return #name < 10 and name:find "^[1-9]%d*$" and tonumber(name) or name
end

---Nested tables of what `convert` makes of each array. A name that cannot be nested stays whole.
---@param convert fun(array: neap.Array): any
---@return table
function Store:nest(convert)
  local groups = { [""] = {} }
  local function place(name)
    local parent, key = name:match "^(.+)/([^/]+)$"
    if not parent or self.arrays[parent] then
      return groups[""], key_of(name)
    elseif not groups[parent] then
      local outer, own = place(parent)
      groups[parent] = {}
      outer[own] = groups[parent]
    end
    return groups[parent], key_of(key)
  end
  for name in pairs(self.groups) do
    place(name .. "/entry")
  end
  for _, name in ipairs(tree.keys(self.arrays)) do
    local group, key = place(name)
    group[key] = convert(self.arrays[name])
  end
  return groups[""]
end

function Store:close()
  self.pool:close()
  if self.file then
    self.file:close()
    self.file = nil
  end
end

---Returns what `use` does. If that fails, the thing is closed.
---@param thing { close: function }
---@param use function
---@param ... any
---@return any
function stores.guard(thing, use, ...)
  local ok, result = pcall(use, ...)
  if not ok then
    pcall(thing.close, thing)
    error(result, 0)
  end
  return result
end

---Returns what `use` makes of the thing, which is closed whatever happens.
---@param thing { close: function }
---@param use function
---@return any
function stores.using(thing, use)
  local result = stores.guard(thing, use, thing)
  thing:close()
  return result
end

return stores
