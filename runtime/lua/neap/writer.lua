-- Writing a dataset. Its whole layout goes to the disk first; then frames fill it in, and the attribute `frames_done`
-- follows them. Nothing else in the file changes, so a writer that is killed leaves it readable.

local disk = require "neap.disk"
local errors = require "neap.errors"
local field = require "neap.field"
local hdf5 = require "neap.formats.hdf5"
local host = require "neap.native.host"
local native = require "neap.native.hdf5"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local writer = {}

local PUBLISH_SECONDS = 0.05

---@class neap.Layout
---@field sequences integer
---@field frames integer
---@field arrays table<string, neap.Tensor|neap.Field> an example of one frame of each
---@field locations table<string, string>? for arrays whose example is not a field
---@field time neap.Tensor? [frame]
---@field params table<string, neap.Tensor>? [sequence, ...]
---@field attributes neap.Attributes?
---@field live boolean? appear at once and stay after a failure, unless a file that is not unfinished is in the way
---@field resume boolean? go on with the file that is there, if it has this layout and these attributes

---@class neap.Writer
---@field frames_done integer counted through the sequences in order
---@field package path string
---@field package partial string? the file's name until it replaces `path`
---@field package file neap.Hdf5File?
---@field package lock neap.Lock?
---@field package arrays table<string, neap.Frames>
---@field package due number
local Writer = {}
Writer.__index = Writer

local function frame_of(value)
  return field.is_field(value) and value:tensor() or value
end

---The size of a dataset's frames. Raises if the disk has no room for them.
---@param path string
---@param layout neap.Layout
---@return number bytes
function writer.check_space(path, layout)
  local bytes = 0
  for _, example in pairs(layout.arrays) do
    local frame = frame_of(example)
    bytes = bytes + layout.sequences * layout.frames * frame:size() * (frame:type() == "float32" and 4 or 8)
  end
  local free = system.free_space(disk.folder_of(path))
  errors.check(bytes < free, "%s: needs %s, but the disk has %s free", path, text.bytes(bytes), text.bytes(free))
  return bytes
end

---The attributes of an existing dataset of Neap's own, and the shapes of its arrays.
local function inspect(path)
  local ok, found = pcall(hdf5.with, path, "read", function(file)
    local shapes = {}
    for _, entry in ipairs(file:list()) do
      shapes[entry.name] = entry.shape and table.concat(entry.shape, "x")
    end
    return { attributes = hdf5.read_attributes(file, path), shapes = shapes }
  end)
  errors.check(not host.interrupted(), "interrupted")
  return ok and type(found.attributes.frames_done) == "number" and found or nil
end

local function full_shape(layout, frame)
  return { layout.sequences, layout.frames, unpack(frame:shape()) }
end

---What keeps a file from being the start of this dataset.
local function difference(found, layout)
  for _, name in ipairs(tree.keys(layout.attributes or {})) do
    if found.attributes[name] ~= layout.attributes[name] then
      return ("its attribute '%s' differs"):format(name)
    end
  end
  for _, name in ipairs(tree.keys(layout.arrays)) do
    local shape = table.concat(full_shape(layout, frame_of(layout.arrays[name])), "x")
    if found.shapes[name] ~= shape then
      return ("its '%s' does not have the shape %s"):format(name, shape)
    end
  end
end

local function claim(self, path)
  self.lock = errors.check(system.lock(path), "%s: another process is writing it", self.path)
end

local function open(self, layout)
  self.file = native.open(self.partial or self.path, "update")
  for name in pairs(layout.arrays) do
    self.arrays[name] = self.file:open_frames(name)
  end
end

---Claims the file that an earlier writer left, if there is one. The partial one is the later.
local function take_over(self, layout)
  local partial = self.path .. ".partial"
  local found = inspect(partial)
  if not found or difference(found, layout) then
    partial, found = nil, inspect(self.path)
  end
  if not found then
    errors.check(not system.kind(self.path), "%s: cannot be resumed, since it is no dataset of Neap's", self.path)
    return false
  end
  local problem = difference(found, layout)
  errors.check(not problem, "%s: cannot be resumed, since %s", self.path, problem)
  claim(self, partial or self.path)
  self.partial, self.frames_done = partial, found.attributes.frames_done
  return true
end

local function lay_out(file, layout)
  hdf5.write_attributes(file, tree.merge(layout.attributes, { frames_done = 0 }))
  if layout.time then
    file:write("time", layout.time)
  end
  for _, name in ipairs(tree.keys(layout.params or {})) do
    file:write("params/" .. name, layout.params[name])
  end
  for _, name in ipairs(tree.keys(layout.arrays)) do
    local example = layout.arrays[name]
    local frame = frame_of(example)
    file:create_frames(name, frame:type(), full_shape(layout, frame)):close()
    local location = field.is_field(example) and example.location or (layout.locations or {})[name]
    if location then
      file:set_attribute(name, "location", location)
    end
  end
end

---Whether the path holds nothing worth keeping: no file, or an abandoned dataset.
local function is_vacant(self)
  local found = inspect(self.path)
  if not found then
    return not system.kind(self.path)
  end
  local sequences, frames = 0, 0
  for name, shape in pairs(found.shapes) do
    if shape:find "x" and not name:find "^params/" then
      sequences, frames = shape:match "(%d+)x(%d+)"
    end
  end
  local unfinished = found.attributes.frames_done < sequences * frames
  if unfinished then
    errors.check(system.lock(self.path), "%s: another process is writing it", self.path):release()
  end
  return unfinished
end

local function create(self, layout)
  local partial, vacant = self.path .. ".partial", is_vacant(self)
  disk.open(partial, "ab"):close()
  claim(self, partial)
  self.partial = partial
  -- What a killed writer left there must not count against the free space.
  disk.open(partial, "wb"):close()
  writer.check_space(self.path, layout)
  hdf5.with(partial, "create live", function(file)
    lay_out(file, layout)
  end)
  if layout.live and vacant then
    system.commit(partial, self.path)
    self.partial = nil
  end
end

---Stores one frame, or a block of them along a first axis.
---@param name string
---@param sequence integer
---@param first integer
---@param values neap.Tensor|neap.Field
function Writer:write(name, sequence, first, values)
  local frames = self.arrays[name] or errors.raise("%s: the first frame had no '%s'", self.path, name)
  frames:write(sequence, first, frame_of(values))
end

local function publish(self)
  self.file:set_attribute("/", "frames_done", self.frames_done)
  self.file:flush()
  self.due = host.clock() + PUBLISH_SECONDS
end

---Declares this many frames whole. Cheap enough to call for each.
---@param frames_done integer
function Writer:advance(frames_done)
  self.frames_done = frames_done
  if host.clock() >= self.due then
    publish(self)
  end
end

---Waits until the frames so far are on the disk, and after them their count.
function Writer:sync()
  system.sync(self.partial or self.path)
  publish(self)
  system.sync(self.partial or self.path)
end

local function close(self)
  for _, frames in pairs(self.arrays) do
    frames:close()
  end
  local file = self.file
  self.arrays, self.file = {}, nil
  if file then
    file:close()
  end
end

local function produce(self, layout, fill)
  if not (layout.resume and take_over(self, layout)) then
    create(self, layout)
  end
  open(self, layout)
  fill(self)
  self.frames_done = layout.sequences * layout.frames
  self:sync()
  close(self)
  system.commit(self.partial or self.path, self.path)
end

---Makes a dataset, whose frames `fill` writes. A finished file at the path is replaced only once that has succeeded.
---@param path string
---@param layout neap.Layout
---@param fill fun(writer: neap.Writer)
function writer.write(path, layout, fill)
  disk.check_target(path)
  local self = setmetatable({ path = path, arrays = {}, frames_done = 0, due = 0 }, Writer)
  local ok, problem = pcall(produce, self, layout, fill)
  if not ok then
    local is_worth_keeping = layout.live and self.frames_done > 0
    if is_worth_keeping then
      pcall(publish, self)
    elseif self.file or self.partial then
      os.remove(self.partial or path)
    end
    pcall(close, self)
  end
  if self.lock then
    self.lock:release()
  end
  if not ok then
    error(problem, 0)
  end
end

return writer
