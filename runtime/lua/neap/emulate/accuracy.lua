-- How far an emulator's rollouts are from the truth.
--
-- A rollout's error is the distance between the emulated points and the true ones, over its range of motion: the
-- diagonal of the box that a true point stays in. Both are means over the points.

local fused = require "neap.native.fused"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"

local accuracy = { STEPS = 100 }

-- Chaotic motion counts as predictable until a simulation that started this fraction of each number's spread away is
-- this fraction of the range of motion away.
local NUDGE, PARTED = 1e-3, 0.02

---Unseen rollouts.
---@class neap.Unseen
---@field vectors neap.Tensor [steps + 1, count, n]
---@field actions neap.Tensor [steps, count, k]
---@field points fun(vectors: neap.Tensor): neap.Tensor
---@field truth neap.Tensor [steps, count, points, dim]
---@field range neap.Tensor [count]
---@field counted neap.Tensor [steps, count]: 1 within the predictable horizon
local Unseen = {}
Unseen.__index = Unseen

local function lengths(vectors)
  return (vectors * vectors):sum(-1):sqrt()
end

---The points of vectors [steps, count, n].
---@param vectors neap.Tensor
---@return neap.Tensor
function Unseen:locate(vectors)
  local points = self.points(vectors:reshape { -1, vectors:size(3) })
  return points:reshape { #vectors, vectors:size(2), points:size(2), points:size(3) }
end

---The error of each step, [steps, count]. A rollout that is lost, or has blown up, is off by its whole range.
---@param vectors neap.Tensor
---@return neap.Tensor
function Unseen:errors(vectors)
  local is_lost = (vectors * 0):sum(3):is_nan()
  local found = lengths(self:locate(tensor.where(is_lost:unsqueeze(3), self.vectors[1], vectors)) - self.truth):mean(3)
  return tensor.where(is_lost + found:is_nan(), 1, (found / self.range):minimum(1))
end

---The points of a world that names none: those of its frame, or else each number of its state, over its spread.
---@param network neap.EmulatorNetwork
---@param vectors neap.Tensor
---@return fun(vectors: neap.Tensor): neap.Tensor
function accuracy.points(network, vectors)
  local frame, all = network.design.frame, vectors:reshape { -1, network.layout.size }
  local indices = frame and frame.points and network.layout:indices("neap.emulate", frame.points) or {}
  local spread = (all:max(1) - all:min(1)):maximum(1e-12)
  return function(batch)
    local dim = #network.frame.centred + (frame and frame.height and 1 or 0)
    return indices[1] and batch:take(2, indices):reshape { #batch, -1, dim } or (batch / spread):unsqueeze(2)
  end
end

---@param vectors neap.Tensor
---@param actions neap.Tensor
---@param points fun(vectors: neap.Tensor): neap.Tensor
---@param chaotic neap.System? the simulator, if its motion may be chaotic
---@return neap.Unseen
function accuracy.unseen(vectors, actions, points, chaotic)
  local self = setmetatable({ vectors = vectors, actions = actions, points = points }, Unseen)
  local all = self:locate(vectors)
  self.truth, self.range = all:slice(1, 2, #all), lengths(all:max(1) - all:min(1)):mean(2):maximum(1e-12)
  self.counted = tensor.ones { #actions, actions:size(2) }
  if chaotic then
    local flat = vectors:reshape { -1, vectors:size(3) }
    local nudge = random.randn(vectors[1]:shape()) * ((flat - flat:mean(1)) ^ 2):mean(1):sqrt() * NUDGE
    local is_near = self:errors(chaotic.advance(vectors[1] + nudge, actions)):less(PARTED)
    for step = 2, #actions do
      self.counted[step] = self.counted[step - 1] * is_near[step]
    end
  end
  return self
end

---@class neap.Accuracy
---@field error number the mean over the rollouts, each within its horizon
---@field whole number the same, to their ends
---@field horizon number the mean, in super-steps
---@field curve number[] at each step, over the rollouts that are within their horizon

---@param vectors neap.Tensor what was predicted from the first vectors, under the actions
---@return neap.Accuracy
function Unseen:score(vectors)
  local found, counted = self:errors(vectors), self.counted
  return {
    error = ((found * counted):sum(1) / counted:sum(1)):mean():item(),
    whole = found:mean():item(),
    horizon = counted:sum(1):mean():item(),
    curve = ((found * counted):sum(2) / counted:sum(2):maximum(1)):totable(),
  }
end

---The network's rollouts, with no warning if they leave its range.
---@param network neap.EmulatorNetwork
---@return neap.Tensor
function Unseen:predict(network)
  return (fused.rollout(network.plan, self.vectors[1], self.actions))
end

return accuracy
