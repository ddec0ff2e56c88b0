-- Sets of particles in a dataset. Their number changes, so a column is one array [total, ...] for all frames, beside
-- NAME/offsets. Its size is not known ahead, and an HDF5 file that grows does not survive a kill. So each frame's
-- particles first go to a file in the folder FILE.particles, and are merged at the end. Until then they are read there.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local errors = require "neap.errors"
local hdf5 = require "neap.formats.hdf5"
local native = require "neap.native.hdf5"
local stores = require "neap.data.store"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local ragged = {}

local function segment_path(path, sequence, frame)
  return ("%s.particles/%d-%d.h5"):format(path, sequence, frame)
end

local function read_segment(path, sequence, frame)
  return stores.using(hdf5.open(segment_path(path, sequence, frame)), function(store)
    return store:nest(arrays.whole)
  end)
end

local function copy_file(from, to)
  local source, target = disk.open(from, "rb"), disk.open(to, "wb")
  for piece in source:lines(2 ^ 22) do
    disk.check(to, target:write(piece))
  end
  source:close()
  disk.check(to, target:close())
end

---Returns the set's offsets, and an open array for each column.
local function create_columns(file, name, example)
  local offsets, columns = { 0 }, {}
  for i, count in ipairs(file:read(name .. "/count"):reshape({ -1 }):totable()) do
    offsets[i + 1] = offsets[i] + count
  end
  file:write(name .. "/offsets", tensor.tensor(offsets, "int64"))
  for _, key in ipairs(tree.keys(example)) do
    columns[key] =
      file:create_array(name .. "/" .. key, example[key], { offsets[#offsets], unpack(example[key]:shape(), 2) })
  end
  return { offsets = offsets, columns = columns }
end

local function merge_into(file, path, layout)
  local outputs = {}
  for _, name in ipairs(tree.keys(layout.sets)) do
    outputs[name] = create_columns(file, name, layout.sets[name])
  end
  for i = 0, layout.sequences * layout.frames - 1 do
    local sets = read_segment(path, math.floor(i / layout.frames) + 1, i % layout.frames + 1)
    -- HDF5 places an array at its first write, so the order decides the file's bytes.
    for _, name in ipairs(tree.keys(outputs)) do
      for _, key in ipairs(tree.keys(outputs[name].columns)) do
        outputs[name].columns[key]:write(outputs[name].offsets[i + 1] + 1, sets[name][key])
      end
    end
    tensor.release_temporaries()
  end
  for _, output in pairs(outputs) do
    for _, column in pairs(output.columns) do
      column:close()
    end
  end
end

local function merge(path, layout)
  local found = assert(require("neap.layout").inspect(path))
  if not found.shapes[next(layout.sets) .. "/offsets"] then
    disk.replace(path, function(temporary)
      copy_file(path, temporary)
      stores.using(native.open(temporary, "update"), function(file)
        merge_into(file, path, layout)
      end)
    end)
  end
  for _, name in ipairs(system.list(path .. ".particles")) do
    if name:find "^%d+%-%d+%.h5$" or disk.is_temporary(name) then
      os.remove(path .. ".particles/" .. name)
    end
  end
end

local function check_columns(path, layout, sets, frame)
  for name, example in pairs(layout.sets) do
    local set = sets[name] or {}
    local is_alike = tree.equal_lists(tree.keys(set), tree.keys(example))
    errors.check(is_alike, "%s: '%s' has other columns in frame %d than in the first", path, name, frame)
    for key, column in pairs(set) do
      local format = "%s: '%s/%s' must have a row of finite numbers for each particle, but in frame %d has not"
      errors.check(column:rank() > 0 and #column == #set.id and column:is_finite(), format, path, name, key, frame)
    end
  end
end

---As writer.write, with a writer that has `write_sets`.
---@param path string
---@param layout neap.Layout
---@param fill fun(writer: neap.Writer)
function ragged.write(path, layout, fill)
  local plain = tree.merge(layout)
  plain.sets = nil
  disk.write_in_pieces(path, path .. ".particles", function()
    require("neap.writer").write(path, plain, function(output)
      function output.write_sets(_, sequence, frame, sets)
        check_columns(path, layout, sets, frame)
        disk.replace(segment_path(path, sequence, frame), function(temporary)
          hdf5.write(temporary, sets, {})
        end)
      end
      fill(output)
    end)
    merge(path, layout)
  end)
end

---Another program's file may lack the counts, which say how the offsets fall into sequences.
local function add_counts(store, name, offsets)
  local counts, time = {}, store.arrays.time
  for i = 2, #offsets do
    counts[i - 1] = offsets[i] - offsets[i - 1]
    store:check(counts[i - 1] >= 0, "'%s/offsets' must not fall, but does at entry %d", name, i)
  end
  local given = store.arrays[name .. "/count"]
  local frames = given and given.shape[2] or time and time.shape[1] or #counts
  store:check(#counts > 0 and #counts % frames == 0, "'%s/offsets' must have sequences × frames + 1 entries", name)
  store.arrays[name .. "/count"] = arrays.of(tensor.tensor(counts, "int64"):reshape { -1, frames })
  return frames
end

local function take_merged(store, name)
  local stored, columns = store:array(name .. "/offsets"), {}
  store:check(#stored.shape == 1 and not stored.type:find "float", "'%s/offsets' must be a list of integers", name)
  local offsets = arrays.whole(stored):totable()
  local frames = add_counts(store, name, offsets)
  store.arrays[name .. "/offsets"] = nil
  for _, path in ipairs(tree.keys(store.arrays)) do
    local array, key = store.arrays[path], path:sub(1, #name + 1) == name .. "/" and path:sub(#name + 2)
    if key and key ~= "count" and offsets[1] == 0 and array.shape[1] == offsets[#offsets] then
      columns[key], store.arrays[path] = array, nil
    end
  end
  local place = columns.position and columns.position.shape or {}
  local format = "'%s' needs a `position` [%d, 2 or 3] and an `id` [%d], to go with its offsets from 0"
  local is_set = #place == 2 and place[2] >= 2 and place[2] <= 3 and columns.id and #columns.id.shape == 1
  store:check(is_set, format, name, offsets[#offsets], offsets[#offsets])
  local is_velocity = not columns.velocity or tree.equal_lists(columns.velocity.shape, place)
  store:check(is_velocity, "'%s/velocity' must have the shape of its position", name)
  return function(sequence, frame)
    local at, set = (sequence - 1) * frames + frame, {}
    for key, array in pairs(columns) do
      local first, sizes = arrays.origin(#array.shape), { offsets[at + 1] - offsets[at], unpack(array.shape, 2) }
      first[1] = offsets[at] + 1
      local column = array.read(first, sizes)
      store:check(column:is_finite(), "'%s/%s' holds NaN or infinity in frame %d (counting from 1)", name, key, frame)
      set[key] = column:to(
        (key == "id" or not array.type:find "float" and key ~= "position" and key ~= "velocity") and "int64"
          or "float32"
      )
    end
    return set
  end
end

---Takes the columns out of a store's arrays, and returns what reads each set.
---@param store neap.Store
---@return table<string, fun(sequence: integer, frame: integer): neap.Particles>
function ragged.take_from(store)
  local sets = {}
  for _, path in ipairs(tree.keys(store.arrays)) do
    local name, key = path:match "^(.+)/([^/]+)$"
    if key == "offsets" and (name == "particles" or store.arrays[name .. "/id"]) then
      sets[name] = take_merged(store, name)
    elseif key == "count" and name ~= "params" and system.kind(store.path .. ".particles") == "folder" then
      sets[name] = function(sequence, frame)
        return read_segment(store.path, sequence, frame)[name]
      end
    end
  end
  return sets
end

return ragged
