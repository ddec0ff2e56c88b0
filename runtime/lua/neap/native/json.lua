---@meta

local json = {}

---@param text string
---@return any value
---@return integer? fault the position at which the text stops being JSON
function json.parse(text) end

return json
