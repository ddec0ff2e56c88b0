-- What holds of the process as a whole: its memory, threads and instruction set, and the direction of its includes.
local support = require "support"

local function evaluate(code, environment)
  return support.shell(("%s %s -e %s"):format(environment or "", support.quote(support.program), support.quote(code)))
end

local PEAK_MB = [[; print(io.open("/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)" / 1024)]]

describe("the program", function()
  local loops = {
    ["of one size"] = "local x = neap.ones { 1e6 }; for i = 1, 2500 do local y = x * 2 + 1 end",
    ["of changing sizes"] = "local x = neap.ones { 1e7 }; for i = 1, 100 do local y = x:slice(1, 1, i * 1e5) + 1 end",
    ["inside gradients"] = [[local x = neap.ones { 1e6 }
      for i = 1, 100 do neap.grad(function() return (x * x + x):sum() end, x) end]],
    ["that no tape needs"] = [[local x = neap.ones { 1e6 }
      neap.grad(function(s) for i = 1, 500 do local y = x + 1 end return s end, neap.ones {})]],
  }
  for name, code in pairs(loops) do
    it("stays under 400 MB through gigabytes of temporaries " .. name, function()
      local status, output, errors = evaluate(code .. PEAK_MB)
      assert(status == 0, errors)
      assert(tonumber(output) < 400, output)
    end)
  end

  it("limits OpenMP's spinning before that starts", function()
    local _, _, errors = evaluate("x = 1", "env -u GOMP_SPINCOUNT -u OMP_WAIT_POLICY OMP_DISPLAY_ENV=verbose")
    assert.equal("300", errors:match "GOMP_SPINCOUNT = '(%d+)'")
  end)

  it("takes its threads from the affinity mask", function()
    local core = support.read("/proc/self/status"):match "Cpus_allowed_list:%s*(%d+)"
    assert.equal("1\n", (select(2, evaluate("print(neap.threads())", "env -u OMP_NUM_THREADS taskset -c " .. core))))
  end)

  it("obeys NEAP_ISA, and refuses an unknown one", function()
    assert.equal("baseline\n", (select(2, evaluate("print(require('neap.native.host').isa)", "NEAP_ISA=baseline"))))
    local status, _, errors = evaluate("x = 1", "NEAP_ISA=sse9")
    assert.equal(2, status)
    support.contains(errors, "NEAP_ISA: unknown instruction set 'sse9'")
  end)
end)

describe("a module", function()
  local _, listing = support.shell "grep -rHE '^#include' modules"

  it("includes neither Lua nor the runtime, and of other modules only those that it links", function()
    local checked = 0
    for path, module, header in listing:gmatch '(modules/([^/\n]+)/[^:\n]*):#include .([^">\n]*)' do
      assert(not header:find "^l[au][au]", path .. " includes " .. header)
      local owner = header:match "^([^/]+)/"
      assert(owner ~= "bind" and owner ~= "host" and owner ~= "..", path .. " includes " .. header)
      if owner and owner ~= module and support.shell("test -d modules/" .. owner) == 0 then
        support.contains(support.read("modules/" .. module .. "/CMakeLists.txt"), "neap_" .. owner)
        checked = checked + 1
      end
    end
    assert.is_true(checked > 0)
  end)
end)
