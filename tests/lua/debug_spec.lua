local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

-- x grows by its rate and a random action. It fails past `limit`, and stops once at the time $PAUSE.
local COUNTER = [[
local neap = require "neap"
local has_paused = false
return neap.scene {
  params = { rate = 1, frames = 8, limit = 100, noise = 0 },
  world = function(p)
    return { dt = 1, actions = 1, initial = function() return { x = 0, time = 0 } end,
      step = function(_, state, action)
        local moved = state.x + p.rate + action[1]
        assert(moved <= p.limit, "too far")
        return { x = moved, time = state.time + 1 }
      end }
  end,
  action = function(p) return { p.noise * math.random() } end,
  measure = function(state)
    if state.time == tonumber(os.getenv "PAUSE") and not has_paused then
      has_paused = true
      neap.breakpoint()
    end
    return { x = state.x }
  end,
}
]]

local function typed(space, input, line, status)
  space:write("input", input)
  return space:run("PAUSE=${PAUSE:--1}; export PAUSE; " .. line .. " < input", status)
end

describe("a tensor, for debugging,", function()
  local x = neap.tensor { { 1, 0 / 0, 3 }, { 7, 2, -math.huge } }

  it("compares as IEEE does, and ids with all their digits", function()
    for name, expected in pairs {
      less = { { 1, 0, 0 }, { 0, 0, 1 } },
      less_equal = { { 1, 0, 0 }, { 0, 1, 1 } },
      greater = { { 0, 0, 1 }, { 1, 0, 0 } },
      greater_equal = { { 0, 0, 1 }, { 1, 1, 0 } },
      equal = { { 0, 0, 0 }, { 0, 1, 0 } },
      not_equal = { { 1, 1, 1 }, { 1, 0, 1 } },
    } do
      assert.same(expected, x[name](x, 2):totable(), name)
      assert.same(expected, x[name](x:to "float64", { { 2 }, { 2 } }):totable(), name)
    end
    assert.same({ 0, 1 }, neap.tensor({ 2 ^ 40, 2 ^ 40 + 1 }, "int64"):equal(2 ^ 40 + 1):totable())
  end)

  it("finds elements, counting from 1", function()
    assert.same({ { { 1, 2 } }, { { 2, 3 } } }, { x:is_nan():nonzero():totable(), x:is_infinite():nonzero():totable() })
    assert.same({ 0, 2 }, x:greater(9):nonzero():shape())
    assert.same({ true, false, false }, { x:is_nan():any(), x:is_nan():all(), x:greater(9):any() })
    assert.same({ 2, { 2, 1, 1 }, { 2, 3 } }, { x:argmax():item(), x:argmax(1):totable(), x:argmin(-1):totable() })
    assert.equal(2, neap.tensor({ 1, 5, 5 }):argmax():item())
    support.raises("argmax: the tensor is empty", x.argmax, neap.zeros { 0 })
  end)

  it("chooses, and passes gradients only to what was chosen", function()
    assert.same({ { 1, 8, 3 }, { 7, 2, -math.huge } }, neap.where(x:is_nan(), { { 8 }, { 9 } }, x):totable())
    local _, da, db = neap.grad(function(a, b)
      return neap.where(neap.tensor { 1, 0, 0 }, a, b):sum()
    end, neap.tensor { 1, 0 / 0, 3 }, neap.tensor(2))
    assert.same({ { 1, 0, 0 }, 2 }, { da:totable(), db:item() })
    support.raises("where: the shapes 2x3 and 4", neap.where, x, neap.ones { 4 }, 0)
  end)

  it("prints its range when it is too large to print whole", function()
    local large = neap.ones { 300 }
    large[2], large[3] = 0 / 0, -298
    support.contains(large, "tensor 300, from -298 to 1, mean 0, 1 NaN\n{1, nan, -298, ...")
  end)
end)

describe("a product that is made in blocks, so that Ctrl-C is heard,", function()
  it("and its gradients agree with products by a vector", function()
    neap.seed(1)
    local a, b = neap.randn { 2100, 800 }, neap.randn { 800, 2000 }
    local u, v = neap.randn { 2100, 1 }, neap.randn { 2000, 1 }
    support.close(a:matmul(b):matmul(v), a:matmul(b:matmul(v)), 0.02)
    local _, da, db = neap.grad(function()
      return (a:matmul(b) * u:matmul(v:transpose())):sum()
    end, a, b)
    support.close(da, u:matmul(b:matmul(v):transpose()), 0.01)
    support.close(db, a:transpose():matmul(u):matmul(v:transpose()), 0.01)
  end)
end)

describe("the trap for NaN", function()
  local function trapped(part, fn, ...)
    neap.trap_nan(true)
    finally(function()
      neap.trap_nan(false)
    end)
    return support.raises(part, fn, ...)
  end

  it("names the operation, its element and its layer", function()
    local net = neap.nn.sequential { neap.nn.tanh(), neap.zeros({}).log, neap.nn.tanh() }
    trapped("log made NaN at [2, 1] of 2x2, in sequential > [2] function", net, neap.tensor { { 1, 2 }, { -1, 3 } })
    trapped("exp was given NaN at [2] of 2 as input 1", neap.zeros({}).exp, neap.tensor { 1, 0 / 0 })
  end)

  it("names the forward line of a backward pass", function()
    local line = debug.getinfo(1, "l").currentline + 2
    local message = trapped("the backward pass of sqrt at", neap.grad, function(x)
      local root = x:sqrt()
      return (root * 2):sum()
    end, neap.tensor { 4, 0 })
    support.contains(message, ("debug_spec.lua:%d made infinity at [2] of 2"):format(line))
    trapped("the backward pass of multiply", neap.grad, function(x)
      return x * 3e38 + x * 3e38
    end, neap.tensor(0))
  end)

  it("stops a script, and no sound scene", function()
    local space = Workspace.new { ["a.lua"] = 'local x = require("neap").ones { 2 }\nx = x / 0\nprint(x)' }
    space:fails("neap a.lua --trap-nan", 1, "a.lua:2: divide made infinity at [1] of 2")
    for _, scene in ipairs { "karman cells=128x32", "fire3d cells=12x18x12", "leapfrog3d cells=32x16x16" } do
      space:run(("echo 'step 3' | neap %s --step --trap-nan 2>&1 | grep -q '^frame 4'"):format(scene))
    end
  end)
end)

describe("the profile", function()
  it("counts a layer's backward pass and memory to that layer", function()
    local space = Workspace.new {
      ["a.lua"] = [[
        local neap = require "neap"
        local net = neap.nn.sequential { neap.nn.conv2d(8, 16), neap.nn.relu(), neap.nn.flatten() }
        local opt, x = neap.optim.sgd(net:parameters()), neap.randn { 4, 32, 32, 8 }
        local all = neap.profile(function()
          for _ = 1, 5 do opt:step(function() return net(x):mean() end) end
        end)
        local function find(row, name)
          for _, inner in ipairs(row.inside) do
            if inner.name == name then return inner end
          end
        end
        local layer = find(find(all, "sequential"), "[1] conv2d(8, 16, kernel 3, stride 1) + relu")
        print(layer.calls, layer.backward > 0, layer.allocated >= 5 * 4 * 32 * 32 * 16 * 4)
        local scene = neap.stepper "moving_source"
        print(find(neap.profile(function() scene:step(10) end), "grid.project").calls)]],
    }
    assert.equal("5\ttrue\ttrue\n10\n", (space:run "neap a.lua"))
    local _, table = space:run "neap moving_source frames=3 --profile --out r"
    assert.truthy(table:find "\nall +1 +[%d.]+ +100.0%% +[%d.]+ MB +[%d.]+ [kM]B\n  %a", table)
  end)
end)

describe("neap.gradcheck", function()
  it("passes networks with kinks and dropout, and leaves them as they were", function()
    neap.seed(1)
    local nn = neap.nn
    local net = nn.sequential { nn.conv2d(2, 8), nn.relu(), nn.dropout(0.3), nn.flatten(), nn.linear(200, 3) }
    local before = net[1].weight:clone()
    local error = neap.gradcheck(function(layers, x)
      return layers(x)
    end, net, neap.randn { 2, 5, 5, 2 })
    assert.is_true(error < 1e-2 and before:equals(net[1].weight))
  end)

  it("names a gradient that is cut, or a few percent off, at any scale", function()
    for _, size in ipairs { 1e-4, 1, 1e4 } do
      local function skewed(p)
        return (p.k * p.k * 0.97 + (p.k * p.k):detach() * 0.03):sum()
      end
      support.raises("for variable 1/k at [1], the gradient is", neap.gradcheck, skewed, { k = neap.ones { 2 } * size })
      assert.is_true(neap.gradcheck(skewed, { k = neap.ones { 2 } * size }, { tolerance = 0.05 }) > 0.02)
    end
    support.raises("variable 1 along a random direction, the gradient is 0", neap.gradcheck, function(x)
      return x:detach():sin()
    end, neap.randn { 500 })
  end)
end)

describe("a prompt in a script", function()
  it("has a failed frame's variables, inside a gradient too, and its callers'", function()
    local space = Workspace.new {
      ["a.lua"] = [[
        local neap = require "neap"
        local function inner(x, depth)
          local doubled = x * 2
          local _ = doubled + neap.ones { 5 }
        end
        local outer = "seen"
        pcall(error, "an earlier one")
        neap.grad(function(x) local depth = 1 inner(x, 2) end, neap.ones { 3 })]],
    }
    local output, errors = typed(space, "doubled\ndepth\nouter\nup\ndepth\nwhere", "neap a.lua -i", 1)
    assert.equal("tensor 3 {2, 2, 2}\n2\nseen\n1\n   a.lua:4, in inner\n-> a.lua:8\n   a.lua:8\n", output)
    support.contains(errors, "a.lua:4: add: the shapes 3 and 5 do not broadcast\n  called from a.lua:8\n")
  end)

  it("gives back what is assigned at a breakpoint, and is passed once the input ends", function()
    local space = Workspace.new {
      ["a.lua"] = [[
        local total = 0
        local function add(n) require("neap").breakpoint() total = total + n end
        for i = 1, 4 do add(i) end
        print(total)]],
    }
    assert.equal("1\n1109\n", (typed(space, "n\nn = 100\ncontinue\ntotal = total + 1000\ncontinue\n", "neap a.lua")))
    assert.equal("10\n", (typed(space, "finish\nprint 'unread'\n", "neap a.lua")))
    assert.equal("", (typed(space, "quit\nprint 'unread'\n", "neap a.lua -i", 130)))
  end)

  it("has a failed scene's last good state, from which it goes back and on", function()
    local space = Workspace.new { ["s.lua"] = COUNTER }
    local input = "moved, state.x, frame, p.limit\nback 2\nset { rate = 0.5 }\nstep 4\nstate.x, #states\nback 50"
    local output, errors = typed(space, input, "neap s.lua limit=4 -i", 1)
    assert.equal("5\t4\t5\t4\nframe 3, t = 2 s\nframe 3, t = 2 s\nframe 7, t = 6 s\n4\t7\n", output)
    support.contains(errors, "this is frame 7, and the first that is kept is 1")
  end)

  it("steps by hand through the very frames of a run", function()
    local space = Workspace.new { ["s.lua"] = COUNTER }
    typed(space, "", "neap s.lua noise=1 seed=5 --out r")
    local output = typed(space, "step 5\nback 3\nstep 5\n('%.17g'):format(state.x)", "neap s.lua noise=1 seed=5 --step")
    assert.equal(space:json("r/result.json").x, tonumber(output:match "([^\n]*)\n$"))
    assert.same({ "input", "r", "s.lua" }, space:list ".")
  end)

  it("lets a run go on from what was changed at a breakpoint", function()
    local space = Workspace.new { ["s.lua"] = COUNTER }
    local input = "back 2\nstate = { x = 20, time = state.time }\nstep\nset { rate = 10 }\ncontinue"
    typed(space, input, "PAUSE=4 neap s.lua --out r")
    local expected = { 0, 1, 20, 21, 31, 41, 51, 61 }
    assert.same(expected, neap.load(space:path "r/frames.h5").x[1]:totable())
    local logged = {}
    for x in space:read("r/metrics.csv"):gmatch ",(%d+)\n" do
      logged[#logged + 1] = tonumber(x)
    end
    assert.same(expected, logged)
    support.contains(space:read "r/report.html", "From frame 3 on")
  end)
end)

describe("neap new", function()
  it("writes starters that run, and overwrites nothing", function()
    local space = Workspace.new()
    space:run "neap new scene && neap new experiment deep/fit && neap scene.lua frames=3 && neap deep/fit.lua --out fit"
    assert.is_true(space:json("fit/result.json").error < 0.1)
    space:fails("neap new scene", 2, "scene.lua exists already")
    space:fails("neap new seene", 2, "did you mean 'scene'")
    space:fails("neap plume --watch", 2, "--watch needs a file")
    space:fails("neap scene.lua --watch --out deep", 2, "deep is not empty")
  end)
end)
