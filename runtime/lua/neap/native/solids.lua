---@meta

-- Solids in a grid. modules/grid/solids.h and rigid.h say what each function promises.

local solids = {}

---@class neap.NativeSolids

---@alias neap.Blend "mean"|"own"|"held"
---@alias neap.FaceMeasure "cell"|"flow"|"covered"|"solid"

---@param who string
---@param on neap.Domain
---@param solver neap.Solver
---@param placed neap.PlacedShape[] three for each body: before, now and after
---@param interval number seconds between those
---@return neap.NativeSolids
function solids.new(who, on, solver, placed, interval) end

---@param of neap.NativeSolids
---@return boolean
function solids.are_resolved(of) end

---@param of neap.NativeSolids
---@param velocity neap.Field
---@return neap.Tensor
function solids.by_face(of, velocity) end

---@param of neap.NativeSolids
---@param velocity neap.Field
---@param speeds neap.Tensor?
---@param blend neap.Blend
---@return neap.Tensor samples
---@return neap.Tensor change
function solids.blend(of, velocity, speeds, blend) end

---@param of neap.NativeSolids
---@param scalar neap.Field
---@return neap.Tensor samples
function solids.clear(of, scalar) end

---@param of neap.NativeSolids
---@return neap.Tensor samples
function solids.cover(of) end

---@param of neap.NativeSolids
---@return neap.Tensor samples
function solids.nearness(of) end

---@param of neap.NativeSolids
---@return neap.Tensor? speeds
function solids.shape_speeds(of) end

---@param of neap.NativeSolids
---@param centres neap.Tensor
---@param twists neap.Tensor
---@return neap.Tensor speeds
function solids.twist_speeds(of, centres, twists) end

---@param of neap.NativeSolids
---@param centres neap.Tensor
---@param values neap.Tensor?
---@param measure neap.FaceMeasure
---@return neap.Tensor wrenches
function solids.sum(of, centres, values, measure) end

return solids
