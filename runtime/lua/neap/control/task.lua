-- A task: a world, where it starts, and the energy of a rollout,
--
--   J = (1/n) Σ (cost(sᵢ, aᵢ) + effort |aᵢ|²) + final(sₙ) + |miss(sₙ)|²

local checkpoints = require "neap.checkpoints"
local errors = require "neap.errors"
local limits = require "neap.control.limits"
local minimize = require "neap.control.minimize"
local options = require "neap.options"
local policies = require "neap.control.policy"
local states = require "neap.state"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local variables = require "neap.optim.variables"
local worlds = require "neap.world"

local task = {}

local WHO = "neap.control.task"

local SPEC = {
  world = { "table", required = true },
  steps = { "count", required = true },
  initial = {},
  cost = { "function" },
  final = { "function" },
  miss = { "function" },
  effort = { "nonnegative", default = 0 },
  limits = {},
  observe = { "function" },
  episode = { "function" },
}

---@class neap.TaskOptions
---@field world neap.World
---@field steps integer in a rollout
---@field initial (neap.State|table|fun(episode: any, world: neap.World): neap.State|table)? or what world:initial takes
---@field cost (fun(state: neap.State, action: neap.Tensor, episode: any, step: integer): neap.Tensor)? after each step
---@field final (fun(state: neap.State, episode: any): neap.Tensor)?
---@field miss (fun(state: neap.State, episode: any): neap.Tensor)? of the last state; its squares add to the energy
---@field effort number? the weight of the action's squared length
---@field limits neap.ActionLimits? that a sequence of actions keeps to
---@field observe (fun(state: neap.State, episode: any): neap.Tensor|number[])? what a policy sees
---@field episode (fun(): any)? draws what differs between rollouts, such as a target

---Actions `[k, actions]`, each held for a k-th of the steps; a policy; or a function that gives each action.
---@alias neap.Controller neap.Tensor|neap.Policy|fun(state: neap.State, episode: any, step: integer): any

---What `neap.control.task` returns.
---@class neap.Task
---@field options neap.TaskOptions
---@field package limits neap.Limits?
---@field package offset integer? of a plan: the steps before it
---@field package episode any and its episode
local Task = {}

local meta = { __name = "task", __index = Task }

-- Marks a planner's second result, which `task:rollout(task:planner { ... })` hands on in the place of an episode.
local TALLY = {}

---An energy to lower, for any world. docs/control.md describes the options.
---@param given neap.TaskOptions
---@return neap.Task
function task.new(given)
  local o = options.read(WHO, given, SPEC)
  errors.check(
    type(o.world.step) == "function",
    "%s: 'world' must be a world, but is %s",
    WHO,
    errors.describe(o.world)
  )
  errors.check(o.cost or o.final or o.miss, "%s: give it a 'cost', a 'final' or a 'miss'", WHO)
  return setmetatable({ options = o, limits = limits.read(WHO, o.limits, o.world.actions) }, meta)
end

---A task with some options changed: another `world`, for one.
---@param changes table
---@return neap.Task
function Task:with(changes)
  return task.new(options.changed("task:with", self, meta, changes))
end

---One rollout, as far as it has got.
---@class neap.Moving
---@field state neap.State
---@field step integer
---@field energy neap.Tensor
---@field memory neap.Tensor?
---@field action neap.Tensor?

---What stays the same along it.
---@class neap.Driver
---@field options neap.TaskOptions
---@field controller neap.Controller?
---@field episode any
---@field offset integer steps that came before it

---@param driver neap.Driver
---@param now neap.Moving
---@return any action
---@return neap.Tensor? memory
local function decide(driver, now)
  local o = driver.options
  local controller = driver.controller --[[@as any]]
  if tensor.is_tensor(controller) then
    return controller:select(1, math.floor(now.step * #controller / o.steps) + 1)
  elseif policies.is_policy(controller) then
    return controller(errors.call(o.observe, now.state, driver.episode), now.memory)
  end
  return controller and (errors.call(controller, now.state, driver.episode, now.step + 1))
end

---@param name string
---@param value any
---@return neap.Tensor|number
local function checked_cost(name, value)
  if type(value) ~= "number" and not (tensor.is_tensor(value) and value:size() == 1) then
    errors.raise("%s: '%s' must return one number, but returned %s", WHO, name, errors.describe(value))
  end
  return value
end

---@param o neap.TaskOptions
---@param last neap.State
---@param episode any
---@return neap.Tensor
local function miss_of(o, last, episode)
  local miss = errors.call(o.miss, last, episode)
  errors.check(tensor.is_tensor(miss), "%s: 'miss' must return a tensor, but returned %s", WHO, errors.describe(miss))
  return miss
end

---The energy, with what the last state adds.
---@param driver neap.Driver
---@param energy neap.Tensor
---@param last neap.State
---@return neap.Tensor
local function finished(driver, energy, last)
  local o = driver.options
  energy = o.final and energy + checked_cost("final", errors.call(o.final, last, driver.episode)) or energy
  return o.miss and energy + (miss_of(o, last, driver.episode) ^ 2):sum() or energy
end

---The controller, the world and the cost make one step, so that a long gradient keeps nothing of any of them.
---@type fun(driver: neap.Driver, now: neap.Moving): neap.Moving
local advance = checkpoints.wrap(function(driver, now)
  local o, step, energy = driver.options, now.step + 1, now.energy
  local given, memory = decide(driver, now)
  local action = worlds.action(WHO, given, o.world.actions)
  local state = o.world:step(now.state, action)
  if o.cost then
    energy = energy
      + checked_cost("cost", errors.call(o.cost, state, action, driver.episode, driver.offset + step)) / o.steps
  end
  energy = o.effort > 0 and energy + (action * action):sum() * (o.effort / o.steps) or energy
  energy = step == o.steps and finished(driver, energy, state) or energy
  if states.is_state(now.state) then
    states.forget_derived(now.state)
    states.forget_derived(state)
  end
  return { state = state, step = step, energy = energy, memory = memory, action = action }
end)

---@param who string
---@param self neap.Task
---@param controller any
local function check_controller(who, self, controller)
  local o = self.options
  if tensor.is_tensor(controller) then
    local fits = controller:rank() == 2
      and controller:size(2) == o.world.actions
      and #controller >= 1
      and #controller <= o.steps
    errors.check(
      fits,
      "%s: the actions must be from 1 to %d rows of %d, but are %s",
      who,
      o.steps,
      o.world.actions,
      errors.describe(controller)
    )
  elseif policies.is_policy(controller) then
    errors.check(o.observe, "%s: a policy needs the task to have 'observe'", who)
  elseif controller ~= nil and type(controller) ~= "function" then
    errors.raise("%s: needs a tensor of actions, a policy or a function, not %s", who, errors.describe(controller))
  end
end

---@param self neap.Task
---@param controller neap.Controller?
---@param episode any
---@return neap.Driver
---@return neap.Moving
local function begin(self, controller, episode)
  local o = self.options
  local state = o.initial
  if type(state) == "function" then
    state = errors.call(state, episode, o.world)
  end
  state = states.is_state(state) and state or o.world:initial(state)
  local driver = { options = o, controller = controller, episode = episode, offset = self.offset or 0 }
  return driver, { state = state, step = 0, energy = tensor.zeros {} }
end

---@param self neap.Task
---@return any
local function draw(self)
  return self.options.episode and errors.call(self.options.episode) or self.episode
end

---The rollout of a sequence, in a world that can take all its steps in one call.
---@param driver neap.Driver
---@param first neap.State
---@return neap.Tensor energy
---@return neap.State last
local function at_once(driver, first)
  local o, rows = driver.options, {}
  local world = o.world --[[@as neap.System]]
  local sequence = driver.controller --[[@as neap.Tensor?]] or tensor.zeros { 1, world.actions }
  for step = 1, o.steps do
    rows[step] = math.floor((step - 1) * #sequence / o.steps) + 1
  end
  local actions = sequence:take(1, rows)
  local vectors, energy, state = world:rollout(first, actions), (actions * actions):sum() * (o.effort / o.steps), first
  for step = o.cost and 1 or o.steps, o.steps do
    state = world:state(vectors:select(1, step), first.time + step * world.dt)
    if o.cost then
      local cost = errors.call(o.cost, state, actions:select(1, step), driver.episode, driver.offset + step)
      energy = energy + checked_cost("cost", cost) / o.steps
    end
  end
  return finished(driver, energy, state):reshape {}, state
end

---Runs one rollout. Inside a gradient, its energy is differentiable.
---@param controller neap.Controller? no actions, if absent
---@param episode any a new one, if absent
---@param visit fun(state: neap.State, action: neap.Tensor?)? is shown the first state, and each later one
---@return neap.Tensor energy
---@return neap.State last
function Task:rollout(controller, episode, visit)
  check_controller(options.expect_self("task:rollout", self, meta), self, controller)
  options.expect("task:rollout", "the visitor", visit or print, "function")
  local driver, now =
    begin(self, controller, (episode == nil or getmetatable(episode) == TALLY) and draw(self) or episode)
  if system.is_system(self.options.world) and not visit and (controller == nil or tensor.is_tensor(controller)) then
    return at_once(driver, now.state)
  end
  for step = 0, self.options.steps do
    now = step > 0 and advance(driver, now) or now
    if visit then
      errors.call(visit, now.state, now.action)
    end
  end
  return now.energy:reshape {}, now.state
end

---Adam's round over truncated horizons: each stretch of the rollouts has its own gradient, and its own update.
---@param self neap.Task
---@param controller fun(): neap.Controller?
---@param episodes any[]
---@param o table
---@return fun(optimizer: neap.Optimizer): number
local function truncated(self, controller, episodes, o)
  return function(optimizer)
    local steps, drivers, moving, total = self.options.steps, {}, {}, 0
    for first = 1, steps, o.horizon do
      total = total
        + optimizer:step(function()
          local energy = 0
          for i = 1, o.batch do
            if first == 1 then
              drivers[i], moving[i] = begin(self, nil, episodes[i])
            end
            local now =
              tree.merge(states.detach(moving[i]), { energy = tensor.zeros {} }, first == 1 and moving[i] or nil)
            drivers[i].controller = controller()
            for _ = first, math.min(first + o.horizon - 1, steps) do
              now = advance(drivers[i], now)
            end
            moving[i], energy = now, now.energy / o.batch + energy
          end
          return energy
        end)
    end
    return total
  end
end

---@param o neap.TaskOptions
local function is_only_a_miss(o)
  return o.miss and not (o.cost or o.final or o.episode or o.effort > 0)
end

local OPTIMIZE = tree.merge(minimize.SPEC, {
  actions = { "tensor" },
  policy = {},
  variables = {},
  batch = { "count", default = 1 },
  horizon = { "count" },
})

---@class neap.OptimizeOptions: neap.MinimizeOptions
---@field actions neap.Tensor? a sequence to improve
---@field policy (neap.Policy|function)? to train; a function's own tensors go in `variables`
---@field variables any? other tensors to improve, such as those that `initial` reads
---@field batch integer? episodes in each round; 1, if absent
---@field horizon integer? Adam updates after each stretch of so many steps, by that stretch's gradient alone

---Lowers the energy by changing the actions, the policy or the variables in place.
---@param given neap.OptimizeOptions
---@return neap.Minimum
function Task:optimize(given)
  local who = options.expect_self("task:optimize", self, meta)
  local o, episodes = options.read(who, given, OPTIMIZE), {}
  errors.check(not (o.actions and o.policy), "%s: give 'actions' or 'policy', not both", who)
  errors.check(
    o.actions or policies.is_policy(o.policy) or o.variables,
    "%s: give 'actions', 'policy' or 'variables' to change",
    who
  )
  check_controller(who, self, o.actions or o.policy)
  errors.check(
    o.method ~= "gauss_newton" or o.batch == 1 and is_only_a_miss(self.options),
    "%s: gauss_newton needs a task with a 'miss', and no 'cost', 'final', 'effort', 'episode' or 'batch'",
    who
  )
  local free = o.actions and limits.free(self.limits, o.actions)
  local function controller()
    return free and limits.squash(self.limits, free) or o.policy
  end
  local problem = { variables = variables.list(who, { free or false, o.policy or false, o.variables }), cost = o.batch }
  function problem.energy()
    local energy = 0
    for i = 1, o.batch do
      local own, last = self:rollout(controller(), episodes[i])
      energy = own / o.batch + energy
      problem.miss = o.method == "gauss_newton" and miss_of(self.options, last, self.episode)
    end
    return energy
  end
  if self.options.episode or o.horizon then
    function problem.redraw()
      for i = 1, o.batch do
        episodes[i] = draw(self)
      end
    end
  end
  if o.horizon then
    errors.check(o.method == "adam" and self.options.cost, "%s: a 'horizon' needs Adam, and a task with a 'cost'", who)
    problem.descend, problem.updates =
      truncated(self, controller, episodes, o), math.ceil(self.options.steps / o.horizon)
  end
  local found = minimize.run(who, problem, o)
  if free then
    o.actions:copy(controller())
  end
  return found
end

local RECEDE = tree.merge(minimize.SPEC, {
  method = { choices = minimize.SPEC.method.choices, default = "lbfgs" },
  simulations = { "count", default = 10 },
  horizon = { "count", required = true },
  every = { "count", default = 1 },
  model = { "table" },
  sense = { "function" },
})
RECEDE.run, RECEDE.name = nil, nil

---@class neap.RecedeOptions: neap.MinimizeOptions
---@field horizon integer steps that each plan looks ahead
---@field every integer? steps between plans; 1, if absent
---@field model neap.World? in which it plans; the task's world, if absent
---@field sense (fun(state: neap.State, model: neap.World): neap.State|table)? the model's state for the world's

---A receding-horizon controller: it plans a short sequence, from the rest of the last one, and takes its first actions.
---`simulations` is for each plan, and the method is L-BFGS unless another is given.
---@param given neap.RecedeOptions
---@return fun(state: neap.State, episode: any, step: integer): neap.Tensor controller
---@return { simulations: integer } tally of its short rollouts
function Task:planner(given)
  local who = options.expect_self("task:planner", self, meta)
  local o, tally, plan = options.read(who, given, RECEDE), setmetatable({ simulations = 0 }, TALLY), nil
  errors.check(o.every <= o.horizon, "%s: 'every' must be at most 'horizon'", who)
  local settings = tree.merge(o)
  settings.horizon, settings.every, settings.model, settings.sense, settings.goal = nil, nil, nil, nil, given.goal
  return function(state, episode, step)
    local is_step = not options.mismatch(step, "count") and step <= self.options.steps
    errors.check(is_step, "a planner takes a state, an episode, and a step from 1 to %d", self.options.steps)
    local taken, model = (step - 1) % o.every, o.model or self.options.world
    if taken == 0 or not plan then
      local length, rows = math.min(o.horizon, self.options.steps - step + 1), {}
      for i = 1, length do
        local rest = self.limits and self.limits.middle or tensor.zeros { model.actions }
        rows[i] = plan and step > 1 and plan:select(1, math.min(i + o.every, #plan)) or rest
      end
      local ahead =
        self:with { world = model, steps = length, initial = o.sense and errors.call(o.sense, state, model) or state }
      plan = tensor.stack(rows)
      ahead.offset, ahead.episode, ahead.options.episode, settings.actions = step - 1, episode, nil, plan
      tally.simulations = tally.simulations + ahead:optimize(settings).simulations
    end
    return plan:select(1, taken + 1)
  end,
    tally
end

---The mean energy over new episodes, and each one's.
---@param controller neap.Controller?
---@param count integer
---@return number mean
---@return number[] energies
function Task:score(controller, count)
  local energies, total = {}, 0
  for i = 1, options.expect(options.expect_self("task:score", self, meta), "the count", count, "count") do
    energies[i] = self:rollout(controller):item()
    total = total + energies[i]
  end
  return total / count, energies
end

return task
