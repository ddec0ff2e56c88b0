-- The clouds of a state or of a dataset's frame: what is drawn, and the same as sparse volumes.

local errors = require "neap.errors"
local native = require "neap.native.clouds"
local parcels = require "neap.clouds.parcels"
local volumes = require "neap.volume"

local skies = {}

local USUAL_VOXELS, MOST_VOXELS = 3e6, 1e8

---The NeapSky of modules/clouds/sky.h. A state's `sky` has all but the first two.
---@class neap.Sky
---@field parcels neap.Tensor
---@field time number
---@field [string] number

local NUMBERS = { "activity", "base", "cover", "depth", "key", "tile", "wind_x", "wind_z" }

---@param who string
---@param state neap.State|table
---@return neap.Sky
function skies.of_state(who, state)
  local sky = { parcels = parcels.pack(who, state.particles), time = state.time }
  for _, name in ipairs(NUMBERS) do
    sky[name] = state.sky[name]
  end
  return sky
end

---@param data neap.Dataset
---@param sequence integer
---@param frame integer
---@return neap.Sky
function skies.of_frame(data, sequence, frame)
  local sky, times = {}, data:time()
  for _, name in ipairs(NUMBERS) do
    sky[name] = data:read("sky/" .. name, sequence, frame, frame)[1]
  end
  local time = times and times[frame] or (data.dt or 0) * (frame - 1)
  return skies.of_state(data.path, { particles = data:particles(sequence, frame), time = time, sky = sky })
end

---The side of voxels that hold a sky in a few million, in whole tens of metres.
---@param sky neap.Sky
---@return number
function skies.voxel(sky)
  local low, high = native.bounds(sky)
  local room = (high[1] - low[1]) * (high[2] - low[2]) * (high[3] - low[3])
  return 10 * math.max(1, math.ceil((room / USUAL_VOXELS) ^ (1 / 3) / 10))
end

---Skies with equal voxels line up.
---@param who string
---@param sky neap.Sky
---@param voxel number
---@return neap.Volume density
---@return neap.Volume velocity
function skies.volumes(who, sky, voxel)
  local low, high = native.bounds(sky)
  local first, counts = {}, {}
  for axis = 1, 3 do
    first[axis] = math.floor(low[axis] / voxel) - 2
    counts[4 - axis] = math.ceil(high[axis] / voxel) + 2 - first[axis]
  end
  local count = counts[1] * counts[2] * counts[3]
  errors.check(
    count <= MOST_VOXELS,
    "%s: voxels of %g m would be %.3g, and the most is %g",
    who,
    voxel,
    count,
    MOST_VOXELS
  )
  local density, velocity = native.sample(sky, voxel, counts, first[1] * voxel, first[2] * voxel, first[3] * voxel)
  local placement = { voxel = voxel, origin = { voxel / 2, voxel / 2, voxel / 2 }, min = first }
  return volumes.new(density, placement), volumes.new(velocity, placement)
end

return skies
