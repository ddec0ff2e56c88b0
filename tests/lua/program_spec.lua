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

  it("gets whole results from OpenBLAS and oneDNN, whatever team OpenMP is told to grant", function()
    local code = [[neap.threads(4)
      local square, x = neap.ones { 400, 400 }, neap.ones { 4, 32, 32, 16 }
      local _, by_weight = neap.grad(function(weight)
        return require("neap.native.nn").convolve(x, weight, nil, 1):sum()
      end, neap.ones { 5, 5, 16, 16 })
      print(square:matmul(square):sum():item(), by_weight:sum():item())]]
    -- Along an axis of 32 cells, 5 taps meet 154 of them.
    local expected = ("%d\t%d\n"):format(400 ^ 3, 4 * 154 ^ 2 * 16 ^ 2)
    for _, setting in ipairs { "OMP_THREAD_LIMIT=2", "OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0" } do
      assert.equal(expected, (select(2, evaluate(code, setting .. " timeout -s KILL 20"))), setting)
    end
  end)

  it("has all its cores, and gives them to its children, when OpenMP binds it to one", function()
    local log = support.folder() .. "/log"
    local code = ([[local words = { %q, "-e", "io.write(neap.threads(), ' ') io.flush() os.execute 'nproc'" }
      local child = require("neap.native.process").start(words, %q)
      while not child:ending() do require("neap.native.host").sleep(0.002) end
      print(neap.threads(), io.open(%q):read "*a")]]):format(support.program, log, log)
    local _, unbound = evaluate(code, "env -u OMP_NUM_THREADS")
    assert.truthy(unbound:find "^%d+\t%d+ %d+\n")
    assert.equal(unbound, (select(2, evaluate(code, "env -u OMP_NUM_THREADS OMP_PROC_BIND=true"))))
  end)

  it("learns how a child ended, though its launcher ignored SIGCHLD", function()
    local code = [[local child = require("neap.native.process").start({ "false" }, "/dev/null")
      while not child:ending() do require("neap.native.host").sleep(0.002) end
      print((child:ending()))]]
    assert.equal("1\n", (select(2, evaluate(code, "env --ignore-signal=CHLD"))))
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
