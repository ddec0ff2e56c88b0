---@meta

local fused = {}

---The tensors of a rollout, as modules/fused/rollout.h describes them. Their indices count from 0.
---@class neap.FusedPlan
---@field sources neap.Tensor
---@field targets neap.Tensor
---@field reading neap.Tensor
---@field writing neap.Tensor
---@field angles neap.Tensor?
---@field centred neap.Tensor?
---@field pairs neap.Tensor?
---@field heading neap.Tensor?
---@field weights (neap.Tensor|false)[]
---@field depth integer
---@field activation "tanh"|"silu"|"smoothstep"
---@field is_reduced boolean?

---@param plan neap.FusedPlan
---@param start neap.Tensor [batch, n]
---@param inputs neap.Tensor [steps, batch, k]
---@param masks neap.Tensor?
---@return neap.Tensor states [steps, batch, n]
---@return integer? stray a source that left its range, counted from 1
function fused.rollout(plan, start, inputs, masks) end

---@param plan neap.FusedPlan
---@param start neap.Tensor [batch, n]
---@param inputs neap.Tensor [1, batch, k]
---@param after neap.Tensor [batch, n]
---@return neap.Tensor values in the body's frame
---@return neap.Tensor changes
function fused.localise(plan, start, inputs, after) end

return fused
