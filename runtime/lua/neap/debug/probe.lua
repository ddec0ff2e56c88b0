-- The sections that a profile and the trap for NaN name: stages and layers.

local native = require "neap.native.probe"
local options = require "neap.options"

local probe = {}

local is_trapping, is_profiling = false, false

---Calls a function, as a section of this name while anything is listening.
---@param name string
---@param fn function
---@param ... any
---@return any ...
function probe.call(name, fn, ...)
  if is_trapping or is_profiling then
    return native.call(name, fn, ...)
  end
  return fn(...)
end

---Enters a section that is no one call.
---@param name string
---@return fun() leave
function probe.enter(name)
  local outer = (is_trapping or is_profiling) and native.enter(name)
  return function()
    if outer then
      native.leave(outer)
    end
  end
end

---While it is on, the first operation that makes NaN or infinity, forward or backward, is an error that names it. It
---is what `--trap-nan` turns on.
---@param on boolean
---@return boolean was_on
function probe.trap_nan(on)
  local was_on = is_trapping
  is_trapping = options.expect("neap.trap_nan", "the argument", on, "boolean")
  native.trap(on)
  return was_on
end

---@param on boolean
---@return boolean was_on
function probe.profile(on)
  local was_on = is_profiling
  is_profiling = on
  if on ~= was_on then
    native.profile(on)
  end
  return was_on
end

return probe
