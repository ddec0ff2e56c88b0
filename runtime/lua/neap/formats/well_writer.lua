-- Writing The Well's layout. Its loader and its checker disagree about axes that do not vary, so every axis is written
-- in full, with every flag.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local errors = require "neap.errors"
local grids = require "neap.data.grid"
local hdf5 = require "neap.formats.hdf5"
local json = require "neap.json"
local layouts = require "neap.layout"
local progress = require "neap.progress"
local sources = require "neap.data.source"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local well = require "neap.formats.well"

local writer = {}

local function set_attributes(file, owner, attributes)
  for _, name in ipairs(tree.keys(attributes)) do
    file:set_attribute(owner, name, attributes[name])
  end
end

local function add_group(file, name, attributes)
  file:add_group(name)
  set_attributes(file, name, attributes)
end

local function add_array(file, name, values, by_sample, by_time)
  file:write(name, values:type() == "int64" and values or values:to "float32")
  set_attributes(file, name, { sample_varying = by_sample, time_varying = by_time })
end

local function flat_name(name)
  return (name:gsub("/", "_"))
end

---Means and spreads by component. Each frame's are merged in double precision, which keeps a small spread's digits.
local function add_moments(moments, values, components)
  local rows = values:reshape { -1, components }
  local count, mean = #rows, rows:mean(1)
  local variance, total = ((rows - mean) ^ 2):mean(1), (moments.count or 0) + count
  for i = 1, components do
    local own = moments[i] or { mean = 0, squares = 0 }
    local shift = mean[i] - own.mean
    own.squares = own.squares + variance[i] * count + shift ^ 2 * count * (total - count) / total
    own.mean, moments[i] = own.mean + shift * count / total, own
  end
  moments.count = total
end

local STATISTICS = {
  mean = function(mean)
    return mean
  end,
  std = function(_, variance)
    return math.sqrt(variance)
  end,
  rms = function(mean, variance)
    return math.sqrt(mean ^ 2 + variance)
  end,
}

---A number, or nested lists of them. YAML takes an exponent only after a point.
local function statistic_text(statistic, moments, order, dimensions, place)
  if order == 0 then
    local own = moments[place + 1] or { mean = 0, squares = 0 }
    return ("%.8e"):format(statistic(own.mean, own.squares / (moments.count or 1)))
  end
  local parts = {}
  for i = 1, dimensions do
    parts[i] = statistic_text(statistic, moments, order - 1, dimensions, place * dimensions + i - 1)
  end
  return "[" .. table.concat(parts, ", ") .. "]"
end

local function statistics_text(grid, gathered)
  local lines = {}
  for _, suffix in ipairs { "", "_delta" } do
    for _, key in ipairs(tree.keys(STATISTICS)) do
      lines[#lines + 1] = key .. suffix .. ":"
      for _, name in ipairs(tree.keys(gathered)) do
        local value = statistic_text(STATISTICS[key], gathered[name][suffix], grid.orders[name], #grid.shape, 0)
        lines[#lines + 1] = ("  %s: %s"):format(json.encode(flat_name(name)), value)
      end
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

local function write_grid(file, grid, boundary)
  local names = { unpack(sources.XYZ, 1, #grid.shape) }
  add_group(file, "dimensions", { spatial_dims = names })
  add_array(file, "dimensions/time", grid:time(), false, true)
  file:add_group "boundary_conditions"
  for axis, name in ipairs(names) do
    local centres, count = {}, grid.shape[#names + 1 - axis]
    for i = 1, count do
      centres[i] = (i - 0.5) * grid.spacing[axis]
    end
    add_array(file, "dimensions/" .. name, tensor.tensor(centres), false, false)
    local kind = boundary[axis] or boundary[1]
    local group, flags =
      ("boundary_conditions/%s_%s"):format(name, kind), { sample_varying = false, time_varying = false }
    add_group(
      file,
      group,
      tree.merge(flags, { bc_type = kind:upper(), associated_dims = { name }, associated_fields = {} })
    )
    file:write_flags(group .. "/mask", count > 1 and "\1" .. ("\0"):rep(count - 2) .. "\1" or "\1")
  end
end

---Scalars by name, as [sequence] or [sequence, frame], and the names of the arrays that are neither those nor fields.
local function scalars_of(grid)
  local data, scalars, others = grid.data, {}, {}
  for name, values in pairs(data:params()) do
    scalars[flat_name(name)] = values:rank() == 1 and values or nil
    others[#others + 1] = values:rank() > 1 and "params/" .. name or nil
  end
  for _, name in ipairs(data.names) do
    local shape = data:shape(name)
    if not grid.orders[name] and #shape <= 1 then
      local sequences = {}
      for sequence = 1, data.sequences do
        sequences[sequence] = data:read(name, sequence):reshape { data.frames, shape[1] or 1 }
      end
      for i = 1, shape[1] or 1 do
        local stem = name == "actions" and "action" or flat_name(name)
        scalars[shape[1] and stem .. "_" .. i or stem] = tensor.stack(sequences):select(3, i)
      end
    elseif not grid.orders[name] then
      others[#others + 1] = name
    end
  end
  table.sort(others)
  return scalars, others
end

local function write_field(file, grid, name, part)
  local order, dimensions = grid.orders[name], #grid.shape
  local path, shape = ("t%d_fields/%s"):format(order, flat_name(name)), { part.count, grid.data.frames }
  local reversal, varying, stored = {}, {}, grid.data:shape(name)
  for axis = 1, #stored do
    reversal[axis], varying[axis] = axis <= dimensions and dimensions + 1 - axis or axis, axis <= dimensions or nil
    shape[axis + 2] = stored[reversal[axis]]
  end
  local frames = file:create_frames(path, "float32", shape)
  local flags = { sample_varying = true, time_varying = true, dim_varying = varying }
  set_attributes(file, path, tree.merge(flags, order == 2 and { symmetric = false, antisymmetric = false } or nil))
  local moments = { [""] = {}, _delta = {} }
  for sequence in progress.range(part.count, name) do
    local before
    for frame = 1, grid.data.frames do
      local values = grid:read(name, part.first + sequence - 1, frame)
      frames:write(sequence, frame, arrays.permute(values, reversal))
      if part.statistics then
        add_moments(moments[""], values, dimensions ^ order)
        if before then
          add_moments(moments._delta, values - before, dimensions ^ order)
        end
      end
      before = values
    end
  end
  frames:close()
  return moments
end

local function write_file(file, job, part)
  local grid, constants = job.grid, {}
  write_grid(file, grid, job.boundary)
  add_group(file, "scalars", { field_names = tree.keys(job.scalars) })
  for _, name in ipairs(tree.keys(job.scalars)) do
    local values = job.scalars[name]:slice(1, part.first, part.first + part.count - 1)
    add_array(file, "scalars/" .. name, values, true, values:rank() == 2)
    constants[name] = values:rank() == 1 and values:to("float64"):totable() or nil
  end
  local root = { dataset_name = job.name, grid_type = "cartesian", n_spatial_dims = #grid.shape }
  root.n_trajectories, root.units, root.format_version = part.count, grid.data.units or "SI", disk.FORMAT_VERSION
  root.simulation_parameters = {}
  for _, name in ipairs(tree.keys(constants)) do
    -- An attribute holds a parameter only if all the file's sequences share it.
    local is_shared = root[name] == nil
    for _, value in ipairs(constants[name]) do
      is_shared = is_shared and value == constants[name][1]
    end
    if is_shared then
      root[name], root.simulation_parameters[#root.simulation_parameters + 1] = constants[name][1], name
    end
  end
  set_attributes(file, "/", root)
  for order = 0, 2 do
    local names = {}
    for _, name in ipairs(tree.keys(grid.orders)) do
      names[#names + 1] = grid.orders[name] == order and flat_name(name) or nil
    end
    add_group(file, ("t%d_fields"):format(order), { field_names = names })
  end
  for _, name in ipairs(tree.keys(grid.orders)) do
    (part.statistics or {})[name] = write_field(file, grid, name, part)
  end
end

local function write_part(path, job, part)
  hdf5.with(path, "create live", function(file)
    write_file(file, job, part)
  end)
end

---The splits get their sequences in order. Shares are rounded down, in favour of training.
local function write_folder(folder, job, split)
  local total, counts = job.grid.data.sequences, {}
  for i = 2, 3 do
    counts[i] = math.floor(total * split[i] / (split[1] + split[2] + split[3]))
  end
  counts[1] = total - counts[2] - counts[3]
  local statistics, first = {}, 1
  local function write_from(i)
    local name = well.SPLITS[i]
    local path = name and ("%s/data/%s/%s.hdf5"):format(folder, name, job.name)
    if not name then
      return disk.write(folder .. "/stats.yaml", statistics_text(job.grid, statistics))
    elseif counts[i] == 0 then
      write_from(i + 1)
      return os.remove(path)
    end
    system.make_folder(disk.folder_of(path))
    -- Each file waits under its temporary name for the later ones, so a failure replaces none.
    disk.replace(path, function(temporary)
      write_part(temporary, job, { first = first, count = counts[i], statistics = i == 1 and statistics or nil })
      first = first + counts[i]
      write_from(i + 1)
    end)
  end
  write_from(1)
  job.grid:note(("train, valid and test have %d, %d and %d sequences; --split says otherwise"):format(unpack(counts)))
end

---@param path string a folder, or with the extension .hdf5 or .h5 one file
---@param data neap.Dataset
---@param given { boundary: string[]?, split: number[]? }
---@return string[] notes
function writer.write(path, data, given)
  local grid, extension = grids.of(data), disk.extension(path)
  local is_file, examples = extension == ".hdf5" or extension == ".h5", {}
  local boundary = given.boundary or { "open" }
  errors.check(#boundary == 1 or #boundary == #grid.shape, "%s: give one boundary, or one for each axis", path)
  errors.check(not (is_file and given.split), "%s: one file has no splits; name a folder", path)
  for name in pairs(grid.orders) do
    examples[name] = tensor.zeros(data:shape(name))
  end
  layouts.check_space(path, { sequences = data.sequences, frames = data.frames, arrays = examples })
  local scalars, others = scalars_of(grid)
  local job = { grid = grid, scalars = scalars, boundary = boundary }
  grid:note_left_out(others)
  if not given.boundary then
    grid:note "every side is marked open, since a dataset does not record its sides; --boundary says otherwise"
  end
  if is_file then
    job.name = path:match "([^/]*)%.[^.]*$"
    disk.replace(path, function(temporary)
      write_part(temporary, job, { first = 1, count = data.sequences })
    end)
  else
    system.make_folder(path)
    job.name = system.real_path(path):match "[^/]*$"
    write_folder(path, job, given.split or { 80, 10, 10 })
  end
  return grid.notes
end

return writer
