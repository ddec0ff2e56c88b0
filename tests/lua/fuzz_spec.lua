-- The fuzzers' good inputs are accepted, and the bad ones that they found give a result or a clear error.
local fuzz = dofile "tests/fuzz/targets.lua"
local support = require "support"
local system = require "neap.native.system"

describe("the parser", function()
  local folder = support.folder()

  -- In a process of its own, since it may crash, and one turns the compiler off.
  local function parse(name, path)
    local code = "print(dofile('tests/fuzz/targets.lua').start(%q, %q)(require('neap.disk').read(%q)))"
    local status, output, errors = support.shell(
      ("timeout 20 %s -e %s"):format(support.quote(support.program), support.quote(code:format(name, folder, path)))
    )
    assert(status == 0, ("%s: status %d\n%s"):format(path, status, errors))
    return output
  end

  for _, name in ipairs(fuzz.NAMES) do
    it(name .. " takes its first seed, and survives its findings", function()
      assert.equal("nil\n", parse(name, support.write(folder .. "/seed", fuzz.seeds(name, folder)[1])))
      local findings = "tests/fuzz/findings/" .. name
      for _, file in ipairs(system.kind(findings) and system.list(findings) or {}) do
        parse(name, findings .. "/" .. file)
      end
    end)
  end
end)
