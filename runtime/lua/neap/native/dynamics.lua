---@meta

local dynamics = {}

---The state after each step, as modules/dynamics/simulate.h describes it.
---@param model "pendulum"|"truck"|"lander"|"dolphin"
---@param parameters neap.Tensor
---@param start neap.Tensor [batch, n]
---@param inputs neap.Tensor [steps, batch, k]
---@param dt number
---@param substeps integer
---@param is_active boolean
---@param has_forces boolean
---@return neap.Tensor states [steps, batch, n]
function dynamics.simulate(model, parameters, start, inputs, dt, substeps, is_active, has_forces) end

return dynamics
