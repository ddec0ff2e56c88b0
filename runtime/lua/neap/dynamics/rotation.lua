-- Quaternions, wxyz, along the last axis of a batch.

local rotation = {}

local function cross(a, b)
  return a:take(-1, { 2, 3, 1 }) * b:take(-1, { 3, 1, 2 }) - a:take(-1, { 3, 1, 2 }) * b:take(-1, { 2, 3, 1 })
end

---@param quaternions neap.Tensor of length 1
---@param vectors neap.Tensor which broadcast against them
---@return neap.Tensor
function rotation.apply(quaternions, vectors)
  local axis = quaternions:slice(-1, 2, 4)
  local swing = cross(axis, vectors) * 2
  return vectors + swing * quaternions:slice(-1, 1, 1) + cross(axis, swing)
end

return rotation
