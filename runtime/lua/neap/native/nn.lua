---@meta

local nn = {}

---@param input neap.Tensor
---@param weight neap.Tensor
---@param bias neap.Tensor?
---@param stride integer
---@param upsample boolean? whether the input is first doubled by nearest neighbour
---@param slope number? of a leaky ReLU on the output
---@param in_bfloat16 boolean? whether the gradients' products may be
---@return neap.Tensor
function nn.convolve(input, weight, bias, stride, upsample, slope, in_bfloat16) end

---@param input neap.Tensor
---@param factor integer
---@param linear boolean
---@return neap.Tensor
function nn.upsample(input, factor, linear) end

---@param potential neap.Tensor
---@param staggered boolean
---@return neap.Tensor
function nn.curl(potential, staggered) end

---@param input neap.Tensor
---@param displacement neap.Tensor
---@return neap.Tensor
function nn.warp(input, displacement) end

---@param input neap.Tensor
---@param weight neap.Tensor
---@param bias neap.Tensor
---@param epsilon number
---@param mean neap.Tensor? to use instead of the batch's own; then only the output is returned
---@param variance neap.Tensor?
---@return neap.Tensor output
---@return neap.Tensor mean
---@return neap.Tensor variance unbiased
function nn.batch_norm(input, weight, bias, epsilon, mean, variance) end

---@param input neap.Tensor
---@param rate number
---@return neap.Tensor
function nn.dropout(input, rate) end

return nn
