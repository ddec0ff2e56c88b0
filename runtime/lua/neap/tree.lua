-- Trees of named tensors: the one walk behind gradients, checkpoints and saved models.
--
-- A tree is a tensor, a plain table of trees, or an object whose metatable has `__tree`, a function that returns
-- the table of what the object holds. Other values are passed over. Keys are visited in sorted order, because the
-- order of `pairs` changes between runs.

local errors = require "neap.errors"
local tensor = require "neap.native.tensor"

local tree = {}

local MAX_DEPTH = 64

local function precedes(a, b)
  if type(a) ~= type(b) then
    return type(a) < type(b)
  elseif type(a) == "number" or type(a) == "string" then
    return a < b
  end
  return tostring(a) < tostring(b)
end

---A table's keys: numbers first, each kind in order.
---@param t table
---@return any[]
function tree.keys(t)
  local keys = {}
  for key in pairs(t) do
    keys[#keys + 1] = key
  end
  table.sort(keys, precedes)
  return keys
end

---Whether two lists have the same entries.
---@param a any[]
---@param b any[]
---@return boolean
function tree.equal_lists(a, b)
  for i = 1, math.max(#a, #b) do
    if a[i] ~= b[i] then
      return false
    end
  end
  return true
end

---The whole numbers from `first` to `last`, after the entries of a list if one is given.
---@param first integer
---@param last integer
---@param list integer[]?
---@return integer[]
function tree.range(first, last, list)
  list = list or {}
  for i = first, last do
    list[#list + 1] = i
  end
  return list
end

---A shallow copy of all the tables together; later ones win.
---@param ... table?
---@return table
function tree.merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for key, value in pairs(select(i, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end

local function map(node, fn, path, depth)
  if tensor.is_tensor(node) then
    return fn(node, path)
  end
  local meta = debug.getmetatable(node)
  local children = meta and meta.__tree and meta.__tree(node) or not meta and node
  if type(children) ~= "table" then
    return nil
  end
  errors.check(depth < MAX_DEPTH, "the table '%s' contains itself", path:match "[^/]*")
  local mapped = {}
  for _, key in ipairs(tree.keys(children)) do
    mapped[key] = map(children[key], fn, depth == 0 and tostring(key) or path .. "/" .. tostring(key), depth + 1)
  end
  return mapped
end

---Plain tables of the same structure, with `fn(tensor, path)` in place of each tensor. Paths are like "net/1/bias".
---@param root any
---@param fn fun(leaf: neap.Tensor, path: string): any
---@return any
function tree.map(root, fn)
  return map(root, fn, "", 0)
end

---The tensors by path, and in order.
---@param root any
---@return table<string, neap.Tensor> named
---@return neap.Tensor[] ordered
function tree.flatten(root)
  local named, ordered = {}, {}
  tree.map(root, function(leaf, path)
    named[path], ordered[#ordered + 1] = leaf, leaf
  end)
  return named, ordered
end

---Overwrites every tensor of a tree with its namesake. Unless the two match in names and shapes, and the values
---are finite, it raises and changes nothing.
---@param root any
---@param values any a tree, or tensors by path
---@param origin string names where the values came from, in errors
function tree.assign(root, values, origin)
  local targets, sources = tree.flatten(root), tree.flatten(values)
  for _, path in ipairs(tree.keys(targets)) do
    local source = errors.check(sources[path], "%s: '%s' is missing", origin, path)
    local has, needs = table.concat(source:shape(), "x"), table.concat(targets[path]:shape(), "x")
    errors.check(has == needs, "%s: '%s' has shape %s, where %s is needed", origin, path, has, needs)
    errors.check(source:is_finite(), "%s: '%s' holds NaN or infinity", origin, path)
  end
  for _, path in ipairs(tree.keys(sources)) do
    errors.check(targets[path], "%s: '%s' has no place to go", origin, path)
  end
  for path, target in pairs(targets) do
    target:copy(sources[path])
  end
end

return tree
