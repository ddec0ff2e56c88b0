-- Sparse volumes and the point index, as scripts see them. A volume is a value: operations give new ones.

local errors = require "neap.errors"
local native = require "neap.native.volume"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local volumes = {}

---Sparse values in leaves of 8x8x8 voxels. Its indices are OpenVDB's, and count from 0.
---@class neap.Volume
local Volume = native.Volume

---Points, sorted into voxels.
---@class neap.PointIndex
local PointIndex = native.PointIndex

---Cubic voxels, with the centre of voxel (0, 0, 0) at `origin`.
---@param size number
---@param origin number[]
---@return neap.VoxelPlacement
function volumes.placement(size, origin)
  return { size, 0, 0, origin[1], 0, size, 0, origin[2], 0, 0, size, origin[3] or 0 }
end

---The placement whose voxel (0, 0, 0) lies at this index of the given one, and whose voxels are `scale` times as large.
---@param placement neap.VoxelPlacement
---@param index number[]
---@param scale number?
---@return neap.VoxelPlacement
function volumes.shifted(placement, index, scale)
  local moved = { flat = placement.flat }
  for row = 0, 8, 4 do
    moved[row + 4] = placement[row + 4]
    for axis = 1, 3 do
      moved[row + axis] = placement[row + axis] * (scale or 1)
      moved[row + 4] = moved[row + 4] + placement[row + axis] * index[axis]
    end
  end
  return moved
end

---The components of a staggered vector volume, each placed where its samples lie.
---@param volume neap.Volume
---@return neap.Volume[]
function volumes.components(volume)
  local components = {}
  for axis = 1, 3 do
    local face = { 0, 0, 0 }
    face[axis] = -0.5
    components[axis] = native.placed(native.pick(volume, axis, 1), volumes.shifted(native.placement(volume), face))
  end
  return components
end

---One volume on a region, with the channels of all the parts. Past their active voxels, their values spread outwards.
---@param parts neap.Volume[]
---@param where neap.Volume
---@return neap.Volume
function volumes.extended(parts, where)
  local whole
  for _, part in ipairs(parts) do
    local extended = native.extend(native.weigh(part), where)
    whole = whole and native.stack(whole, extended) or extended
  end
  return whole
end

---@param value any
---@return boolean
function volumes.is_volume(value)
  return getmetatable(value) == "volume"
end

local function expect(who, what, value)
  errors.check(volumes.is_volume(value), "%s: %s must be a volume, but is %s", who, what, errors.describe(value))
  return value
end

local function triple(who, what, value)
  errors.check(#value == 3, "%s: '%s' must be 3 numbers, but is %s", who, what, errors.describe(value))
  for _, number in ipairs(value) do
    options.expect(who, ("each of '%s'"):format(what), number, "number")
  end
  return value
end

local NEW = {
  voxel = { "positive", default = 1 },
  origin = { "table", default = { 0, 0, 0 } },
  min = { "table", default = { 0, 0, 0 } },
  all_active = { "boolean", default = false },
}

---The voxels of a tensor, [z, y, x] or [z, y, x, 3], that are not zero.
---@param values neap.Tensor
---@param given { voxel: number?, origin: number[]?, min: integer[]?, all_active: boolean? }?
---@return neap.Volume
function volumes.new(values, given)
  local who = "neap.volume"
  local o = options.read(who, given, NEW)
  errors.check(options.expect(who, "the values", values, "tensor"):is_finite(), "%s: a value is NaN or infinite", who)
  local placement = volumes.placement(o.voxel, triple(who, "origin", o.origin))
  return native.from_tensor(values, placement, triple(who, "min", o.min), o.all_active)
end

---A dense copy of the voxels from `min` to `max`, or of the active ones' box. A region gives 1 at its voxels.
---@param min integer[]?
---@param max integer[]?
---@return neap.Tensor
function Volume:tensor(min, max)
  local box = min and { min = min, max = max } or native.summary(self)
  return native.to_tensor(self, box.min or { 1, 1, 1 }, box.min and box.max or { 0, 0, 0 })
end

---The count and box of the active voxels, and their values' sum and extremes.
---@return neap.VolumeSummary
function Volume:summary()
  return native.summary(self)
end

---The 3x4 map from index to world.
---@return neap.VoxelPlacement
function Volume:placement()
  return native.placement(self)
end

---The world positions of the active voxels, float64 [n, 3], and their values, [n, channel].
---@param displacement neap.Volume? moves the positions
---@return neap.Tensor positions
---@return neap.Tensor values
function Volume:points(displacement)
  return native.to_points(self, displacement)
end

---This volume and `factor` times another, over the voxels of both.
---@param other neap.Volume
---@param factor number?
---@return neap.Volume
function Volume:add(other, factor)
  return native.combine(self, 1, expect("add", "the other", other), factor or 1)
end

---This volume times a number.
---@param factor number
---@return neap.Volume
function Volume:scale(factor)
  return native.combine(self, options.expect("scale", "the factor", factor, "number"))
end

---The active voxels, and those within a radius of them.
---@param radius integer?
---@return neap.Volume region
function Volume:dilate(radius)
  return native.dilate(self, radius or 1)
end

---The active voxels, less those within a radius of their border.
---@param radius integer?
---@return neap.Volume region
function Volume:erode(radius)
  return native.erode(self, radius or 1)
end

---The active voxels, with gaps of up to twice the radius filled.
---@param radius integer?
---@return neap.Volume region
function Volume:close(radius)
  return self:dilate(radius):erode(radius)
end

---This volume's values at a region's voxels.
---@param where neap.Volume
---@return neap.Volume
function Volume:resample(where)
  return native.warp(self, expect("resample", "the region", where))
end

---Like `resample`, but past the active voxels their values spread outwards.
---@param where neap.Volume
---@return neap.Volume
function Volume:extend(where)
  return volumes.extended({ self }, expect("extend", "the region", where))
end

---A staggered velocity at its voxels' centres.
---@return neap.Volume
function Volume:center()
  return volumes.extended(volumes.components(self), self):resample(self)
end

local function diffusion(kind, sign)
  return function(self, amount)
    amount = options.expect(sign > 0 and kind or "unsharp", "the amount", amount or 1, "nonnegative")
    return native.filter(self, kind, sign * amount)
  end
end

---Moves the active voxels by `amount` of the way to the mean of their 3x3x3 neighbourhoods.
---@type fun(self: neap.Volume, amount: number?): neap.Volume
Volume.mean = diffusion("mean", 1)

---Moves the active voxels by `amount` of the way to the median of their 3x3x3 neighbourhoods.
---@type fun(self: neap.Volume, amount: number?): neap.Volume
Volume.median = diffusion("median", 1)

---Moves the active voxels away from the mean of their 3x3x3 neighbourhoods, by `amount` of the difference.
---@type fun(self: neap.Volume, amount: number?): neap.Volume
Volume.unsharp = diffusion("mean", -1)

local TRACE = { order = { "count", default = 2 }, steps = { "count", default = 1 }, where = {} }

---How far the voxels of `where`, or this velocity's own, travel through it in a time, which may be negative.
---@param time number
---@param given { order: integer?, steps: integer?, where: neap.Volume? }?
---@return neap.Volume displacement
function Volume:trace(time, given)
  local o = options.read("trace", given, TRACE)
  local where = expect("trace", "'where'", o.where or self)
  return native.trace(self, where, options.expect("trace", "the time", time, "number"), o.order, o.steps)
end

-- Up to this many voxels, widening a volume all round costs less than following its voxels.
local SHORT_TRAVEL = 4

---The voxels to which a velocity may carry a volume.
local function reach(volume, velocity, time, steps)
  local placement, speeds = native.placement(volume), native.summary(velocity)
  local travel = math.max(speeds.greatest, -speeds.least) * math.abs(time) / placement[1]
  local is_plain =
    tree.equal_lists(placement, volumes.placement(placement[1], { placement[4], placement[8], placement[12] }))
  if is_plain and math.abs(travel) <= SHORT_TRAVEL then
    return native.cover(placement, { { volume } }, math.ceil(math.abs(travel)))
  end
  -- A path lies between its first direction and its chord.
  local chord = native.trace(velocity, volume, time, 2, steps)
  return native.cover(placement, { { volume, velocity, time }, { volume, chord } }, 1.5)
end

local ADVECT = { order = TRACE.order, steps = TRACE.steps, where = {}, cubic = { "boolean", default = false } }

---Semi-Lagrangian advection, onto `where` or wherever the volume goes.
---@param velocity neap.Volume
---@param time number
---@param given { order: integer?, steps: integer?, where: neap.Volume?, cubic: boolean? }?
---@return neap.Volume
function Volume:advect(velocity, time, given)
  local o = options.read("advect", given, ADVECT)
  expect("advect", "the velocity", velocity)
  options.expect("advect", "the time", time, "number")
  local where = o.where and expect("advect", "'where'", o.where) or reach(self, velocity, time, o.steps)
  local moved = native.warp(self, where, native.trace(velocity, where, -time, o.order, o.steps), o.cubic)
  return o.where and moved or native.prune(moved, 0)
end

---The region that the active voxels reach when they are displaced, with the gaps between them closed.
---@param displacement neap.Volume
---@return neap.Volume region
function Volume:displaced(displacement)
  return native.occupied(native.index(self:points(displacement), native.placement(self))):close()
end

local SELF_ADVECT = {
  order = { "count", default = 4 },
  steps = { "count", default = 1 },
  degree = { "integer", default = 2 },
  radius = { "positive", default = 2 },
}

---Carries a velocity along itself: its voxels become points, which move and are resampled where they land.
---@param time number
---@param given { order: integer?, steps: integer?, degree: integer?, radius: number? }?
---@return neap.Volume
function Volume:self_advect(time, given)
  local o = options.read("self_advect", given, SELF_ADVECT)
  local path = native.weigh(self):trace(time, { order = o.order, steps = o.steps })
  local positions, values = self:points(path)
  local index = volumes.index(positions, self)
  return index:resample(values, { where = index:voxels():close(), degree = o.degree, radius = o.radius })
end

---Sorts points, [n, 3], into the voxels of a volume's placement.
---@param positions neap.Tensor
---@param like neap.Volume
---@return neap.PointIndex
function volumes.index(positions, like)
  return native.index(positions, native.placement(expect("neap.point_index", "the second argument", like)))
end

---The voxels that hold a point.
---@return neap.Volume region
function PointIndex:voxels()
  return native.occupied(self)
end

---The rows of the points within so many voxels of a position, in order.
---@param position number[]
---@param radius number
---@return integer[]
function PointIndex:near(position, radius)
  local rows = native.near(self, position, radius):totable()
  for i, row in ipairs(rows) do
    rows[i] = row + 1
  end
  table.sort(rows)
  return rows
end

local RESAMPLE = { where = {}, degree = SELF_ADVECT.degree, radius = SELF_ADVECT.radius }

---Moving least squares: the points' values, [n, channel], at the voxels of `where` or at those that hold a point.
---@param values neap.Tensor
---@param given { where: neap.Volume?, degree: integer?, radius: number? }?
---@return neap.Volume
function PointIndex:resample(values, given)
  local o = options.read("resample", given, RESAMPLE)
  values = tensor.is_tensor(values) and values:rank() == 1 and values:unsqueeze(2) or values
  return native.fit(self, values, expect("resample", "'where'", o.where or self:voxels()), o.degree, o.radius)
end

return volumes
