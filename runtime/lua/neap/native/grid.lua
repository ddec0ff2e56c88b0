---@meta

-- A field is three arguments: its grid, its kind and its samples. A stage returns the samples of its first field's
-- successor. The headers of modules/grid say what each promises.

local grid = {}

---@class neap.NativeGrid

---@class neap.PressureSolver

---@alias neap.FieldKind "scalar"|"cell vector"|"face vector"
---@alias neap.Side "slip"|"open"
---@alias neap.Advection "maccormack"|"semi_lagrangian"

---@param who string
---@param cells integer[]
---@param dx number
---@param sides neap.Side[] low and high along x, then y, then z
---@return neap.NativeGrid
function grid.new_grid(who, cells, dx, sides) end

---@param who string
---@param on neap.NativeGrid
---@param method "fastest"|"direct"|"multigrid"
---@return neap.PressureSolver
function grid.new_solver(who, on, method) end

---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param samples neap.Tensor
---@return neap.Tensor frame
function grid.to_frame(on, kind, samples) end

---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param frame neap.Tensor
---@param what string names the frame in errors
---@return neap.Tensor samples
function grid.from_frame(on, kind, frame, what) end

---The largest magnitude of any component.
---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param samples neap.Tensor
---@return number
function grid.largest(on, kind, samples) end

---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param samples neap.Tensor
---@param velocity_on neap.NativeGrid
---@param velocity_kind neap.FieldKind
---@param velocity neap.Tensor
---@param dt number
---@param scheme neap.Advection
---@return neap.Tensor
function grid.advect(on, kind, samples, velocity_on, velocity_kind, velocity, dt, scheme) end

---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param samples neap.Tensor
---@param value neap.Tensor
---@param shape neap.PlacedShape
---@return neap.Tensor
function grid.emit(on, kind, samples, value, shape) end

---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param samples neap.Tensor
---@param scalar_on neap.NativeGrid
---@param scalar_kind neap.FieldKind
---@param scalar neap.Tensor
---@param acceleration neap.Tensor
---@param dt number
---@return neap.Tensor
function grid.add_buoyancy(on, kind, samples, scalar_on, scalar_kind, scalar, acceleration, dt) end

---@param on neap.NativeGrid
---@param kind neap.FieldKind
---@param samples neap.Tensor
---@param solver neap.PressureSolver
---@param tolerance number
---@return neap.Tensor samples
---@return integer iterations
---@return number residual
function grid.project(on, kind, samples, solver, tolerance) end

---Gives up a tensor's storage now. Using the tensor afterwards is an error.
---@param samples neap.Tensor
function grid.discard(samples) end

return grid
