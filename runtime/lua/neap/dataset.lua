-- Datasets: sequences of frames, from a file or folder of any format, read when asked for.

local arrays = require "neap.data.arrays"
local errors = require "neap.errors"
local formats = require "neap.formats"
local options = require "neap.options"
local progress = require "neap.progress"
local stores = require "neap.data.store"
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
---@field format string what the files are
---@field units string? absent if they are SI
---@field spacing number[]? along x, y and z, if cells are not square
---@field assumed string[] what the files did not say, or what is left out
---@field source neap.DataSource
---@field package _closed boolean?
---@field package _arrays table<string, neap.Frames>
---@field package _cached table<string, integer> bytes
local Dataset = { __name = "dataset" }
Dataset.__index = Dataset

---A track that has no quicker way, with the methods of neap.Frames.
local function frames_of(self, name)
  local track, skipped, frames, kept = self.source.tracks[name], self.source.skipped or { 0, 0 }, {}, nil
  function frames.read(_, sequence, first, last)
    local block = kept and kept[sequence]:slice(1, first, last) or track.read(sequence, first, last):to "float32"
    for i = 1, block:is_finite() and 0 or #block do
      local format = "%s: '%s' holds NaN or infinity in sequence %d, frame %d (counting from 1)"
      errors.check(
        block:select(1, i):is_finite(),
        format,
        self.path,
        name,
        skipped[1] + sequence,
        skipped[2] + first + i - 1
      )
    end
    return block
  end
  function frames.gather(_, sequences, indices)
    local blocks = { tensor.zeros { 0, unpack(track.shape) } }
    for i, sequence in ipairs(sequences) do
      blocks[i] = frames:read(sequence, indices[i], indices[i])
    end
    return tensor.concatenate(blocks)
  end
  function frames.cache()
    local sequences = kept or {}
    for sequence = #sequences + 1, self.sequences do
      sequences[sequence] = track.read(sequence, 1, self.frames):to "float32"
      tensor.release_temporaries()
    end
    kept = sequences
  end
  function frames.close()
    kept = nil
  end
  return frames
end

local function check_open(self)
  errors.check(not self._closed, "%s: the dataset is closed", self.path)
end

---@param self neap.Dataset
---@param name string
---@return neap.Frames
local function array(self, name)
  check_open(self)
  if not self._arrays[name] then
    self:shape(name)
    local open = self.source.tracks[name].frames
    self._arrays[name] = open and open() or frames_of(self, name)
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
  return self.source.tracks[name] ~= nil
end

---The shape of one frame of an array.
---@param name string
---@return integer[]
function Dataset:shape(name)
  check_self(self)
  local track = self.source.tracks[name]
  if not track then
    errors.raise("%s: there is no array '%s' %s", self.path, tostring(name), errors.suggestion(name, self.names))
  end
  return { unpack(track.shape) }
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
  return options.expect("gather", what, tensor.is_tensor(indices) and indices:totable() or indices, "table")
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

---The particles of one frame, as a table of columns such as `position`, `velocity` and `id`.
---@param sequence integer
---@param frame integer
---@param name string? of the set; "particles", if absent
---@return neap.Particles
function Dataset:particles(sequence, frame, name)
  check_self(self)
  check_open(self)
  local read = (self.source.sets or {})[name or "particles"]
  errors.check(read, "%s: has no set of particles named '%s'", self.path, tostring(name or "particles"))
  check_index(self, "sequence", sequence, self.sequences)
  check_index(self, "frame", frame, self.frames)
  return read(sequence, frame)
end

---All the sets of particles in one frame, by name.
---@param data neap.Dataset
---@param sequence integer
---@param frame integer
---@return table<string, neap.Particles>
function dataset.sets_of(data, sequence, frame)
  local sets = {}
  for name in pairs(data.source.sets or {}) do
    sets[name] = data:particles(sequence, frame, name)
  end
  return sets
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
  local frames, others = array(self, name), 0
  local bytes = 4 * self.sequences * self.frames * arrays.count(self:shape(name))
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
local function read_whole(self, name, stored, count)
  check_open(self)
  local values = arrays.whole(stored):slice(1, 1, count)
  errors.check(values:is_finite(), "%s: '%s' holds NaN or infinity", self.path, name)
  return values
end

---What varies by sequence: tensors shaped [sequence, ...], by name, in their stored types.
---@return table<string, neap.Tensor>
function Dataset:params()
  check_self(self)
  local params = {}
  for name, stored in pairs(self.source.params) do
    params[name] = read_whole(self, "params/" .. name, stored, self.sequences)
  end
  return params
end

---The time of each frame, as float64, if the file has it.
---@return neap.Tensor?
function Dataset:time()
  check_self(self)
  return self.source.time and read_whole(self, "time", self.source.time, self.frames):to "float64"
end

---Closes the file and frees what was cached, without waiting for the collector.
function Dataset:close()
  for _, frames in pairs(self._arrays) do
    frames:close()
  end
  self.source:close()
  self._closed, self._arrays, self._cached = true, {}, {}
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

---What a file does not say, or says wrongly.
---@class neap.DatasetOptions
---@field axes string? an array's axes, as in "t,y,x,c": s is the sequence, t the frame, c the component, - none
---@field array string? which of the file's arrays is the field; or a vector's components, as in "u,v"
---@field params string? arrays with an entry for each sequence, as in "nu,re"
---@field actions string? the array of actions, with an entry for each sequence and frame
---@field name string? what to call the field
---@field dx number? the size of a cell
---@field dt number? the time between frames
---@field location "face"|"cell"|nil where the velocity's samples lie

local OPTIONS = {
  axes = { "string" },
  array = { "string" },
  params = { "string" },
  actions = { "string" },
  name = { "string" },
  dx = { "positive" },
  dt = { "positive" },
  location = { choices = { "face", "cell" } },
}

---The dataset of what `formats.find` found.
---@param path string
---@param source neap.DataSource?
---@param store neap.Store?
---@param given neap.DatasetOptions
---@return neap.Dataset
function dataset.of(path, source, store, given)
  -- Where there is no source, this says what the file lacks.
  source = source or require("neap.data.named").interpret(store --[[@as neap.Store]])
  source.dx, source.dt, source.location =
    given.dx or source.dx, given.dt or source.dt, given.location or source.location
  source.spacing, source.time = not source.dx and source.spacing or nil, not given.dt and source.time or nil
  local self = setmetatable({ path = path, source = source, _arrays = {}, _cached = {} }, Dataset)
  for _, key in ipairs { "sequences", "frames", "dx", "dt", "location", "spacing", "units", "attributes", "assumed" } do
    self[key] = source[key]
  end
  self.format, self.finished, self.names = source.kind, not source.is_unfinished, tree.keys(source.tracks)
  self.actions = source.tracks.actions and source.tracks.actions.shape[1] or 0
  local time = self:time()
  if not self.dt and time and self.frames > 1 and time[self.frames] > time[1] then
    self.dt = (time[self.frames] - time[1]) / (self.frames - 1)
  end
  return self
end

---@param path string
---@param given neap.DatasetOptions?
---@return neap.Dataset
function dataset.open_quietly(path, given)
  options.expect("neap.dataset", "the path", path, "string")
  local o = options.read("neap.dataset", given, OPTIONS)
  if o.axes then
    local axes, fault = require("neap.data.bare").parse_axes(o.axes)
    errors.check(axes, "neap.dataset: 'axes' %s", fault)
  end
  local source, store = formats.find(path, o)
  return (stores.guard(source or assert(store), dataset.of, path, source, store, o))
end

---Opens a dataset, and reads no frame yet, so it may be larger than memory. Whatever its format, frames come as
---[(z,) y, x, component]. If it is unfinished, a line on standard error says so.
---@param path string Neap's own file or a run's folder; NumPy, PDEBench, The Well, Deep Fluids or mantaflow data
---@param given neap.DatasetOptions?
---@return neap.Dataset
function dataset.open(path, given)
  local self = dataset.open_quietly(path, given)
  if not self.finished then
    progress.say("%s is unfinished: reading the %s that it holds", path, dataset.extent(self))
  end
  return self
end

return dataset
