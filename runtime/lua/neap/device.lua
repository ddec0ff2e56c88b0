-- The option `device`, of the worlds that can also run on OpenCL.

local errors = require "neap.errors"
local gpu = require "neap.native.gpu"
local options = require "neap.options"

local device = {}

device.CHOICES = { "cpu", "gpu" }

local is_announced = false

---Whether the option asks for the GPU. If so, it opens the device, and names it on standard error the first time.
---@param who string
---@param given any "cpu", "gpu", or nil for the CPU
---@return boolean
function device.read(who, given)
  if given == nil or options.choose(who, "'device'", given, device.CHOICES) == "cpu" then
    return false
  end
  local name, problem = gpu.open()
  errors.check(name, "%s: 'device' is \"gpu\", but %s", who, problem)
  if not is_announced then
    is_announced = true
    io.stderr:write(("OpenCL device: %s\n"):format(name))
  end
  return true
end

return device
