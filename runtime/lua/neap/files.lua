-- `neap.save` and `neap.load`: tables of named tensors, in the format that the extension picks.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local errors = require "neap.errors"
local formats = require "neap.formats"
local options = require "neap.options"
local state = require "neap.state"
local stores = require "neap.data.store"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local files = {}

local MAX_DEPTH = 64

local function check_key(key, path)
  local is_name = type(key) == "string" and not ("/" .. key .. "/"):find "/%.?/"
  if not is_name and options.mismatch(key, "count") then
    errors.raise("neap.save: %s cannot name a tensor%s", errors.describe(key), path and " in '" .. path .. "'" or "")
  end
end

---Plain tables of tensors. What would be lost from the caller's table is an error. Layers are noted in `layers`.
local function gather(node, path, depth, layers)
  local meta = debug.getmetatable(node)
  if tensor.is_tensor(node) then
    return node
  elseif meta and meta.__name == "field" then
    return node:tensor()
  elseif meta and meta.__tree and not state.is_state(node) then
    layers[path and path .. "/" or ""] = meta.__name == "layer" and node or nil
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
    group[key] = gather(child, path and path .. "/" .. key or tostring(key), depth + 1, layers)
  end
  return group
end

---Writes a table of tensors, which may nest and may hold layers, optimizers, fields and states. The file appears
---whole or not at all. In .safetensors, layers have PyTorch's names and layouts.
---@param path string ends in .h5, .npz or .safetensors, or for one tensor in .npy
---@param tensors table
---@param attributes neap.Attributes? strings, numbers and booleans
function files.save(path, tensors, attributes)
  local format, layers = formats.of(options.expect("neap.save", "the path", path, "string"), "write"), {}
  if not format then
    errors.raise("neap.save: %s must end in %s", path, (select(2, formats.with "write")))
  end
  tensors = format == "npy" and tensor.is_tensor(tensors) and { data = tensors } or tensors
  local is_container = type(tensors) == "table" or type(tensors) == "userdata"
  local group = is_container and gather(tensors, nil, 0, layers) --[[@as table]]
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
    formats.get(format --[[@as string]]).write(temporary, group, attributes, layers)
  end)
end

local function read_all(store)
  return { tensors = store:nest(arrays.whole), attributes = store.attributes }
end

---Reads every array of numbers in a file, as it is stored there. Integers become int64, and floats float32 or float64.
---A folder or a pattern of numbered files gives the arrays of its dataset.
---@param path string a .h5, .npy, .npz, .safetensors or .uni file; the array of a .npy or .uni is named `data`
---@return table tensors by name, and nested as they were saved
---@return neap.Attributes attributes
function files.load(path)
  local kind = system.kind(options.expect("neap.load", "the path", path, "string"))
  local found
  if kind == "folder" or not kind and require("neap.sequence").pattern(path) then
    found = stores.using(require("neap.dataset").open(path), function(data)
      return read_all(require("neap.data.convert").store_of(data))
    end)
  else
    found = stores.using(formats.open(path), read_all)
  end
  return found.tensors, found.attributes
end

return files
