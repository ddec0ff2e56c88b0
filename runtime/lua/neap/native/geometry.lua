---@meta

local geometry = {}

---@alias neap.PrimitiveKind "sphere"|"box"

---Raises unless a primitive is finite, has `dim` axes and no negative extent.
---@param who string
---@param dim integer
---@param kind neap.PrimitiveKind
---@param center neap.Tensor
---@param extent neap.Tensor a sphere's radius, or half of each side of a box
function geometry.check(who, dim, kind, center, extent) end

return geometry
