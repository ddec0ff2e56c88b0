local checkpoints = require "neap.checkpoints"
local neap = require "neap"
local states = require "neap.state"
local support = require "support"
local Workspace = require "workspace"

local control = neap.control

-- A unit mass on a line, pushed by its action and held back by drag.
local function cart(drag)
  local world = { dt = 0.1, actions = 1 }
  function world.initial(_, values)
    return states.new { time = 0, x = neap.tensor { 0 }, v = values and values.v or neap.tensor { 0 } }
  end
  function world.step(_, state, action)
    local a = action - state.v * (drag or 0)
    return states.new { time = state.time + 0.1, x = state.x + state.v * 0.1 + a * 0.005, v = state.v + a * 0.1 }
  end
  return world
end

local function miss(state, target)
  return ((state.x - (target or 1)) ^ 2 + state.v ^ 2):sum()
end

local function rosenbrock(x)
  local head, tail = x:slice(1, 1, #x - 1), x:slice(1, 2, #x)
  return (100 * (tail - head ^ 2) ^ 2 + (1 - head) ^ 2):sum()
end

local function reaching(changes)
  return control
    .task({
      world = cart(),
      steps = 20,
      episode = function()
        return 2 * math.random() - 1
      end,
      observe = function(state, target)
        return neap.concatenate { state.x - target, state.v }
      end,
      cost = function(state, _, target)
        return ((state.x - target) ^ 2):sum()
      end,
    })
    :with(changes or {})
end

describe("neap.optim.lbfgs", function()
  it("goes down Rosenbrock's valley in about 40 steps", function()
    local x = neap.tensor { -1.2, 1 }
    local opt = neap.optim.lbfgs { x }
    local first = opt:step(function()
      return rosenbrock(x)
    end)
    for _ = 1, 45 do
      opt:step(function()
        return rosenbrock(x)
      end)
    end
    assert.near(24.2, first, 1e-4)
    support.close(x, { 1, 1 }, 1e-3)
  end)

  it("backs away from where the loss is NaN", function()
    local x = neap.tensor { 3 }
    local opt = neap.optim.lbfgs(x, { lr = 100 })
    for _ = 1, 15 do
      opt:step(function()
        return (x - x:log() * 0.1 + 5):sum()
      end)
    end
    support.close(x, { 0.1 }, 2e-3)
  end)
end)

describe("neap.control.minimize", function()
  for method, budget in pairs { adam = 1500, lbfgs = 80, cma_es = 2500 } do
    it("solves Rosenbrock's function of 4 by " .. method, function()
      neap.seed(1)
      local x, calls = neap.zeros { 4 }, 0
      local found = control.minimize(function()
        calls = calls + 1
        return rosenbrock(x)
      end, x, { method = method, simulations = budget, goal = 1e-6, lr = method == "adam" and 0.1 or nil })
      support.close(x, neap.ones { 4 }, 1e-2)
      assert.same({ calls, calls, rosenbrock(x):item() }, { found.simulations, #found.energies, found.energy })
    end)
  end

  it("fits a line by Gauss-Newton as least squares does, and stops", function()
    local x = neap.zeros { 2 }
    local found = control.minimize(function()
      local misses = neap.tensor { 0, 1, 2, 3 } * x:select(1, 1) + x:select(1, 2) - neap.tensor { 1, 3, 2, 6 }
      return (misses ^ 2):sum(), misses
    end, x, { method = "gauss_newton" })
    support.close(x, { 1.4, 0.9 }, 2e-3)
    assert.is_true(found.simulations < 60)
  end)

  it("backs Gauss-Newton away from where a miss is NaN", function()
    local x = neap.tensor { 3 }
    control.minimize(function()
      local misses = x:log() + 2
      return (misses ^ 2):sum(), misses
    end, x, { method = "gauss_newton", lr = 100, simulations = 25 })
    support.close(x, { math.exp(-2) }, 1e-4)
  end)

  it("refuses Gauss-Newton an energy without its misses", function()
    local x = neap.ones { 2 }
    for _, misses in ipairs { false, x * 2 } do
      support.raises("the tensor whose squares add up to the energy", control.minimize, function()
        return (x ^ 2):sum(), misses
      end, x, { method = "gauss_newton" })
    end
  end)

  it("anneals its way out of Rastrigin's local minima", function()
    neap.seed(1)
    local x = neap.ones { 3 } * 3
    control.minimize(function()
      return (x ^ 2 - (x * (2 * math.pi)):cos() * 10):sum()
    end, x, { method = "annealing", simulations = 4000, temperature = 10, spread = 1 })
    support.close(x, neap.zeros { 3 }, 1.01)
  end)

  it("searches among many unknowns, and never runs past its count", function()
    for _, method in ipairs { "cma_es", "annealing", "lbfgs" } do
      neap.seed(1)
      local x, calls = neap.ones { 300 }, 0
      local found = control.minimize(function()
        calls = calls + 1
        return (x ^ 4):mean()
      end, x, { method = method, simulations = method == "lbfgs" and 7 or 1001, spread = 0.1 })
      assert(found.energy < 0.8 and calls == (method == "lbfgs" and 7 or 1001), method)
    end
  end)

  it("goes on in a resumed run as it would have", function()
    local workspace = Workspace.new()
    workspace:write("search.lua", Workspace.SIGNALS .. [[
      local neap = require "neap"
      return neap.experiment { params = { method = "adam" }, run = function(p, run)
        local x, calls = neap.zeros { 3 }, 0
        return { energy = neap.control.minimize(function()
          calls = calls + 1
          signal_at(calls)
          return ((x - 1) ^ 4):sum(), (x - 1) ^ 2
        end, x, { method = p.method, simulations = 40, run = run }).energy }
      end }]])
    for _, method in ipairs { "adam", "gauss_newton", "cma_es", "annealing" } do
      local command = ("neap search.lua method=%s --out %s"):format(method, method)
      workspace:run(
        ("%s_whole && (AT=12 SIGNAL=2 %s || true) && test ! -e %s/result.json && %s --resume"):format(
          command,
          command,
          method,
          command
        )
      )
      workspace:run(("cmp %s/result.json %s_whole/result.json"):format(method, method))
    end
  end)
end)

describe("a task", function()
  it("finds the initial state that reaches a target", function()
    local v = neap.zeros { 1 }
    local task = control.task {
      world = cart(),
      steps = 20,
      initial = { v = v },
      final = function(state)
        return ((state.x - 3) ^ 2):sum()
      end,
    }
    assert.is_true(task:optimize({ variables = v, method = "lbfgs", goal = 1e-8 }).simulations < 6)
    support.close(v, { 1.5 }, 1e-4)
  end)

  it("throws a pendulum into a pose by Gauss-Newton, in two thirds of L-BFGS's rollouts", function()
    local world, counts = neap.dynamics.pendulum { dt = 0.01 }, { lbfgs = 0, gauss_newton = 0 }
    for _, truth in ipairs { { 1, -1, 2 }, { -0.5, 2, 1 }, { 0.3, 0.5, -3 } } do
      local pose = world:rollout(world:initial { rates = truth }, neap.zeros { 50, 0 })[50]:slice(1, 1, 3)
      for method, count in pairs(counts) do
        local rates = neap.zeros { 3 }
        local task = control.task {
          world = world,
          steps = 50,
          initial = { rates = rates },
          miss = function(state)
            return state.angles - pose
          end,
        }
        counts[method] = count + task:optimize({ variables = rates, method = method, goal = 1e-8 }).simulations
        support.close(rates, truth, 1e-2)
        local costly = task:with { effort = 1 }
        support.raises("no 'cost'", costly.optimize, costly, { variables = rates, method = "gauss_newton" })
      end
    end
    assert(counts.gauss_newton < 2 / 3 * counts.lbfgs, counts.gauss_newton .. " against " .. counts.lbfgs)
  end)

  it("finds the actions of least effort, which fall along a line", function()
    local actions = neap.zeros { 20, 1 }
    control
      .task({ world = cart(), steps = 20, final = miss, effort = 1e-4 })
      :optimize { actions = actions, method = "lbfgs" }
    for i = 1, 20 do
      assert.near(1.5 * (1 - (i - 0.5) / 10), actions[i][1], 0.02)
    end
  end)

  it("keeps actions within their limits, and holds each for several steps", function()
    local actions = neap.zeros { 2, 1 }
    local task = control.task { world = cart(), steps = 20, final = miss, limits = { -0.5, 0.5 } }
    local found = task:optimize { actions = actions, method = "lbfgs" }
    assert.near(0.5, actions[1][1], 1e-2)
    assert.is_true(support.largest(actions) <= 0.5)
    assert.near(found.energy, task:rollout(actions):item(), 1e-6)
  end)

  it("trains a policy that reaches targets which it never saw", function()
    for _, horizon in ipairs { false, 10 } do
      neap.seed(1)
      local task, policy = reaching(), control.policy { inputs = 2, actions = 1, hidden = { 8 }, limits = { -8, 8 } }
      task:optimize { policy = policy, simulations = 120, batch = 2, clip = 1, horizon = horizon or nil }
      assert.is_true(miss(select(2, task:rollout(policy, 0.77)), 0.77):item() < 0.01)
      assert.is_true(task:score(policy, 20) < 0.25 * task:score(nil, 20))
    end
  end)

  it("trains a policy that must remember a target shown once", function()
    neap.seed(1)
    local task = reaching {
      steps = 10,
      observe = function(state, target)
        return { state.time == 0 and target or 0 }
      end,
      cost = function(_, action, target)
        return ((action - target) ^ 2):sum()
      end,
    }
    local policy = control.policy { inputs = 1, actions = 1, hidden = { 8 }, memory = 2, gain = 1 }
    task:optimize { policy = policy, simulations = 1200, batch = 4, clip = 1 }
    assert.near(0, task:score(policy, 20), 0.01)
  end)

  it("has the same gradient when its steps are recomputed", function()
    neap.seed(1)
    local task, budget = reaching(), checkpoints.budget
    local policy = control.policy { inputs = 2, actions = 1, hidden = { 4 }, memory = 1, gain = 1 }
    local function gradient()
      return select(
        2,
        neap.grad(function()
          return (task:rollout(policy, 0.5))
        end, policy)
      )[1][1].weight
    end
    local expected = gradient()
    checkpoints.budget = 0
    local found = gradient()
    checkpoints.budget = budget
    support.close(found, expected, 1e-6)
  end)

  it("recedes to a target with a wrong model, where an open loop misses", function()
    local task = control.task { world = cart(0.5), steps = 30, final = miss, effort = 1e-3 }
    local planner, tally = task:planner { horizon = 8, model = cart() }
    local actions = neap.zeros { 30, 1 }
    task:with({ world = cart() }):optimize { actions = actions, method = "lbfgs" }
    assert.is_true(miss(select(2, task:rollout(planner))):item() < 1e-3)
    assert.is_true(miss(select(2, task:rollout(actions))):item() > 0.1)
    assert.is_true(tally.simulations > 30 and tally.simulations <= 300)
  end)

  it("names what is wrong", function()
    local task = reaching()
    support.raises("a 'cost', a 'final' or a 'miss'", control.task, { world = cart(), steps = 1 })
    support.raises("from 1 to 20 rows of 1", task.optimize, task, { actions = neap.zeros { 20, 2 } })
    support.raises("give 'actions', 'policy' or 'variables'", task.optimize, task, {})
    support.raises("the observation must be", task.rollout, task, control.policy { inputs = 3, actions = 1 })
    support.raises("did you mean 'cma_es'", task.optimize, task, { actions = neap.zeros { 2, 1 }, method = "cmaes" })
    support.raises("two parts give action 1", control.policy, {
      inputs = 1,
      actions = 2,
      parts = { { inputs = { 1 }, actions = { 1 } }, { inputs = { 1 }, actions = { 1 } } },
    })
  end)
end)

describe("a policy", function()
  local parts = { { inputs = { 1, 2 }, actions = { 3, 1 } }, { inputs = { 3 }, actions = { 2 } } }

  it("keeps its parts apart", function()
    local policy = control.policy { inputs = 3, actions = 3, parts = parts }
    assert.same({ 0, 1, 0 }, policy({ 1, 2, 3 }):not_equal(policy { 1, 2, -3 }):totable())
  end)

  it("comes back from each kind of file", function()
    local folder = support.folder()
    local policy = control.policy { inputs = 3, actions = 3, parts = parts, memory = 2, limits = { 0, { 1, 2, 3 } } }
    local action, memory = policy({ 1, 2, 3 }, neap.ones { 2, 2 })
    for _, extension in ipairs { "safetensors", "h5", "npz" } do
      policy:save(folder .. "/policy." .. extension)
      local again, remembered = control.load(folder .. "/policy." .. extension)({ 1, 2, 3 }, neap.ones { 2, 2 })
      assert.is_true(action:equals(again) and memory:equals(remembered))
    end
    neap.save(folder .. "/other.h5", { x = action })
    support.raises("other.h5: the file holds no policy", control.load, folder .. "/other.h5")
  end)
end)
