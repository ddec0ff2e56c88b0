-- `neap devices`

local errors = require "neap.errors"
local gpu = require "neap.native.gpu"
local text = require "neap.text"

local function main()
  local devices, problem = gpu.devices()
  errors.check(devices, "%s", problem)
  local rows = {}
  for i, device in ipairs(devices or {}) do
    rows[i] = {
      ("%d%s"):format(i, device.is_chosen and "*" or ""),
      device.name,
      device.kind,
      text.count(device.units, "compute unit"),
      ("%.1f GB"):format(device.memory / 1e9),
      device.platform,
    }
  end
  print(text.columns(rows))
end

---@type neap.Command
return {
  usage = "neap devices",
  summary = "shows the OpenCL devices, and stars the one that device=gpu takes",
  operands = {},
  flags = {},
  main = main,
}
