-- Particles as VTKHDF poly data, which ParaView opens: each is a vertex, and each array has frame after frame.

local disk = require "neap.disk"
local each_frame = require "neap.formats.each_frame"
local hdf5 = require "neap.formats.hdf5"
local native = require "neap.native.particles"
local particles = require "neap.particles"
local sequence = require "neap.sequence"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local points = {}

local function integers(list)
  return tensor.tensor(list, "int64")
end

---All but the particles' own arrays. Returns each frame's first row from 0, and the total.
local function write_structure(file, counts, times)
  local starts, steps, by_kind = { 0 }, #counts, {}
  for i, count in ipairs(counts:totable()) do
    starts[i + 1], by_kind[i] = starts[i] + count, { starts[i], 0, 0, 0 }
  end
  local total, zeros = table.remove(starts), tensor.zeros({ steps }, "int64")
  file:add_group "VTKHDF"
  file:set_attribute("VTKHDF", "Version", { 2, 0 })
  file:set_attribute("VTKHDF", "Type", "PolyData", "fixed")
  local named = { NumberOfPoints = counts, ["Steps/Values"] = times, ["Steps/PointOffsets"] = integers(starts) }
  named["Steps/PartOffsets"], named["Steps/NumberOfParts"] =
    native.count_from(0, steps), tensor.ones({ steps }):to "int64"
  named["Steps/CellOffsets"], named["Steps/ConnectivityIdOffsets"] = integers(by_kind), integers(by_kind)
  named["Vertices/NumberOfCells"], named["Vertices/NumberOfConnectivityIds"] = counts, counts
  for _, kind in ipairs { "Lines", "Polygons", "Strips" } do
    named[kind .. "/NumberOfCells"], named[kind .. "/NumberOfConnectivityIds"] = zeros, zeros
    named[kind .. "/Offsets"], named[kind .. "/Connectivity"] = zeros, native.count_from(0, 0)
  end
  for _, name in ipairs(tree.keys(named)) do
    file:write("VTKHDF/" .. name, named[name])
  end
  file:set_attribute("VTKHDF/Steps", "NSteps", steps)
  return starts, total
end

local function write_frames(file, data, name, first, last)
  local times, open = data:time() or native.count_from(0, data.frames):to "float32" * (data.dt or 1), {}
  data:particles(1, first, name)
  hdf5.write_attributes(file, {})
  local counts = data.source.tracks[name .. "/count"].read(1, first, last)
  local starts, total = write_structure(file, counts, times:slice(1, first, last))
  local function put(path, rows, start, length)
    open[path] = open[path] or file:create_array("VTKHDF/" .. path, rows, { length, unpack(rows:shape(), 2) })
    open[path]:write(start + 1, rows)
  end
  for i, start in ipairs(starts) do
    local set = data:particles(1, first + i - 1, name)
    put("Vertices/Connectivity", native.count_from(0, #set.id), start, total)
    put("Vertices/Offsets", native.count_from(0, #set.id + 1), start + i - 1, total + #starts)
    for _, key in ipairs(tree.keys(set)) do
      local column, plain =
        (key == "position" or key == "velocity") and particles.in_space(set[key]) or set[key], key:gsub("[./]", "_")
      put(key == "position" and "Points" or "PointData/" .. plain, column, start, total)
      if i == 1 and key ~= "position" then
        file:write("VTKHDF/Steps/PointDataOffsets/" .. plain, integers(starts))
      end
    end
    tensor.release_temporaries()
  end
  for _, array in pairs(open) do
    array:close()
  end
end

---Writes the first sequence as one file, or a file for each frame if the name has a place for its number.
---@param path string
---@param data neap.Dataset
---@param name string of the set
---@return string[] notes
---@return integer sequences
function points.export(path, data, name)
  local function write(target, first, last)
    disk.replace(target, function(temporary)
      hdf5.with(temporary, "create live", function(file)
        write_frames(file, data, name, first, last or first)
      end)
    end)
  end
  if sequence.pattern(path) then
    return each_frame(path, data, write)
  end
  write(path, 1, data.frames)
  return { data.sequences > 1 and "only the first sequence is written; choose with --sequences" or nil }, 1
end

return points
