local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"
local tree = require "neap.tree"

local close, raises, dynamics, nn = support.close, support.raises, neap.dynamics, neap.nn

local BRIEF = { samples = 600, steps = 30, tests = 2, batch = 32, window = 2 }

local function brief(world, options)
  return neap.emulate(world, tree.merge(BRIEF, options))
end

-- Its super-step is linear, and known in closed form.
local function spring(changes)
  local function derivative(state, action)
    return { x = state.v, v = (#action > 0 and action[1] or 0) - state.x * 4 }
  end
  local ranges = { x = { -1, 1 }, v = { -2, 2 } }
  return dynamics.new(
    tree.merge({ state = { x = 0, v = 0 }, derivative = derivative, dt = 0.02, ranges = ranges }, changes)
  )
end

local function reseed()
  neap.seed(1)
end

describe("an unrolled network", function()
  before_each(reseed)

  for _, case in ipairs { { "tanh", 1 }, { "silu", 3 }, { "tanh", 21 } } do
    it(("has the states and gradients of a loop, with %s in a batch of %d"):format(unpack(case)), function()
      local activation, batch = nn[case[1]], case[2]
      local network =
        nn.sequential { nn.linear(7, 50), activation(), nn.linear(50, 19), activation(), nn.linear(19, 5) }
      local roll, weights = nn.unrolled(network, { scale = 0.1 }), neap.randn { 20, batch, 5 }
      local function loop(state, inputs)
        local states = {}
        for step = 1, #inputs do
          state = state + network(neap.concatenate({ state, inputs:select(1, step) }, 2)) * 0.1
          states[step] = state
        end
        return neap.stack(states)
      end
      local given, found = { neap.randn { batch, 5 }, neap.randn { 20, batch, 2 }, network:parameters() }, {}
      close(roll(given[1], given[2]), loop(given[1], given[2]), 1e-5)
      for i, way in ipairs { roll, loop } do
        found[i] = tree.flatten(select(
          2,
          neap.grad(function()
            return (way(given[1], given[2]) * weights):sum()
          end, given)
        ))
      end
      for name, expected in pairs(found[2]) do
        close(found[1][name], expected, 1e-5 * support.largest(expected))
      end
    end)
  end

  it("refuses other networks and shapes", function()
    raises(
      "needs a sequential of linear layers",
      nn.unrolled,
      nn.sequential { nn.linear(2, 2), nn.relu(), nn.linear(2, 2) }
    )
    raises(
      "inputs [steps, batch, 1]",
      nn.unrolled(nn.sequential { nn.linear(3, 2) }),
      neap.zeros { 1, 2 },
      neap.zeros { 4, 1, 2 }
    )
  end)
end)

describe("a super-step", function()
  before_each(reseed)

  local ANGLE, c, s = 2.1, math.cos(2.1), math.sin(2.1)
  local flat, upright = neap.tensor { { c, s }, { -s, c } }, neap.tensor { { c, 0, -s }, { 0, 1, 0 }, { s, 0, c } }
  local function move_body(state)
    return state:with {
      position = state.position:matmul(upright) + neap.tensor { 3, 0, -2 },
      velocity = state.velocity:matmul(upright),
    }
  end
  local MOVES = {
    truck = function(state)
      return state:with {
        position = state.position:matmul(flat) + neap.tensor { 3, -2 },
        heading = state.heading + ANGLE,
      }
    end,
    lander = function(state)
      local a, b, q = math.cos(ANGLE / 2), math.sin(ANGLE / 2), state.orientation
      local turned = { a * q[1] - b * q[3], a * q[2] + b * q[4], a * q[3] + b * q[1], a * q[4] - b * q[2] }
      return move_body(state):with { orientation = turned }
    end,
    dolphin = move_body,
  }

  for _, case in ipairs { { "truck" }, { "lander" }, { "dolphin" }, { "dolphin", parts = true, change = false } } do
    local name, move = case[1], MOVES[case[1]]
    it(("commutes with a shift and a turn, for the %s%s"):format(name, case.parts and " in parts" or ""), function()
      local emulator = brief(dynamics[name] { forces = true }, { parts = case.parts, change = case.change })
      local truth, turn = emulator.simulator, name == "truck" and flat or upright
      local action = neap.rand { truth.actions } * neap.tensor(truth.limits[2]) * 0.3
      local controls = #action - #turn
      local turned =
        neap.concatenate { action:slice(1, 1, controls), action:slice(1, controls + 1, #action):matmul(turn) }
      local state = truth:step(truth:state(truth.sample(1)[1]), action)
      for _, world in ipairs { emulator, truth } do
        close(world:vector(world:step(move(state), turned)), world:vector(move(world:step(state, action))), 1e-4)
      end
      local unframed = brief(dynamics[name] { forces = true }, { frame = false })
      local off = unframed:vector(unframed:step(move(state), turned))
        - unframed:vector(move(unframed:step(state, action)))
      assert.is_true(support.largest(off) > 1e-3)
    end)
  end
end)

describe("neap.emulate", function()
  before_each(reseed)

  local truck

  setup(function()
    neap.seed(1)
    truck = neap.emulate(dynamics.truck(), { steps = 1500, samples = 50000 })
  end)

  it("follows the true model, step by step and in one call", function()
    assert.is_true(truck.error < 0.02)
    close(truck.dt, 50 * 0.004)
    local world, state = dynamics.truck(), truck:initial { position = { 100, 50 }, heading = 1 }
    local truth, start = state, state
    for step = 1, 40 * 50 do
      truth, state = world:step(truth, { 0.6, 0.3 }), step % 50 == 0 and truck:step(state, { 0.6, 0.3 }) or state
    end
    close(state.position, truth.position, 0.02 * support.largest(truth.position - start.position))
    close(state.time, truth.time)
    close(truck:rollout(start, neap.tensor({ 0.6, 0.3 }):expand { 40, 2 })[40], truck:vector(state), 1e-4)
  end)

  it("gives a controller that works on the true model, and refines it there", function()
    local goal, actions = neap.tensor { -8, 1 }, neap.zeros { 8, 2 }
    local function final(state)
      return ((state.position - goal) ^ 2):sum() + state.hitch ^ 2 * 10
    end
    local task = neap.control.task { world = truck, steps = 40, final = final, effort = 1e-3, limits = { -1, 1 } }
    task:optimize { actions = actions, method = "lbfgs", simulations = 60 }
    local real = task:with { world = truck.simulator }
    local energy, last = real:rollout(actions)
    close(last.position, goal, 0.3)
    close(real:rollout(actions, nil, function() end), energy, 1e-5)
    assert.is_true(real:optimize({ actions = actions, method = "lbfgs", simulations = 30 }).energy < energy:item())
    close(select(2, real:rollout(actions)).position, goal, 0.02)
  end)

  it("saves a file that needs nothing else, and warns once of a state outside its range", function()
    local space = Workspace.new()
    for _, name in ipairs { "truck.h5", "truck.safetensors", "truck.npz" } do
      truck:save(space:path(name))
      local loaded = neap.emulator(space:path(name))
      assert.is_true(
        loaded:rollout(loaded:initial { speed = 1 }, 3):equals(truck:rollout(truck:initial { speed = 1 }, 3))
      )
    end
    local function errors_of(code)
      return select(2, space:run(("neap -e 'w = neap.emulator \"truck.h5\"; %s'"):format(code)))
    end
    assert.equal("", errors_of "w:rollout(w:initial { position = { 1e3, 0 }, heading = 40, speed = 2 }, 30)")
    for _, code in ipairs { "w:step(w:step(s))", "w:rollout(s, 30)", "w:rollout(w:vector(s):expand { 9, 6 }, 2)" } do
      local said = errors_of("s = w:initial { speed = 9 }; " .. code)
      assert.equal(1, select(2, said:gsub("warning: 'speed' is outside the range", "")))
    end
    neap.save(space:path "other.h5", { x = neap.ones { 1 } })
    raises("holds no emulator", neap.emulator, space:path "other.h5")
  end)

  it("takes all four structures", function()
    for actions, options in pairs {
      [0] = {},
      [2] = { forces = true },
      [3] = { active = true },
      [5] = { active = true, forces = true },
    } do
      local emulator = neap.emulate(
        dynamics.pendulum(options),
        { steps = 400, lr = 0.02, samples = 8000, tests = 2, window = 1, batch = 128 }
      )
      assert.equal(actions, emulator.actions)
      local state, action = emulator:initial { angles = { 0.3, 0, 0.1 } }, neap.ones { actions } * 0.5
      local change = emulator.simulator:step(state, action).rates
      close(emulator:step(state, action).rates, change, 0.2 * support.largest(change))
    end
  end)

  it("learns a derivative's closed form, with each transform or without it", function()
    for _, off in ipairs { "none", "change", "normalize" } do
      local options =
        { super_step = 5, samples = 2000, length = 10, tests = 2, steps = 1500, hidden = { 8 }, batch = 64, lr = 0.03 }
      local emulator = neap.emulate(spring(), tree.merge(options, off ~= "none" and { [off] = false } or nil))
      local state = emulator:step(emulator:initial { x = 0.5 })
      close({ state.x, state.v }, { 0.5 * math.cos(0.2), -math.sin(0.2) }, 2e-3)
    end
  end)

  it("learns any world whose states are numbers and tensors", function()
    local puck = { shape = neap.shape.sphere { center = { 0, 0 }, radius = 0.5 }, density = 4 / math.pi }
    function puck.force(_, action)
      return action
    end
    local world = neap.mechanism { solids = { puck = puck }, dt = 0.05, actions = 2 }
    local options = { super_step = 2, samples = 400, tests = 1, steps = 400, hidden = {}, lr = 0.05 }
    options.ranges, options.frame = { ["bodies/puck/velocity"] = { -2, 2 } }, { points = { "bodies/puck/position" } }
    local emulator, start = neap.emulate(world, options), world:initial { bodies = { puck = { velocity = { 1, 0 } } } }
    local found, truth =
      emulator:step(start, { 0, 1 }).bodies.puck, world:step(world:step(start, { 0, 1 }), { 0, 1 }).bodies.puck
    close({ found.position, found.velocity }, { truth.position, truth.velocity }, 1e-3)

    local plain = { dt = 0.1 }
    function plain.initial(_, values)
      return { x = values and values.x or 1 }
    end
    function plain.step(_, state)
      return { x = state.x * 0.99 }
    end
    raises("needs 'ranges' or 'initial'", neap.emulate, plain)
    local decay = neap.emulate(plain, { ranges = { x = { 0, 2 } }, samples = 200, steps = 400, hidden = {}, lr = 0.05 })
    close(decay:step({ x = 1 }).x, 0.99 ^ 50, 1e-3)
  end)

  it("gives each part only what it sees, and the mean where parts meet", function()
    local emulator = brief(dynamics.human { dt = 0.02 }, { super_step = 2, samples = 100, tests = 1 })
    local rest, action = emulator:step(emulator:initial()), neap.zeros { 22 }
    action[10] = -0.5
    local moved = (emulator:step(emulator:initial(), action).angles - rest.angles):abs()
    assert.is_true(moved[13] > 0 and moved[1] > 0 and moved:slice(1, 14, 25):max():item() == 0)
    local parts = { { states = { "x", "v" } }, { states = { "v" }, sees = { "x" } } }
    local shared = neap.emulate(
      spring(),
      { super_step = 5, samples = 500, tests = 1, steps = 400, hidden = {}, lr = 0.05, parts = parts }
    )
    close(shared:step(shared:initial { x = 0.5 }).v, -math.sin(0.2), 1e-3)
  end)

  it("names what is wrong", function()
    local world = dynamics.truck()
    raises("did you mean 'super_step'", neap.emulate, world, { superstep = 5 })
    raises("needs a world, a dataset or a path", neap.emulate, {})
    raises("no 'parts' of its own", neap.emulate, world, { parts = true })
    raises("no part predicts 'heading'", neap.emulate, world, { parts = { { states = { "position" } } } })
    raises("did you mean 'position'", neap.emulate, world, { frame = { points = { "positon" } } })
    raises("must hold vectors", neap.emulate, world, { frame = { points = { "speed" } } })
    raises("is an emulator already", neap.emulate, truck)
    raises("neap.world_model learns fields", neap.emulate, neap.fluid { size = { 1, 1 }, cells = { 8, 8 }, dt = 0.1 })
    raises("blown up", neap.emulate, spring { dt = 3 })
  end)
end)

describe("neap.emulate of a recording", function()
  local QUICK = { hidden = {}, steps = 500, lr = 0.05, batch = 64 }

  -- A mark that actions push about, as x′ = 0.9 x + 0.2 y + a and y′ = 0.8 y - 0.3 x.
  local function rows()
    neap.seed(2)
    local list = {}
    for sequence = 1, 3 do
      local x, y, action = sequence, 0, 0
      for frame = 0, 39 do
        list[#list + 1] = { sequence, frame * 0.25, x, y, action }
        action = math.random() - 0.5
        x, y = 0.9 * x + 0.2 * y + action, 0.8 * y - 0.3 * x
      end
    end
    return list
  end

  local function written(header, separator, ending)
    local lines = { header }
    for i, row in ipairs(rows()) do
      lines[i + 1] = ("%d|%.2f|%.6f|%.6f|%.6f"):format(unpack(row)):gsub("|", separator)
    end
    return table.concat(lines, ending) .. ending
  end

  local function from_text(text, options)
    neap.seed(1)
    return neap.emulate(support.write(support.folder() .. "/mark.csv", text), tree.merge(QUICK, options))
  end

  local function stepped(emulator)
    return emulator:step(emulator:initial { mark = { 1, -1 } }, { 0.25 }).mark
  end

  it("reads a CSV file however it was saved", function()
    local clean = from_text(written("sequence,time,mark_x,mark_y,action", ",", "\n"))
    close(stepped(clean), { 0.95, -1.1 }, 1e-3)
    assert.is_true(clean.dt == 0.25 and clean.error < 0.01)
    local spreadsheet =
      written('Marks;;\r\n\r\n"Sequence";"Time (s)";"mark x";"mark y";"push"', ";", ";\r\n"):gsub("%.", ",")
    assert.is_true(
      stepped(from_text("\u{FEFF}" .. spreadsheet .. ";;;\r\n", { actions = { "push" } })):equals(stepped(clean))
    )
    assert.is_true(stepped(from_text(written("frame\tt\tmark.x\tmark.y\taction_1", "\t", "\r"))):equals(stepped(clean)))
  end)

  it("finds a vector's columns in any order, past a comment, units and remarks", function()
    local clean, lines = from_text(written("sequence,time,mark_x,mark_y,action", ",", "\n")), {}
    for i, row in ipairs(rows()) do
      lines[i] = ("%.6f,%.6f,checked,%.6f,%.2f"):format(row[5], row[4], row[3], row[2])
    end
    local text = "# of marks\naction,mark_y,remark,mark_x,time\nN,m,,m,s\n" .. table.concat(lines, "\n")
    assert.is_true(stepped(from_text(text)):equals(stepped(clean)))
  end)

  it("reads a dataset", function()
    local path, all = support.folder() .. "/marks.h5", neap.tensor(rows()):reshape { 3, 40, 5 }
    local scene = neap.scene {
      params = { frames = 40 },
      world = function()
        return spring { actions = 1, dt = 0.1, substeps = 4 }
      end,
      action = function(p, t)
        return { all[p.seed % 3 + 1][math.floor(t * 10 + 0.5) + 1][5] }
      end,
    }
    neap.record(scene, { out = path, sequences = 6 })
    for _, source in ipairs { path, neap.dataset(path) } do
      local emulator = neap.emulate(source, QUICK)
      close(emulator:step(emulator:initial(), { 0.4 }).v, 0.2 * math.sin(0.2), 1e-4)
    end
  end)

  it("finds the rates of bare positions, and takes super-steps", function()
    local lines = { "height" }
    for frame = 1, 300 do
      lines[frame + 1] = math.sin(0.1 * frame)
    end
    local emulator = from_text(table.concat(lines, "\n"), { dt = 0.5, rates = true, super_step = 3 })
    local state = emulator:step(emulator:initial { height = 0, height_rate = math.sin(0.1) / 0.5 })
    close({ state.height, state.time }, { math.sin(0.3), 1.5 }, 1e-3)
  end)

  it("names the line that is wrong", function()
    raises("mark.csv:3: 'y' must be a finite number, but is empty", from_text, "time,x,y\n0,1,2\n1,2,\n2,3,4\n")
    raises("mark.csv:2: 'y' must be a finite number", from_text, "time,x,y\n0,1,nan\n1,2,3\n")
    raises("mark.csv:2: 'time' must be a finite number", from_text, "time,x,y\n#DIV/0!,1,2\n1,2,3\n")
    raises("mark.csv:2: the line has 3 cells", from_text, "time,x\n0,1,2\n")
    raises("mark.csv:1: a line of column names", from_text, "0,1\n1,2\n")
    raises("mark.csv:7: the time moves by 2", from_text, "time,x\n0,1\n1,1\n2,1\n3,1\n4,1\n6,1\n")
    raises("give 'dt'", from_text, "x\n1\n2\n")
    raises("too few frames", from_text, "time,x\n0,1\n1,2\n")
    raises("no line of numbers", from_text, "")
  end)
end)

describe("neap emulators", function()
  it("leaves its results, tables and pictures", function()
    local space = Workspace.new()
    local output = space:run "neap emulators model=truck effort=0.05 refine=100 --out truck"
    local result = space:json "truck/result.json"
    assert.is_true(result.step_ns > 0 and result.error > 0 and result.by_design.no_frame > result.by_design.usual)
    close(result.speedup, result.simulator_ns / result.step_ns, 1e-3)
    assert.is_true(result.control_error < 0.02 and result.control_error < result.unrefined_error)
    support.contains(output, "69.7x")
    for _, name in ipairs {
      "truck.h5",
      "truck_controller.h5",
      "truck_rollout.png",
      "truck_control.png",
      "truck_error.svg",
    } do
      space:read("truck/" .. name)
    end
    space:run "neap emulators model=active_pendulum effort=0.05 controller=parts studies=false --out parts"
    assert.is_true(space:json("parts/result.json").control_error < 0.3)
    assert.equal(3, #neap.control.load(space:path "parts/active_pendulum_controller.h5").networks)
  end)
end)
