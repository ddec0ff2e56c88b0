---@meta

local render = {}

---Writes an animated PNG. Panels with the same `scale` share a colour scale.
---@param path string
---@param panels { title: string, frames: neap.Tensor, scale: integer }[] frames are [frame, y, x]
---@param stride integer what the frame's number goes up by
function render.movie(path, panels, stride) end

---@param bytes string
---@return string
function render.base64(bytes) end

return render
