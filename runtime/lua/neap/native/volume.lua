---@meta

---The operations of modules/retime, whose headers describe them.
local native = {}

---The tables in which handles find their methods.
native.Volume, native.PointIndex = {}, {}

---The map from a voxel's index to the world: three rows of four numbers.
---@class neap.VoxelPlacement
---@field [integer] number
---@field flat boolean? for a 2D field

---A volume, a displacement that sweeps it along, and a factor for that.
---@alias neap.Sweep [neap.Volume, neap.Volume?, number?]

---@class neap.VolumeSummary
---@field voxels integer active ones
---@field leaves integer
---@field sum number of the differences from the background
---@field squares number of those differences
---@field least number
---@field greatest number
---@field min integer[]? the corners of the active voxels' box
---@field max integer[]?

---@param volume neap.Volume
---@return neap.VoxelPlacement
function native.placement(volume) end

---The same voxels, elsewhere.
---@param volume neap.Volume
---@param placement neap.VoxelPlacement
---@return neap.Volume
function native.placed(volume, placement) end

---@param placement neap.VoxelPlacement
---@return neap.VoxelPlacement
function native.coarser(placement) end

---@param placement neap.VoxelPlacement
---@return number
function native.voxel_size(placement) end

---A number for each channel.
---@param volume neap.Volume
---@return number[]
function native.background(volume) end

---@param volume neap.Volume
---@return neap.VolumeSummary
function native.summary(volume) end

---@param volume neap.Volume
---@return number
function native.variation(volume) end

---@param a neap.Volume
---@param b neap.Volume
---@return number
function native.mismatch(a, b) end

---@param values neap.Tensor
---@param placement neap.VoxelPlacement
---@param min integer[]
---@param all_active boolean?
---@param band number? makes a level set of this half-width, from distances less that
---@return neap.Volume
function native.from_tensor(values, placement, min, all_active, band) end

---@param volume neap.Volume
---@param min integer[]
---@param max integer[]
---@return neap.Tensor
function native.to_tensor(volume, min, max) end

---@param volume neap.Volume
---@param displacement neap.Volume?
---@return neap.Tensor positions
---@return neap.Tensor values
function native.to_points(volume, displacement) end

---@param placement neap.VoxelPlacement
---@param parts neap.Sweep[]
---@param margin number
---@return neap.Volume
function native.cover(placement, parts, margin) end

---@param volume neap.Volume
---@param radius integer
---@return neap.Volume
function native.dilate(volume, radius) end

---@param volume neap.Volume
---@param radius integer
---@return neap.Volume
function native.erode(volume, radius) end

---@param volume neap.Volume
---@param threshold number
---@param is_level_set boolean?
---@param min integer[]?
---@param max integer[]?
---@return neap.Volume
function native.prune(volume, threshold, is_level_set, min, max) end

---@param volume neap.Volume
---@param voxels number
---@param most number
---@return number
function native.threshold(volume, voxels, most) end

---@param velocity neap.Volume
---@param where neap.Volume
---@param time number
---@param order integer
---@param steps integer
---@return neap.Volume
function native.trace(velocity, where, time, order, steps) end

---@param source neap.Volume
---@param where neap.Volume
---@param displacement neap.Volume?
---@param cubic boolean?
---@return neap.Volume
function native.warp(source, where, displacement, cubic) end

---@param volume neap.Volume
---@param displacement neap.Volume
---@param importance neap.Volume
---@return neap.Volume
function native.splat(volume, displacement, importance) end

---@param volume neap.Volume
---@param kind "mean"|"median"
---@param amount number
---@param limit neap.Volume?
---@return neap.Volume
function native.filter(volume, kind, amount, limit) end

---@param volume neap.Volume
---@return neap.Volume
function native.coarsen(volume) end

---@param volume neap.Volume
---@return neap.Volume
function native.weigh(volume) end

---@param weighted neap.Volume
---@param where neap.Volume
---@return neap.Volume
function native.extend(weighted, where) end

---p a + q b
---@param a neap.Volume
---@param p number
---@param b neap.Volume?
---@param q number?
---@return neap.Volume
function native.combine(a, p, b, q) end

---@param a neap.Volume
---@param b neap.Volume
---@return neap.Volume
function native.stack(a, b) end

---Some of the channels.
---@param volume neap.Volume
---@param first integer
---@param count integer
---@return neap.Volume
function native.pick(volume, first, count) end

---@param volume neap.Volume
---@param low number
---@param high number
---@return neap.Volume
function native.clamp(volume, low, high) end

---@param volume neap.Volume
---@param knee number
---@return neap.Volume
function native.compress(volume, knee) end

---@param a neap.Volume
---@param b neap.Volume
---@return neap.Volume
function native.linearise(a, b) end

---@param terms neap.Volume
---@param shift neap.Volume
---@param smoothness number
---@param damping number
---@param sweeps integer
---@return neap.Volume
function native.relax(terms, shift, smoothness, damping, sweeps) end

---@param path neap.Volume
---@param chord neap.Volume
---@param least number
---@param most number
---@return neap.Volume
function native.settle(path, chord, least, most) end

---@param first neap.Volume
---@param second neap.Volume
---@param first_carried neap.Volume
---@param second_carried neap.Volume
---@param time number
---@return neap.Volume
function native.blend(first, second, first_carried, second_carried, time) end

---@param blend neap.Volume
---@param first neap.Volume
---@param second neap.Volume
---@param peak number
---@return neap.Volume
function native.freedom(blend, first, second, peak) end

---@param blend neap.Volume
---@param first neap.Volume
---@param second neap.Volume
---@param threshold number
---@return neap.Volume
function native.trim(blend, first, second, threshold) end

---@param positions neap.Tensor
---@param placement neap.VoxelPlacement
---@return neap.PointIndex
function native.index(positions, placement) end

---@param index neap.PointIndex
---@return neap.Volume
function native.occupied(index) end

---Rows count from 0.
---@param index neap.PointIndex
---@param position number[]
---@param radius number
---@return neap.Tensor
function native.near(index, position, radius) end

---@param index neap.PointIndex
---@param values neap.Tensor
---@param where neap.Volume
---@param degree integer
---@param radius number
---@return neap.Volume
function native.fit(index, values, where, degree, radius) end

return native
