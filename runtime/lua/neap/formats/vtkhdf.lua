-- VTKHDF image data, which ParaView opens: one sequence, as arrays [frame, z, y, x, components] of cell data. A 2D grid
-- is a slab of one cell, and its vectors get a third component, which ParaView's filters need.

local bare = require "neap.data.bare"
local disk = require "neap.disk"
local grids = require "neap.data.grid"
local hdf5 = require "neap.formats.hdf5"
local progress = require "neap.progress"
local sequences = require "neap.sequence"
local sources = require "neap.data.source"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local vtkhdf = { open = hdf5.open, takes = { "particles", "secondary" } }

local ROOT = "VTKHDF"

---@param store neap.Store
---@return neap.DataSource?
function vtkhdf.interpret(store)
  local attributes, lists = {}, {}
  if store.groups[ROOT] then
    attributes, lists = store.file:attributes(ROOT)
  end
  if attributes.Type ~= "ImageData" then
    return nil
  end
  local time = store.arrays[ROOT .. "/Steps/Values"]
  local source = sources.over(store, { kind = "VTKHDF image", frames = time and time.shape[1] or 1 })
  local group = ROOT .. "/CellData/"
  for _, path in ipairs(tree.keys(store.arrays)) do
    local axes = time and { "frame", "z", "y", "x" } or { "z", "y", "x" }
    axes[#axes + 1] = #store.arrays[path].shape > #axes and "component" or nil
    if path:sub(1, #group) == group and #axes == #store.arrays[path].shape then
      local track, _, frames = bare.view(store, path, axes)
      store:check(frames == source.frames, "'%s' has %d steps, not %d", path, frames, source.frames)
      source.tracks[path:sub(#group + 1)] = track
    end
  end
  local steps, extent = lists.Spacing or {}, lists.WholeExtent or {}
  if type(steps[3]) == "number" and type(extent[6]) == "number" then
    source:set_spacing { unpack(steps, 1, extent[6] - extent[5] > 1 and 3 or 2) }
  end
  source:set_time(time)
  source.location, source.units = source.tracks.velocity and "cell" or nil, sources.UNSTATED
  return next(source.tracks) and source or nil
end

---A frame with three axes of space, and three components along each of its others.
local function in_space(values, grid, order)
  local cells = { unpack(grid.shape) }
  for _ = #grid.shape + 1, 3 do
    table.insert(cells, 1, 1)
  end
  for axis = #grid.shape + 1, #grid.shape < 3 and #grid.shape + order or 0 do
    local missing = values:shape()
    missing[axis] = 3 - #grid.shape
    values = tensor.concatenate({ values, tensor.zeros(missing) }, axis)
  end
  cells[4] = order > 0 and 3 ^ order or nil
  return values:reshape(cells)
end

local function write_image(file, grid, sequence)
  local frames, extent = grid.data.frames, {}
  for axis = 1, 3 do
    extent[2 * axis - 1], extent[2 * axis] = 0, grid.shape[#grid.shape + 1 - axis] or 1
  end
  hdf5.write_attributes(file, {})
  file:add_group(ROOT)
  file:set_attribute(ROOT, "Version", { 2, 0 })
  file:set_attribute(ROOT, "Type", "ImageData", "fixed")
  file:set_attribute(ROOT, "WholeExtent", extent)
  file:set_attribute(ROOT, "Origin", { 0, 0, 0 }, "real")
  file:set_attribute(ROOT, "Spacing", grid.spacing, "real")
  file:set_attribute(ROOT, "Direction", { 1, 0, 0, 0, 1, 0, 0, 0, 1 }, "real")
  file:write(ROOT .. "/Steps/Values", grid:time())
  file:set_attribute(ROOT .. "/Steps", "NSteps", frames)
  for _, name in ipairs(tree.keys(grid.orders)) do
    local stored
    for frame in progress.range(frames, name) do
      local values = in_space(grid:read(name, sequence, frame), grid, grid.orders[name])
      local path = ("%s/CellData/%s"):format(ROOT, (name:gsub("[./]", "_")))
      stored = stored or file:create_frames(path, "float32", { frames, unpack(values:shape()) })
      stored:write(frame, 1, values)
    end
    stored:close()
  end
end

---Writes the first sequence, or a file for each if the name has a place for its number.
---@param path string
---@param data neap.Dataset
---@param given { particles: boolean?, secondary: boolean? }
---@return string[] notes
---@return integer sequences
function vtkhdf.export(path, data, given)
  if given.particles or given.secondary or data:has "particles/count" and not grids.shape_of(data) then
    return require("neap.formats.vtkhdf_points").export(path, data, given.secondary and "secondary" or "particles")
  end
  local grid, others, pattern = grids.of(data), {}, sequences.pattern(path)
  for _, name in ipairs(data.names) do
    others[#others + 1] = not grid.orders[name] and name or nil
  end
  grid:note_left_out(others)
  if data.sequences > 1 and not pattern then
    grid:note "only the first sequence is written; choose with --sequences, or put #### in the name for a file each"
  end
  local count = pattern and data.sequences or 1
  for sequence = 1, count do
    disk.replace(pattern and pattern:path(sequence) or path, function(temporary)
      hdf5.with(temporary, "create live", function(file)
        write_image(file, grid, sequence)
      end)
    end)
  end
  return grid.notes, count
end

return vtkhdf
