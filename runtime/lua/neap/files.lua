-- `neap.save` and `neap.load`: tables of named tensors, in the format that the extension picks.

local disk = require "neap.disk"
local errors = require "neap.errors"
local options = require "neap.options"
local state = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local files = {}

-- Each module has `read(path)` and `write(path, tensors, attributes)`.
local FORMATS = { [".h5"] = "neap.formats.hdf5", [".hdf5"] = "neap.formats.hdf5" }

local MAX_DEPTH = 64

local function format_of(who, path)
  local name = FORMATS[disk.extension(options.expect(who, "the path", path, "string"))]
  return require(errors.check(name, "%s: %s must end in %s", who, path, table.concat(tree.keys(FORMATS), " or ")))
end

local function check_key(key, path)
  local is_name = type(key) == "string" and not ("/" .. key .. "/"):find "/%.?/"
  if not is_name and options.mismatch(key, "count") then
    errors.raise("neap.save: %s cannot name a tensor%s", errors.describe(key), path and " in '" .. path .. "'" or "")
  end
end

---Plain tables of tensors. What would be lost from a table of the caller's is an error.
local function gather(node, path, depth)
  local meta = debug.getmetatable(node)
  if tensor.is_tensor(node) then
    return node
  elseif meta and meta.__name == "field" then
    return node:tensor()
  elseif meta and meta.__tree and not state.is_state(node) then
    return tree.map(node, function(leaf)
      return leaf
    end)
  elseif type(node) ~= "table" then
    local format = "neap.save: '%s' is %s, not a tensor (strings and numbers go in the third argument)"
    errors.raise(format, path, errors.describe(node))
  end
  errors.check(depth < MAX_DEPTH, "neap.save: the table contains itself")
  local group = {}
  for key, child in pairs(node) do
    check_key(key, path)
    child = state.is_state(node) and type(child) == "number" and tensor.tensor(child, "float64") or child
    group[key] = gather(child, path and path .. "/" .. key or tostring(key), depth + 1)
  end
  return group
end

---Writes a table of tensors, which may nest and may hold layers, optimizers, fields and states.
---@param path string
---@param tensors table
---@param attributes neap.Attributes? strings, numbers and booleans
function files.save(path, tensors, attributes)
  local format = format_of("neap.save", path)
  local is_container = type(tensors) == "table" or type(tensors) == "userdata"
  local group = is_container and gather(tensors, nil, 0)
  errors.check(type(group) == "table", "neap.save: needs a table of named tensors, not %s", errors.describe(tensors))
  attributes = options.expect("neap.save", "the attributes", attributes or {}, "table")
  for name, value in pairs(attributes) do
    options.expect("neap.save", "an attribute's name", name, "string")
    if type(value) ~= "string" and type(value) ~= "number" and type(value) ~= "boolean" then
      local message = "neap.save: the attribute '%s' must be a string, number or boolean, but is %s"
      errors.raise(message, name, errors.describe(value))
    end
  end
  disk.replace(path, function(temporary)
    format.write(temporary, group, attributes)
  end)
end

---Reads every array of numbers in a file.
---@param path string
---@return table tensors
---@return neap.Attributes attributes
function files.load(path)
  local tensors, attributes = format_of("neap.load", path).read(path)
  return tensors, attributes
end

return files
