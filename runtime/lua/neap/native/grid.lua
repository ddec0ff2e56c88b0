---@meta

-- The stages of a step. Each takes fields that have a domain, and returns samples. The headers of modules/grid say
-- what each promises.

local grid = {}

---@class neap.Stream

---@alias neap.Advection "maccormack"|"semi_lagrangian"

---@param velocity neap.Field
---@param scalar neap.Field
---@param acceleration neap.Tensor
---@param dt number
---@return neap.Tensor
function grid.add_buoyancy(velocity, scalar, acceleration, dt) end

---@param velocity neap.Field
---@param scalar neap.Field
---@param factor number
---@return neap.Tensor
function grid.add_gradient(velocity, scalar, factor) end

---@param carried neap.Field
---@param velocity neap.Field
---@param dt number
---@param scheme neap.Advection
---@return neap.Tensor
function grid.advect(carried, velocity, dt, scheme) end

---@param first neap.Field
---@param second neap.Field
---@return neap.Tensor
function grid.compose(first, second) end

---@param vorticity neap.Field
---@param strength number
---@return neap.Tensor
function grid.confinement(vorticity, strength) end

---@param base neap.Field
---@param carried neap.Field
---@param velocity neap.Field
---@param dt number
---@param viscosity neap.Parameter
---@param diffuses boolean
---@return neap.Tensor
function grid.convect(base, carried, velocity, dt, viscosity, diffuses) end

---@param velocity neap.Field
---@return neap.Tensor
function grid.curl(velocity) end

---@param of neap.Field
---@param solids neap.NativeSolids
---@param amount neap.Parameter
---@param speeds neap.Tensor?
---@return neap.Tensor samples
---@return neap.Tensor change
function grid.diffuse(of, solids, amount, speeds) end

---@param velocity neap.Field
---@return neap.Tensor
function grid.divergence(velocity) end

---@param into neap.Field
---@param value neap.Tensor
---@param shape neap.PlacedShape
---@return neap.Tensor
function grid.emit(into, value, shape) end

---@param vorticity neap.Field
---@param allowed number
---@return neap.Tensor
function grid.fill_undershoots(vorticity, allowed) end

---@param velocity neap.Field
---@param dt number
---@param ... neap.Tensor? the values of each side
---@return neap.Tensor
function grid.impose(velocity, dt, ...) end

---@param of neap.Field
---@param bounds neap.Field
---@return neap.Tensor
function grid.limit(of, bounds) end

---@param map neap.Field?
---@param velocity neap.Field
---@param dt number
---@return neap.Tensor
function grid.march(map, velocity, dt) end

---@param base neap.Field
---@param vorticity neap.Field
---@param stream neap.Stream
---@param tolerance number
---@return neap.Tensor samples
---@return integer iterations
function grid.match_vorticity(base, vorticity, stream, tolerance) end

---@param on neap.Domain
---@param solver neap.Solver
---@return neap.Stream
function grid.new_stream(on, solver) end

---@param velocity neap.Field
---@param solids neap.NativeSolids
---@param tolerance number
---@param dt number
---@param earlier neap.Field?
---@param viscosity neap.Parameter?
---@param speeds neap.Tensor?
---@param centres neap.Tensor?
---@param mobility neap.Tensor?
---@return neap.Tensor? samples absent if the velocity has blown up
---@return neap.Tensor pressure
---@return neap.Tensor push
---@return integer iterations
---@return number residual
function grid.project(velocity, solids, tolerance, dt, earlier, viscosity, speeds, centres, mobility) end

---@param origin neap.Field
---@param map neap.Field
---@return neap.Tensor
function grid.pull(origin, map) end

---@param of neap.Field
---@param onto neap.Domain
---@return neap.Tensor
function grid.resample(of, onto) end

---@param of neap.Field
---@param points neap.Tensor
---@return neap.Tensor values
function grid.sample(of, points) end

---@param base neap.Field
---@param carried neap.Field
---@param velocity neap.Field
---@param dt number
---@return neap.Tensor
function grid.stretch(base, carried, velocity, dt) end

return grid
