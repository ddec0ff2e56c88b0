-- A stage: one upright box of cubic voxels that holds some sparse volumes, so that they can be drawn as tensors. Its
-- voxels grow until it is small enough, however far apart the volumes lie.

local native = require "neap.native.volume"
local tensor = require "neap.native.tensor"

local stages = {}

---@class neap.Stage
---@field placement neap.VoxelPlacement? absent until something is on it
---@field package up "y"|"z"
---@field package most integer voxels
---@field package low number[] in the world
---@field package high number[]
---@field package finest neap.VoxelPlacement?
---@field package box integer[][]
local Stage = {}
Stage.__index = Stage

local MARGIN, LONGEST_SIDE = 2, 1024

---@param up "y"|"z" the world's axis that points up
---@param most integer voxels
---@return neap.Stage
function stages.new(up, most)
  local far = math.huge
  return setmetatable({ up = up, most = most, low = { far, far, far }, high = { -far, -far, -far } }, Stage)
end

---The stage's own axes are x, up, and towards the viewer.
local function upright(self, x, y, z)
  return self.up == "z" and { x, z, -y } or { x, y, z }
end

local function lay_out(self)
  local finest, size = self.finest, native.voxel_size(self.finest)
  local origin = upright(self, finest[4], finest[8], finest[12])
  repeat
    local low, high, voxels, longest = {}, {}, 1, 0
    for axis = 1, 3 do
      low[axis] = math.floor((self.low[axis] - origin[axis]) / size + 0.5) - MARGIN
      high[axis] = math.floor((self.high[axis] - origin[axis]) / size + 0.5) + MARGIN
      voxels, longest = voxels * (high[axis] - low[axis] + 1), math.max(longest, high[axis] - low[axis])
    end
    local a, b = self.up == "z" and 0 or size, self.up == "z" and size or 0
    self.placement = { size, 0, 0, finest[4], 0, a, -b, finest[8], 0, b, a, finest[12], flat = finest.flat }
    self.box, size = { low, high }, 2 * size
  until voxels <= self.most and longest < LONGEST_SIDE
end

---Widens the stage to hold a volume's active voxels.
---@param volume neap.Volume
function Stage:include(volume)
  local summary, m = native.summary(volume), native.placement(volume)
  for corner = 0, summary.min and 7 or -1 do
    local index, world = {}, {}
    for axis = 1, 3 do
      index[axis] = (math.floor(corner / 2 ^ (axis - 1)) % 2 == 0 and summary.min or summary.max)[axis]
    end
    for row = 0, 2 do
      world[row + 1] = m[4 * row + 1] * index[1]
        + m[4 * row + 2] * index[2]
        + m[4 * row + 3] * index[3]
        + m[4 * row + 4]
    end
    for axis, place in ipairs(upright(self, unpack(world))) do
      self.low[axis], self.high[axis] = math.min(self.low[axis], place), math.max(self.high[axis], place)
    end
  end
  if summary.min then
    self.finest = self.finest and native.voxel_size(self.finest) <= native.voxel_size(m) and self.finest or m
    lay_out(self)
  end
end

---A volume on the stage, as [z, y, x] with y up; a flat one has no z.
---@param volume neap.Volume
---@return neap.Tensor
function Stage:tensor(volume)
  local placement = assert(self.placement)
  while native.voxel_size(native.placement(volume)) < 0.7 * native.voxel_size(placement) do
    volume = native.coarsen(volume)
  end
  return native.to_tensor(native.warp(volume, native.cover(placement, { { volume } }, 1)), unpack(self.box))
end

---A vector volume on the stage, turned to the stage's axes.
---@param volume neap.Volume
---@return neap.Tensor
function Stage:vectors(volume)
  local values = self:tensor(volume)
  return self.up == "z" and values:take(4, { 1, 3, 2 }) * tensor.tensor { 1, 1, -1 } or values
end

---@param channels integer?
---@return neap.Tensor zeros
function Stage:blank(channels)
  local low, high = unpack(self.box)
  return tensor.zeros { high[3] - low[3] + 1, high[2] - low[2] + 1, high[1] - low[1] + 1, channels }
end

return stages
