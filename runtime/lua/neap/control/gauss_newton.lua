-- Gauss-Newton for an energy that is a sum of squares, |r|². The Jacobian J would cost a gradient for each miss, so it
-- is estimated. A simulation tells two things about it, and each is taken in by the least change to J:
--
--   J s = r(x + s) − r(x)      along the step (Broyden 1965)
--   Jᵀ r = ∇|r|² / 2           along the misses (Schlenkrich, Griewank and Walther 2010)
--
-- The second makes the model's gradient exact, so a short enough step always goes down. Steps keep within a radius
-- (Levenberg and Marquardt).

local tensor = require "neap.native.tensor"

local gauss_newton = {}

-- The least damping, relative to J's largest singular value, and how it grows until a step is within the radius.
local LEAST_DAMPING, GROWTH = 1e-4, 1.2

---@class neap.Residual
---@field x neap.Tensor
---@field miss neap.Tensor r
---@field gradient neap.Tensor Jᵀ r

---A plain table, which a run can save.
---@class neap.GaussNewton
---@field radius number
---@field best neap.Residual?
---@field jacobian neap.Tensor? [miss, unknown]

local function length_of(vector)
  return math.sqrt(tensor.sum_of_squares(vector))
end

local function times(matrix, vector)
  return (matrix * vector):sum(2)
end

---The nearest matrix that takes `from` to `to`.
local function corrected(matrix, from, to)
  local length = length_of(from)
  return length > 0 and matrix + ((to - times(matrix, from)) / length):unsqueeze(2) * (from / length) or matrix
end

---@param jacobian neap.Tensor
---@param at neap.Residual
local function with_gradient(jacobian, at)
  return corrected(jacobian:transpose(), at.miss, at.gradient):transpose()
end

---@param self neap.GaussNewton
---@param best neap.Residual
local function step_from(self, best)
  local left, values, right = assert(self.jacobian):svd()
  local relative = values / values[1]
  local pull, damping = times(left:transpose(), best.miss) * relative / values[1], LEAST_DAMPING
  local amounts
  repeat
    amounts, damping = pull / (relative ^ 2 + damping ^ 2), damping * GROWTH
  until length_of(amounts) <= self.radius or damping > 1 / LEAST_DAMPING
  return -times(right:transpose(), amounts) * math.min(1, self.radius / length_of(amounts))
end

---Runs one simulation.
---@param self neap.GaussNewton
---@param start neap.Tensor where the first is run
---@param evaluate fun(x: neap.Tensor): neap.Residual? nothing, for a later one that is not finite
---@return boolean is_stuck
function gauss_newton.round(self, start, evaluate)
  local best = self.best
  if not best then
    self.best = assert(evaluate(start))
    self.jacobian = with_gradient(tensor.zeros { #self.best.miss, #start }, self.best)
    return false
  end
  local x = best.gradient:any() and best.x + step_from(self, best) or best.x
  if x:equals(best.x) or not x:is_finite() then
    return true
  end
  local step, trial = x - best.x, evaluate(x)
  local is_better = trial and length_of(trial.miss) < length_of(best.miss)
  self.radius = is_better and math.max(self.radius, 2 * length_of(step)) or length_of(step) / 2
  if trial then
    self.jacobian = with_gradient(corrected(self.jacobian, step, trial.miss - best.miss), trial)
    -- What a step too long has taught must not outweigh the gradient here.
    self.jacobian = is_better and self.jacobian or with_gradient(self.jacobian, best)
    self.best = is_better and trial or best
  end
  return false
end

return gauss_newton
