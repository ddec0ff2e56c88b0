-- A liquid's surface, as those who draw or export it need it.

local tensor = require "neap.native.tensor"

local surface = {}

---A solver's level set runs on into the solids. This one ends a fifth of a cell inside them.
---@param level_set neap.Tensor
---@param cover neap.Tensor|false|nil the solids' share of each cell
---@param dx number
---@return neap.Tensor
function surface.clip(level_set, cover, dx)
  return cover and tensor.where(cover, level_set:maximum((cover - 0.7) * dx), level_set) or level_set
end

return surface
