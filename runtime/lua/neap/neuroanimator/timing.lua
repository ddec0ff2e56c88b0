-- The time of a super-step of one trajectory, in the emulator and in its simulator.

local errors = require "neap.errors"
local fused = require "neap.native.fused"
local host = require "neap.native.host"
local tensor = require "neap.native.tensor"

local timing = {}

-- The least time over so many seconds of repeats counts, since other work only ever adds to it.
local SECONDS = 0.3

-- A timed rollout of the emulator has this many times an unseen rollout's steps.
local REPEATS = 10

local SUBSTEPS = { 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40 }

---Nanoseconds for each of the steps.
---@param advance fun(start: neap.Tensor, actions: neap.Tensor)
---@param start neap.Tensor
---@param actions neap.Tensor
---@return number
local function step_ns(advance, start, actions)
  local least, deadline = math.huge, host.clock() + SECONDS
  repeat
    local started = host.clock()
    advance(start, actions)
    least = math.min(least, host.clock() - started)
    tensor.release_temporaries()
  until started > deadline
  return 1e9 * least / #actions
end

---@class neap.Timing
---@field step_ns number
---@field simulator_ns number
---@field speedup number
---@field matched_substeps integer the fewest with which the simulator is as accurate as the emulator
---@field matched_speedup number over that simulator

---@param emulator neap.Emulator
---@param unseen neap.Unseen
---@return neap.Timing
function timing.measure(emulator, unseen)
  local simulator, repeated = assert(emulator.simulator), {}
  local start, actions = unseen.vectors[1]:slice(1, 1, 1), unseen.actions:slice(2, 1, 1)
  local matched = simulator
  for _, substeps in ipairs(SUBSTEPS) do
    local coarse = simulator:with { substeps = substeps }
    local ok, vectors = errors.try(coarse.advance, unseen.vectors[1], unseen.actions)
    if host.interrupted() then
      error(vectors, 0)
    elseif ok and substeps < matched.substeps and unseen:score(vectors).error <= emulator.error then
      matched = coarse
      break
    end
  end
  for i = 1, REPEATS do
    repeated[i] = actions
  end
  local ours = step_ns(function(...)
    fused.rollout(emulator.network.plan, ...)
  end, start, tensor.concatenate(repeated))
  local theirs = step_ns(simulator.advance, start, actions)
  return {
    step_ns = ours,
    simulator_ns = theirs,
    speedup = theirs / ours,
    matched_substeps = matched.substeps,
    matched_speedup = step_ns(matched.advance, start, actions) / ours,
  }
end

return timing
