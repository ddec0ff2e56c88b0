-- What Blender's fluid caches leave unsaid in their VDB files.
--
--   CACHE/data/fluid_data_0001.vdb      the simulation; velocity is in cells for each unit of the solver's time
--   CACHE/noise/fluid_noise_0001.vdb    finer smoke, with no velocity of its own
--   CACHE/config/config_0001.uni        the solver's time, and the part of the domain that the frame holds
--
-- With an adaptive domain, index 0 is the corner of that part, and the transform stretches it to the domain's size.

local binary = require "neap.native.binary"
local disk = require "neap.disk"
local errors = require "neap.errors"
local ffi = require "ffi"
local native = require "neap.native.volume"
local system = require "neap.native.system"
local volumes = require "neap.volume"
local zlib = require "neap.native.zlib"

local blender = {}

local CONFIG_BYTES = 204
local OFFSETS = { resolution = 4, shift = 60, domain = 148, corner = 160, time = 196 }

---@class neap.BlenderConfig
---@field bytes string
---@field resolution integer[] of the frame's part of the domain, in the simulation's cells
---@field domain integer[]
---@field corner integer[] where that part begins
---@field time number

local function sibling(path, folder, name, number)
  local own = disk.folder_of(path)
  local parent = own:match "^(.*/)[^/]*[^/.]$" or own:find "^[^/]*[^/.]$" and "" or own .. "/../"
  return ("%s%s/%s"):format(parent, folder, name:format(number))
end

---@param path string of a frame
---@param number integer
---@return string
function blender.config_path(path, number)
  return sibling(path, "config", "config_%04d.uni", number)
end

---The simulation's frame, if this one holds its noise.
---@param path string
---@param number integer
---@return string?
function blender.data_path(path, number)
  local data = sibling(path, "data", "fluid_data_%04d.vdb", number)
  return path:find "fluid_noise_[^/]*$" and system.kind(data) and data or nil
end

---The noise of a frame of the simulation, if it has any.
---@param path string
---@param number integer
---@return string?
function blender.noise_path(path, number)
  local noise = sibling(path, "noise", "fluid_noise_%04d.vdb", number)
  return path:find "fluid_data_[^/]*$" and system.kind(noise) and noise or nil
end

---Whether a frame is named and filed as Blender's fluid domain looks for it.
---@param path string
---@return boolean
function blender.is_filed(path)
  local folder, name = ("/" .. path):match "/(%a+)/fluid_(%a+)_%d%d%d%d+%.vdb$"
  return folder == name and (name == "data" or name == "noise")
end

---@param path string
---@return neap.BlenderConfig
function blender.read_config(path)
  local bytes = zlib.read(path)
  errors.check(#bytes == CONFIG_BYTES, "%s: is no config file of a fluid cache", path)
  -- Not through the FFI, which would take some NaNs for other Lua values.
  local function field(name, kind, count)
    return binary.field(bytes:sub(OFFSETS[name] + 1), 0, 4, count or 3, 4, kind, false):totable()
  end
  local config = { bytes = bytes, time = field("time", "f", 1)[1], corner = field("corner", "i") }
  config.resolution, config.domain = field("resolution", "i"), field("domain", "i")
  for axis, cells in ipairs(field("shift", "i")) do
    config.corner[axis] = config.corner[axis] + cells
  end
  local is_sound = math.min(unpack(config.domain)) > 0 and math.abs(config.time) < math.huge
  errors.check(is_sound, "%s: the file is corrupt", path)
  return config
end

---@param path string
---@param config neap.BlenderConfig
---@param time number in place of its own
function blender.write_config(path, config, time)
  local at, bytes = OFFSETS.time, config.bytes
  system.make_folder(disk.folder_of(path))
  disk.replace(path, function(temporary)
    zlib.write(temporary, bytes:sub(1, at) .. ffi.string(ffi.new("float[1]", time), 4) .. bytes:sub(at + 5))
  end)
end

---The voxels along each axis of the box that a grid was saved from, if Blender saved it.
---@param grid neap.VdbGrid
---@return integer[]?
function blender.resolution(grid)
  local x, y, z = (grid.metadata.file_base_resolution or ""):match "^%[(%d+), (%d+), (%d+)%]$"
  return x and math.min(x, y, z) > 0 and { tonumber(x), tonumber(y), tonumber(z) } or nil
end

---How many of a grid's voxels span a cell of the simulation, or nil if the config is another frame's.
local function refinement(resolution, config)
  local ratio = resolution[1] / config.resolution[1]
  local is_even = resolution[2] == ratio * config.resolution[2] and resolution[3] == ratio * config.resolution[3]
  return is_even and ratio % 1 == 0 and ratio or nil
end

---Where a grid's voxels really lie, and the size of the simulation's cells. Nil if the config is not this grid's.
---@param grid neap.VdbGrid
---@param config neap.BlenderConfig
---@return neap.VoxelPlacement?
---@return number?
function blender.placement(grid, config)
  local resolution = blender.resolution(grid)
  local fine = resolution and refinement(resolution, config)
  if not (resolution and fine) then
    return nil
  end
  local stretch, corner = math.max(unpack(resolution)) / math.max(unpack(config.domain)), {}
  for axis = 1, 3 do
    corner[axis] = stretch * (config.corner[axis] + 0.5 / fine - 0.5)
  end
  return volumes.shifted(grid.placement, corner, stretch / fine), stretch * native.voxel_size(grid.placement)
end

-- The emitter is more likely at the bottom of the smoke than at its top.
local DOUBTS = { 1, 10 }

---The two ends of the smoke along an axis: a quarter of its length each.
local function ends_of(smoke, axis)
  local box, ends = native.summary(smoke), {}
  local length = math.floor((box.max[axis] - box.min[axis]) / 4)
  for i = 1, 2 do
    local low, high = { unpack(box.min) }, { unpack(box.max) }
    low[axis] = i == 1 and low[axis] or high[axis] - length
    high[axis] = low[axis] + length
    ends[i] = native.prune(smoke, 0, false, low, high)
  end
  return ends
end

---With no config: the whole voxels by which the second frame's corner lies from the first's. That is where the
---smoke matches best; upwards, where one end of it does, since its top rises and its emitter stays.
---@param first neap.Volume
---@param second neap.Volume
---@param growth integer[] of the box, along each axis
---@return integer[]
function blender.guess_corner(first, second, growth)
  local corner, placement = {}, native.placement(first)
  for axis = 1, 3 do
    corner[axis] = math.ceil(-growth[axis] / 2)
  end
  for pass = 0, 5 do
    local axis, best, least = pass % 3 + 1, 0, math.huge
    for side, part in ipairs(axis == 3 and ends_of(first, axis) or { first }) do
      for shift = math.min(0, -growth[axis]), math.max(0, -growth[axis]) do
        corner[axis] = shift
        local moved = native.warp(native.placed(second, volumes.shifted(placement, corner)), part)
        local mismatch = DOUBTS[side] * native.mismatch(part, moved) / native.summary(part).squares
        best, least = mismatch < least and shift or best, mismatch < least and mismatch or least
      end
    end
    corner[axis] = best
  end
  return corner
end

return blender
