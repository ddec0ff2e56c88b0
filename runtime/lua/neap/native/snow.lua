---@meta
-- modules/snow/snow.h describes these.

local snow = {}

---@class neap.NativeSnow: userdata
local NativeSnow = {}

---@param set neap.Particles
function NativeSnow:load(set) end

---@return neap.Particles set without its ids
---@return neap.Tensor rows that the particles had when they were last loaded or read
function NativeSnow:read() end

---@param obstacles neap.ObstacleSet
---@param span table<"seconds"|"fastest"|"air"|"heat_transfer"|"heat_seconds", number>
---@return integer substeps
---@return integer searches
function NativeSnow:advance(obstacles, span) end

---@param options table
---@param is_on_device boolean
---@return neap.NativeSnow
function snow.new(options, is_on_device) end

---@param dim integer
---@param spacing number
---@return number
function snow.diameter(dim, spacing) end

return snow
