-- The objects of a loop as a checkpoint holds them: a list of tensors, and an outline that JSON can hold.
--
-- An optimizer changes a tensor in place, and others may refer to it, so it must be restored in place. But after
-- `objects.x = objects.x + 1` the tensor that was there at the start may still be in use under another name, and must
-- be left alone. So the outline notes which entries of plain tables are no longer what the loop began with.

local errors = require "neap.errors"
local field = require "neap.field"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local snapshot = {}

local MAX_DEPTH = 32

---What kind of thing a value is, if a checkpoint holds it, and its entries, if it has any.
local function classify(value)
  local meta, kind = debug.getmetatable(value), type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then
    return kind
  elseif tensor.is_tensor(value) then
    return "tensor"
  elseif meta and meta.__tree then
    return states.is_state(value) and "state" or field.is_field(value) and "field" or "object", meta.__tree(value)
  elseif kind == "table" and not (meta and meta.__name) then
    return "table", value
  end
end

local function walk(value, path, depth, visit)
  local kind, entries = classify(value)
  if not kind then
    return nil
  end
  errors.check(depth < MAX_DEPTH, "run:steps: '%s' contains itself", path:match "[^/]+")
  local node = { kind = kind }
  entries = entries or {}
  for _, key in ipairs(tree.keys(entries)) do
    local is_key = type(key) == "string" or type(key) == "number"
    local child = is_key and walk(entries[key], path .. "/" .. key, depth + 1, visit)
    if child then
      child.key, node.entries = key, node.entries or {}
      node.entries[#node.entries + 1] = child
    end
  end
  visit(node, value, path)
  return node
end

---The tensors and tables that a loop begins with, by path.
---@param objects any
---@return table<string, any>
function snapshot.originals(objects)
  local originals = {}
  walk(objects, "", 0, function(node, value, path)
    originals[path] = (node.kind == "tensor" or node.kind == "table") and value or nil
  end)
  return originals
end

---@param objects any
---@param originals table<string, any>
---@return table outline
---@return neap.Tensor[] tensors
function snapshot.take(objects, originals)
  local tensors = {}
  local outline = walk(objects, "", 0, function(node, value, path)
    if node.kind == "tensor" then
      tensors[#tensors + 1] = value
      node.value = #tensors
    elseif node.kind == "number" then
      node.value = text.exact(value)
    elseif node.kind == "string" or node.kind == "boolean" then
      node.value = value
    end
    node.replaced = (node.kind == "tensor" or node.kind == "table") and not rawequal(originals[path], value) or nil
  end)
  return assert(outline), tensors
end

-- Each takes the present value or nil, its node, the context and the path, and returns the value to put there.
local RESTORE = {}

local function restore(old, node, context, path)
  local kind = classify(old)
  if context.mode == "owned" then
    errors.check(kind == node.kind, "%s: '%s' has no place to go", context.origin, path)
  end
  return RESTORE[node.kind](kind == node.kind and old or nil, node, context, path)
end

local function restore_entries(entries, node, context, path)
  local restored = {}
  for _, child in ipairs(node.entries or {}) do
    restored[child.key] = restore(entries[child.key], child, context, (path == "" and "" or path .. "/") .. child.key)
  end
  return restored
end

function RESTORE.number(_, node)
  return tonumber(node.value)
end

function RESTORE.string(_, node)
  return node.value
end

RESTORE.boolean = RESTORE.string

function RESTORE.tensor(old, node, context, path)
  local saved = errors.check(context.tensors[node.value], "%s: '%s' is missing", context.origin, path)
  if context.mode == "value" or context.mode == "plain" and (node.replaced or not old) then
    return saved
  end
  local has, needs = errors.describe(saved), errors.describe(old)
  errors.check(has == needs, "%s: '%s' is %s, where %s is needed", context.origin, path, has, needs)
  return old:equals(saved) and old or old:copy(saved)
end

function RESTORE.table(old, node, context, path)
  local restored = restore_entries(old or {}, node, context, path)
  local in_place = old and (context.mode == "owned" or context.mode == "plain" and not node.replaced)
  local target = in_place and old or setmetatable(tree.merge(old), getmetatable(old))
  for key, value in pairs(target) do
    if restored[key] == nil and (type(key) == "string" or type(key) == "number") and classify(value) then
      errors.check(context.mode ~= "owned", "%s: '%s/%s' is missing", context.origin, path, key)
      target[key] = nil
    end
  end
  for key, value in pairs(restored) do
    target[key] = value
  end
  return target
end

local function entries_of(old, context, path)
  errors.check(old, "%s: '%s' must exist before the loop, to be restored", context.origin, path)
  return (select(2, classify(old)))
end

function RESTORE.object(old, node, context, path)
  RESTORE.table(entries_of(old, context, path), node, tree.merge(context, { mode = "owned" }), path)
  return old
end

function RESTORE.field(old, node, context, path)
  local present = entries_of(old, context, path)
  local entries = restore_entries(present, node, tree.merge(context, { mode = "value" }), path)
  local is_alike = table.concat(tree.keys(entries), " ") == table.concat(tree.keys(present), " ")
  errors.check(is_alike, "%s: '%s' is not the kind of field that the loop began with", context.origin, path)
  return setmetatable(tree.merge(old, tree.map(entries, tensor.read_only)), getmetatable(old))
end

function RESTORE.state(old, node, context, path)
  local present = old and entries_of(old, context, path) or {}
  local entries = RESTORE.table(present, node, tree.merge(context, { mode = "value" }), path)
  return old and states.rebuild(old, entries) or states.new(entries)
end

---Puts saved values back.
---@param objects any
---@param outline table
---@param tensors neap.Tensor[]
---@param origin string names the checkpoint in errors
function snapshot.restore(objects, outline, tensors, origin)
  restore(objects, outline, { tensors = tensors, origin = origin, mode = "plain" }, "")
end

return snapshot
