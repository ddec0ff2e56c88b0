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

---While exactly one gradient is being recorded, a table that lasts as long as it does. Its `replay(notes, ticket)` is
---called to recompute what was forgotten.
---@return table? notes
---@return number handed the bytes of storage that were ever given out
function tape.notes() end

---Starts a stretch of operations. modules/core/tape.h describes this and the next two.
function tape.mark() end

---@param results neap.Tensor[]
---@return integer ticket
function tape.forget(results) end

---@param results neap.Tensor[]
---@param ticket integer
function tape.restore(results, ticket) end

return tape
