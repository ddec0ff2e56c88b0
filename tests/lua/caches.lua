-- Small caches whose every moment is known in closed form.

local neap = require "neap"
local system = require "neap.native.system"

local caches = {}

caches.SIDE, caches.VOXEL = 32, 0.25

-- The index along each axis, shaped to broadcast over [z, y, x].
function caches.axes(side)
  local line = {}
  for i = 1, side or caches.SIDE do
    line[i] = i - 1
  end
  line = neap.tensor(line)
  return line:reshape { 1, 1, #line }, line:reshape { 1, #line, 1 }, line:reshape { #line, 1, 1 }
end

-- A ball with a soft edge, in voxels.
function caches.puff(center, radius)
  local x, y, z = caches.axes()
  return (1 - ((x - center[1]) ^ 2 + (y - center[2]) ^ 2 + (z - center[3]) ^ 2) / (radius or 5) ^ 2):relu() ^ 2
end

function caches.volume(values, given)
  return neap.volume(values, given or { voxel = caches.VOXEL })
end

-- In voxels a frame. The velocity is in world units a second, at 24 frames a second.
caches.DRIFT = { 3, 2, -1 }

function caches.drifting(time)
  local drift = caches.DRIFT
  return caches.puff { 8 + drift[1] * time, 9 + drift[2] * time, 20 + drift[3] * time }
end

-- Only where there is smoke, as Blender saves it.
function caches.drift_velocity(time)
  local inside = (caches.drifting(time) * 1e20):minimum(1):unsqueeze(4)
  return inside * neap.tensor(caches.DRIFT) * (24 * caches.VOXEL)
end

function caches.drifting_grids(time)
  return {
    { name = "density", volume = caches.volume(caches.drifting(time)), class = "fog volume" },
    { name = "vel", volume = caches.volume(caches.drift_velocity(time)) },
  }
end

-- Writes `count` frames from `first` on. `grids_at` is given the time, from 0.
function caches.write(format, first, count, grids_at)
  system.make_folder(format:match "(.*)/")
  for time = 0, count - 1 do
    neap.vdb.write(format:format(first + time), (grids_at or caches.drifting_grids)(time), { author = "test" })
  end
end

function caches.dense(path, name, min)
  min = min or { 0, 0, 0 }
  local side = caches.SIDE - 1
  return neap.vdb.read(path)[name or "density"].volume:tensor(min, { min[1] + side, min[2] + side, min[3] + side })
end

function caches.error(values, truth)
  return math.sqrt(((values - truth) ^ 2):sum():item() / (truth ^ 2):sum():item())
end

return caches
