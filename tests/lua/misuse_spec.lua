-- Every public function and method, as the reference lists them, is called with wrong types and shapes, NaN, huge
-- sizes and freed objects. See misuse/run.lua. NEAP_WRONG_VALUES=100 tries every value, which takes minutes.
local Workspace = require "workspace"
local support = require "support"
local system = require "neap.native.system"

local SHARE = tonumber(os.getenv "NEAP_WRONG_VALUES") or 2

describe("a wrong call", function()
  it("never crashes or hangs", function()
    local space = Workspace.new()
    -- The limits keep a huge size from taking the machine, and with no PATH no other program is started.
    local line = "ulimit -v 3000000; ulimit -f 200000; ulimit -c 0; trap '' XFSZ; "
      .. "cd %s && OMP_NUM_THREADS=1 PATH=/none %s %s 1 %d >/dev/null"
    local script = system.real_path "tests/lua/misuse/run.lua"
    line = line:format(support.quote(space.folder), support.quote(support.program), support.quote(script), SHARE)
    local status, _, said = support.shell(line)
    local last = space:read("case"):match "[^\n]*"
    assert(status == 0, ("%s: status %d\n%s"):format(last, status, said:sub(-1000)))
    assert.equal("", space:read "faults")
    assert.is_true(tonumber(last) > 1000 * math.min(SHARE, 80))
  end)
end)
