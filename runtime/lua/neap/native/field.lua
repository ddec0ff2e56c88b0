---@meta

-- Grids and fields. The headers of modules/grid say what each function promises.

local field = {}

---@class neap.NativeGrid

---@alias neap.FieldKind "scalar"|"cell vector"|"face vector"|"vorticity"|"flow map"
---@alias neap.Side "slip"|"open"|"wall"|"inflow"|"periodic"
---@alias neap.Solver "fastest"|"direct"|"multigrid"

---@param who string
---@param cells integer[]
---@param dx number
---@param sides neap.Side[] low and high along x, then y, then z
---@return neap.NativeGrid
function field.new_grid(who, cells, dx, sides) end

---@param of neap.Field
---@return neap.Tensor frame
function field.to_frame(of) end

---@param on neap.Domain
---@param kind neap.FieldKind
---@param frame neap.Tensor
---@param what string names the frame in errors
---@param like neap.Tensor? samples whose closed sides the result keeps
---@return neap.Tensor samples
function field.from_frame(on, kind, frame, what, like) end

---@param on neap.Domain
---@param kind neap.FieldKind
---@return neap.Tensor samples
function field.zeros(on, kind) end

---The largest magnitude of each component.
---@param of neap.Field
---@return number ...
function field.largest(of) end

---@param ... neap.Parameter|neap.Field a weight and a field, up to four times
---@return neap.Tensor samples
function field.combine(...) end

---Gives up a tensor's storage now. Using the tensor afterwards is an error.
---@param samples neap.Tensor
function field.discard(samples) end

return field
