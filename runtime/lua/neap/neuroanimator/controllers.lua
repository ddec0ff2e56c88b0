-- Controllers for a case: found by backpropagation through its emulator, and scored on the true model.
--
--   J = μu Ju + μs Js       Ju is the mean square of the actions, and Js the square of the last state's scaled miss

local control = require "neap.control"
local emulators = require "neap.emulate.emulator"
local tensor = require "neap.native.tensor"

local controllers = {}

local ROLLOUTS = { sequence = 300, network = 400, parts = 400 }

-- Annealing has to come this close to the lowest J that the gradient found.
local NEAR = 1.1

-- Its best run counts. Each has a multiple of the rollouts that the gradient needed, over which it cools, and starts at
-- its own temperature or at a fraction of that J.
local ANNEALINGS = { { 300, 1e-2 }, { 300 }, { 100 }, { 30 } }

-- Of the clock that a network sees, in radians for each super-step.
local BEAT = 0.8

---A function that gives a state's scaled miss, and one that gives its distance from the goal in metres.
---@param case neap.Case
---@param world neap.System
local function measures(case, world)
  if case.is_point then
    local function offset(state)
      return state.position:mean(1) - tensor.tensor(case.goal.position)
    end
    return function(state)
      return offset(state) / case.scales.position
    end, function(state)
      return math.sqrt(tensor.sum_of_squares(offset(state)))
    end
  end
  local goal, weights = world:vector(world:initial(case.goal)), tensor.zeros { world.layout.size }
  for name, scale in pairs(case.scales) do
    for _, index in ipairs(world.layout:indices(world.name, { name })) do
      weights[index] = 1 / scale
    end
  end
  return function(state)
    return (world:vector(state) - goal) * weights
  end, function(state)
    local points = world.points(tensor.stack { world:vector(state), goal })
    return ((points[1] - points[2]) ^ 2):sum(2):sqrt():mean():item()
  end
end

---@class neap.Attempt
---@field task neap.Task
---@field unknowns table what `optimize` changes
---@field distance fun(state: neap.State): number

---A policy that sees the miss and a clock.
local function policy_of(case, world, size, by_parts)
  local parts = by_parts and {} or nil
  for i, part in ipairs(parts and case.parts or {}) do
    local inputs = { size + 1, size + 2, size + 3 }
    for k = 1, part.sees and #part.sees or size do
      inputs[#inputs + 1] = part.sees and part.sees[k] or k
    end
    parts[i] = { inputs = inputs, actions = part.actions }
  end
  local gain = case.guess and 0.5 or 0.02
  return control.policy {
    inputs = size + 3,
    actions = world.actions,
    hidden = { 24 },
    limits = case.limits or world.limits,
    parts = parts,
    gain = gain,
  }
end

---An untrained controller, and its task.
---@param case neap.Case
---@param emulator neap.Emulator
---@param kind "sequence"|"network"|"parts"
---@return neap.Attempt
local function begin(case, emulator, kind)
  local world = assert(emulator.simulator)
  local miss, distance = measures(case, world)
  local initial, unknowns, rows = case.initial, {}, {}
  if world.actions == 0 then
    initial = { rates = tensor.zeros { 3 } }
    unknowns.variables = initial.rates
  elseif kind == "sequence" then
    for row = 1, case.rows do
      rows[row] = {}
      for i, low in
        ipairs(world.limits[1] --[[@as number[] ]])
      do
        rows[row][i] = case.guess and case.guess(row, i) or (low + world.limits[2][i]) / 2
      end
    end
    unknowns.actions = tensor.tensor(rows)
  else
    unknowns.policy = policy_of(case, world, #miss(world:initial()), kind == "parts")
  end
  local task = control.task {
    -- A search may stray, so long as what it finds does not.
    world = emulators.new(emulator.network, emulator.rest, true),
    steps = case.steps,
    initial = initial,
    effort = case.effort,
    limits = case.limits or world.limits,
    miss = miss,
    observe = function(state)
      local step = state.time / world.dt
      return tensor.concatenate {
        miss(state),
        tensor.tensor { 2 * step / case.steps - 1, math.sin(BEAT * step), math.cos(BEAT * step) },
      }
    end,
  }
  return { task = task, unknowns = unknowns, distance = distance }
end

---@param attempt neap.Attempt
---@param task neap.Task
---@param settings table
---@return neap.Minimum
local function optimize(attempt, task, settings)
  for name, unknown in pairs(attempt.unknowns) do
    settings[name] = unknown
  end
  return task:optimize(settings)
end

---The vectors of a rollout, its J, and how much of the distance to the goal is left.
---@param attempt neap.Attempt
---@param task neap.Task
local function follow(attempt, task)
  local vectors, first, world = {}, nil, task.options.world --[[@as neap.System]]
  local energy, last = task:rollout(attempt.unknowns.actions or attempt.unknowns.policy, nil, function(state)
    vectors[#vectors + 1], first = world:vector(state), first or state
  end)
  return {
    vectors = tensor.stack(vectors),
    energy = energy:item(),
    error = attempt.distance(last) / attempt.distance(assert(first)),
  }
end

---@class neap.Synthesis
---@field energies number[] the lowest J in the emulator, after each rollout
---@field controller neap.Tensor|neap.Policy
---@field believed { vectors: neap.Tensor, energy: number, error: number } in the emulator
---@field actual { vectors: neap.Tensor, energy: number, error: number } in the true model
---@field unrefined number? the true model's error before refining

---@param case neap.Case
---@param emulator neap.Emulator
---@param kind "sequence"|"network"|"parts"
---@param refine integer rollouts of the true model
---@param share number of the usual count of rollouts
---@return neap.Synthesis
function controllers.synthesise(case, emulator, kind, refine, share)
  local attempt = begin(case, emulator, kind)
  local truth = attempt.task:with { world = emulator.simulator }
  local method = case.effort > 0 and "lbfgs" or "gauss_newton"
  local settings = { method = method, simulations = math.ceil(ROLLOUTS[kind] * math.min(share, 1)) }
  local found = { energies = optimize(attempt, attempt.task, settings).energies }
  if refine > 0 then
    found.unrefined = follow(attempt, truth).error
    optimize(attempt, truth, { method = method, simulations = refine })
  end
  found.controller = attempt.unknowns.actions or attempt.unknowns.policy or attempt.unknowns.variables
  found.believed, found.actual = follow(attempt, attempt.task:with { world = emulator }), follow(attempt, truth)
  return found
end

---Races simulated annealing against the gradient, from the same sequence and in the same emulator. Its failed runs are
---not counted.
---@param case neap.Case
---@param emulator neap.Emulator
---@param energies number[] of the gradient's run
---@return { gradient: integer, annealing: integer, is_reached: boolean, energies: number[] }
function controllers.race(case, emulator, energies)
  local goal, needed = math.max(NEAR * energies[#energies], 1e-6 * energies[1]), 1
  local found ---@type neap.Minimum
  while energies[needed] > goal do
    needed = needed + 1
  end
  for i, annealing in ipairs(ANNEALINGS) do
    -- Haste is only tried where patience has succeeded.
    if i > 2 and found.energy > goal then
      break
    end
    local attempt, budget, coldness = begin(case, emulator, "sequence"), annealing[1] * needed, annealing[2]
    local settings =
      { method = "annealing", simulations = budget, goal = goal, temperature = coldness and coldness * goal }
    local run = optimize(attempt, attempt.task, settings)
    local is_better = not found or run.energy <= goal and run.simulations < found.simulations
    found = (is_better or found.energy > math.max(goal, run.energy)) and run or found
  end
  return {
    gradient = needed,
    annealing = found.simulations,
    is_reached = found.energy <= goal,
    energies = found.energies,
  }
end

return controllers
