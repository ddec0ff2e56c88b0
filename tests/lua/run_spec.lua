local Workspace = require "workspace"
local neap = require "neap"
local snapshot = require "neap.run.snapshot"
local support = require "support"

-- Two loops and one that breaks, with every source of randomness, and rows inside and outside the loops.
local TRAINING = Workspace.SIGNALS
  .. [[
local neap = require "neap"
return neap.experiment {
  params = { steps = 6, budget = neap.param { type = "integer" }, limit = math.huge },
  run = function(p, run)
    signal_at "start"
    run:set_param("budget", p.budget or run:remember("budget", function()
      os.execute "printf x >> calls"
      return 5 + #neap.randn { 3 }:shape()
    end))
    local net = neap.nn.sequential { neap.nn.linear(3, 4), neap.nn.batch_norm(4), neap.nn.dropout(0.2) }
    local opt, notes = neap.optim.adam(net:parameters()), { best = math.huge, losses = {} }
    run:log { stage = "before" }
    for step in run:steps(p.steps, { net = net, opt = opt, notes = notes }, { name = "first" }) do
      local loss = opt:step(function() return ((net(neap.randn { 8, 3 }) - math.random()) ^ 2):mean() end)
      notes.best, notes.losses[step] = math.min(notes.best, loss), loss
      run:log { step = step, loss = loss, even = step % 2 == 0 or nil }
      signal_at("first " .. step)
    end
    signal_at "between"
    local walk = { x = neap.randn { 2 } }
    for step in run:steps(100, walk) do
      walk.x = walk.x + neap.randn { 2 }
      run:log { step = step, x = walk.x[1] }
      if step == 3 then break end
    end
    for step in run:steps(p.budget, walk, { name = "last" }) do
      walk.x = walk.x + neap.randn { 2 }
      run:log { step = step, y = walk.x[2] }
      signal_at("last " .. step)
    end
    signal_at "end"
    neap.save(run:path "weights.h5", { net = net, opt = opt, x = walk.x })
    return { best = notes.best, losses = notes.losses, drawn = math.random() }
  end,
}
]]

local PRODUCTS = { "weights.h5", "metrics.csv", "result.json", "params.json" }

local function experiment(body)
  return 'local neap = require "neap" return neap.experiment { params = { note = "" }, run = function(p, run)\n'
    .. body
    .. "\nend }"
end

describe("a run", function()
  local space
  setup(function()
    space = Workspace.new { ["train.lua"] = TRAINING }
    space:run "neap train.lua seed=3 --out whole"
  end)

  it("leaves a folder that says what ran", function()
    assert.same({ "metrics.csv", "params.json", "report.html", "result.json", "weights.h5" }, space:list "whole")
    local stored = space:json "whole/params.json"
    assert.same({ 3, 6, 6, neap.version }, { stored.seed, stored.steps, stored.budget, stored.version })
    assert.truthy(
      space:read("whole/metrics.csv"):find "^stage,step,loss,even,x,y\nbefore,,,,,\n,1,[%d.]+,,,\n,2,[%d.]+,true,,\n"
    )
    for _, title in ipairs { "first: loss", "x", "last: y" } do
      support.contains(space:read "whole/report.html", "<h3>" .. title .. "</h3>")
    end
  end)

  for _, place in ipairs { "start", "first 4", "between", "last 2", "end" } do
    it("ends with the same bits after kill -9 at: " .. place, function()
      local out = place:gsub(" ", "_")
      space:run(
        ("rm calls; AT='%s' SIGNAL=9 NEAP_CHECKPOINT_SECONDS=0 neap train.lua seed=3 --out %s"):format(place, out),
        137
      )
      space:run("neap train.lua --resume --out " .. out)
      space:same("whole", out, PRODUCTS)
      assert.same(space:list "whole", space:list(out))
      assert.equal("x", space:read "calls")
    end)
  end

  it("ends with the same bits after kills at arbitrary moments", function()
    local line = "NEAP_CHECKPOINT_SECONDS=0 timeout -s KILL 0.0%d neap train.lua seed=3 --resume --out often; true"
    for hundredths = 2, 9 do
      space:run(line:format(hundredths))
    end
    space:run "neap train.lua seed=3 --resume --out often"
    space:same("whole", "often", PRODUCTS)
  end)

  it("saves at Ctrl-C, and resumes the script's latest folder", function()
    local message = space:fails("AT='first 3' SIGNAL=2 neap train.lua seed=3", 130, "to go on: neap train.lua --resume")
    local _, notice = space:run "neap train.lua --resume"
    support.contains(notice, "resuming after step 3 of 6")
    space:same("whole", message:match "--out (runs/train%S+)", PRODUCTS)
  end)

  it("never overwrites a folder, and leaves a finished one alone", function()
    local listing = space:run "ls -il --full-time whole"
    space:fails("neap train.lua --out whole", 2, "already holds a run")
    space:fails("neap train.lua steps=7 --resume --out whole", 2, "with steps=7: it was run with 6")
    space:fails("cp train.lua other.lua && neap other.lua --resume --out whole", 2, "holds a run of 'train'")
    support.contains(space:run "neap train.lua seed=3 budget=6 limit=inf --resume --out whole/", "best = ")
    assert.equal(listing, (space:run "ls -il --full-time whole"))
    space:fails("neap train.lua --resume --out .", 2, "is not empty")
    space:fails("neap train.lua --out train.lua", 2, "is a file")
    space:run "mkdir empty && neap train.lua seed=4 --out empty"
    assert.are_not.equal(space:json("whole/result.json").drawn, space:json("empty/result.json").drawn)
  end)

  it("waits for a process that is just leaving its folder", function()
    space:run "mkdir leaving && (flock 3; sleep 0.2 &) 3<leaving && neap train.lua --out leaving"
  end)

  it("keeps a second process out", function()
    space:write("twice.lua", experiment 'return { status = os.execute "neap twice.lua --resume --out twice" }')
    support.contains(select(2, space:run "neap twice.lua --out twice"), "twice is in use by another run")
  end)

  it("refuses a damaged checkpoint, and one of a later format", function()
    space:run("AT='first 3' SIGNAL=2 neap train.lua --out damaged", 130)
    space:fails(
      "truncate -s 900 damaged/checkpoints/1.h5; neap train.lua --resume --out damaged",
      1,
      "1.h5: the file is truncated"
    )
    space:write("damaged/params.json", '{"format_version": 2}')
    space:fails("neap train.lua --resume --out damaged", 1, "format_version 2")
  end)

  it("names mistakes, and frees a folder in which nothing was made", function()
    for body, part in pairs {
      ["run:log { step = 4, loss = 0 / 0 }"] = "wrong.lua:2: run:log: 'loss' is NaN at step 4",
      ["run.log { a = 1 }"] = "call it with a colon",
      ["run:steps(2.5)"] = "the count must be a whole number",
      ["for _ in run:steps(2) do for _ in run:steps(0) do end end"] = "loops cannot nest",
      ["return { a = { b = 1 / 0 } }"] = "result.a.b is NaN or infinite",
      ["return 3"] = "must return a table of named results",
    } do
      space:write("wrong.lua", experiment(body))
      space:fails("neap wrong.lua --out wrong", 1, part)
    end
  end)

  it("keeps hostile text as text", function()
    local hostile = [[=1+1 <script>$(x); "y", 'z'</script>]]
    space:write(
      "text.lua",
      experiment [[
        run:log { [p.note] = 1, note = p.note, n = -1 }
        run.report:text(p.note, p.note)
        run.report:table(p.note, { p.note }, { { p.note } })
        local series, panel = { name = p.note, y = { 1 } }, { title = p.note, frames = neap.ones { 1, 1, 1 } }
        run.report:plot { title = p.note, x_label = p.note, y_label = p.note, series = { series } }
        run.report:movie { title = p.note, caption = p.note, panels = { panel } }
        return { [p.note] = p.note }]]
    )
    space:run("neap text.lua --out text note=" .. support.quote(hostile))
    local cell = [["'=1+1 <script>$(x); ""y"", 'z'</script>"]]
    assert.equal(("%s,n,note\n1,-1,%s\n"):format(cell, cell), space:read "text/metrics.csv")
    assert.equal(hostile, space:json("text/params.json").note)
    assert.falsy(space:read("text/report.html"):find "<script")
    assert.falsy(space:read("text/report.html"):find '"y"')
    support.contains(space:read "text/report.html", "&lt;script&gt;")
  end)
end)

describe("a checkpoint", function()
  it("restores in place what was changed in place, and spares what was replaced", function()
    local function begin()
      local start = neap.ones { 2 }
      return { weight = neap.ones { 2 }, x = start, gone = 1, fn = print }, start
    end
    local objects = begin()
    local originals = snapshot.originals(objects)
    objects.weight:copy(5)
    objects.x, objects.gone, objects.new = neap.zeros { 3 }, nil, { -math.huge, false, "s" }
    local outline, tensors = snapshot.take(objects, originals)

    local resumed, start = begin()
    local weight = resumed.weight
    snapshot.restore(resumed, outline, tensors, "saved")
    assert.same({ { 5, 5 }, { 1, 1 }, { 0, 0, 0 } }, { weight:totable(), start:totable(), resumed.x:totable() })
    assert.same({ { -math.huge, false, "s" }, print }, { resumed.new, resumed.fn, resumed.gone })
  end)

  it("refuses another network", function()
    local saved = { net = neap.nn.sequential { neap.nn.linear(2, 3) } }
    local outline, tensors = snapshot.take(saved, snapshot.originals(saved))
    local wider, deeper = { neap.nn.linear(2, 4) }, { neap.nn.linear(2, 3), neap.nn.linear(3, 3) }
    support.raises(
      "where a tensor of shape 4",
      snapshot.restore,
      { net = neap.nn.sequential(wider) },
      outline,
      tensors,
      "a"
    )
    support.raises("'net/2' is missing", snapshot.restore, { net = neap.nn.sequential(deeper) }, outline, tensors, "a")
  end)
end)
