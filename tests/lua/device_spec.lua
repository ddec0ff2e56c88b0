local support = require "support"

local READ = [[-e 'for _ = 1, 2 do print(require("neap.device").read("neap.sph", "gpu")) end']]

local function neap_with(environment, words)
  return support.shell(("%s %s %s"):format(environment, support.quote(support.program), words))
end

describe("the option device", function()
  it("is the CPU by default, and refuses an unknown one", function()
    local read = require("neap.device").read
    assert.is_false(read("neap.sph", nil) or read("neap.sph", "cpu"))
    support.raises("neap.sph: 'device' cannot be", read, "neap.sph", "cuda")
  end)

  it("says what to install where there is no OpenCL", function()
    for _, words in ipairs { READ, "devices" } do
      local status, _, errors = neap_with("OCL_ICD_VENDORS=" .. support.folder(), words)
      assert.equal(1, status)
      support.contains(errors, "there is no OpenCL device")
      support.contains(errors, "pocl-opencl-icd")
    end
  end)

  support.on_gpu(it, pending)("names once the device that `neap devices` stars", function()
    local name = select(2, neap_with("", "devices")):match "%d%*%s+(.-)  "
    assert.same({ 0, "true\ntrue\n", ("OpenCL device: %s\n"):format(name) }, { neap_with("", READ) })
    support.contains(select(3, neap_with("NEAP_DEVICE=99", READ)), "NEAP_DEVICE must be a device's number from 1 to")
  end)
end)
