---@meta

local probe = {}

---While on, an operation or adjoint that gives NaN or infinity raises.
---@param on boolean
function probe.trap(on) end

---Starts the sections' figures from zero, or stops them.
---@param on boolean
function probe.profile(on) end

---Enters a section inside the current one.
---@param name string
---@return integer outer for `leave`
function probe.enter(name) end

---@param outer integer
function probe.leave(outer) end

---Calls a function in a section, which it leaves on an error too.
---@param name string
---@param fn function
---@param ... any
---@return any ...
function probe.call(name, fn, ...) end

---@class neap.Section its figures leave out the sections inside it
---@field name string
---@field parent integer
---@field calls integer
---@field forward number seconds
---@field backward number seconds
---@field handed integer bytes of storage given out
---@field peak integer the most bytes that were live

---The first is the whole program, and the others come after their parents.
---@return neap.Section[]
function probe.sections() end

return probe
