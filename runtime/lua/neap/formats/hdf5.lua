-- Tables of tensors as HDF5 files: a table is a group, and a list's entries are named 1, 2, 3.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local native = require "neap.native.hdf5"
local stores = require "neap.data.store"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local hdf5 = { takes = { "float16", "compress" } }

-- Chunks that were never written take no space, so a small file can claim any shape. No filter packs real numbers as
-- well as this, and an array is held to it from that many numbers on.
local BEST_RATIO, CHECKED_NUMBERS = 1e4, 2 ^ 28

---Returns what `use` makes of the open file, which is closed whatever happens.
---@param path string
---@param mode "read"|"create"|"create live"
---@param use fun(file: neap.Hdf5File): any
---@return any
function hdf5.with(path, mode, use)
  return (stores.using(native.open(path, mode), use))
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
    if tensor.is_tensor(group[key]) or arrays.is_array(group[key]) then
      file:write(prefix .. key, arrays.whole(group[key]))
      tensor.release_temporaries()
    else
      file:add_group(prefix .. key)
      write_group(file, group[key], prefix .. key .. "/")
    end
  end
end

---@param path string
---@param tensors table plain tables of tensors and arrays
---@param attributes neap.Attributes
function hdf5.write(path, tensors, attributes)
  hdf5.with(path, "create", function(file)
    hdf5.write_attributes(file, attributes)
    write_group(file, tensors, "")
  end)
end

local function check_claim(store, entry)
  local shape, done = entry.shape, store.attributes.frames_done
  local count = arrays.count(shape)
  if type(done) == "number" and #shape >= 2 and count > 0 then
    count = math.min(count, count / (shape[1] * shape[2]) * done)
  end
  if count > CHECKED_NUMBERS and count > BEST_RATIO * store.size then
    local format = "the file is unfinished or corrupt: '%s' claims the shape %s, or %s, but the file has %s"
    local claimed = text.bytes(count * arrays.width(entry.type))
    store:check(false, format, entry.name, arrays.shape_text(shape), claimed, text.bytes(store.size))
  end
end

local function list(store)
  local file = native.open(store.path)
  local function open_array(name)
    return file:open_array(name)
  end
  store.file = file
  store.attributes = hdf5.read_attributes(file, store.path)
  for _, entry in ipairs(file:list()) do
    local name = entry.name
    if entry.type then
      check_claim(store, entry)
      store.arrays[name] = {
        type = entry.type,
        shape = entry.shape,
        read = function(first, sizes)
          return store.pool:get(name, open_array):read(first, sizes)
        end,
        frames = function()
          return file:open_frames(name)
        end,
      }
    elseif entry.is_group then
      store.groups[name] = true
    else
      store.skipped[name] = "is not numbers, or not in this file"
    end
  end
end

---@param path string
---@return neap.Store
function hdf5.open(path)
  local store = stores.new(path, "HDF5 file")
  stores.guard(store, list, store)
  return store
end

return hdf5
