-- What a format makes of its files for a dataset: tracks of frames in Neap's layout, and what is known about them.

local arrays = require "neap.data.arrays"
local errors = require "neap.errors"
local stores = require "neap.data.store"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local sources = {}

---Something that has a value in each frame of each sequence.
---@class neap.Track
---@field shape integer[] of one frame
---@field type string as stored
---@field stored string where it lies, and its axes there
---@field read fun(sequence: integer, first: integer, last: integer): neap.Tensor [frame, ...], NaN and all
---@field frames (fun(): neap.Frames)? a quicker way

---@class neap.DataSource
---@field kind string the format
---@field size integer bytes on the disk
---@field sequences integer
---@field frames integer
---@field tracks table<string, neap.Track>
---@field sets table<string, fun(sequence: integer, frame: integer): neap.Particles>? what reads each set of particles
---@field params table<string, neap.Array> [sequence, ...]
---@field time neap.Array? [frame]
---@field dx number?
---@field dt number?
---@field spacing number[]? along x, y and z, if cells are not square
---@field location "face"|"cell"|nil
---@field units string? absent if they are SI
---@field attributes neap.Attributes
---@field assumed string[] what the files did not say, or what was left out
---@field is_doubtful boolean? whether it may well be no field at all
---@field is_unfinished boolean?
---@field skipped integer[]? how many of the files' sequences and frames come before its first
---@field owner { close: function }? what its reads keep open
local Source = {}
Source.__index = Source

sources.UNSTATED = "not stated"
sources.CELL_UNITS = "lengths in cells, and the solver's own time"

---@param fields table
---@return neap.DataSource
function sources.new(fields)
  local defaults = { size = 0, sequences = 1, frames = 1, tracks = {}, params = {}, attributes = {}, assumed = {} }
  return setmetatable(tree.merge(defaults, fields), Source)
end

---A source that reads from one store, and closes it.
---@param store neap.Store
---@param fields table
---@return neap.DataSource
function sources.over(store, fields)
  local own = { kind = store.kind, size = store.size, attributes = store.attributes, owner = store }
  return sources.new(tree.merge(own, fields))
end

---@param format string
---@param ... any
function Source:assume(format, ...)
  self.assumed[#self.assumed + 1] = format:format(...)
end

---Says so, if a file has arrays that are no part of the dataset.
---@param store neap.Store
---@param ... string arrays that became a track of another name
function Source:note_unused(store, ...)
  local unused, used = {}, tree.merge(arrays.inverse { ... }, { dx = self.dx, dt = self.dt, time = self.time })
  for _, name in ipairs(tree.keys(store.arrays)) do
    local is_used = used[name] or self.tracks[name] or self.params[name:match "^params/(.*)"]
    unused[#unused + 1] = not is_used and ("%s [%s]"):format(name, table.concat(store.arrays[name].shape, ", ")) or nil
  end
  if #unused > 0 then
    self:assume("these are no part of the dataset, though --arrays copies them: %s", table.concat(unused, ", "))
  end
end

function Source:close()
  if self.owner then
    self.owner:close()
  end
end

---@alias neap.AxisName "sequence"|"frame"|"z"|"y"|"x"|"component"|"column"|"-"

---The axes of a block of frames, in Neap's order. A tensor field's rows are its components.
local ORDER = { "frame", "z", "y", "x", "component", "column" }

sources.XYZ = { "x", "y", "z" }

local function repeated(block, shape)
  for axis, size in ipairs(shape) do
    block = block:size(axis) == size and block or block:take(axis, arrays.origin(size))
  end
  return block
end

---A stored array as a track. An axis that it lacks, or has one entry along, is repeated up to its entry in `sizes`.
---@param store neap.Store
---@param name string
---@param axes neap.AxisName[] of the array; only the first entry along "-" is read
---@param sizes table<neap.AxisName, integer>? that the track must have
---@param array neap.Array? in place of the store's of that name
---@return neap.Track
function sources.view(store, name, axes, sizes, array)
  array, sizes = array or store:array(name), sizes or {}
  local stored, place = array.shape, arrays.inverse(axes)
  local axes_text = ("[%s]"):format(table.concat(axes, ", "))
  local fits = #axes == #stored and arrays.count(stored) > 0
  for i, axis in ipairs(axes) do
    fits = fits and (stored[i] == 1 or stored[i] == (sizes[axis] or stored[i]))
  end
  store:check(fits, "'%s' has shape %s, which does not fit as %s", name, arrays.shape_text(stored), axes_text)
  local order, compact, shape = {}, {}, {}
  for _, axis in ipairs(ORDER) do
    order[#order + 1] = place[axis]
    if axis ~= "frame" and (place[axis] or sizes[axis]) then
      compact[#compact + 1] = stored[place[axis]] or 1
      shape[#shape + 1] = sizes[axis] or stored[place[axis]]
    end
  end
  for i, axis in ipairs(axes) do
    order[#order + 1] = (axis == "sequence" or axis == "-") and i or nil
  end
  local function read(sequence, first, last)
    local starts, counts = arrays.origin(#stored), { unpack(stored) }
    for i, axis in ipairs(axes) do
      if axis == "frame" and stored[i] > 1 then
        starts[i], counts[i] = first, last - first + 1
      elseif axis == "-" or axis == "sequence" and stored[i] > 1 then
        starts[i], counts[i] = axis == "-" and 1 or sequence, 1
      end
    end
    local block = arrays.permute(array.read(starts, counts), order)
    return repeated(block:reshape { counts[place.frame] or 1, unpack(compact) }, { last - first + 1, unpack(shape) })
  end
  local where = ("%s [%s] as %s"):format(name, table.concat(store:array(name).shape, ", "), axes_text)
  return { shape = shape, type = array.type, stored = where, read = read }
end

---A track whose frames are those of another, changed.
---@param track neap.Track
---@param shape integer[]
---@param change fun(block: neap.Tensor): neap.Tensor
---@return neap.Track
function sources.changed(track, shape, change)
  local function read(...)
    return change(track.read(...))
  end
  return { shape = shape, type = track.type, stored = track.stored, read = read }
end

---A track whose last axis runs over some others.
---@param tracks neap.Track[]
---@return neap.Track
function sources.stacked(tracks)
  local shape, places = { unpack(tracks[1].shape) }, {}
  shape[#shape + 1] = #tracks
  for i, track in ipairs(tracks) do
    places[i] = i < #tracks and track.stored:match "^%S*" or track.stored
  end
  local function read(...)
    local blocks = {}
    for i, track in ipairs(tracks) do
      blocks[i] = track.read(...):to "float32"
    end
    return tensor.stack(blocks, #shape + 1)
  end
  return { shape = shape, type = tracks[1].type, stored = table.concat(places, ", "), read = read }
end

---A track whose frames lie in a file each.
---@param example neap.Track
---@param stored string
---@param frame_of fun(sequence: integer, frame: integer): neap.Tensor as a block of one frame
---@return neap.Track
function sources.framewise(example, stored, frame_of)
  local function read(sequence, first, last)
    local blocks = {}
    for frame = first, last do
      blocks[#blocks + 1] = frame_of(sequence, frame):to(arrays.tensor_type(example.type))
    end
    return tensor.concatenate(blocks)
  end
  return { shape = example.shape, type = example.type, stored = stored, read = read }
end

---Raises unless a track that came from this file has the frames of the first file's.
---@param path string
---@param name string
---@param track neap.Track?
---@param example neap.Track
---@return neap.Track
function sources.like(path, name, track, example)
  local has, needs = track and arrays.shape_text(track.shape), arrays.shape_text(example.shape)
  errors.check(has, "%s: has no '%s', which the first file has", path, name)
  errors.check(has == needs, "%s: a frame of '%s' has shape %s, but the first file's has %s", path, name, has, needs)
  return track --[[@as neap.Track]]
end

---Sets the cells' size from steps along x, y and z.
---@param steps number[]
function Source:set_spacing(steps)
  local least, most = math.min(unpack(steps)), math.max(unpack(steps))
  if least > 0 and most < least * (1 + 1e-4) then
    self.dx = steps[1]
  elseif least > 0 and most < math.huge then
    self.spacing = steps
  end
end

---Sets the cells' size from vectors of coordinates along x, y and z.
---@param coordinates neap.Tensor[]
function Source:measure_cells(coordinates)
  local steps = {}
  for axis, values in ipairs(coordinates) do
    local count = #values
    local gaps = count > 1 and values:slice(1, 2, count):to "float32" - values:slice(1, 1, count - 1):to "float32"
    steps[axis] = gaps and (values[count] - values[1]) / (count - 1) or steps[1] or 0
    if not values:is_finite() or gaps and (gaps - steps[axis]):abs():max():item() > 0.01 * steps[axis] then
      return self:assume("the coordinates along %s do not rise evenly; cells are read as equal", sources.XYZ[axis])
    end
  end
  self:set_spacing(steps)
end

---One row of an array [sequence, n], or all of an array [n].
---@param array neap.Array
---@return neap.Tensor
function sources.first_row(array)
  local sizes = arrays.origin(#array.shape)
  sizes[#sizes] = array.shape[#sizes]
  return array.read(arrays.origin(#sizes), sizes):reshape { -1 }
end

---Sets the times from the start of an array [frame] or [sequence, frame], if it has enough.
---@param array neap.Array?
function Source:set_time(array)
  if array and arrays.count(array.shape) > 0 and (array.shape[#array.shape] or 0) >= self.frames then
    self.time = arrays.of(sources.first_row(array):slice(1, 1, self.frames))
    if #array.shape > 1 and self.sequences > 1 then
      self:assume "every sequence has the first one's times"
    end
  end
end

---The sequences of several files, one after another, cut to the shortest. Only a few files are open at once.
---@param paths string[]
---@param open fun(path: string): neap.DataSource
---@return neap.DataSource
function sources.join(paths, open)
  local pool = stores.pool()
  local first = pool:get(paths[1], open)
  local joined = sources.new(tree.merge(first, { size = 0, sequences = 0, owner = pool, tracks = {}, params = {} }))
  local homes, params, longest = {}, {}, 0
  for i, path in ipairs(paths) do
    local part = pool:get(path, open)
    for name, track in pairs(first.tracks) do
      sources.like(path, name, part.tracks[name], track)
    end
    for name, example in pairs(first.params) do
      params[name] = params[name] or {}
      params[name][i] = part.params[name] and arrays.whole(part.params[name]):to(arrays.tensor_type(example.type))
        or false
    end
    for sequence = 1, part.sequences do
      homes[#homes + 1] = { path, sequence }
    end
    joined.size, joined.sequences = joined.size + part.size, #homes
    joined.frames, longest = math.min(joined.frames, part.frames), math.max(longest, part.frames)
  end
  for name, track in pairs(first.tracks) do
    local function read(sequence, ...)
      return pool:get(homes[sequence][1], open).tracks[name].read(homes[sequence][2], ...)
    end
    joined.tracks[name] = { shape = track.shape, type = track.type, stored = track.stored, read = read }
  end
  for _, name in ipairs(tree.keys(params)) do
    local ok, values = errors.try(tensor.concatenate, params[name])
    joined.params[name] = ok and arrays.of(values) or nil
    if not ok then
      joined:assume("the parameter '%s', which not all files have alike, is left out", name)
    end
  end
  joined:note_cut(longest)
  return joined
end

---Says so, if some sequences have more frames than are read.
---@param longest integer
function Source:note_cut(longest)
  if longest > self.frames then
    self:assume("sequences of up to %s are cut to the shortest", text.count(longest, "frame"))
  end
end

return sources
