-- The Well: HDF5 files of fields [sequence, frame, x, y, (z,) components], grouped by their order as tensors. A field
-- lacks the axes that it does not vary along, or has one entry there. A dataset is a folder of them, in three splits.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local hdf5 = require "neap.formats.hdf5"
local sources = require "neap.data.source"
local stores = require "neap.data.store"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local well = { takes = { "boundary", "split" } }

well.SPLITS = { "train", "valid", "test" }

local function lists_of(store, owner)
  return (select(2, store.file:attributes(owner)))
end

---The arrays in a group, by their own names.
local function members(store, group)
  local names = {}
  for _, name in ipairs(tree.keys(store.arrays)) do
    names[#names + 1] = name:match("^" .. group .. "/([^/]+)$")
  end
  return names
end

---The leading axes of an array that has `rest` others. Flags that are missing are told from the rank.
local function leading_axes(store, name, rest)
  local flags, count = store.file:attributes(name), #store.arrays[name].shape - rest
  local function flag(key)
    return flags[key] ~= nil and flags[key] ~= false and flags[key] ~= 0
  end
  if count >= 2 then
    return { "sequence", "frame" }
  end
  local is_sample = flag "sample_varying" or flags.time_varying ~= nil and not flag "time_varying"
  return { count == 1 and (is_sample and "sequence" or "frame") or nil }
end

local function axes_of(store, name, order, dimensions)
  local flags, varying, all = lists_of(store, name), {}, { unpack(sources.XYZ, 1, dimensions) }
  for i, axis in ipairs(all) do
    local flag = (flags.dim_varying or {})[i]
    varying[#varying + 1] = flag ~= false and flag ~= 0 and axis or nil
  end
  local shape, leading = store.arrays[name].shape, 0
  for _, key in ipairs { "sample_varying", "time_varying" } do
    local flag = (flags[key] or {})[1]
    leading = leading + (flag ~= false and flag ~= 0 and 1 or 0)
  end
  -- A tensor's components are D by D, or D² in a row.
  local tail = order == 2 and shape[#shape] ~= dimensions and 1 or order
  local spatial = #shape - tail - leading == #varying and varying or all
  local axes = leading_axes(store, name, #spatial + tail)
  for _, axis in ipairs(spatial) do
    axes[#axes + 1] = axis
  end
  axes[#axes + 1] = tail > 0 and "component" or nil
  axes[#axes + 1] = tail > 1 and "column" or nil
  return axes
end

local function read_grid(source, store, sizes)
  local names, coordinates = lists_of(store, "dimensions").spatial_dims or {}, {}
  store:check(#names >= 1 and #names <= 3, "'spatial_dims' must name one to three axes")
  for i, name in ipairs(names) do
    local array = store:array("dimensions/" .. tostring(name))
    store:check(#array.shape > 0 and arrays.count(array.shape) > 0, "the coordinates along %s are no vector", name)
    coordinates[i] = sources.first_row(array)
    sizes[sources.XYZ[i]] = #coordinates[i]
  end
  local own, standard = table.concat(names, ", "), table.concat(sources.XYZ, ", ", 1, #names)
  if own ~= standard then
    source:assume("the axes %s are %s", own, standard)
  end
  if (store.attributes.grid_type or "cartesian") == "cartesian" then
    source:measure_cells(coordinates)
  else
    source:assume("the grid, which is %s, is a box of equal cells", store.attributes.grid_type)
  end
  return #names
end

---Scalars that vary in time are tracks, of which those named action_1, action_2, ... make up the actions.
local function add_scalars(source, store, sizes)
  for _, name in ipairs(members(store, "scalars")) do
    local path = "scalars/" .. name
    local axes = leading_axes(store, path, 0)
    local track = sources.view(store, path, axes, sizes)
    if axes[#axes] == "frame" and store.arrays[path].shape[#axes] > 1 then
      source.tracks[source.tracks[name] and path or name] = track
    else
      local values = {}
      for sequence = 1, source.sequences do
        values[sequence] = track.read(sequence, 1, 1)
      end
      source.params[name] = arrays.of(tensor.concatenate(values))
    end
  end
  local actions = {}
  while source.tracks["action_" .. #actions + 1] do
    local name = "action_" .. #actions + 1
    actions[#actions + 1], source.tracks[name] = source.tracks[name], nil
  end
  source.tracks.actions = actions[1] and sources.stacked(actions) or source.tracks.actions
end

---@param store neap.Store
---@return neap.DataSource?
function well.interpret(store)
  if not (store.groups.dimensions and (store.groups.t0_fields or store.groups.t1_fields)) then
    return nil
  end
  local time = store:array "dimensions/time"
  local source = sources.over(store, { kind = "The Well", frames = time.shape[#time.shape] or 1 })
  local sizes, fields = { frame = source.frames }, {}
  local dimensions = read_grid(source, store, sizes)
  for order = 0, 2 do
    for _, name in ipairs(members(store, ("t%d_fields"):format(order))) do
      local path = ("t%d_fields/%s"):format(order, name)
      fields[name] = { path = path, axes = axes_of(store, path, order, dimensions) }
      local count = fields[name].axes[1] == "sequence" and store.arrays[path].shape[1] or 1
      source.sequences = math.max(source.sequences, count)
    end
  end
  store:check(next(fields), "holds no field")
  sizes.sequence = source.sequences
  for name, field in pairs(fields) do
    source.tracks[name] = sources.view(store, field.path, field.axes, sizes)
  end
  add_scalars(source, store, { sequence = source.sequences, frame = source.frames })
  source:set_time(time)
  source.location = source.tracks.velocity and "cell" or nil
  source.units = store.attributes.units ~= "SI" and tostring(store.attributes.units or sources.UNSTATED) or nil
  source.attributes = { dataset_name = store.attributes.dataset_name }
  source:assume "grid points are the centres of cells"
  return source
end

local function open(path)
  local store = hdf5.open(path)
  return stores.guard(store, function()
    return (store:check(well.interpret(store), "is not a file of The Well"))
  end)
end

local function add_files(paths, folder)
  local names = system.kind(folder) == "folder" and system.list(folder) or {}
  table.sort(names)
  for _, name in ipairs(names) do
    local extension = disk.extension(name)
    local is_data = (extension == ".hdf5" or extension == ".h5") and not name:find "^%."
    paths[#paths + 1] = is_data and folder .. "/" .. name or nil
  end
end

---A dataset's folder, with its splits one after another, or the folder of one split.
---@param folder string
---@return neap.DataSource?
function well.collect(folder)
  local paths, splits = {}, {}
  for _, split in ipairs(well.SPLITS) do
    local before = #paths
    add_files(paths, folder .. "/data/" .. split)
    add_files(paths, folder .. "/" .. split)
    splits[#splits + 1] = #paths > before and split or nil
  end
  if #paths == 0 then
    add_files(paths, folder)
    if not (paths[1] and stores.using(hdf5.open(paths[1]), well.interpret)) then
      return nil
    end
  end
  local source = sources.join(paths, open)
  if #splits > 1 then
    source:assume("the sequences are those of %s, in that order", table.concat(splits, ", "))
  end
  return source
end

---@param path string a folder, or one file
---@param data neap.Dataset
---@param given table
---@return string[] notes
function well.export(path, data, given)
  return require("neap.formats.well_writer").write(path, data, given)
end

return well
