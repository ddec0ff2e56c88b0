-- A dataset's layout: what it takes on the disk, putting it in a file, and recognising it in one.

local disk = require "neap.disk"
local errors = require "neap.errors"
local field = require "neap.field"
local hdf5 = require "neap.formats.hdf5"
local host = require "neap.native.host"
local native = require "neap.native.hdf5"
local system = require "neap.native.system"
local tree = require "neap.tree"

local layouts = {}

---@class neap.Layout
---@field sequences integer
---@field frames integer
---@field arrays table<string, neap.Tensor|neap.Field> an example of one frame of each
---@field sets table<string, neap.Particles>? an example of each set of particles, whose NAME/count is among the arrays
---@field locations table<string, string>? for arrays whose example is not a field
---@field time neap.Tensor? [frame]
---@field params table<string, neap.Tensor>? [sequence, ...]
---@field attributes neap.Attributes?
---@field float16 boolean? for the arrays whose frames are float32 with two axes or more
---@field compress boolean?
---@field live boolean? appear at once and stay after a failure, unless a file that is not unfinished is in the way
---@field resume boolean? go on with the file that is there, if it has this layout and these attributes

---@param value neap.Tensor|neap.Field
---@return neap.Tensor
function layouts.frame_of(value)
  return field.is_field(value) and value:tensor() or value --[[@as neap.Tensor]]
end

local function is_half(layout, frame)
  return layout.float16 and frame:type() == "float32" and frame:rank() >= 2
end

---The attribute `storage`, which a plain dataset lacks.
local function storage_of(layout)
  return layout.float16 and (layout.compress and "float16, gzip" or "float16") or layout.compress and "gzip" or nil
end

local function full_shape(layout, frame)
  return { layout.sequences, layout.frames, unpack(frame:shape()) }
end

---The size of a dataset's frames, before any compression.
---@param layout neap.Layout
---@return number
function layouts.bytes(layout)
  local bytes = 0
  for _, example in pairs(layout.arrays) do
    local frame = layouts.frame_of(example)
    bytes = bytes + frame:size() * (is_half(layout, frame) and 2 or frame:type() == "float32" and 4 or 8)
  end
  for _, column in ipairs(select(2, tree.flatten(layout.sets))) do
    bytes = bytes + 2 * column:size() * (column:type() == "float32" and 4 or 8) -- twice, while they are merged
  end
  return layout.sequences * layout.frames * bytes
end

---Raises if the disk has no room for a dataset's frames. Compressed ones are there twice while they are merged, so they
---are asked for as much.
---@param path string
---@param layout neap.Layout
function layouts.check_space(path, layout)
  disk.check_space(path, layouts.bytes(layout))
end

---@class neap.FoundLayout
---@field attributes neap.Attributes
---@field shapes table<string, string>

---The attributes of an existing dataset of Neap's own, and the shapes of its arrays.
---@param path string
---@return neap.FoundLayout?
function layouts.inspect(path)
  local ok, found = errors.try(hdf5.with, path, "read", function(file)
    local shapes = {}
    for _, entry in ipairs(file:list()) do
      shapes[entry.name] = entry.shape and table.concat(entry.shape, "x")
    end
    return { attributes = hdf5.read_attributes(file, path), shapes = shapes }
  end)
  errors.check(not host.interrupted(), "interrupted")
  return ok and type(found.attributes.frames_done) == "number" and found or nil
end

---What keeps a file from being the start of this dataset.
---@param found neap.FoundLayout
---@param layout neap.Layout
---@return string?
function layouts.difference(found, layout)
  local has, needs = found.attributes.storage, storage_of(layout)
  if has ~= needs then
    return ("it is stored as %s, not %s"):format(has or "plain float32", needs or "plain float32")
  end
  for _, name in ipairs(tree.keys(layout.attributes or {})) do
    if found.attributes[name] ~= layout.attributes[name] then
      return ("its attribute '%s' differs"):format(name)
    end
  end
  for _, name in ipairs(tree.keys(layout.arrays)) do
    local shape = table.concat(full_shape(layout, layouts.frame_of(layout.arrays[name])), "x")
    if found.shapes[name] ~= shape then
      return ("its '%s' does not have the shape %s"):format(name, shape)
    end
  end
end

---The file that an earlier writer of this dataset left, and how many frames it holds. The partial one is the later.
---Raises if another file is in the way.
---@param path string
---@param layout neap.Layout
---@return string? file
---@return integer frames_done
function layouts.earlier(path, layout)
  local found = layouts.inspect(path .. ".partial")
  if found and not layouts.difference(found, layout) then
    return path .. ".partial", found.attributes.frames_done
  end
  found = layouts.inspect(path)
  if not found then
    errors.check(not system.kind(path), "%s: cannot be resumed, since it is no dataset of Neap's", path)
    return nil, 0
  end
  local problem = layouts.difference(found, layout)
  errors.check(not problem, "%s: cannot be resumed, since %s", path, problem)
  return path, found.attributes.frames_done
end

---Whether a path holds nothing worth keeping: no file, or an abandoned dataset.
---@param path string
---@return boolean
function layouts.is_vacant(path)
  local found = layouts.inspect(path)
  if not found then
    return not system.kind(path)
  end
  local sequences, frames = 0, 0
  for name, shape in pairs(found.shapes) do
    local is_ragged = not name:find "/count$" and found.shapes[name:gsub("[^/]*$", "offsets", 1)]
    if shape:find "x" and not name:find "^params/" and not is_ragged then
      sequences, frames = shape:match "(%d+)x(%d+)"
    end
  end
  local unfinished = found.attributes.frames_done < sequences * frames
  if unfinished then
    errors.check(system.lock(path), "%s: another process is writing it", path):release()
  end
  return unfinished
end

---Makes a file that has all of a dataset but its frames.
---@param path string
---@param layout neap.Layout
function layouts.create(path, layout)
  hdf5.with(path, "create live", function(file)
    hdf5.write_attributes(file, tree.merge(layout.attributes, { frames_done = 0, storage = storage_of(layout) }))
    if layout.time then
      file:write("time", layout.time)
    end
    for _, name in ipairs(tree.keys(layout.params or {})) do
      file:write("params/" .. name, layout.params[name])
    end
    for _, name in ipairs(tree.keys(layout.arrays)) do
      local example = layout.arrays[name]
      local frame = layouts.frame_of(example)
      file:create_frames(name, frame:type(), full_shape(layout, frame), is_half(layout, frame), layout.compress):close()
      local location = field.is_field(example) and example.location or (layout.locations or {})[name]
      if location then
        file:set_attribute(name, "location", location)
      end
    end
  end)
end

---A dataset's file, with each of its arrays of frames open.
---@class neap.OpenDataset
---@field file neap.Hdf5File
---@field arrays table<string, neap.Frames>
local Open = {}
Open.__index = Open

---@param path string
---@param mode "read"|"update"
---@param layout neap.Layout
---@return neap.OpenDataset
function layouts.open(path, mode, layout)
  local self = setmetatable({ file = native.open(path, mode), arrays = {} }, Open)
  for _, name in ipairs(tree.keys(layout.arrays)) do
    self.arrays[name] = self.file:open_frames(name)
  end
  return self
end

function Open:close()
  for _, name in ipairs(tree.keys(self.arrays)) do
    self.arrays[name]:close()
  end
  self.arrays = {}
  self.file:close()
end

return layouts
