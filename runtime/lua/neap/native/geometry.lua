---@meta

local geometry = {}

---A shape as placed at one moment.
---@class neap.PlacedShape: userdata

---@alias neap.PrimitiveKind "sphere"|"box"|"capsule"|"cylinder"|"torus"|"half_space"
---@alias neap.Boolean "union"|"intersection"|"difference"
---@alias neap.Transform "translate"|"angle"|"axis"|"quaternion"|"scale"

---@param who string
---@param kind neap.PrimitiveKind
---@param ... neap.Tensor as modules/geometry/geometry.h lists them
---@return neap.PlacedShape
function geometry.primitive(who, kind, ...) end

---@param who string
---@param operation neap.Boolean
---@param parts neap.PlacedShape[]
---@return neap.PlacedShape
function geometry.combine(who, operation, parts) end

---@param who string
---@param kind neap.Transform
---@param placed neap.PlacedShape
---@param ... neap.Tensor as modules/geometry/geometry.h lists them
---@return neap.PlacedShape
function geometry.transform(who, kind, placed, ...) end

---@class neap.Mesh: userdata

---@param path string
---@param z_up boolean
---@return neap.Mesh
function geometry.read_mesh(path, z_up) end

---@param name string
---@param whole neap.Mesh
---@param z number
---@return neap.Mesh
function geometry.section(name, whole, z) end

---@param solid neap.Mesh
---@return neap.PlacedShape
function geometry.mesh(solid) end

---@param placed neap.PlacedShape
---@return integer
function geometry.dim(placed) end

---Whether a gradient is watching any of its parameters.
---@param placed neap.PlacedShape
---@return boolean
function geometry.is_tracked(placed) end

---Whether two shapes are made of the same parts in the same places.
---@param a neap.PlacedShape
---@param b neap.PlacedShape
---@return boolean
function geometry.equal(a, b) end

---@param placed neap.PlacedShape
---@return neap.Tensor low
---@return neap.Tensor high
function geometry.bounds(placed) end

---@param before neap.PlacedShape
---@param now neap.PlacedShape
---@param after neap.PlacedShape
---@param interval number
---@return neap.Tensor position
---@return neap.Tensor velocity
---@return neap.Tensor orientation
---@return neap.Tensor angular_velocity
function geometry.motion(before, now, after, interval) end

---@param placed neap.PlacedShape
---@param points neap.Tensor [..., dim]
---@return neap.Tensor
function geometry.distances(placed, points) end

return geometry
