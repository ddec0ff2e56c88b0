-- How far one guess at one array is from the truth, by several measures, summed over sequences a block at a time.
-- Frames count from the initial one, which is frame 0 and is never scored.

local arrays = require "neap.data.arrays"
local axes = require "neap.world_model.axes"
local incompressible = require "neap.world_model.incompressible"
local tensor = require "neap.native.tensor"

local score = {}

-- The Well's floor under a variance, and the correlation below which a rollout has lost the truth.
local LEAST_VARIANCE, CORRELATED = 1e-7, 0.8

-- A frame with less than this share of the mean energy is nearly still, as a flow is when it starts from rest.
local STILL = 0.01

-- Spectra and divergence cost more than the rest, so they are taken at about this many frames of a sequence.
local SAMPLED = 20

-- Shells of a spectrum count as holding at least this share of the truth's energy.
local FAINT = 1e-8

---@class neap.Score
---@field package part neap.Part
---@field package facts neap.Facts
---@field package frames integer the last
---@field package sums table<string, number[]> by measure and frame
---@field package power neap.Tensor? the summed squares of the cosine transform, [(z,) y, x]
---@field package sampled integer
---@field package divergence number[] its sum of squares, and that of its terms
local Score = {}
Score.__index = Score

---@param facts neap.Facts
---@param part neap.Part
---@param frames integer
---@return neap.Score
function score.new(facts, part, frames)
  local self = { facts = facts, part = part, frames = frames, sums = {}, sampled = 0, divergence = { 0, 0 } }
  return setmetatable(self, Score)
end

---@class neap.Moments
---@field frames neap.Tensor
---@field square neap.Tensor [frame]: the mean square
---@field mean neap.Tensor? [frame, channel]
---@field centred neap.Tensor? [frame, channel, cell]
---@field variance neap.Tensor? [frame, channel]

---What scoring needs of a block of frames. The truth's serve every guess.
---@param facts neap.Facts
---@param part neap.Part
---@param frames neap.Tensor
---@return neap.Moments
function score.moments(facts, part, frames)
  if not part.on_grid then
    return { frames = frames, square = (frames * frames):reshape({ #frames, -1 }):mean(2) }
  end
  local channels = frames:reshape({ #frames, arrays.count(facts.grid), -1 }):transpose(2, 3)
  local mean = channels:mean(3)
  local centred = channels - mean:unsqueeze(3)
  local variance = (centred * centred):mean(3)
  return {
    frames = frames,
    square = (variance + mean * mean):mean(2),
    mean = mean,
    centred = centred,
    variance = variance,
  }
end

---@param self neap.Score
---@param velocity neap.Tensor [batch, (z,) y, x, dim]
local function sample(self, velocity)
  local found, terms = incompressible.divergence_squares(velocity, self.facts.location or "cell")
  self.divergence, self.sampled = { self.divergence[1] + found, self.divergence[2] + terms }, self.sampled + #velocity
  for component = 1, #self.facts.grid do
    local modes = velocity:select(-1, component)
    for axis, size in ipairs(self.facts.grid) do
      modes = axes.along(modes, axis, axes.cosines(size))
    end
    self.power = (modes * modes):sum(1) + (self.power or 0)
  end
end

---@param first integer the block's first frame
---@param guess neap.Moments
---@param truth neap.Moments
function Score:add(first, guess, truth)
  local count, found = #truth.frames, { energy = guess.square, truth = truth.square }
  found.count = tensor.ones { count }
  if self.part.on_grid then
    local difference, offset = guess.centred - truth.centred, guess.mean - truth.mean
    local squares = (difference * difference):mean(3)
    local missed, sizes = squares + offset * offset, guess.variance:sum(2):sqrt() * truth.variance:sum(2):sqrt()
    found.miss, found.vrmse = missed:mean(2), (missed / (truth.variance + LEAST_VARIANCE)):sqrt():mean(2)
    -- A uniform truth has no pattern to lose.
    local covariance, is_uniform = (guess.centred * truth.centred):mean(3):sum(2), truth.variance:sum(2):equal(0)
    found.correlation = covariance / (sizes + sizes:equal(0)) + is_uniform
    found.mass_miss, found.mass = offset:sum(2):abs(), truth.mean:sum(2):abs()
  else
    found.miss = ((guess.frames - truth.frames) ^ 2):reshape({ count, -1 }):mean(2)
  end
  for name, values in pairs(found) do
    local sums = self.sums[name] or {}
    for i, value in ipairs(values:totable()) do
      sums[first + i - 1] = (sums[first + i - 1] or 0) + value
    end
    self.sums[name] = sums
  end
  local picked, every = {}, math.ceil(self.frames / SAMPLED)
  for i = 1, self.part.name == "velocity" and self.part.on_grid and count or 0 do
    picked[#picked + 1] = (self.frames - (first + i - 1)) % every == 0 and i or nil
  end
  if #picked > 0 then
    sample(self, guess.frames:take(1, picked))
  end
end

---One measure's sum over a range of frames divided by another's; nil where that is zero.
---@param self neap.Score
---@return number?
local function ratio(self, above, below, first, last)
  local top, bottom = 0, 0
  for frame = first or 1, self.sums[above] and math.min(last or math.huge, self.frames) or 0 do
    top, bottom = top + (self.sums[above][frame] or 0), bottom + (self.sums[below][frame] or 0)
  end
  return bottom > 0 and top / bottom or nil
end

-- Each measure is the ratio of two sums.
local RATIOS = {
  error = { "miss", "truth" },
  vrmse = { "vrmse", "count" },
  correlation = { "correlation", "count" },
  energy = { "energy", "truth" },
  mass = { "mass_miss", "mass" },
}

score.MEASURES = { "error", "vrmse", "correlation", "energy", "mass" }

---A measure, pooled over a range of frames; nil where it has no meaning.
---@param measure string
---@param first integer?
---@param last integer?
---@return number?
function Score:get(measure, first, last)
  local value = ratio(self, RATIOS[measure][1], RATIOS[measure][2], first, last)
  return value and measure == "error" and math.sqrt(value) or value
end

---How many predicted frames pass before the mean correlation first falls below 0.8. Where it does so in a frame that
---is nearly still, that frame is passed over, since the faintest noise hides its pattern.
---@return integer?
function Score:correlated_frames()
  local count, usual = 0, ratio(self, "truth", "count")
  for frame = 1, self.frames do
    local value = self:get("correlation", frame, frame)
    if value and value >= CORRELATED then
      count = count + 1
    elseif value and ratio(self, "truth", "count", frame, frame) >= STILL * usual then
      break
    end
  end
  return self.part.on_grid and count or nil
end

---A velocity's divergence away from the border, as a fraction of the size of its terms.
---@return number?
function Score:relative_divergence()
  return self.divergence[2] > 0 and math.sqrt(self.divergence[1] / self.divergence[2]) or nil
end

---A velocity's mean kinetic energy in each shell of wavenumbers. Shell k has about k − 1 waves along the longest side.
---@return number[]?
function Score:spectrum()
  if not self.power then
    return nil
  end
  local grid, squares, energies = self.facts.grid, tensor.tensor(0), {}
  local longest = math.max(unpack(grid))
  for axis, size in ipairs(grid) do
    squares = squares + axes.lying((axes.range(size) * (longest / size / 2)) ^ 2, axis, #grid)
  end
  for k = 0, math.floor(longest / 2) do
    local is_inside = squares:greater_equal(math.max(0, k - 0.5) ^ 2) * squares:less((k + 0.5) ^ 2)
    energies[k + 1] = (self.power * is_inside):sum():item() / (2 * self.sampled * arrays.count(grid))
  end
  return energies
end

---The mean distance between two spectra, in decades.
---@param truth neap.Score
---@return number?
function Score:spectrum_error(truth)
  local own, expected = self:spectrum(), truth:spectrum()
  local floor = expected and tensor.tensor(expected):sum():item() * FAINT
  if not (own and expected and floor > 0) then
    return nil
  end
  local distance = 0
  for k, energy in ipairs(expected) do
    distance = distance + math.abs(math.log10(math.max(own[k], floor) / math.max(energy, floor))) / #expected
  end
  return distance
end

return score
