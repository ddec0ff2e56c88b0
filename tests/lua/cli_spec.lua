local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

local ECHO = [[
-- Returns its parameters.
local neap = require "neap"
return neap.experiment {
  params = { re = 100, cells = { 4, 3 }, on = false, note = "none", data = neap.param { type = "path" },
             loss = neap.param { "delta", choices = { "delta", "rollout" }, help = "what to minimise" } },
  run = function(p) return p end,
}
]]

describe("the command line", function()
  it("runs code, and a plain file with its arguments", function()
    local space = Workspace.new { ["plain.lua"] = "print(arg[0], #arg, neap, ...) os.exit(7)" }
    assert.equal("3\t1\n", (space:run "neap --threads 1 -e 'print(neap.ones{3}:sum():item(), neap.threads())'"))
    assert.equal("plain.lua\t3\tnil\ta=1\t--odd\tb c\n", (space:run("neap plain.lua a=1 --odd 'b c'", 7)))
    assert.equal("neap " .. neap.version .. "\n", (space:run "neap --version"))
    assert.same({ "plain.lua" }, space:list ".")
  end)

  it("has help for itself, its commands and scripts, which runs nothing", function()
    local space = Workspace.new { ["echo.lua"] = ECHO }
    support.contains(space:run "neap --help", "neap predict MODEL DATA")
    support.contains(space:run "neap dataset --help", "--sequences N")
    local help = space:run "neap echo.lua --help"
    support.contains(help, "Returns its parameters.")
    assert.truthy(help:find "loss=delta +string +what to minimise; one of delta, rollout")
    assert.truthy(space:run("neap list"):find "moving_source +scene +%u")
    assert.same({ "echo.lua" }, space:list ".")
  end)

  it("parses each parameter by its type", function()
    local space = Workspace.new { ["echo.lua"] = ECHO }
    local output = space:run [[neap echo.lua re=0.5 cells=0x48x2 on=true note=1..2\\,3 data=../a.h5 seed=9 --out=r]]
    local expected = { re = 0.5, cells = { 0, 48, 2 }, on = true, note = "1..2,3", data = "../a.h5", seed = 9 }
    expected.loss = "delta"
    assert.same(expected, space:json "r/result.json")
    support.contains(output, "re = 0.5\n")
  end)

  it("answers a wrong call with status 2, one line, and no folder", function()
    local space = Workspace.new { ["echo.lua"] = ECHO }
    for line, part in pairs {
      ["echo.lua cels=3x3"] = "unknown parameter 'cels' (did you mean 'cells'?)",
      ["echo.lua loss=rolout"] = "did you mean 'rollout'",
      ["echo.lua re=nan"] = "'re' must be a number",
      ["echo.lua re=1 re=2"] = "given twice",
      ["echo.lua re 3"] = "key=value",
      ["echo.lua --resum"] = "did you mean '--resume'",
      ["echo.lua --out"] = "--out needs a value",
      ["echo.lua --threads 0"] = "--threads must be a whole number",
      ["echo"] = "did you mean 'echo.lua'",
      ["missing.lua"] = "missing.lua: no such file",
      ["datset"] = "did you mean 'dataset'",
      ["--verison"] = "did you mean '--version'",
      ["-e"] = "-e needs a value",
      ["info"] = "FILE is missing",
      ["moving_source frames=0"] = "'frames' must be at least 1",
      ["dataset moving_source --out a.h5"] = "--sequences N is missing",
      ["dataset echo.lua --sequences 1 --out a.h5"] = "does not return a neap.scene",
      ["dataset moving_source --sequences 1 --out echo.lua"] = "ends in .h5",
    } do
      assert.truthy(space:fails("neap " .. line, 2, part):find "^neap: [^\n]*\n$", line)
    end
    assert.same({ "echo.lua" }, space:list ".")
  end)

  it("reports a failure at the user's line, with only the user's calls", function()
    local space = Workspace.new {
      ["deep.lua"] = 'local function f()\n  local t = require("neap").load "no.h5"\nend\nf()',
      ["syntax.lua"] = "\nx = = 1",
      ["typo.lua"] = 'return require("neap").experiment {\nrun = function(p) print(p.sede) end }',
    }
    assert.equal("deep.lua:2: no.h5: no such file\n  called from deep.lua:4\n", space:fails("neap deep.lua", 1, ""))
    assert.truthy(space:fails("neap syntax.lua", 1, ""):find "^syntax.lua:2: [^\n]*\n$")
    assert.equal("typo.lua:2: unknown parameter 'sede' (did you mean 'seed'?)\n", space:fails("neap typo.lua", 1, ""))
    assert.equal("(command line):1: stop\n", space:fails("neap -e 'return error [[stop]]'", 1, ""))
    space:fails("neap list > /dev/full", 1, "standard output: No space left")
    space:fails("neap -e 'error {}'", 1, "an error was raised with a table")
    space:fails("neap -e 'local function f() f() f() end f()'", 1, "stack overflow")
  end)

  it("reads scripts as editors save them, and refuses bytecode", function()
    local code = "print [[é€😀\nb]]"
    local utf16 = ("print [[?\nb]]"):gsub(".", "%0\0"):gsub("%?%z", "\233\0\172\32\61\216\0\222")
    local space = Workspace.new {
      ["bom.lua"] = "\239\187\191#!/usr/bin/env neap\r\n" .. code:gsub("\n", "\r\n"),
      ["little.lua"] = "\255\254" .. utf16,
      ["big.lua"] = "\254\255" .. utf16:gsub("(.)(.)", "%2%1"),
      ["byte.lua"] = string.dump(assert(load(code))),
    }
    assert.equal(("é€😀\nb\n"):rep(3), (space:run "neap bom.lua && neap little.lua && neap big.lua"))
    space:fails("neap byte.lua", 1, "bytecode")
  end)

  it("describes files, and overwrites no input", function()
    local space = Workspace.new()
    neap.save(space:path "a.h5", { net = { weight = neap.ones { 2, 3 } } }, { note = "\27[2Jhi" })
    neap.save(space:path "d.h5", { velocity = neap.ones { 1, 2, 3, 4, 2 } })
    assert.truthy(space:run("neap info a.h5"):find "net/weight +float32 +%[2, 3%].*note +%?%[2Jhi")
    assert.truthy(space:run("neap info d.h5"):find "dataset of 1 sequence of 2 frames.*4x3")
    space:fails("head -c 300 d.h5 > cut.h5 && neap info cut.h5", 1, "cut.h5: the file is truncated")
    space:fails("neap predict a.h5 d.h5 --out new/../d.h5", 2, "would overwrite the input d.h5")
    space:fails(
      "mkdir r && cp d.h5 r/frames.h5 && neap predict a.h5 r --out r/frames.h5",
      2,
      "would overwrite the input r"
    )
    space:fails("ln -s a.h5 link.h5 && neap predict link.h5 d.h5 --out a.h5", 2, "would overwrite")
  end)
end)

describe("the REPL", function()
  it("prints values, joins lines, and survives errors", function()
    local space = Workspace.new {
      input = '1 + 1, "a"\nfunction f(x)\n  return { x, k = { "v" } }\nend\nf(\n3)\n'
        .. 'error "oops"\nx = = 1\nneap.version\nif',
    }
    local output, errors = space:run "neap < input"
    assert.equal('2\ta\n{ 3, k = { "v" } }\n' .. neap.version .. "\n", output)
    assert.truthy(errors:find "^stdin:1: oops\nstdin:1: unexpected symbol[^\n]*\nstdin:1: [^\n]*<eof>'\n$", errors)
  end)

  it("comes back from endless loops after Ctrl-C, with its variables", function()
    local signal = "p = io.popen 'sleep 0.05; kill -INT $PPID' while true do end\n"
    local output, errors = Workspace.new({ input = "x = 5\n" .. signal .. signal .. "x\n" })
      :run "timeout 60 neap < input"
    assert.equal("5\n", output)
    assert.equal(("neap: interrupted\n"):rep(2), errors)
  end)

  it("opens after a script with -i, even one that failed", function()
    local space = Workspace.new { ["a.lua"] = "x = 4 error 'stop'" }
    assert.equal("8\n", (space:run("echo 'x * 2' | neap a.lua -i", 1)))
  end)
end)
