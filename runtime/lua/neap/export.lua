-- A 3D dataset's frames as VDB files, in metres and seconds with y up.

local dataset = require "neap.dataset"
local errors = require "neap.errors"
local progress = require "neap.progress"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"
local vdb = require "neap.vdb"
local volumes = require "neap.volume"

local export = {}

local function grids_of(data, sequence, frame, cells, float16)
  local dx, grids = data.dx or 1, {}
  for _, name in ipairs(data.names) do
    if name == "level_set" and tree.equal_lists(data:shape(name), cells) then
      local volume = require("neap.liquid.surface").volume(data, sequence, frame)
      grids[#grids + 1] = { name = "surface", volume = volume, class = "level set", float16 = float16 }
    elseif name == "velocity" or tree.equal_lists(data:shape(name), cells) then
      local values = data:read(name, sequence, frame, frame):select(1, 1)
      -- OpenVDB's staggered vectors lie on low faces too.
      grids[#grids + 1] = {
        name = name,
        volume = volumes.new(values, { voxel = dx, origin = { dx / 2, dx / 2, dx / 2 } }),
        class = name ~= "velocity" and "fog volume" or data.location == "face" and "staggered" or nil,
        float16 = float16,
      }
    end
  end
  return grids
end

---Gives a frame's grids, for a dataset of clouds. All its frames have the voxels that the largest needs.
local function clouds_of(data, sequence, float16)
  local skies, voxel = require "neap.clouds.sky", 0
  for frame = 1, data.frames do
    voxel = math.max(voxel, skies.voxel(skies.of_frame(data, sequence, frame)))
  end
  return function(frame)
    local density, velocity = skies.volumes(data.path, skies.of_frame(data, sequence, frame), voxel)
    return {
      { name = "density", volume = density, class = "fog volume", float16 = float16 },
      { name = "velocity", volume = velocity, float16 = float16 },
    }
  end
end

---Writes a file for each frame, numbered from 0. A voxel is active unless it is zero.
---@param source string|neap.Dataset which is closed afterwards
---@param pattern neap.Pattern
---@param o { sequence: integer?, float16: boolean? }
---@return integer frames
function export.vdb(source, pattern, o)
  local data = type(source) == "string" and dataset.open(source) or source --[[@as neap.Dataset]]
  local cells = data:has "velocity" and data:shape "velocity" or {}
  local clouds = data:has "sky/tile" and clouds_of(data, o.sequence or 1, o.float16)
  errors.check(clouds or #cells == 4, "%s: VDB files are for 3D flows, and this is none", data.path)
  table.remove(cells)
  system.make_folder(pattern.folder)
  local metadata = { creator = "Neap", [vdb.FRAME_SECONDS] = data.dt and text.exact(data.dt) }
  for frame in progress.range(data.frames, "vdb") do
    local grids = clouds and clouds(frame) or grids_of(data, o.sequence or 1, frame, cells, o.float16)
    vdb.write(pattern:path(frame - 1), grids, metadata)
    tensor.release_temporaries()
  end
  data:close()
  return data.frames
end

return export
