-- Copying a dataset, or else a file's arrays, into another format, a few megabytes at a time.

local arrays = require "neap.data.arrays"
local datasets = require "neap.dataset"
local disk = require "neap.disk"
local errors = require "neap.errors"
local formats = require "neap.formats"
local json = require "neap.json"
local progress = require "neap.progress"
local sources = require "neap.data.source"
local stores = require "neap.data.store"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local convert = {}

local function sliced(array, range)
  return array and arrays.of(arrays.whole(array):slice(1, range[1], range[2]))
end

---Some of a source's sequences and frames.
local function narrowed(path, source, given)
  local ranges = {}
  for _, name in ipairs { "sequences", "frames" } do
    ranges[name] = given[name] or { 1, source[name] }
    errors.check(
      ranges[name][2] <= source[name],
      "%s: has %s 1 to %d, not %d",
      path,
      name,
      source[name],
      ranges[name][2]
    )
  end
  local sequences, frames = ranges.sequences, ranges.frames
  local part = sources.new(tree.merge(source, { tracks = {}, params = {}, time = sliced(source.time, frames) }))
  part.sequences, part.frames = sequences[2] - sequences[1] + 1, frames[2] - frames[1] + 1
  part.skipped = { sequences[1] - 1, frames[1] - 1 }
  for name, track in pairs(source.tracks) do
    local function read(sequence, first, last)
      return track.read(sequences[1] + sequence - 1, frames[1] + first - 1, frames[1] + last - 1)
    end
    part.tracks[name] = { shape = track.shape, type = track.type, stored = track.stored, read = read }
  end
  part.sets = {}
  for name, read in pairs(source.sets or {}) do
    part.sets[name] = function(sequence, frame)
      return read(sequences[1] + sequence - 1, frames[1] + frame - 1)
    end
  end
  for name, array in pairs(source.params) do
    part.params[name] = sliced(array, sequences)
  end
  return part
end

---Fields are float32. Whole numbers, such as flags, and a few doubles, such as a position, stay as they are.
local function type_of(name, track)
  local own = arrays.tensor_type(track.type)
  local is_float = name == "velocity" or name == "density" or name == "actions" or own ~= "int64" and #track.shape > 1
  return is_float and "float32" or own
end

local function attributes_of(data)
  local attributes = tree.merge(data.attributes)
  attributes.dx, attributes.dt, attributes.units = data.dx, data.dt, data.units
  attributes.spacing, attributes.storage, attributes.location = data.spacing and json.encode(data.spacing), nil, nil
  return attributes
end

---In Neap's own format.
local function write_dataset(path, data, given)
  local layout = { sequences = data.sequences, frames = data.frames, arrays = {}, attributes = attributes_of(data) }
  layout.time, layout.params, layout.locations = data:time(), data:params(), { velocity = data.location }
  layout.float16, layout.compress = given.float16, given.compress
  for name, track in pairs(data.source.tracks) do
    layout.arrays[name] = tensor.zeros(track.shape, type_of(name, track))
  end
  layout.sets = next(data.source.sets) and datasets.sets_of(data, 1, 1) or nil
  require("neap.writer").write(path, layout, function(output)
    local meter = progress.new("convert", data.sequences * data.frames)
    local step = data.frames
    for _, name in ipairs(data.names) do
      step = math.min(step, arrays.per_piece(data:shape(name)))
    end
    for sequence = 1, data.sequences do
      for first = 1, data.frames, step do
        local last = math.min(first + step - 1, data.frames)
        for _, name in ipairs(data.names) do
          local is_float = layout.arrays[name]:type() == "float32"
          local block = is_float and data:read(name, sequence, first, last)
          output:write(name, sequence, first, block or data.source.tracks[name].read(sequence, first, last))
        end
        for frame = first, layout.sets and last or 0 do
          output:write_sets(sequence, frame, datasets.sets_of(data, sequence, frame))
        end
        output:advance((sequence - 1) * data.frames + last)
        meter:update((sequence - 1) * data.frames + last)
        tensor.release_temporaries()
      end
    end
    meter:finish()
  end)
end

---A dataset as the arrays and attributes of Neap's layout, still unread.
---@param data neap.Dataset
---@return neap.Store
function convert.store_of(data)
  local store = stores.new(data.path, data.format)
  for name, track in pairs(data.source.tracks) do
    local own = type_of(name, track)
    local function read(first, sizes)
      local blocks = {}
      for i = 1, sizes[1] do
        blocks[i] = track.read(first[1] + i - 1, first[2], first[2] + sizes[2] - 1):to(own)
      end
      return tensor.stack(blocks)
    end
    local shape = { data.sequences, data.frames, unpack(track.shape) }
    store.arrays[name] = { type = own, shape = shape, read = read, whole_from = 3 }
  end
  for name, values in pairs(data:params()) do
    store.arrays["params/" .. name] = arrays.of(values)
  end
  local time = data:time()
  if time then
    store.arrays.time = arrays.of(time)
  end
  store.attributes =
    tree.merge(attributes_of(data), { location = data.location, frames_done = data.sequences * data.frames })
  return store
end

local function write_arrays(path, format, store)
  local bytes = 0
  for _, array in pairs(store.arrays) do
    bytes = bytes + arrays.count(array.shape) * arrays.width(arrays.tensor_type(array.type))
  end
  disk.prepare_target(path)
  disk.check_space(path, bytes)
  disk.replace(path, function(temporary)
    local root = store:nest(function(array)
      return array
    end)
    format.write(temporary, root, store.attributes)
  end)
end

local function convert_dataset(path, name, data, given)
  local format = formats.get(name)
  if format.export then
    return format.export(path, data, given)
  elseif name == "hdf5" then
    return write_dataset(path, data, given)
  end
  local store, notes = convert.store_of(data), {}
  local only = name == "npy" and (store.arrays.velocity and "velocity" or data.names[1])
  if only then
    store.arrays, notes[1] = { [only] = store.arrays[only] }, ("a .npy holds one array: this is '%s'"):format(only)
  end
  notes[#notes + 1] = next(data.source.sets) and "the particles are left out, though --arrays copies them" or nil
  write_arrays(path, format, store)
  return notes
end

local function needs_dataset(format, given)
  return not format.write or next(given) ~= nil
end

---@param input string
---@param output string
---@param name string of the output's format
---@param given table the options of `neap.dataset`, and `sequences`, `frames`, `float16`, `compress` and the format's
---@param as_arrays boolean? copy the arrays as they are, even if they make a dataset
---@return string summary what was written
---@return string[] notes what was assumed, changed or left out
function convert.convert(input, output, name, given, as_arrays)
  local format = formats.get(name)
  local source, store
  if as_arrays then
    store = formats.open(input)
  else
    source, store = formats.find(input, given)
  end
  local notes = {}
  local summary = stores.using(source or assert(store), function()
    if store and (not source or source.is_doubtful) and not needs_dataset(format, given) then
      write_arrays(output, format, store)
      for i, key in ipairs(tree.keys(store.skipped)) do
        notes[i] = ("'%s' is left out: it %s"):format(key, store.skipped[key])
      end
      return text.count(#tree.keys(store.arrays), "array")
    end
    local data = datasets.of(input, source, store, given)
    notes[1] = not data.finished and "the input is unfinished" or nil
    for _, words in ipairs(data.assumed) do
      notes[#notes + 1] = "assumed: " .. words
    end
    data = datasets.of(input, narrowed(input, data.source, given), nil, {})
    local remarks, sequences = convert_dataset(output, name, data, given)
    for _, words in ipairs(remarks or {}) do
      notes[#notes + 1] = words
    end
    return ("%s of %s"):format(text.count(sequences or data.sequences, "sequence"), text.count(data.frames, "frame"))
  end)
  return summary, notes
end

return convert
