-- PDEBench's HDF5 files, in which x is the slowest axis of space. There are three layouts:
--
--   arrays [sequence, frame, x, (y, (z))] beside `x-coordinate`     compressible flow, the 1D equations, Darcy flow
--   `velocity` and `particles` [sequence, frame, x, y, channel]     incompressible flow
--   a group for each sequence, with `data` [frame, x, (y,) channel] shallow water, diffusion with reaction or sorption

local arrays = require "neap.data.arrays"
local sources = require "neap.data.source"
local tree = require "neap.tree"

local pdebench = {}

local MOST_CHANNELS = 1024

local function new(store, family, sequences, frames)
  local fields = { kind = "PDEBench, " .. family, sequences = sequences, frames = frames, units = sources.UNSTATED }
  return sources.over(store, fields)
end

---Reads the grid from its coordinates, and returns the names of its axes.
local function read_grid(source, store, pattern, sizes)
  local coordinates = {}
  for i, axis in ipairs(sources.XYZ) do
    local array = store.arrays[pattern:format(axis)]
    if array and #array.shape == 1 and #coordinates == i - 1 then
      coordinates[i], sizes[axis] = arrays.whole(array), array.shape[1]
    end
  end
  store:check(#coordinates > 0, "'%s' is no vector", pattern:format "x")
  source:measure_cells(coordinates)
  source:set_time(store.arrays[pattern:format "t"])
  return { unpack(sources.XYZ, 1, #coordinates) }
end

local function on_coordinates(store, leader)
  local shape = store.arrays[leader].shape
  store:check(#shape >= 3, "'%s' has shape %s, and so no axis of space", leader, arrays.shape_text(shape))
  local source = new(store, leader == "Vx" and "compressible flow" or "one field", shape[1], shape[2])
  local sizes, components = { sequence = shape[1], frame = shape[2] }, {}
  local spatial = read_grid(source, store, "%s-coordinate", sizes)
  local function view(name)
    local is_steady = #store:array(name).shape == #spatial + 1
    local axes = is_steady and { "sequence", unpack(spatial) } or { "sequence", "frame", unpack(spatial) }
    return sources.view(store, name, axes, sizes)
  end
  for _, name in ipairs { "density", "pressure", "tensor", "nu" } do
    source.tracks[name] = store.arrays[name] and view(name)
  end
  for i, axis in ipairs(leader == "Vx" and spatial or {}) do
    components[i] = view("V" .. axis)
  end
  if components[1] then
    source.tracks.velocity, source.location = sources.stacked(components), "cell"
  end
  return source
end

local function incompressible(store)
  local shape, axes = store.arrays.velocity.shape, { "sequence", "frame", "x", "y", "component" }
  local source = new(store, "incompressible flow", shape[1], shape[2])
  local sizes = { sequence = shape[1], frame = shape[2], x = shape[3], y = shape[4] }
  source.tracks.velocity, source.location = sources.view(store, "velocity", axes, sizes), "cell"
  if store.arrays.particles then
    source.tracks.density = sources.view(store, "particles", { "sequence", "frame", "x", "y", "-" }, sizes)
    source:assume "'particles', a grid of tracer, is the density"
  end
  local force = store.arrays.force
  if force and #force.shape == 4 and force.shape[1] == source.sequences then
    source.params.force = arrays.permuted(force, { 1, 3, 2, 4 })
  end
  source:set_time(store.arrays.t)
  return source
end

local function in_groups(store, groups)
  local first = groups[1] .. "/data"
  local shape = store.arrays[first].shape
  store:check(#shape >= 3, "'%s' has shape %s, and so no axis of space", first, arrays.shape_text(shape))
  local source, sizes = new(store, "a group for each sequence", #groups, shape[1]), { frame = shape[1] }
  local axes = { "frame", unpack(read_grid(source, store, groups[1] .. "/grid/%s", sizes)) }
  axes[#axes + 1], sizes.component = "component", shape[#shape]
  local views = {}
  for i, group in ipairs(groups) do
    views[i] = sources.view(store, group .. "/data", axes, sizes)
  end
  local all = tree.merge(views[1])
  function all.read(sequence, ...)
    return views[sequence].read(1, ...)
  end
  store:check(sizes.component <= MOST_CHANNELS, "has %d channels, but the most is %d", sizes.component, MOST_CHANNELS)
  for channel = 1, sizes.component do
    local name = sizes.component == 1 and "data" or "data_" .. channel
    source.tracks[name] = sources.changed(all, { unpack(all.shape, 1, #all.shape - 1) }, function(block)
      return block:select(-1, channel)
    end)
  end
  return source
end

---@param store neap.Store
---@return neap.DataSource?
function pdebench.interpret(store)
  local found, groups = store.arrays, {}
  local leader = found["x-coordinate"] and (found.Vx and "Vx" or found.tensor and "tensor")
  if leader then
    return on_coordinates(store, leader)
  elseif found.velocity and #found.velocity.shape == 5 and found.t and (found.particles or found.force) then
    return incompressible(store)
  end
  for name in pairs(store.groups) do
    groups[#groups + 1] = name:find "^%d+$" and found[name .. "/data"] and name or nil
  end
  table.sort(groups, function(a, b)
    return tonumber(a) < tonumber(b)
  end)
  return groups[1] and found[groups[1] .. "/grid/x"] and in_groups(store, groups) or nil
end

return pdebench
