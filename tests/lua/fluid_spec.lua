-- neap.fluid as a world: its options, states, errors and memory. flow_spec.lua has the physics.

local neap = require "neap"
local support = require "support"

local function plume(changes)
  local source = { shape = neap.shape.sphere { center = { 0.4, 0.2 }, radius = 0.15 } }
  local given = { size = { 1, 1.5 }, cells = { 16, 24 }, dt = 0.05, buoyancy = { 0, 4 }, sources = { source } }
  return neap.fluid(given):with(changes or {})
end

local run = support.run

describe("neap.fluid", function()
  it("has states that are values", function()
    local world = plume()
    local early = run(world, 4)
    local before = early.density:tensor()
    local first, second = run(world, 5, early), run(world, 5, early)
    assert.is_true(first.velocity:tensor():equals(second.velocity:tensor()))
    assert.is_true(early.density:tensor():equals(before))
    assert.is_false(first.density:tensor():equals(before))
    assert.near(9 * world.dt, first.time, 1e-12)
  end)

  it("continues from the frames of a state in a closed box with the same bits", function()
    local world = plume()
    local state = run(world, 6)
    local restarted = world:initial { velocity = state.velocity:tensor(), density = state.density:tensor() }
    assert.is_true(run(world, 3, restarted).velocity:tensor():equals(run(world, 3, state).velocity:tensor()))
  end)

  it("steps a state from a world with other sides", function()
    local open = run(plume { boundary = "open" }, 8)
    assert.is_true(open.velocity:tensor()[1]:select(2, 2):abs():max():item() > 0.01)
    support.close(plume():step(open).velocity:tensor()[1]:select(2, 2), neap.zeros { 16 }, 0)
  end)

  it("gives changed copies of itself", function()
    local world = plume()
    assert.same({ 0.01, 0.05, 0 }, { world:with({ dt = 0.01 }).dt, world.dt, world.actions })
  end)

  it("takes substeps to respect cfl, and samples what varies at each", function()
    local times = {}
    local function buoyancy(t, action)
      times[#times + 1] = t
      return { 0, action[1] }
    end
    local changes = { dt = 0.25, cfl = 1, velocity = { 0.9, 0 }, boundary = "open", buoyancy = buoyancy, actions = 1 }
    local world = plume(changes)
    local state = world:step(world:initial():with { time = 1 })
    support.close(times, { 1, 1.0625, 1.125, 1.1875 })
    assert.same({ 4, 1.25 }, { state.substeps, state.time })
    assert.equal(1, run(world:with { cfl = math.huge }, 1).substeps)
  end)

  it("takes substeps from rest, where buoyancy would outrun cfl", function()
    local long, short = run(plume { dt = 0.6, cfl = 0.5 }, 1), run(plume { dt = 0.02 }, 30)
    assert.is_true(long.substeps > 5)
    assert.near(1, (long.velocity:tensor() ^ 2):sum():item() / (short.velocity:tensor() ^ 2):sum():item(), 0.1)
  end)

  it("takes an action as a list or a tensor, and zeros for none", function()
    local world = plume {
      actions = 2,
      buoyancy = function(_, action)
        return action
      end,
    }
    local function velocity(action)
      return world:step(world:initial(), action).velocity:tensor()
    end
    assert.is_true(velocity({ 1, 2 }):equals(velocity(neap.tensor { 1, 2 })))
    assert.is_true(velocity({ 1, 2 }):abs():max():item() > 0)
    support.close(velocity(), neap.zeros { 24, 16, 2 }, 0)
    support.raises("the action must be a list or tensor of 2 numbers, but is a list of 1", velocity, { 1 })
    support.raises("the action holds NaN", velocity, { 1, 0 / 0 })
    support.raises("entry 2 of the action must be a number", velocity, { 1, "up" })
  end)

  it("takes tensors for its numbers", function()
    local world = plume { size = neap.tensor { 1, 1.5 }, dt = neap.tensor(0.0625), buoyancy = { 0, neap.tensor(4) } }
    assert.is_true(run(world, 3).velocity:tensor():equals(run(plume { dt = 0.0625 }, 3).velocity:tensor()))
  end)

  it("refuses a gradient to its size and its step", function()
    local x = neap.tensor(0.3)
    for _, world in ipairs { plume { dt = x }, plume { size = { 0.2, x } } } do
      support.raises("no gradient", neap.grad, function()
        return (run(world, 1).velocity:tensor() ^ 2):sum()
      end, x)
    end
  end)

  it("names what is wrong with its options", function()
    local disc = neap.shape.sphere { center = { 0, 0 }, radius = 1 }
    for message, changes in pairs {
      ["unknown option 'bouyancy' (did you mean 'buoyancy'?)"] = { bouyancy = { 0, 1 } },
      ["'method' cannot be 'spectral'"] = { method = "spectral" },
      ["cells must be square"] = { cells = { 16, 16 } },
      ["'size' has 2 numbers, but 'cells' has 3"] = { cells = { 16, 24, 2 } },
      ["entry 2 of 'cells' must be a whole number of at least 1"] = { cells = { 16, 0 } },
      ["'cells' must be a list of 2 or 3 numbers"] = { cells = 16 },
      ["from 1 to 65536 cells"] = { size = { 1e10, 1 }, cells = { 1e10, 1 } },
      ["GB of memory"] = { size = { 1, 1, 1 }, cells = { 6e4, 6e4, 6e4 } },
      ["'dt' must be a number above 0"] = { dt = 0 },
      ["'cfl' must be a number above 0"] = { cfl = 0 / 0 },
      ["'boundary': unknown option 'front'"] = { boundary = { front = "open" } },
      ["'boundary': 'top' cannot be 'opne' (did you mean 'open'?)"] = { boundary = { top = "opne" } },
      ["'buoyancy' must be a list or tensor of 2 numbers"] = { buoyancy = 4 },
      ["'actions' must be a number of at least 0"] = { actions = -1 },
      ["'sources' must be a list"] = { sources = { shape = disc } },
      ["source 1 must be { shape = ..., density = ... }"] = { sources = { disc } },
      ["source 1: 'density' is NaN or infinite"] = { sources = { { shape = disc, density = 1e300 } } },
      ["'density' must have shape 24x16, but has shape 16x24"] = { density = neap.zeros { 16, 24 } },
      ["'velocity' must return 2 numbers"] = { velocity = math.sin },
      ["'velocity' holds NaN or infinity"] = { velocity = neap.ones { 24, 16, 2 } / 0 },
    } do
      local text = support.raises(message, function()
        local _ = plume(changes):initial()
      end)
      assert.truthy(text:find "^[^:]*fluid_spec.lua:%d+: neap.fluid: ", text)
    end
  end)

  it("names what is wrong with a state", function()
    local world = plume()
    support.raises("must be a state", world.step, world, {})
    support.raises("call it with a colon", world.step, world:initial())
    support.raises("unknown option 'smoke'", world.initial, world, { smoke = 1 })
    support.raises(
      "density must have shape 24x16, but has shape 3x2",
      world.step,
      world,
      plume({ cells = { 2, 3 } }):initial()
    )
    support.raises(
      "'density' holds NaN",
      world:initial().with,
      world:initial(),
      { density = neap.zeros { 24, 16 } / 0 }
    )
  end)

  it("stops a blow-up with an error, and still works afterwards", function()
    support.raises("the velocity has blown up in step 1", run, plume { buoyancy = { 0, 1e20 } }, 1)
    support.raises(
      "Probably 'dt' is too long with no 'cfl'",
      run,
      plume { buoyancy = { 0, 3e38 }, dt = 100, cfl = math.huge },
      1
    )
    support.raises("above the tolerance of 1e-12", run, plume { tolerance = 1e-12 }, 1)
    assert.is_true(run(plume(), 2).velocity:tensor():is_finite())
  end)

  it("asks the system for no memory once it is warm", function()
    -- Old states are collected at once, since how many wait otherwise depends on the Lua heap.
    local script = [[
      local world = neap.fluid { size = { 1, 1.5 }, cells = { 64, 96 }, dt = 0.01, cfl = math.huge, buoyancy = { 0, 4 },
        pressure_solver = "%s", sources = { { shape = neap.shape.sphere { center = { 0.4, 0.2 }, radius = 0.15 } } } }
      local state, mallocs = world:initial(), nil
      for _ = 1, 2 do
        mallocs = neap.memory().mallocs
        for _ = 1, 100 do state = world:step(state); collectgarbage() end
      end
      print(neap.memory().mallocs - mallocs)]]
    for _, solver in ipairs { "direct", "multigrid" } do
      assert.same({ 0, "0\n", "" }, { support.neap(".", { "-e", script:format(solver) }) })
    end
  end)

  for name, setting in pairs {
    ["by multigrid"] = [[pressure_solver = "multigrid"]],
    ["around a solid, in one substep"] = [[cfl = math.huge, boundary = { top = "open" },
      solids = { ball = { shape = neap.shape.sphere { center = { 0.5, 0.5, 0.5 }, radius = 0.15 } } }]],
  } do
    it("needs under 100 bytes a cell, " .. name, function()
      local script = [[
        local world = neap.fluid { size = { 1, 1, 1 }, cells = { 128, 128, 128 }, dt = 0.1, buoyancy = { 0, 1, 0 },
          sources = { { shape = neap.shape.sphere { center = { 0.5, 0.2, 0.5 }, radius = 0.1 } } }, %s }
        local state = world:initial()
        for _ = 1, 3 do state = world:step(state) end
        print(io.open("/proc/self/status"):read("*a"):match "VmHWM:%%s*(%%d+)" * 1024 / 128 ^ 3)]]
      local status, output = support.neap(".", { "-e", script:format(setting) })
      assert.equal(0, status)
      assert.is_true(tonumber(output) < 100, output)
    end)
  end
end)
