-- A dataset's first sequence as pictures, drawn as `neap render` does by default.

local png = {}

---@param path string an animation, or a pattern for a picture each
---@param data neap.Dataset
---@return string[] notes
---@return integer sequences
function png.export(path, data)
  require("neap.render").render(data, { out = path })
  return { data.sequences > 1 and "only the first sequence is drawn; choose with --sequences" or nil }, 1
end

return png
