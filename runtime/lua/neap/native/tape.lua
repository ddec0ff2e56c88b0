---@meta

local tape = {}

---Calls `fn` while recording, and returns its one-element result, with its gradient for each variable.
---@param who string names the caller in errors
---@param fn fun(): neap.Tensor
---@param variables neap.Tensor[] distinct
---@return neap.Tensor value
---@return neap.Tensor[] gradients
function tape.differentiate(who, fn, variables) end

---Whether a tensor depends on the variables of a gradient that is being recorded.
---@param value neap.Tensor
---@return boolean
function tape.is_tracked(value) end

---@return boolean
function tape.is_recording() end

return tape
