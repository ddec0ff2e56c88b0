---@meta

local gpu = {}

---The OpenCL devices, the best first; or nil, and why there is none.
---@return { name: string, platform: string, kind: string, memory: number, units: integer, is_chosen: boolean }[]?
---@return string? problem
function gpu.devices() end

---Opens the chosen device, once for the process.
---@return string? name
---@return string? problem
function gpu.open() end

---The bytes that went to the device, came from it and lie on it, and the kernels that it was given.
---@return { written: number, read: number, held: number, launches: number }
function gpu.use() end

return gpu
