---@meta
-- modules/sph/sph.h and sleep.h describe these.

local sph = {}

---@class neap.SphSolver: userdata
local SphSolver = {}

---@param set table<string, neap.Tensor>
---@param sound_speed number
---@param pace neap.Tensor? as `finish` last gave it
function SphSolver:load(set, sound_speed, pace) end

---@param obstacles neap.ObstacleSet
---@param holds boolean
function SphSolver:settle(obstacles, holds) end

---@param speed number of anything else that moves
---@return number dt
---@return number signal the speed of the fastest particle or wave
function SphSolver:limit(speed) end

---@param obstacles neap.ObstacleSet
---@param dt number
---@param gain neap.Tensor?
---@param mobility neap.Tensor?
---@return neap.Tensor impulse [obstacles, 6]
---@return boolean is_whole
function SphSolver:advance(obstacles, dt, gain, mobility) end

---@param obstacles neap.ObstacleSet
---@return neap.Particles set without ids
---@return neap.Tensor origins
---@return integer iterations
---@return number compression
---@return neap.Tensor pace
function SphSolver:finish(obstacles) end

---@param position neap.Tensor
---@param calm neap.Tensor
---@param stirring neap.Tensor
---@return neap.Tensor rows
---@return neap.Tensor sleep
function SphSolver:wake(position, calm, stirring) end

---@param setting table
---@return neap.SphSolver
function sph.new(setting) end

return sph
