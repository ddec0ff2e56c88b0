local Workspace = require "workspace"
local dataset = require "neap.dataset"
local json = require "neap.json"
local neap = require "neap"
local support = require "support"

-- A world of the user's own: a cart that moves by its action.
local CART = Workspace.SIGNALS
  .. [[
local neap = require "neap"
local steps = 0
return neap.scene {
  params = { frames = 5, gain = 1, kind = "a", dt = 0.5 },
  world = function(p)
    return {
      dt = p.dt, actions = 1,
      initial = function() return { cart = { x = neap.rand { 1 } }, count = 0, _private = neap.ones { 9 } } end,
      step = function(_, state, action)
        steps = steps + 1
        signal_at(steps)
        if os.getenv "SLOW" then os.execute "sleep 0.01" end
        return { cart = { x = state.cart.x + action * p.gain }, count = state.count + 1 }
      end,
    }
  end,
  action = function(_, t) return { t + math.random() } end,
  measure = function(state) return { x = state.cart.x } end,
}
]]

local SMOKE = Workspace.SIGNALS
  .. [[
local neap = require "neap"
return neap.scene {
  params = { frames = 8, cells = { 8, 12 } },
  world = function(p)
    local z = p.cells[3] and 0.5
    return neap.fluid { size = { 1, 1.5, z }, cells = p.cells, dt = 0.1, boundary = { top = "open" },
      buoyancy = { 0, 2, z }, sources = { { shape = neap.shape.sphere { center = { 0.4, 0.3, z }, radius = 0.3 } } } }
  end,
  measure = function(state)
    signal_at(math.floor(state.time * 10 + 0.5))
    return { smoke = state.density:tensor():sum() }
  end,
}
]]

local space
before_each(function()
  space = Workspace.new { ["cart.lua"] = CART, ["smoke.lua"] = SMOKE }
end)

describe("a scene's run", function()
  it("stores the states that stepping by hand gives", function()
    space:run "neap smoke.lua --out r"
    assert.same(
      { "frames.h5", "metrics.csv", "movie.png", "params.json", "report.html", "result.json" },
      space:list "r"
    )
    local data, world =
      neap.dataset(space:path "r/frames.h5"), require("neap.script").load(space:path "smoke.lua"):world()
    assert.same({ 1, 8, "face", 0.125, 0.1 }, { data.sequences, data.frames, data.location, data.dx, data.dt })
    assert.same(
      { { "density", "velocity" }, "smoke", SMOKE },
      { data.names, data.attributes.scene, data.attributes.script }
    )
    local state = world:initial()
    for frame = 1, 8 do
      state = frame > 1 and world:step(state) or state
      assert.is_true(state.velocity:tensor():equals(data:read("velocity", 1)[frame]))
      assert.near(state.time, data:time()[frame], 1e-12)
    end
    assert.equal(state.density:tensor():sum():item(), space:json("r/result.json").smoke)
    assert.truthy(space:read("r/metrics.csv"):find "^time,frame,smoke\n0,0,0\n0.1,1,")
  end)

  it("resumes a solver in 2D and 3D, and a user's world, to the same bits", function()
    for i, script in ipairs { "smoke.lua", "smoke.lua cells=8x12x4", "cart.lua" } do
      local line = ("neap %s --out "):format(script)
      space:run(line .. "whole" .. i)
      space:run("AT=3 SIGNAL=9 NEAP_CHECKPOINT_SECONDS=0 " .. line .. "cut" .. i, 137)
      assert.equal(3, dataset.open_quietly(space:path("cut" .. i .. "/frames.h5")).frames)
      support.contains(select(2, space:run(line .. "cut" .. i .. " --resume")), "resuming after step 3")
      space:same("whole" .. i, "cut" .. i, { "frames.h5", "metrics.csv", "result.json", i < 3 and "movie.png" or nil })
    end
  end)

  it("does not resume over lost frames", function()
    space:run("AT=3 SIGNAL=2 neap cart.lua --out r", 130)
    space:fails("rm r/frames.h5 && neap cart.lua --out r --resume", 1, "has lost frames")
  end)

  it("stops at a blow-up, and keeps the frames so far", function()
    space:fails("neap cart.lua gain=3e38 --out r", 1, "'cart/x' would hold NaN or infinity")
    assert.is_true(dataset.open_quietly(space:path "r/frames.h5"):read("cart/x", 1):is_finite())
  end)
end)

-- A world whose one field is 3^frame, in which a step can be made to fail.
local GROWTH = [[
local neap = require "neap"
local states = require "neap.state"
local function state(x)
  return states.new({ x = x }, { costly = function() error "derived" end })
end
return neap.scene {
  params = { frames = 6, limit = 1e9 },
  world = function(p)
    return { dt = 1, unstored = { costly = true }, initial = function() return state(neap.ones { 2, 2 }) end,
      step = function(_, now) return now.x[1][1] < p.limit and state(now.x * 3) or error "too large" end }
  end,
}
]]

describe("a dataset's storage", function()
  local STORAGES = { "", " --float16", " --compress", " --float16 --compress" }

  it("is stated first, and loses only what float16 rounds away", function()
    local whole
    for i, storage in ipairs(STORAGES) do
      local _, said = space:run("neap dataset smoke.lua --sequences 3 --out d.h5" .. storage)
      support.contains(said, "recording 3 sequences of 8 frames, " .. (i % 2 == 0 and "13.8 kB" or "27.6 kB"))
      local velocity = neap.dataset(space:path "d.h5"):read("velocity", 3)
      whole = whole or velocity
      support.close(velocity, whole, i % 2 == 0 and whole:abs():max():item() * 2 ^ -11 or 0)
    end
    assert.same({ "cart.lua", "d.h5", "smoke.lua" }, space:list ".")
  end)

  it("keeps the frames before a failed step, and names its frame", function()
    space:write("growth.lua", GROWTH)
    for i, storage in ipairs(STORAGES) do
      local line = ("neap dataset growth.lua limit=1e9,20 --sequences 2 --out %d.h5%s"):format(i, storage)
      support.contains(space:fails(line, 1, "too large"), "while making sequence 2, frame 5")
      local data = dataset.open_quietly(space:path(i .. ".h5"))
      assert.same({ { "x" }, 10, 243 }, { data.names, data.attributes.frames_done, data:read("x", 1)[6][1][1] })
      space:fails(line .. " --resume", 1, "while making sequence 2, frame 5")
      assert.equal(243, dataset.open_quietly(space:path(i .. ".h5")):read("x", 1)[6][1][1])
    end
    local line = "neap dataset growth.lua frames=12 --sequences 1 --float16 --out d.h5"
    space:fails(line, 1, "'x' reaches 177147 in sequence 1, frame 12 (counting from 1), but float16 holds at most")
  end)

  it("resumes compressed after kill -9 or Ctrl-C, to the same bytes", function()
    local line = "neap dataset cart.lua --compress --sequences 9 --out "
    space:run("mkdir whole && " .. line .. "whole/d.h5")
    space:run("SLOW=1 AT=19 SIGNAL=9 " .. line .. "d.h5", 137)
    support.raises("is still in segments", neap.dataset, space:path "d.h5")
    space:fails(line .. "d.h5 --float16 --resume", 1, "it is stored as gzip, not float16, gzip")
    space:fails("AT=6 SIGNAL=2 " .. line .. "d.h5 --resume", 130, "--resume")
    space:run("AT=25 SIGNAL=9 " .. line .. "d.h5 --resume")
    space:run("AT=1 SIGNAL=9 " .. line .. "d.h5 --resume")
    space:same("whole", ".", { "d.h5" })
    assert.same({ "cart.lua", "d.h5", "smoke.lua", "whole" }, space:list ".")
  end)
end)

describe("neap dataset", function()
  it("cycles through the values, and stores each action with the frame that it made", function()
    space:run "neap dataset cart.lua gain=1..2 kind=a,b --sequences 5 --out new/d.h5"
    local data = neap.dataset(space:path "new/d.h5")
    assert.same({ "actions", "cart/x", "count" }, data.names)
    assert.same(
      { { 1, 1, 2, 2, 1 }, { 0, 1, 0, 1, 0 } },
      { data:params().gain:totable(), data:params().kind:totable() }
    )
    assert.same({ "a", "b" }, json.decode(data.attributes.params).kind)
    local x, actions = data:read("cart/x", 3), data:read("actions", 3)
    support.close(x:slice(1, 2, 5) - x:slice(1, 1, 4), actions:slice(1, 2, 5) * 2, 1e-5)
    support.close(actions:select(2, 1), { 0.5, 0.5, 1, 1.5, 2 }, 0.5)
  end)

  it("gives each sequence a seed of its own, from which a run repeats it", function()
    local seen = {}
    for seed = 1, 3 do
      neap.record(space:path "cart.lua", { out = space:path "d.h5", sequences = 4, params = { seed = seed } })
      for _, drawn in ipairs(neap.dataset(space:path "d.h5"):params().seed:totable()) do
        assert.is_nil(seen[drawn])
        seen[drawn] = true
      end
    end
    local data = neap.dataset(space:path "d.h5")
    space:run(("neap cart.lua seed=%.0f --out r"):format(data:params().seed[3]))
    assert.is_true(data:read("cart/x", 3):equals(neap.dataset(space:path "r/frames.h5"):read("cart/x", 1)))
  end)

  it("stays readable after kill -9, and resumes to the same bytes", function()
    local line = "neap dataset cart.lua --sequences 5 --out "
    space:run("mkdir whole && " .. line .. "whole/d.h5")
    space:run("SLOW=1 AT=15 SIGNAL=9 " .. line .. "d.h5", 137)
    local cut, whole = dataset.open_quietly(space:path "d.h5"), neap.dataset(space:path "whole/d.h5")
    assert.is_false(cut.finished)
    assert.is_true(whole:read("cart/x", cut.sequences):equals(cut:read("cart/x", cut.sequences)))
    space:fails(line .. "d.h5 gain=2 --resume", 1, "its attribute 'params' differs")
    space:run("AT=20 SIGNAL=9 " .. line .. "d.h5 --resume")
    space:same("whole", ".", { "d.h5" })
  end)

  it("keeps a finished file when it is killed or interrupted", function()
    local line = "neap dataset cart.lua --sequences 3 --out d.h5"
    space:run(line)
    local before = space:read "d.h5"
    space:run("AT=6 SIGNAL=9 " .. line .. " seed=2", 137)
    space:fails("AT=6 SIGNAL=2 " .. line .. " seed=2", 130, "--resume")
    assert(before == space:read "d.h5")
    space:run(line .. " seed=2 --resume")
    assert.equal(2, json.decode(neap.dataset(space:path "d.h5").attributes.params).seed)
    assert.same({ "cart.lua", "d.h5", "smoke.lua" }, space:list ".")
  end)

  it("refuses what a dataset or the disk cannot hold", function()
    local line = "neap dataset --out d.h5 "
    space:fails(line .. "cart.lua gain=1..3 --sequences 2", 2, "2 sequences cannot cover 3 combinations")
    space:fails(line .. "cart.lua frames=2,3 --sequences 2", 2, "'frames' cannot vary")
    space:fails(line .. "smoke.lua frames=1e7 --sequences 1000000", 1, "needs 11.5 PB, but the disk has")
    space:fails(line .. "cart.lua dt=1,2 --sequences 2", 1, "another dt")
    assert.same({ "cart.lua", "smoke.lua" }, space:list ".")
  end)
end)
