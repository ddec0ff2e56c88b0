-- Datasets: HDF5 files of arrays shaped [sequence, frame, ...], read when asked for.

local errors = require "neap.errors"
local hdf5 = require "neap.formats.hdf5"
local native = require "neap.native.hdf5"
local options = require "neap.options"
local progress = require "neap.progress"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local dataset = {}

---Sequences and frames count from 1.
---@class neap.Dataset
---@field path string
---@field sequences integer
---@field frames integer in each sequence
---@field finished boolean if not, `sequences` and `frames` count what was written
---@field actions integer how many numbers an action has; 0 if there are none
---@field dx number? the size of a cell
---@field dt number? the time between frames
---@field location "face"|"cell"|nil where the velocity's samples lie
---@field names string[] of the arrays that have an entry for each frame, in order
---@field attributes neap.Attributes
---@field package _file neap.Hdf5File
---@field package _entries table<string, neap.Hdf5Entry>
---@field package _shapes table<string, integer[]> of one frame
---@field package _arrays table<string, neap.Frames>
---@field package _cached table<string, integer> bytes
local Dataset = { __name = "dataset" }
Dataset.__index = Dataset

local function shape_text(shape)
  return #shape == 0 and "()" or table.concat(shape, "x")
end

---@param self neap.Dataset
---@param name string
---@return neap.Frames
local function array(self, name)
  errors.check(self._file, "%s: the dataset is closed", self.path)
  if not self._arrays[name] then
    self:shape(name)
    self._arrays[name] = self._file:open_frames(name)
  end
  return self._arrays[name]
end

---@param value any
---@return boolean
function dataset.is_dataset(value)
  return getmetatable(value) == Dataset
end

local function check_self(self)
  errors.check(dataset.is_dataset(self), "a dataset's methods are called with a colon, as in data:read(...)")
end

local function check_index(self, noun, index, count)
  if type(index) ~= "number" or not (index >= 1 and index <= count and index % 1 == 0) then
    errors.raise("%s: there is no %s %s (they count from 1 to %d)", self.path, noun, errors.describe(index), count)
  end
end

---Gives actions that were stored as [sequence, frame] their last axis.
local function shaped(name, block)
  return name == "actions" and block:rank() == 1 and block:unsqueeze(2) or block
end

---Whether `names` has this one.
---@param name string
---@return boolean
function Dataset:has(name)
  return self._shapes[name] ~= nil
end

---The shape of one frame of an array.
---@param name string
---@return integer[]
function Dataset:shape(name)
  check_self(self)
  local shape = self._shapes[name]
  if not shape then
    errors.raise("%s: there is no array '%s' %s", self.path, tostring(name), errors.suggestion(name, self.names))
  end
  return { unpack(shape) }
end

---Consecutive frames of one sequence, as float32 [frame, ...].
---@param name string
---@param sequence integer
---@param first integer? 1, if absent
---@param last integer? the sequence's last, if absent
---@return neap.Tensor
function Dataset:read(name, sequence, first, last)
  check_self(self)
  first, last = first or 1, last or self.frames
  check_index(self, "sequence", sequence, self.sequences)
  check_index(self, "frame", first, self.frames)
  check_index(self, "frame", last, self.frames)
  errors.check(first <= last, "%s: the first frame, %d, comes after the last, %d", self.path, first, last)
  return shaped(name, array(self, name):read(sequence, first, last))
end

local function index_list(what, indices)
  return tensor.is_tensor(indices) and indices:totable() or options.expect("gather", what, indices, "table")
end

---Frame `frames[i]` of sequence `sequences[i]`, for each i, as float32 [i, ...].
---@param name string
---@param sequences integer[]|neap.Tensor
---@param frames integer[]|neap.Tensor
---@return neap.Tensor
function Dataset:gather(name, sequences, frames)
  check_self(self)
  sequences, frames = index_list("the sequences", sequences), index_list("the frames", frames)
  errors.check(#sequences == #frames, "gather: %d sequences do not pair with %d frames", #sequences, #frames)
  for i = 1, #sequences do
    check_index(self, "sequence", sequences[i], self.sequences)
    check_index(self, "frame", frames[i], self.frames)
  end
  return shaped(name, array(self, name):gather(sequences, frames))
end

local function cache_budget()
  local setting, half = os.getenv "NEAP_CACHE_MB", tensor.memory().limit / 2
  local megabytes = setting and errors.check(tonumber(setting), "NEAP_CACHE_MB must be a number, but is '%s'", setting)
  return megabytes and math.min(megabytes * 1e6, half) or half
end

---Keeps an array in memory, if with the others kept it takes at most half of it. Reads give the same either way.
---@param name string
---@return boolean kept
function Dataset:cache(name)
  check_self(self)
  local frames, bytes, others = array(self, name), 4, 0
  for _, size in ipairs(self._entries[name].shape) do
    bytes = bytes * size
  end
  for other, size in pairs(self._cached) do
    others = others + (other == name and 0 or size)
  end
  if bytes + others <= cache_budget() then
    frames:cache()
    self._cached[name] = bytes
  end
  return self._cached[name] ~= nil
end

---The start of a whole array that has an entry for each sequence or frame.
local function read_whole(self, name, count)
  local values = errors.check(self._file, "%s: the dataset is closed", self.path):read(name):slice(1, 1, count)
  errors.check(values:is_finite(), "%s: '%s' holds NaN or infinity", self.path, name)
  return values
end

---What varies by sequence: tensors shaped [sequence, ...], by name, in their stored types.
---@return table<string, neap.Tensor>
function Dataset:params()
  check_self(self)
  local params = {}
  for name, entry in pairs(self._entries) do
    if entry.type and name:find "^params/" then
      params[name:sub(#"params/" + 1)] = read_whole(self, name, self.sequences)
    end
  end
  return params
end

---The time of each frame, as float64, if the file has it.
---@return neap.Tensor?
function Dataset:time()
  check_self(self)
  return self._entries.time and read_whole(self, "time", self.frames):to "float64"
end

---Closes the file and frees what was cached, without waiting for the collector.
function Dataset:close()
  for _, frames in pairs(self._arrays) do
    frames:close()
  end
  if self._file then
    self._file:close()
  end
  self._file, self._arrays, self._cached = nil, {}, {}
end

---As in "3 sequences of 100 frames".
---@param data neap.Dataset
---@return string
function dataset.extent(data)
  return ("%s of %s"):format(text.count(data.sequences, "sequence"), text.count(data.frames, "frame"))
end

function Dataset:__tostring()
  return ("dataset %s: %s (%s)"):format(self.path, dataset.extent(self), table.concat(self.names, ", "))
end

---The array that sets the counts of sequences and frames. Only a world of Neap's own may have no velocity.
local function leading_entry(self, listing)
  local velocity = self._entries.velocity
  for _, entry in ipairs(not velocity and self.attributes.frames_done and listing or {}) do
    if entry.type and #entry.shape >= 2 and not entry.name:find "^params/" then
      return entry
    end
  end
  if not velocity then
    local hint = errors.suggestion("velocity", { unpack(tree.keys(self._entries), 1, math.min(#listing, 8)) })
    errors.raise("%s: not a dataset, since it has no array 'velocity' %s", self.path, hint)
  end
  -- Opening says why an array is not one of numbers.
  self._file:open_frames("velocity"):close()
  local shape = velocity.shape
  local dimensions = #shape - 3
  if not self.attributes.frames_done and (dimensions < 2 or dimensions > 3 or shape[#shape] ~= dimensions) then
    local format =
      "%s: 'velocity' has shape %s, but must be [sequence, frame, y, x, 2] or [sequence, frame, z, y, x, 3]"
    errors.raise(format, self.path, shape_text(shape))
  end
  errors.check(math.min(unpack(shape)) > 0, "%s: 'velocity' is empty (shape %s)", self.path, shape_text(shape))
  return velocity
end

---The shape that the format demands of an array, where it demands one.
local function required_shape(entry, leader)
  local shape, lead = entry.shape or {}, leader.shape
  if entry.name == "time" then
    return { lead[2] }
  elseif entry.name == "actions" then
    return { lead[1], lead[2], shape[3] }
  elseif entry.name == "density" and leader.name == "velocity" and #lead > 4 then
    return { unpack(lead, 1, #lead - 1) }
  elseif entry.type and entry.name:find "^params/" then
    return { lead[1], unpack(shape, 2) }
  end
end

---Finds the arrays of frames. Others, such as coordinates or a mask, are passed over.
local function find_arrays(self, listing, leader)
  for _, entry in ipairs(listing) do
    local name, shape, required = entry.name, entry.shape or {}, required_shape(entry, leader)
    errors.check(not required or entry.type, "%s: '%s' is not an array of numbers in this file", self.path, name)
    if required and shape_text(required) ~= shape_text(shape) then
      local format = "%s: '%s' has shape %s, but '%s' of shape %s calls for %s"
      errors.raise(
        format,
        self.path,
        name,
        shape_text(shape),
        leader.name,
        shape_text(leader.shape),
        shape_text(required)
      )
    end
    if shape[1] == self.sequences and shape[2] == self.frames and not name:find "^params/" then
      self._shapes[name] = name == "actions" and { shape[3] or 1 } or { unpack(shape, 3) }
    end
  end
  self.names = tree.keys(self._shapes)
  self.actions = self._shapes.actions and self._shapes.actions[1] or 0
end

---Leaves out what a writer has not reached: whole sequences remain, or else the start of the first.
local function keep_frames_done(self)
  local done = self.attributes.frames_done
  self.finished = done == nil
    or options.expect(self.path, "frames_done", done, "integer") >= self.sequences * self.frames
  if not self.finished then
    errors.check(done > 0, "%s: the dataset is unfinished, and holds no frame yet", self.path)
    self.sequences, self.frames = math.max(1, math.floor(done / self.frames)), math.min(self.frames, done)
  end
end

local function read_scales(self)
  local attributes, time = self.attributes, self:time()
  self.dx = attributes.dx and options.expect(self.path, "the attribute dx", attributes.dx, "positive")
  self.dt = attributes.dt and options.expect(self.path, "the attribute dt", attributes.dt, "positive")
  if not self.dt and time and self.frames > 1 and time[self.frames] > time[1] then
    self.dt = (time[self.frames] - time[1]) / (self.frames - 1)
  end
  local location = self._entries.velocity and self._file:attributes("velocity").location
  self.location = location and options.choose(self.path, "the velocity's location", location, { "face", "cell" })
end

local function read_structure(self)
  self.attributes = hdf5.read_attributes(self._file, self.path)
  local listing = self._file:list()
  for _, entry in ipairs(listing) do
    self._entries[entry.name] = entry
  end
  local leader = leading_entry(self, listing)
  self.sequences, self.frames = leader.shape[1], leader.shape[2]
  find_arrays(self, listing, leader)
  keep_frames_done(self)
  read_scales(self)
end

---@param path string
---@return neap.Dataset
function dataset.open_quietly(path)
  if
    not system.kind(options.expect("neap.dataset", "the path", path, "string")) and system.kind(path .. ".segments")
  then
    errors.raise("%s: is still in segments; the command that began it finishes it with --resume", path)
  end
  local file = native.open(path)
  local self =
    setmetatable({ path = path, _file = file, _entries = {}, _shapes = {}, _arrays = {}, _cached = {} }, Dataset)
  local ok, problem = pcall(read_structure, self)
  if not ok then
    self:close()
    error(problem, 0)
  end
  return self
end

---Opens a dataset, and reads no frame yet. If it is unfinished, a line on standard error says so.
---@param path string
---@return neap.Dataset
function dataset.open(path)
  local self = dataset.open_quietly(path)
  if not self.finished then
    progress.say("%s is unfinished: reading the %s that it holds", path, dataset.extent(self))
  end
  return self
end

return dataset
