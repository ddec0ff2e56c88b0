---@meta
-- The headers in modules/liquid describe each of these.

local liquid = {}

---A liquid's particles on the grid, for one substep.
---@class neap.LiquidFlow
local Flow = {}

---@return number on_faces the largest component of the liquid's velocity
---@return number of_particles
function Flow:speeds() end

---@param gravity number[]
---@param tension number over the density
---@param dt number
function Flow:accelerate(gravity, tension, dt) end

---@param inflow neap.PlacedShape
---@param velocity number[]
function Flow:admit(inflow, velocity) end

---@param tolerance number
---@return integer iterations
---@return number residual
function Flow:project(tolerance) end

---@param gain number
function Flow:correct(gain) end

---@param set neap.Particles
---@param gravity number[]
---@param flip number
---@param dt number
---@return neap.Tensor position
---@return neap.Tensor velocity
---@return neap.Tensor? affine
function Flow:carry(set, gravity, flip, dt) end

---@return number
function Flow:volume() end

---@return neap.Tensor
function Flow:level_set() end

---@return neap.Tensor
function Flow:velocity() end

---@param position neap.Tensor
---@return neap.Tensor rows
function Flow:flying(position) end

---@param set neap.Particles
---@param chance number
---@param key integer
---@param with_curvature boolean?
---@return neap.Tensor rows
---@return neap.Tensor features
---@return neap.Tensor velocity
---@return neap.Tensor curvature
function Flow:survey(set, chance, key, with_curvature) end

---Moves secondary particles in place.
---@param set neap.Particles
---@param gravity number[]
---@param dt number
function Flow:drift(set, gravity, dt) end

function Flow:close() end

---@class neap.Tank
local Tank = {}

---@param list neap.CellList
---@param set neap.Particles in the list's order
---@param share number of a cell's volume, that a particle has
---@return neap.LiquidFlow
function Tank:flow(list, set, share) end

---Keeps particles out of the solids, in place.
---@param set neap.Particles
---@param before neap.Tensor
function Tank:collide(set, before) end

---@return neap.Tensor
function Tank:cover() end

---@param domain neap.Domain
---@param per_axis integer
---@param up integer the axis against gravity, with its sign; or 0
---@param now neap.PlacedShape?
---@param after neap.PlacedShape? the same, `interval` seconds later
---@param interval number?
---@return neap.Tank
---@return number fastest
function liquid.tank(domain, per_axis, up, now, after, interval) end

---@param set neap.Particles
---@param list neap.CellList
function liquid.merge_spray(set, list) end

---@param level_set neap.Tensor
---@param dx number
---@return neap.Tensor vertices
---@return neap.Tensor triangles
function liquid.contour(level_set, dx) end

---@param level_set neap.Tensor
---@param dx number
---@param position neap.Tensor
---@return neap.Tensor rows
function liquid.droplets(level_set, dx, position) end

return liquid
