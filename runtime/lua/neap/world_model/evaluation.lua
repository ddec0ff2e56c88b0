-- How far a model's rollouts of the held-out sequences are from the truth, beside what simpler guesses manage.
--
-- Every figure is a relative L2 error, √(Σ|guess − truth|² / Σ|truth|²), with the sums over cells, sequences and, when
-- pooled, frames. Frames count from the initial one, which is frame 0 and is never scored.

local models = require "neap.world_model.model"
local options = require "neap.options"
local progress = require "neap.progress"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local evaluation = {}

---@type { key: string, label: string }[]
evaluation.GUESSES = {
  { key = "model", label = "the model" },
  { key = "autoencoder", label = "the autoencoder, given the truth" },
  { key = "persistence", label = "nothing changes" },
  { key = "mean", label = "the training mean at that frame" },
}

-- The frames that count as the start of a rollout.
evaluation.EARLY = 50

---A model's errors on the held-out sequences.
---@class neap.Evaluation
---@field frames integer how many were predicted in each sequence
---@field package truth number[] the sum of squares at each frame
---@field package misses table<string, number[]> the sum of squared differences at each frame, by guess
local Evaluation = { __name = "evaluation" }
Evaluation.__index = Evaluation

---The error of a guess, pooled over a range of frames; nil where the truth is at rest throughout.
---@param guess "model"|"autoencoder"|"persistence"|"mean"
---@param first integer? 1, if absent
---@param last integer? the last, if absent or later
---@return number?
function Evaluation:error(guess, first, last)
  local misses = self.misses[options.choose("evaluation:error", "the guess", guess, tree.keys(self.misses))]
  local miss, truth = 0, 0
  first = options.expect("evaluation:error", "the first frame", first or 1, "count")
  for frame = first, math.min(last or math.huge, self.frames) do
    miss, truth = miss + misses[frame], truth + self.truth[frame]
  end
  return truth > 0 and math.sqrt(miss / truth) or nil
end

---The pooled errors by name: `error` over all frames and `error_50` over the first 50 are the model's, and the other
---guesses' have their names in front, as in `mean_error_50`.
---@return table<string, number>
function Evaluation:summary()
  local summary = {}
  for _, guess in ipairs(evaluation.GUESSES) do
    local name = guess.key == "model" and "error" or guess.key .. "_error"
    summary[name] = self:error(guess.key)
    summary[name .. "_" .. evaluation.EARLY] = self:error(guess.key, 1, evaluation.EARLY)
  end
  return summary
end

---Rolls out each held-out sequence from its first frame and its actions alone. It goes frame by frame, so it needs
---memory for a few frames only.
---@param model neap.Model
---@param data neap.Dataset
---@return neap.Evaluation
function evaluation.evaluate(model, data)
  local autoencoder, training = model.autoencoder, model.autoencoder.facts.training
  local self =
    { frames = data.frames - 1, truth = {}, misses = { model = {}, autoencoder = {}, persistence = {}, mean = {} } }
  local rollouts, supervised = {}, {}
  for sequence = training + 1, data.sequences do
    rollouts[sequence] = models.rollout(model, data, sequence, 1)
    supervised[sequence] = autoencoder:supervised(survey.actions(data, sequence))
  end
  for frame in progress.range(self.frames, "rollouts") do
    local row = frame + 1
    local guesses = { mean = survey.mean_frame(data, training, row) }
    for sequence = training + 1, data.sequences do
      local truth = data:read("velocity", sequence, row, row)
      guesses.model = rollouts[sequence]()
      guesses.autoencoder = autoencoder:decode(autoencoder:encode(truth), supervised[sequence]:slice(1, row, row))
      guesses.persistence = data:read("velocity", sequence, 1, 1)
      self.truth[frame] = (self.truth[frame] or 0) + tensor.sum_of_squares(truth)
      for key, misses in pairs(self.misses) do
        misses[frame] = (misses[frame] or 0) + tensor.sum_of_squares(guesses[key] - truth)
      end
    end
  end
  return setmetatable(self, Evaluation)
end

return evaluation
