-- Sweeps and shards. tests/outside/test_sweep.py has Slurm and the browser.

local csv = require "neap.csv"
local support = require "support"
local Workspace = require "workspace"

-- Its error is least at lr = 0.1. Each start of a trial adds a line to `calls`.
local SCRIPT = Workspace.SIGNALS
  .. [[
local neap = require "neap"
return neap.experiment {
  params = { lr = 0.1, steps = 4, width = neap.param { 8, type = "integer" }, mode = "fine", cells = { 2, 2 } },
  run = function(p, run)
    local log = assert(io.open("calls", "a"))
    log:write(p.lr, " ", p.seed, " ", neap.threads(), "\n")
    log:close()
    if p.mode == "error" then error "no luck" end
    if p.mode == "crash" then ffi.C.raise(11) end
    while p.mode == "hang" do os.execute "sleep 5" end
    local x = { sum = 0 }
    for step in run:steps(p.steps, x) do
      if os.getenv "AT" == p.lr .. " " .. step then
        io.popen("kill -" .. os.getenv "SIGNAL" .. " $(cat sweep.pid)"):close()
        local host = require "neap.native.host"
        local deadline = host.clock() + 60
        while not host.interrupted() and host.clock() < deadline do host.sleep(0.01) end
      end
      x.sum = x.sum + math.random()
      run:log { step = step, loss = p.mode == "nan" and 0 / 0 or 1 / step + p.seed }
    end
    return { error = math.abs(math.log10(p.lr) + 1) + p.seed / 100, sum = x.sum, more = { mode = p.mode } }
  end,
}]]

describe("neap sweep", function()
  local space

  before_each(function()
    space = Workspace.new { ["s.lua"] = SCRIPT }
  end)

  local function rows(out)
    return select(2, csv.numbers(space:read(out .. "/results.csv")))
  end

  local function calls()
    return select(2, space:read("calls"):gsub("\n", ""))
  end

  it("runs a grid with seeds, shares out the cores, and names the best", function()
    local output = space:run "OMP_NUM_THREADS=4 neap sweep s.lua lr=1,0.1,0.01 seed=1..2 cells=3x4 --jobs 2 --out a"
    support.contains(output, "6 trials: 6 ok, 0 failed; 6 run now\nbest: lr=0.1, with error = 0.015")
    local text = space:read "a/results.csv"
    support.contains(
      text,
      "cells,lr,mode,seed,steps,width,status,error,more.mode,sum,failure,folder\n3x4,1,fine,1,4,8,ok,1.01,fine,"
    )
    assert.same({ 0.1, 2, 0.02 }, { rows("a")[4].lr, rows("a")[4].seed, rows("a")[4].error })
    support.contains(space:read "calls", "0.01 2 2\n")
    local responses, curves = space:read("a/report.html"):match ">Results<(.*)>Curves<(.*)"
    assert.equal(3, select(2, curves:gsub("<polygon", "")))
    assert.truthy(responses:find "error by lr.*<polygon.*sum by lr.*<polygon")
  end)

  it("makes one failed row of an error, a NaN, a crash and a time-out, and retries when asked", function()
    -- Only the trial that never ends meets the short limit, which on a busy machine the others would miss too.
    support.contains(
      space:run "neap sweep s.lua mode=fine,error,nan,crash --timeout 60 --jobs 4 --out a",
      "1 ok, 3 failed"
    )
    local line = "neap sweep s.lua mode=fine,error,nan,crash,hang --timeout 0.2 --out a"
    support.contains(space:run(line), "1 ok, 4 failed; 1 run now")
    for _, part in ipairs { "no luck", "'loss' is NaN", "Segmentation fault", "timed out after 0.2 s" } do
      assert.truthy(space:read("a/results.csv"):find(",failed,[^\n]*" .. part:gsub("%p", "%%%0")), part)
    end
    support.contains(space:run(line), "0 run now")
    support.contains(space:run "neap sweep s.lua mode=fine,error --retry --out a", "1 run now")
    space:fails("neap sweep s.lua mode=error --out a", 1, "every trial failed")
  end)

  it("passes --trap-nan and --profile on to its trials", function()
    space:write("s.lua", (SCRIPT:gsub("0 / 0", "neap.tensor({ -1 }):sqrt():item()")))
    local _, said = space:run "neap sweep s.lua mode=fine,nan --trap-nan --profile --out a"
    assert.truthy(space:read("a/results.csv"):find ",failed,[^\n]*sqrt made NaN")
    assert.equal("2\n", (space:run "grep -l 'forward ms' a/trials/*.log | wc -l"))
    assert.falsy(said:find "forward ms")
  end)

  for signal, status in pairs { KILL = 137, INT = 130 } do
    it("goes on after SIG" .. signal .. " with the same results, and repeats no finished trial", function()
      local line = "neap sweep s.lua lr=1,2,3,4 --jobs 1 --out "
      space:run(line .. "whole && rm calls")
      space:run(("AT='3 2' SIGNAL=%s sh -c 'echo $$ >sweep.pid; exec %sparts'"):format(signal, line), status)
      support.contains(space:run(line .. "parts"), "2 run now")
      space:same("whole", "parts", { "results.csv" })
      assert.equal(5, calls())
    end)
  end

  it("adds only new trials, and runs all again once the script has changed", function()
    space:run "neap sweep s.lua lr=1,2 --out a"
    support.contains(space:run "neap sweep s.lua lr=2,1,3 seed=1 --out a", "1 run now")
    space:write("s.lua", (SCRIPT:gsub("/ 100", "/ 10")))
    support.contains(select(2, space:run "neap sweep s.lua lr=1,2 --out a"), "s.lua has changed")
    assert.same({ 5, 1.1 }, { calls(), rows("a")[1].error })
  end)

  it("draws from distributions, and keeps the draws when more are asked for", function()
    local line = "neap sweep s.lua lr=log:1e-4:1 width=uniform:1:3 steps=0 --out a --samples "
    space:run(line .. 6)
    support.contains(space:run(line .. 24), "18 run now")
    local small, widths = 0, {}
    for _, row in ipairs(rows "a") do
      assert.is_true(row.lr >= 1e-4 and row.lr <= 1)
      small, widths[row.width] = small + (row.lr < 0.01 and 1 or 0), true
    end
    assert.is_true(small >= 7 and small <= 17)
    assert.same({ true, true, true }, widths)
    support.contains(space:run "neap sweep s.lua lr=1..50 --samples 3 --out b", "3 trials")
  end)

  it("halves, so that only the best settings get a larger budget", function()
    local line = "neap sweep s.lua lr=100,10,2,0.1,0.02,0.001 steps=1,3,6 --halving steps --minimize error --out a"
    support.contains(space:run(line), "9 trials: 9 ok, 0 failed; 9 run now\nbest: lr=0.1 steps=6")
    local found = rows "a"
    assert.same({ 0.1, 3, 0.02, 3 }, { found[7].lr, found[7].steps, found[8].lr, found[8].steps })
    support.contains(space:read "a/report.html", "The best 6 settings")
  end)

  it("names no best scene by its frame or time, and no setting of a wrong length runs", function()
    assert.falsy(space:run("neap sweep cavity cells=8x8 re=1,2 frames=2 --out a"):find "best")
    space:fails("neap sweep plume3d cells=8x8x8,8x8 --out b", 2, "'cells' must have 3 numbers, but is 8x8")
  end)

  it("gives the same table in shards", function()
    local line = "neap sweep s.lua lr=1..5 --out "
    support.contains(space:run(line .. "parts --shard 2/2"), "2 run now; 3 left to other shards")
    space:run(line .. "parts --shard 1/2 && " .. line .. "whole")
    space:same("whole", "parts", { "results.csv" })
  end)

  it("keeps users' text as text", function()
    space:run [[neap sweep s.lua 'mode=<script>,=1+1,$(touch x); "y",a\,b' --out a]]
    local table, report = space:read "a/results.csv", space:read "a/report.html"
    for _, cell in ipairs { ",<script>,", ",'=1+1,", ',"$(touch x); ""y""",', ',"a,b",' } do
      assert.equal(2, select(2, table:gsub(cell:gsub("%p", "%%%0"), "")), cell)
    end
    assert.same({ 1, { "a", "calls", "s.lua" } }, { select(2, report:gsub("<script", "")), space:list "." })
  end)

  it("is a Lua function too", function()
    local code =
      [[local rows, best = neap.sweep("s.lua", { out = "a", params = { steps = 1 }, vary = { lr = { 1, 0.1 } },
      maximize = "error" }); print(#rows, rows[2].status, best.lr)]]
    assert.equal("2\tok\t1\n", (space:run("neap -e " .. support.quote(code))))
  end)

  it("refuses a wrong call before it runs anything", function()
    space:run "mkdir full && touch full/mine"
    for words, message in pairs {
      ["rl=1 --out a"] = "unknown parameter 'rl' (did you mean 'lr'?)",
      ["lr=1,x --out a"] = "'lr' must be a number",
      ["lr=log:0:1 --samples 2 --out a"] = "log:LOW:HIGH above 0",
      ["lr=log:1:2 --out a"] = "a distribution needs --samples",
      ["lr=1..9999 width=1..99 --out a"] = "a sweep has at most 100000",
      ["steps=1,2 --halving steps --out a"] = "add --minimize or --maximize",
      ["lr=1,2 --halving steps --minimize error --out a"] = "a list of budgets",
      ["--shard 3/2 --out a"] = "--shard must be a part and their count",
      ["--timeout soon --out a"] = "--timeout must be a number of seconds",
      ["--out full"] = "holds no sweep",
    } do
      space:fails("neap sweep s.lua " .. words, 2, message)
    end
    assert.same({ "full", "s.lua" }, space:list ".")
    space:fails("neap sweep s.lua --minimize eror --out a", 1, "did you mean 'error'?")
    space:fails("PATH=$(dirname $(which neap)) neap sweep s.lua lr=5 --slurm --out a", 1, "sbatch: No such file")
    space:fails("neap retime absent 'b/#.vdb' --speed 2 --slurm", 1, "absent: no such folder")
  end)
end)

describe("a Slurm job array", function()
  it("may have more commands than fit in the 4 MB that Slurm allows a script", function()
    local space = Workspace.new {
      sbatch = [[#!/bin/sh
        for script; do :; done
        case $script in --wrap=*) script=${script#--wrap=} ;; *) script=$(cat "$script") ;; esac
        [ ${#script} -le 4194304 ] || { echo "Pathname of a file, directory or other parameter too long"; exit 1; }
        echo "Submitted batch job 1"
        SLURM_ARRAY_TASK_ID=7 sh -c "$script" >task.log]],
      ["many.lua"] = [[local commands = {}
        for i = 1, 500 do commands[i] = { "-e", ("print(%d) --%s"):format(i, ("x"):rep(9000)) } end
        assert(require("neap.jobs").slurm(commands, "it's here", {}))]],
    }
    space:run "chmod +x sbatch && PATH=$PWD:$PATH neap many.lua"
    assert.equal("7\n", space:read "task.log")
  end)
end)

describe("neap dataset --shard", function()
  it("makes parts that the whole command gathers, with the same bits", function()
    local neap, space = require "neap", Workspace.new()
    for i, flags in ipairs { "", " --float16 --compress" } do
      local line = "neap dataset karman cells=48x20 frames=3 re=50,100 --sequences 5" .. flags .. " --out "
      local whole, parts = i .. "whole.h5", i .. "parts.h5"
      space:run(("%s%s && %s%s --shard 3/3 && %s%s --shard 1/3"):format(line, whole, line, parts, line, parts))
      assert.same({ "1-1.h5", "4-5.h5" }, space:list(parts .. ".shards"))
      space:fails(line:gsub("50,", "60,") .. parts, 1, "is not a part of this dataset")
      space:run(line .. parts .. " && test ! -e " .. parts .. ".shards")
      local expected, found = neap.load(space:path(whole)), neap.load(space:path(parts))
      assert.is_true(found.velocity:equals(expected.velocity) and found.params.seed:equals(expected.params.seed))
      assert.is_true(found.bodies.disc.force:equals(expected.bodies.disc.force))
    end
  end)
end)
