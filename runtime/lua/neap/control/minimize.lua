-- The loop that all control shares: it lowers an energy by one of five methods, within a count of simulations.

local errors = require "neap.errors"
local gauss_newton = require "neap.control.gauss_newton"
local optim = require "neap.optim"
local options = require "neap.options"
local search = require "neap.control.search"
local tensor = require "neap.native.tensor"
local variables = require "neap.optim.variables"

local minimize = {}

---@class neap.MinimizeOptions
---@field method ("adam"|"lbfgs"|"gauss_newton"|"cma_es"|"annealing")? the first, if absent
---@field simulations integer? the most that it may run; 100, if absent
---@field goal number? it stops at an energy this low
---@field lr (number|neap.Schedule)? Adam's rate, which falls from here along a cosine; or the longest first move
---@field betas number[]? Adam's
---@field clip number? the longest that Adam's gradient may be
---@field spread number? of the first trials of CMA-ES and annealing; 0.3, if absent
---@field population integer? of CMA-ES
---@field temperature number? at which annealing starts
---@field run neap.Run? shows progress, logs the energy, and resumes
---@field name string? of that run's curve

---@class neap.Minimum
---@field energy number of what the variables were left at; with random episodes, the last one's
---@field simulations integer how many it ran, counting one with its gradient as one
---@field energies number[] the lowest so far after each simulation; with random episodes, each one's

minimize.SPEC = {
  method = { choices = { "adam", "lbfgs", "gauss_newton", "cma_es", "annealing" }, default = "adam" },
  simulations = { "count", default = 100 },
  goal = { "number", default = -math.huge },
  lr = {},
  betas = { "table" },
  clip = { "positive" },
  spread = { "positive", default = 0.3 },
  population = { "count" },
  temperature = { "positive" },
  run = { "run" },
  name = { "string" },
}

---@class neap.Problem
---@field variables neap.Tensor[]
---@field energy fun(): neap.Tensor
---@field miss any the numbers whose squares add up to the latest energy, if it has left them here
---@field cost integer? simulations in one energy; 1, if absent
---@field redraw function? called before each round, if the energy is random
---@field descend (fun(optimizer: neap.Optimizer): number)? Adam's round, in place of one step down the energy
---@field updates integer? the steps that this takes

---A trial that blows up or leaves an option's range is only a bad one, once the first has shown the problem sound.
---@param energy fun(): neap.Tensor
---@param is_first boolean
---@return any
local function attempt(energy, is_first)
  if is_first then
    return errors.call(energy)
  end
  local ok, result = pcall(energy)
  local message = ok and "" or tostring(result)
  if
    not (ok or message:find "blown up" or message:find "NaN or infinit" or message:find "must be .*, but is %-?%d")
  then
    error(result, 0)
  end
  return ok and result or tensor.tensor(math.huge)
end

---@param who string
---@param problem neap.Problem
---@param o table
---@param tally table
---@return fun(value: number?): any measure computes the energy, or takes it, and counts it
---@return fun(): boolean is_over
local function bookkeeper(who, problem, o, tally)
  local cost = problem.cost or 1
  local function is_over()
    return #tally.energies + cost > o.simulations or tally.energy <= o.goal
  end
  return function(value)
    if not value and is_over() then
      return tensor.tensor(math.huge)
    end
    local result = value or attempt(problem.energy, #tally.energies == 0 or o.method == "adam")
    if type(result) ~= "number" and not (tensor.is_tensor(result) and result:size() == 1) then
      errors.raise("%s: the energy must be a tensor of one number, but is %s", who, errors.describe(result))
    end
    local energy = type(result) == "number" and result or (result --[[@as neap.Tensor]]):detach():item()
    errors.check(#tally.energies > 0 or math.abs(energy) < math.huge, "%s: the first energy is NaN or infinite", who)
    if problem.redraw or energy < tally.energy then
      tally.energy, tally.best = energy, variables.gather(problem.variables)
    end
    for _ = 1, cost do
      tally.energies[#tally.energies + 1] = tally.energy
    end
    return energy == energy and result or tensor.tensor(math.huge)
  end,
    is_over
end

---@alias neap.Round fun(): boolean?
---@alias neap.Descent fun(problem: neap.Problem, o: table, measure: function, who: string): any, neap.Round, integer

---Each gives what a run must save, a function that takes a round and says whether it is stuck, and the most rounds.
---@type table<string, neap.Descent>
local METHODS = {}

function METHODS.adam(problem, o, measure)
  local rounds, lr = math.floor(o.simulations / (problem.cost or 1)), o.lr or 0.03
  if type(lr) ~= "function" then
    lr = optim.cosine { lr = lr, final = lr / 20, steps = rounds * (problem.updates or 1) }
  end
  local optimizer = optim.adam(problem.variables, { lr = lr, clip = o.clip, betas = o.betas })
  return optimizer,
    function()
      if problem.descend then
        measure(problem.descend(optimizer))
      else
        optimizer:step(measure)
      end
    end,
    rounds
end

---An infinite energy still has to be on the tape.
---@param problem neap.Problem
---@param measure function
---@return fun(): neap.Tensor
local function on_tape(problem, measure)
  return function()
    local energy = measure()
    return energy:is_finite() and energy or energy + problem.variables[1]:sum()
  end
end

function METHODS.lbfgs(problem, o, measure)
  local optimizer = optim.lbfgs(problem.variables, { lr = o.lr, history = 30, deterministic = not problem.redraw })
  local stalls, loss = 0, on_tape(problem, measure)
  return optimizer,
    function()
      local before = variables.gather(problem.variables)
      optimizer:step(loss)
      stalls = before:equals(variables.gather(problem.variables)) and stalls + 1 or 0
      return stalls > 1
    end,
    o.simulations
end

function METHODS.gauss_newton(problem, o, measure, who)
  errors.check(type(o.lr) ~= "function", "%s: only Adam takes a schedule as 'lr'", who)
  local self = { radius = o.lr or 1 }
  local function evaluate(x)
    variables.scatter(problem.variables, x)
    local energy, gradients = variables.differentiate(who, on_tape(problem, measure), problem.variables)
    local gradient, miss = variables.gather(gradients) / 2, problem.miss
    if not (energy:is_finite() and gradient:is_finite()) then
      errors.check(self.best, "%s: the first gradient is NaN or infinite", who)
      return nil
    end
    errors.check(
      tensor.is_tensor(miss) and math.abs(tensor.sum_of_squares(miss) - energy:item()) <= 1e-3 * energy:item() + 1e-30,
      "%s: gauss_newton needs a second result: the tensor whose squares add up to the energy",
      who
    )
    errors.check(not self.best or miss:size() == #self.best.miss, "%s: the count of misses must not change", who)
    return { x = x, miss = miss:detach():reshape({ -1 }):clone(), gradient = gradient }
  end
  return self,
    function()
      return gauss_newton.round(self, variables.gather(problem.variables), evaluate)
    end,
    o.simulations
end

for name, method in pairs(search) do
  METHODS[name] = function(problem, o, measure)
    local self = method.new(variables.gather(problem.variables):totable(), o)
    local function energy(x)
      variables.scatter(problem.variables, tensor.tensor(x))
      return tensor.tensor(measure()):item()
    end
    return self,
      function()
        method.round(self, energy)
        -- The best of random energies is mostly luck.
        variables.scatter(problem.variables, tensor.tensor(self.mean or self.x))
      end,
      math.ceil(o.simulations / (problem.cost or 1) / (self.population or #self.x))
  end
end

---@param count integer
---@return fun(): integer?
local function range(count)
  local done = 0
  return function()
    done = done + 1
    return done <= count and done or nil
  end
end

---@param who string
---@param problem neap.Problem
---@param o table checked options
---@return neap.Minimum
function minimize.run(who, problem, o)
  errors.check(o.simulations >= (problem.cost or 1), "%s: 'simulations' must be at least 'batch'", who)
  errors.check(o.method == "adam" or not o.clip, "%s: only Adam takes 'clip'", who)
  if o.lr ~= nil and type(o.lr) ~= "function" then
    options.expect(who, "'lr'", o.lr, "positive")
  end
  local tally = { energy = 1e308, energies = {}, best = variables.gather(problem.variables) }
  local measure, is_over = bookkeeper(who, problem, o, tally)
  local saved, round, count = METHODS[o.method](problem, o, measure, who)
  local objects = { variables = problem.variables, method = saved, tally = tally }
  for _ in o.run and o.run:steps(count, objects, { name = o.name }) or range(count) do
    if is_over() then
      break
    elseif problem.redraw then
      problem.redraw()
    end
    local is_stuck = round()
    if o.run then
      o.run:log { simulations = #tally.energies, energy = tally.energy }
    end
    if is_stuck then
      break
    end
  end
  if not problem.redraw then
    variables.scatter(problem.variables, tally.best)
  end
  return { energy = tally.energy, simulations = #tally.energies, energies = tally.energies }
end

---Lowers `energy()` by changing the tensors in place, and leaves them at the best that it found.
---@param energy fun(): neap.Tensor, neap.Tensor? runs one simulation; for Gauss-Newton it also gives the misses
---@param unknowns any a tensor, or nested tables of them
---@param settings neap.MinimizeOptions?
---@return neap.Minimum
function minimize.minimize(energy, unknowns, settings)
  local who = "neap.control.minimize"
  options.expect(who, "the first argument", energy, "function")
  local problem = { variables = variables.list(who, unknowns) }
  function problem.energy()
    local total, miss = errors.call(energy)
    problem.miss = miss
    return total
  end
  return minimize.run(who, problem, options.read(who, settings, minimize.SPEC))
end

return minimize
