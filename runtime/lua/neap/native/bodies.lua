---@meta

local bodies = {}

---A mechanism's tensors, as modules/bodies/mechanism.h describes them.
---@class neap.NativeMechanism
---@field dim integer
---@field topology neap.Tensor
---@field pairs neap.Tensor
---@field links neap.Tensor
---@field spheres neap.Tensor
---@field setting neap.Tensor

---@param operation "poses"|"jacobian"|"probes"|"system"|"advance"|"step"|"motion"
---@param model neap.NativeMechanism
---@param q neap.Tensor
---@param u neap.Tensor?
---@param dt number?
---@param drive neap.Tensor?
---@param near neap.Tensor? counted from 0
---@param distances neap.Tensor?
---@param substeps integer?
---@return neap.Tensor ...
function bodies.apply(operation, model, q, u, dt, drive, near, distances, substeps) end

---The solution x of A x = b, for a small dense A. It is differentiable in both.
---@param matrix neap.Tensor [n, n]
---@param right neap.Tensor [n] or [n, k]
---@return neap.Tensor
function bodies.solve(matrix, right) end

return bodies
