---@meta

local optim = {}

---@param update table<string, number> the fields of NeapUpdate; 0 where absent
---@param parameter neap.Tensor
---@param gradient neap.Tensor
---@param velocity neap.Tensor
function optim.sgd(update, parameter, gradient, velocity) end

---@param update table<string, number>
---@param parameter neap.Tensor
---@param gradient neap.Tensor
---@param mean neap.Tensor
---@param square neap.Tensor
function optim.adam(update, parameter, gradient, mean, square) end

return optim
