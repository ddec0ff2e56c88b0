---@meta
-- modules/particles/obstacles.h describes these.

local obstacles = {}

---Solids, sampled for particles to feel.
---@class neap.ObstacleSet: userdata
local ObstacleSet = {}

---@param who string
---@param reference neap.PlacedShape
---@param center number[]? of a free body
function ObstacleSet:add(who, reference, center) end

---@param who string
---@param index integer
---@param now neap.PlacedShape
---@param after neap.PlacedShape?
---@param span number
---@return number fastest
function ObstacleSet:place(who, index, now, after, span) end

---@param index integer
---@param position number[]
---@param w number of a unit quaternion
---@param xyz number[] the rest of it
---@param velocity number[]
---@param spin number[] three numbers
---@param span number
---@return number fastest
function ObstacleSet:move(index, position, w, xyz, velocity, spin, span) end

---Nothing, beyond the band.
---@param index integer
---@param point number[]
---@param ahead number?
---@return number? distance
---@return number[] normal
---@return number[] velocity
function ObstacleSet:touch(index, point, ahead) end

---@return integer count
---@return integer version
function ObstacleSet:samples() end

---@param size number[]
---@param cell number
---@param band number
---@return neap.ObstacleSet
function obstacles.new(size, cell, band) end

return obstacles
