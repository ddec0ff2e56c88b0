---@meta
-- The options of neap.fluid, for help() and editors. docs/fluid.md says more.

---Numbers and scalar tensors, or a tensor: x, y and in 3D z.
---@alias neap.Vector (number|neap.Tensor)[]|neap.Tensor

---@alias neap.VaryingVector neap.Vector|fun(t: number, action: neap.Tensor): neap.Vector
---@alias neap.VaryingNumber number|neap.Tensor|fun(t: number, action: neap.Tensor): number|neap.Tensor

---One value for everywhere, a frame, a field, or a function of position that returns the components.
---@alias neap.InitialValue number|neap.Vector|neap.Field|function

---@alias neap.MovingSide { wall: neap.VaryingVector?, inflow: neap.VaryingVector?, profile: function? }
---@alias neap.SideKind "slip"|"wall"|"open"|"periodic"|neap.MovingSide

---@class neap.Sides
---@field left neap.SideKind?
---@field right neap.SideKind?
---@field bottom neap.SideKind?
---@field top neap.SideKind?
---@field back neap.SideKind?
---@field front neap.SideKind?

---@class neap.SourceOptions
---@field shape neap.Shape|function
---@field density neap.VaryingNumber? 1, if the source gives nothing else
---@field temperature neap.VaryingNumber?
---@field fuel neap.VaryingNumber?
---@field velocity neap.VaryingVector?

---@class neap.FluidOptions
---@field size neap.Vector of the box, in metres
---@field cells integer[] along each axis; they must be square
---@field dt number|neap.Tensor seconds in a step
---@field cfl number? the most cells that anything moves in a substep; math.huge means no substeps
---@field method ("velocity"|"vorticity"|"flow_map"|"finite_volume")? the first, if absent
---@field advection ("maccormack"|"semi_lagrangian"|"reflection")? the first, if absent
---@field viscosity (number|neap.Tensor)? kinematic, in m²/s; 0, if absent
---@field fluid_density (number|neap.Tensor)? scales pressure and forces; 1, if absent
---@field gravity neap.Vector? buoys solids, and does not move the fluid
---@field boundary (neap.SideKind|neap.Sides)? "slip", "wall", "open", "periodic" or a table, for all sides or by side
---@field solids table<string, neap.BodyOptions|{ shape: function }>? by name; with a density, the fluid moves it
---@field contact (neap.ContactOptions|false)? of such bodies; false lets them pass through everything
---@field velocity neap.InitialValue? at the start
---@field vorticity neap.InitialValue? at the start
---@field density neap.InitialValue? the smoke's, at the start
---@field temperature neap.InitialValue? at the start
---@field fuel neap.InitialValue? at the start
---@field scalars table<string|integer, any>? others to carry, by name, and any scalar's `diffusivity` and `decay`
---@field sources neap.SourceOptions[]? each a `shape`, with the values that it holds inside
---@field combustion { ignition: number?, rate: number?, heat: number?, smoke: number? }? how fuel burns
---@field buoyancy neap.VaryingVector? the acceleration per unit of smoke
---@field thermal_buoyancy neap.VaryingVector? the acceleration per kelvin
---@field force (neap.Vector|neap.Field|function)? an acceleration, or a function(t, action, state) that gives one
---@field confinement (number|neap.Tensor)? the strength of vorticity confinement; try 1 to 4
---@field actions integer? how many numbers a step takes
---@field tolerance number? the divergence that a solve may leave, over the largest speed and the cell size
---@field pressure_solver ("fastest"|"direct"|"multigrid")? the first, if absent
