-- Searches that need no gradient. Each is a plain table of numbers, which a run can save, and a function that takes
-- it one round further by calling `energy(x)` on lists of numbers.

local random = require "neap.native.random"

local search = { cma_es = {}, annealing = {} }

-- With more unknowns than this, CMA-ES adapts only their variances (Ros and Hansen 2008).
local MAX_CORRELATED = 256

---@param count integer
---@param value number
---@return number[]
local function filled(count, value)
  local list = {}
  for i = 1, count do
    list[i] = value
  end
  return list
end

---@param x number[]
---@param o { spread: number, population: integer? }
---@return table
function search.cma_es.new(x, o)
  local n = #x
  local self =
    { mean = x, spread = o.spread, rounds = 0, covariance = {}, path = filled(n, 0), spread_path = filled(n, 0) }
  self.population = math.max(o.population or (4 + math.floor(3 * math.log(n))), 2)
  -- Row i holds the entries from the diagonal leftwards.
  for i = 1, n do
    self.covariance[i] = filled(n > MAX_CORRELATED and 1 or i, 0)
    self.covariance[i][1] = 1
  end
  return self
end

---The Cholesky factor, in the same layout.
---@param covariance number[][]
---@return number[][]
local function factor_of(covariance)
  local factor = {}
  for i, given in ipairs(covariance) do
    local row = filled(#given, 0)
    factor[i] = row
    for k = #row, 1, -1 do
      local other, total = factor[i - k + 1], given[k]
      for j = 2, #row - k + 1 do
        total = total - row[k + j - 1] * other[j]
      end
      row[k] = k == 1 and math.sqrt(math.max(total, 1e-14 * given[1])) or total / other[1]
    end
  end
  return factor
end

---The default weights and rates of Hansen's tutorial (2016).
---@param n integer
---@param population integer
---@return table
local function rates_for(n, population)
  local weights, sum, squares = {}, 0, 0
  for i = 1, math.floor(population / 2) do
    weights[i] = math.log((population + 1) / 2) - math.log(i)
    sum, squares = sum + weights[i], squares + weights[i] ^ 2
  end
  for i in ipairs(weights) do
    weights[i] = weights[i] / sum
  end
  local mass, haste = sum ^ 2 / squares, n > MAX_CORRELATED and (n + 2) / 3 or 1
  local rates = { weights = weights, mass = mass, spread = (mass + 2) / (n + mass + 5) }
  rates.damping = 1 + 2 * math.max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + rates.spread
  rates.path, rates.one = (4 + mass / n) / (n + 4 + 2 * mass / n), haste * 2 / ((n + 1.3) ^ 2 + mass)
  rates.many = math.min(1 - rates.one, haste * 2 * (mass - 2 + 1 / mass) / ((n + 2) ^ 2 + mass))
  return rates
end

---A generation, best first.
---@param self table
---@param energy fun(x: number[]): number
---@return { z: number[], y: number[], energy: number, index: integer }[]
local function draw_generation(self, energy)
  local factor, samples = factor_of(self.covariance), {}
  for index, z in ipairs(random.randn({ self.population, #self.mean }):totable()) do
    local x, y = {}, filled(#z, 0)
    for i, row in ipairs(factor) do
      for k = 1, #row do
        y[i] = y[i] + row[k] * z[i - k + 1]
      end
      x[i] = self.mean[i] + self.spread * y[i]
    end
    samples[index] = { z = z, y = y, energy = energy(x), index = index }
  end
  table.sort(samples, function(a, b)
    return a.energy < b.energy or a.energy == b.energy and a.index < b.index
  end)
  return samples
end

---@param self table
---@param energy fun(x: number[]): number
function search.cma_es.round(self, energy)
  local n, samples = #self.mean, draw_generation(self, energy)
  local rates, moves, length = rates_for(n, self.population), filled(n, 0), 0
  local function follow(path, rate, move)
    return (1 - rate) * path + math.sqrt(rate * (2 - rate) * rates.mass) * move
  end
  for i = 1, n do
    local z = 0
    for k, weight in ipairs(rates.weights) do
      moves[i], z = moves[i] + weight * samples[k].y[i], z + weight * samples[k].z[i]
    end
    self.mean[i], self.spread_path[i] =
      self.mean[i] + self.spread * moves[i], follow(self.spread_path[i], rates.spread, z)
    length = length + self.spread_path[i] ^ 2
  end
  self.rounds, length = self.rounds + 1, math.sqrt(length) / (math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n ^ 2)))
  local is_steady = length / math.sqrt(1 - (1 - rates.spread) ^ (2 * self.rounds)) < 1.4 + 2 / (n + 1)
  local kept = 1 - rates.one - rates.many + (is_steady and 0 or rates.one * rates.path * (2 - rates.path))
  for i, row in ipairs(self.covariance) do
    self.path[i] = follow(self.path[i], rates.path, is_steady and moves[i] or 0)
    for k = 1, #row do
      local j, total = i - k + 1, 0
      for m, weight in ipairs(rates.weights) do
        total = total + weight * samples[m].y[i] * samples[m].y[j]
      end
      row[k] = kept * row[k] + rates.one * self.path[i] * self.path[j] + rates.many * total
    end
  end
  self.spread = self.spread * math.exp(rates.spread / rates.damping * (length - 1))
end

---@param x number[]
---@param o { spread: number, simulations: integer, temperature: number? }
---@return table
function search.annealing.new(x, o)
  local cooling = 1e-4 ^ (#x / o.simulations)
  return { x = x, spreads = filled(#x, o.spread), cooling = cooling, temperature = o.temperature or 0, rounds = 0 }
end

---Metropolis moves of one unknown after another, each with a spread that follows its acceptance (Corana et al. 1987).
---Unless it is given, the first temperature is a tenth of the median change in the first round.
---@param self table
---@param energy fun(x: number[]): number
function search.annealing.round(self, energy)
  local x, changes = self.x, {}
  local steps, chances = random.randn({ #x }):totable(), random.rand({ #x }):totable()
  self.energy = self.rounds > 0 and self.energy or energy(x)
  for i, was in ipairs(x) do
    x[i] = was + self.spreads[i] * steps[i]
    local change = energy(x) - self.energy
    local is_taken = change <= 0 or chances[i] < math.exp(-change / self.temperature)
    x[i], self.energy = is_taken and x[i] or was, self.energy + (is_taken and change or 0)
    self.spreads[i] = math.min(self.spreads[i] * (is_taken and 1.2 or 0.87), 1e3 * (1 + math.abs(was)))
    changes[#changes + 1] = math.abs(change) < math.huge and math.abs(change) or nil
  end
  table.sort(changes)
  local median = changes[math.ceil(#changes / 2)] or 0
  self.temperature = self.temperature > 0 and self.temperature * self.cooling or median / 10
  self.rounds = self.rounds + 1
end

return search
