-- Tables of tensors as HDF5 files: a table is a group, and a list's entries are named 1, 2, 3.

local disk = require "neap.disk"
local native = require "neap.native.hdf5"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local hdf5 = {}

---Returns what `use` makes of the open file, which is closed whatever happens.
---@param path string
---@param mode "read"|"create"|"create live"
---@param use fun(file: neap.Hdf5File): any
---@return any
function hdf5.with(path, mode, use)
  local file = native.open(path, mode)
  local ok, result = pcall(use, file)
  if not ok then
    pcall(file.close, file)
    error(result, 0)
  end
  file:close()
  return result
end

---The root's attributes, from a file of a format that this program knows.
---@param file neap.Hdf5File
---@param path string
---@return neap.Attributes
function hdf5.read_attributes(file, path)
  local attributes = file:attributes "/"
  disk.check_version(path, attributes.format_version)
  return attributes
end

---Sets the root's attributes, and the format's version.
---@param file neap.Hdf5File
---@param attributes neap.Attributes
function hdf5.write_attributes(file, attributes)
  attributes = tree.merge(attributes, { format_version = disk.FORMAT_VERSION })
  for _, name in ipairs(tree.keys(attributes)) do
    file:set_attribute("/", name, attributes[name])
  end
end

local function write_group(file, group, prefix)
  for _, key in ipairs(tree.keys(group)) do
    if tensor.is_tensor(group[key]) then
      file:write(prefix .. key, group[key])
    else
      file:add_group(prefix .. key)
      write_group(file, group[key], prefix .. key .. "/")
    end
  end
end

---@param path string
---@param tensors table plain tables of tensors
---@param attributes neap.Attributes
function hdf5.write(path, tensors, attributes)
  hdf5.with(path, "create", function(file)
    hdf5.write_attributes(file, attributes)
    write_group(file, tensors, "")
  end)
end

---@param path string
---@return table tensors
---@return neap.Attributes attributes
function hdf5.read(path)
  local groups = { [""] = {} }
  local attributes = hdf5.with(path, "read", function(file)
    local root = hdf5.read_attributes(file, path)
    for _, entry in ipairs(file:list()) do
      local parent, name = entry.name:match "^(.-)/?([^/]*)$"
      groups[entry.name] = entry.is_group and {} or nil
      local key = #name < 10 and name:find "^[1-9]%d*$" and tonumber(name) or name
      groups[parent][key] = groups[entry.name] or entry.type and file:read(entry.name)
    end
    return root
  end)
  return groups[""], attributes
end

return hdf5
