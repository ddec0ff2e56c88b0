-- A model's rollouts of sequences that it never saw, scored beside simpler guesses. All go forward together, a block of
-- frames at a time, so the data may be larger than memory.

local datasets = require "neap.dataset"
local errors = require "neap.errors"
local guesses = require "neap.world_model.guesses"
local models = require "neap.world_model.model"
local options = require "neap.options"
local progress = require "neap.progress"
local scores = require "neap.world_model.score"
local survey = require "neap.world_model.survey"
local system = require "neap.native.system"
local tree = require "neap.tree"

local evaluation = {}

-- The frames that count as the start of a rollout.
local EARLY = 50

---@class neap.EvaluationOptions
---@field context integer? how many frames of each sequence the model is shown; 1, if absent
---@field sequences integer[]? by default, those that the model has not seen
---@field timed boolean? times the model's step, and adds the solver of equal cost if the data's scene is known
---@field scene string|neap.Scene|nil the one that made the data, unless it is bundled

local OPTIONS = { context = { "count", default = 1 }, sequences = { "table" }, timed = { "boolean" }, scene = {} }

---How a model and the simpler guesses did.
---@class neap.Evaluation
---@field model neap.Model
---@field data neap.Dataset
---@field sequences integer[]
---@field first integer the first predicted frame, counting the initial one as 0
---@field frames integer the last
---@field guesses { key: string, label: string }[]
---@field seconds table<string, number?> per step, for the guesses that were timed
---@field scores table<string, table<string, neap.Score>> by guess and array; "truth" is among the guesses
local Evaluation = { __name = "evaluation" }
Evaluation.__index = Evaluation

---@param self neap.Evaluation
---@return neap.Score
local function score_of(self, who, guess, name)
  local by_name = self.scores[options.choose(who, "the guess", guess, tree.keys(self.scores))]
  return by_name[options.choose(who, "the array", name or self.model.schema.parts[1].name, tree.keys(by_name))]
end

---A measure of a guess, pooled over a range of frames; nil where it has no meaning, as for a truth at rest.
---@param measure "error"|"vrmse"|"correlation"|"energy"|"mass"
---@param guess "model"|"autoencoder"|"persistence"|"mean"|"nearest"|"solver"
---@param range { first: integer?, last: integer?, field: string? }? by default all frames, of the model's first field
---@return number?
function Evaluation:measure(measure, guess, range)
  local who = "evaluation:measure"
  local o = options.read(who, range, { first = { "count" }, last = { "count" }, field = { "string" } })
  options.choose(who, "the measure", measure, scores.MEASURES)
  return score_of(self, who, guess, o.field):get(measure, o.first, o.last)
end

---The relative L2 error of a guess at the model's first field, pooled over a range of frames.
---@param guess "model"|"autoencoder"|"persistence"|"mean"|"nearest"|"solver"
---@param first integer?
---@param last integer?
---@return number?
function Evaluation:error(guess, first, last)
  return self:measure("error", guess, { first = first, last = last })
end

---Every pooled figure of a guess at one array, by name.
---@param guess string
---@param field string?
---@return table<string, number>
function Evaluation:figures(guess, field)
  local who = "evaluation:figures"
  local score, has_mass = score_of(self, who, guess, field), (field or self.model.schema.parts[1].name) == "density"
  return {
    error = score:get "error",
    ["error_" .. EARLY] = score:get("error", 1, EARLY),
    vrmse = score:get "vrmse",
    correlated_frames = score:correlated_frames(),
    energy = score:get "energy",
    spectrum_error = score:spectrum_error(score_of(self, who, "truth", field)),
    divergence = score:relative_divergence(),
    mass_error = has_mass and score:get "mass" or nil,
  }
end

---A run's results: the model's figures for its first field; then the errors of the other guesses and of the other
---fields, with their names in front, as in `mean_error_50` and `density_error`.
---@return table<string, number>
function Evaluation:summary()
  local summary = self:figures "model"
  local function add(prefix, figures)
    for _, name in ipairs { "error", "error_" .. EARLY, "mass_error" } do
      summary[prefix .. "_" .. name] = figures[name]
    end
  end
  for i = 2, #self.guesses do
    add(self.guesses[i].key, self:figures(self.guesses[i].key))
  end
  for i = 2, #self.model.schema.parts do
    local name = self.model.schema.parts[i].name
    add(name:gsub("/", "_"), self:figures("model", name))
  end
  return summary
end

---Of the model's own dataset, the held-out sequences. Of another, all but copies of those that the model has seen.
local function unseen(schema, data, is_own)
  local sequences, prints = {}, schema.normalisation.fingerprints
  for sequence = is_own and schema.facts.seen + 1 or 1, data.sequences do
    local is_seen = not is_own and (prints - survey.fingerprint(schema, data, sequence)):abs():less(prints * 1e-7):any()
    sequences[#sequences + 1] = not is_seen and sequence or nil
  end
  errors.check(#sequences > 0, "%s: the model was trained on all of its sequences", data.path)
  return sequences
end

---The dataset that a model was trained on, if it is still there.
---@param schema neap.Schema
---@return neap.Dataset?
local function training_data(schema)
  local ok, data = errors.try(function()
    local found = datasets.open_quietly(schema.facts.path)
    survey.check_match(schema, found)
    return not survey.difference(schema, found) and found
  end)
  if not (ok and data) then
    local why = system.kind(schema.facts.path) and "has changed" or "has gone"
    progress.say("%s %s, so there is no training mean or nearest sequence to compare with", schema.facts.path, why)
  end
  return ok and data or nil
end

---@param self neap.Evaluation
---@param o table
---@param trained_on neap.Dataset?
---@return neap.Guess[]
local function choose_guesses(self, o, trained_on)
  local model, data, schema = self.model, self.data, self.model.schema
  local list = { guesses.model(model, data, o.context) }
  list[#list + 1] = model.core.autoencoder and schema.channels > 0 and guesses.autoencoder(model, data) or nil
  list[#list + 1] = guesses.persistence(schema, data, o.context)
  if trained_on and trained_on.frames >= data.frames then
    list[#list + 1] = guesses.mean(schema, trained_on)
    list[#list + 1] = guesses.nearest(schema, data, trained_on, o.context)
  end
  if o.timed or o.scene then
    local rival = require "neap.world_model.rival"
    self.seconds.model = rival.seconds_per_step(function()
      local advance = models.rollout(model, data, self.sequences[1], 1)
      return function()
        return models.frames_of(model, advance())
      end
    end, 2, data.frames)
    list[#list + 1], self.seconds.solver = rival.guess(model, data, o.scene, assert(self.seconds.model), o.context)
  end
  return list
end

---@param self neap.Evaluation
---@param key string
---@param first integer
---@param block neap.Arrays?
---@param truth table<string, neap.Moments>
local function add_block(self, key, first, block, truth)
  local schema = self.model.schema
  self.scores[key] = self.scores[key] or {}
  for _, part in ipairs(schema.parts) do
    local score = self.scores[key][part.name] or scores.new(schema.facts, part, self.frames)
    score:add(
      first - 1,
      block and scores.moments(schema.facts, part, block[part.name]) or truth[part.name],
      truth[part.name]
    )
    self.scores[key][part.name] = score
  end
end

---@param model neap.Model
---@param data neap.Dataset
---@param settings neap.EvaluationOptions?
---@return neap.Evaluation
function evaluation.evaluate(model, data, settings)
  local o, schema = options.read("neap.world_model.evaluate", settings, OPTIONS), model.schema
  survey.check_match(schema, data)
  local format = "%s: has %d frames, which leaves none to predict after a context of %d"
  errors.check(o.context < data.frames, format, data.path, data.frames, o.context)
  local is_own = not survey.difference(schema, data)
  local self = { model = model, data = data, first = o.context, frames = data.frames - 1, scores = {}, seconds = {} }
  self.sequences = o.sequences or unseen(schema, data, is_own)
  errors.check(#self.sequences > 0, "neap.world_model.evaluate: 'sequences' is empty")
  local list, running = choose_guesses(self, o, is_own and data or training_data(schema)), {}
  local meter = progress.new("rollouts", data.frames - o.context, 0)
  for first, last in schema:blocks(o.context + 1, data.frames) do
    for i, sequence in ipairs(self.sequences) do
      local frames, truth = schema:read(data, sequence, first, last), {}
      for _, part in ipairs(schema.parts) do
        truth[part.name] = scores.moments(schema.facts, part, frames[part.name])
      end
      add_block(self, "truth", first, nil, truth)
      running[i] = running[i] or {}
      for j, guess in ipairs(list) do
        running[i][j] = running[i][j] or guess.start(sequence)
        add_block(self, guess.key, first, running[i][j](first, last, frames), truth)
      end
      meter:update(first - o.context - 1)
    end
  end
  meter:finish()
  self.guesses = list
  return setmetatable(self, Evaluation)
end

local COLUMNS = {
  { "error_" .. EARLY, "error to " .. EARLY },
  { "error", "error" },
  { "vrmse", "VRMSE" },
  { "correlated_frames", "correlated" },
  { "energy", "energy" },
  { "spectrum_error", "spectrum" },
  { "divergence", "divergence" },
  { "mass_error", "mass" },
  { "milliseconds", "ms a step" },
}

---One array's figures as a table to show: its header, and a row for each guess. Columns with no figure are left out.
---@param self neap.Evaluation
---@param field string
---@return string[] header
---@return (string|number)[][] rows
function evaluation.table(self, field)
  local header, rows, figures = { field }, {}, {}
  for i, guess in ipairs(self.guesses) do
    rows[i], figures[i] = { guess.label }, self:figures(guess.key, field)
    figures[i].milliseconds = self.seconds[guess.key] and 1000 * self.seconds[guess.key]
  end
  local divergence = self:figures("truth", field).divergence
  if divergence then
    rows[#rows + 1], figures[#rows + 1] = { "the truth" }, { divergence = divergence }
  end
  for _, column in ipairs(COLUMNS) do
    for i = 1, figures[1][column[1]] and #rows or 0 do
      header[#rows[i] + 1] = column[2]
      table.insert(rows[i], figures[i][column[1]] or "")
    end
  end
  return header, rows
end

return evaluation
