---@meta

local object = {}

---A userdata with this metatable, which keeps a private table.
---@param meta table
---@param fields table
---@return any
function object.new(meta, fields) end

---The private table of a userdata made with this metatable, or nil for any other value.
---@param meta table
---@param value any
---@return table?
function object.fields(meta, value) end

return object
