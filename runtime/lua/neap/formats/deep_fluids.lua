-- A folder of Deep Fluids: args.txt describes the scene, and v/ has a file for each frame, named by the indices of its
-- parameters and then its own. In each, `x` is the velocity on low faces and `y` the parameters.

local arrays = require "neap.data.arrays"
local bare = require "neap.data.bare"
local disk = require "neap.disk"
local errors = require "neap.errors"
local json = require "neap.json"
local npz = require "neap.formats.npz"
local sources = require "neap.data.source"
local stores = require "neap.data.store"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"

local deep_fluids = {}

local LONGEST_ARGUMENTS = 2 ^ 20

local function read_arguments(path)
  local found, contents = {}, disk.read(path, LONGEST_ARGUMENTS)
  errors.check(not contents:find "%z", "%s: is not UTF-8 text", path)
  for line in text.unmarked(contents):gmatch "[^\r\n]+" do
    local key, value = line:match "^%s*([%w_]+)%s*:%s*(.*)"
    found[key or 1] = key and (value:match "^.*%S" or "")
  end
  return found
end

local function in_numeric_order(a, b)
  for i = 1, math.min(#a.indices, #b.indices) do
    if a.indices[i] ~= b.indices[i] then
      return a.indices[i] < b.indices[i]
    end
  end
  return #a.indices < #b.indices
end

---Lists of paths, one for each sequence, and the bytes of them all.
local function list_frames(folder)
  local files, sequences, size = {}, {}, 0
  for _, name in ipairs(system.list(folder)) do
    local file = { path = folder .. "/" .. name, prefix = name:match "^([%d_]-)%d+%.npz$", indices = {} }
    for index in name:gmatch "%d+" do
      file.indices[#file.indices + 1] = tonumber(index)
    end
    files[#files + 1] = file.prefix and file
  end
  errors.check(#files > 0, "%s: holds no frames, which have names such as 0_0_0.npz", folder)
  table.sort(files, in_numeric_order)
  for i, file in ipairs(files) do
    local before = i > 1 and files[i - 1].prefix == file.prefix and files[i - 1]
    local expected = before and before.indices[#before.indices] + 1 or files[1].indices[#files[1].indices]
    errors.check(file.indices[#file.indices] == expected, "%s/%s%d.npz: no such file", folder, file.prefix, expected)
    sequences[#sequences + 1] = not before and {} or nil
    table.insert(sequences[#sequences], file.path)
    size = size + select(2, system.kind(file.path))
  end
  return sequences, size
end

local function velocity_of(store)
  local shape = store:array("x").shape
  local is_velocity = (#shape == 3 or #shape == 4) and shape[#shape] == #shape - 1
  store:check(is_velocity, "'x' has shape %s, which is no velocity's", arrays.shape_text(shape))
  return (bare.view(store, "x", #shape == 3 and { "y", "x", "component" } or { "z", "y", "x", "component" }))
end

local function parameters_of(path)
  return (
    stores.using(npz.open(path), function(store)
      return store.arrays.y and arrays.whole(store.arrays.y):to "float64" or tensor.zeros({ 0 }, "float64")
    end)
  )
end

---All of `y` but its last entry, which is the frame.
local function add_params(source, files, arguments, count)
  local rows = {}
  for i, paths in ipairs(files) do
    rows[i] = parameters_of(paths[1]):reshape { -1 }
    errors.check(#rows[i] == count, "%s: 'y' has %d parameters, but the first file's has %d", paths[1], #rows[i], count)
  end
  for i = 1, count - 1 do
    local key = ("p%d"):format(i - 1)
    local name = (arguments[key] or ""):match "^[%w_]+$" or key
    source.params[name] = arrays.of(tensor.stack(rows):select(2, i))
  end
end

---A moving source's path, from n.npz: `nx` and perhaps `nz`, as [sequence, frame].
local function paths_in(store, source)
  local tracks = {}
  for _, name in ipairs { "nx", "nz" } do
    local array = store.arrays[name]
    if array and arrays.count(array.shape) == source.sequences * source.frames then
      local values = arrays.of(arrays.whole(array):reshape { source.sequences, source.frames })
      tracks[#tracks + 1] = sources.view(store, name, { "sequence", "frame" }, nil, values)
    end
  end
  return tracks[1] and sources.stacked(tracks)
end

---Without n.npz, the source's place is the end of the history in each frame's `y`.
local function add_actions(source, folder, files, first)
  local actions = system.kind(folder .. "/n.npz")
    and stores.using(npz.open(folder .. "/n.npz"), function(store)
      return paths_in(store, source)
    end)
  if not actions and first:rank() == 2 and first:size() > 0 then
    local example = { shape = { #first }, type = "float64" }
    actions = sources.framewise(example, "y, its last column", function(sequence, frame)
      local history = parameters_of(files[sequence][frame])
      errors.check(history:same_shape(first), "%s: 'y' has another shape than the first file's", files[sequence][frame])
      return history:select(2, first:size(2)):unsqueeze(1)
    end)
  end
  if actions then
    source.tracks.actions = actions
    source:assume "the source's position is the action"
  end
end

---@param folder string
---@return neap.DataSource?
function deep_fluids.collect(folder)
  if system.kind(folder .. "/args.txt") ~= "file" or system.kind(folder .. "/v") ~= "folder" then
    return nil
  end
  local arguments, files, size = read_arguments(folder .. "/args.txt"), list_frames(folder .. "/v")
  local source = sources.new { kind = "Deep Fluids folder", size = size, sequences = #files, frames = #files[1] }
  source.dx, source.location, source.units, source.dt = 1, "face", sources.CELL_UNITS, tonumber(arguments.time_step)
  local is_step = not arguments.time_step or source.dt and source.dt > 0 and source.dt < math.huge
  errors.check(is_step, "%s/args.txt: time_step must be a number above 0, but is '%s'", folder, arguments.time_step)
  source.attributes = { arguments = json.encode(arguments) }
  local longest = 0
  for _, paths in ipairs(files) do
    source.frames, longest = math.min(source.frames, #paths), math.max(longest, #paths)
  end
  source:note_cut(longest)
  local example = stores.using(npz.open(files[1][1]), velocity_of)
  source.tracks.velocity = sources.framewise(example, "v/*.npz: " .. example.stored, function(sequence, frame)
    return (
      stores.using(npz.open(files[sequence][frame]), function(store)
        return sources.like(store.path, "x", velocity_of(store), example).read(1, 1, 1)
      end)
    )
  end)
  local first = parameters_of(files[1][1])
  add_params(source, first:rank() == 1 and files or {}, arguments, first:rank() == 1 and #first or 0)
  add_actions(source, folder, files, first)
  return source
end

return deep_fluids
