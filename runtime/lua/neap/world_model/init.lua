-- neap.world_model: the stages of learning a world, from making its dataset to reporting on the model.

local autoencoders = require "neap.world_model.autoencoder"
local corpora = require "neap.world_model.corpus"
local errors = require "neap.errors"
local file = require "neap.world_model.file"
local host = require "neap.native.host"
local kinds = require "neap.world_model.kinds"
local models = require "neap.world_model.model"
local options = require "neap.options"
local params = require "neap.params"
local progress = require "neap.progress"
local seeding = require "neap.seeding"
local survey = require "neap.world_model.survey"
local system = require "neap.native.system"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

local world_model = {}

local SHARED = tree.merge(survey.OPTIONS, corpora.OPTIONS, {
  model = { choices = kinds.NAMES, default = kinds.NAMES[1], help = "the kind of model" },
})

-- Of a budget, after checkpoints, the report and a machine's moods.
local USABLE = 0.9

-- The type and the limits of the parameter that stands for each kind of option.
local DECLARATIONS = {
  count = { type = "integer", min = 1 },
  positive = { type = "number", min = 1e-12 },
  nonnegative = { type = "number", min = 0 },
  fraction = { type = "number", min = 0, max = 0.99 },
  number = { type = "number" },
  integer = { type = "integer" },
  boolean = { type = "boolean" },
}

---Returns the value, or raises unless it is an object of this name.
---@generic T
---@param stage string
---@param name string
---@param value T
---@return T
local function expect(stage, name, value)
  local meta = getmetatable(value)
  if type(meta) ~= "table" or meta.__name ~= name then
    errors.raise("neap.world_model.%s: needs the %s, but got %s", stage, name, errors.describe(value))
  end
  return value
end

---Checked options. Those of a reused autoencoder become what it was made with.
---@return table o
---@return neap.ModelKind
local function read_options(stage, given)
  local who = "neap.world_model." .. stage
  local kind = kinds.get(who, options.expect(who, "the options", given or {}, "table").model or SHARED.model.default)
  local o = options.read(who, given, tree.merge(SHARED, kind.OPTIONS, { seed = { "integer", default = 1 } }))
  if kind.check then
    kind.check(o)
  end
  if o.autoencoder then
    local donor = file.read(o.autoencoder)
    errors.check(donor.core.autoencoder, "%s: a %s model has no autoencoder", o.autoencoder, donor.kind)
    for _, name in ipairs(autoencoders.ARCHITECTURE) do
      o[name] = donor.architecture[name]
    end
  end
  return o, kind
end

local function declare(rule, default, help)
  local declaration = DECLARATIONS[rule[1]] or { type = rule.type or "string" }
  return params.param(tree.merge(declaration, { default, choices = rule.choices, help = help }))
end

---An experiment's parameters: one for each option of any kind of model, and those that are given.
---@param own table<string, any>?
---@return table<string, any>
function world_model.parameters(own)
  local declared, first, takers = {}, {}, {}
  for _, kind in ipairs(kinds.NAMES) do
    for name, rule in pairs(kinds.get("neap.world_model", kind).OPTIONS) do
      first[name], takers[name] = first[name] or rule, takers[name] or {}
      table.insert(takers[name], rule.default == nil and kind or ("%s %s"):format(kind, params.format(rule.default)))
    end
  end
  for name, rule in pairs(first) do
    declared[name] = rule.help and declare(rule, nil, ("%s (%s)"):format(rule.help, table.concat(takers[name], ", ")))
  end
  for name, rule in pairs(SHARED) do
    declared[name] = declare(rule, rule.default, rule.help)
  end
  return tree.merge(declared, options.expect("neap.world_model.parameters", "the parameters", own or {}, "table"))
end

---The options of the model that those parameters ask for, checked, and with its defaults. A parameter that only other
---kinds take is passed over with a notice, so that a sweep may cross it with `model`.
---@param p table<string, any>
---@return table<string, any>
function world_model.options(p)
  options.expect("neap.world_model.options", "the parameters", p, "table")
  if p.loss == "physics" then
    errors.check(
      p.model == SHARED.model.default or p.model == "physics",
      "loss=physics has a model of its own, not %s",
      p.model
    )
    p = tree.merge(p, { model = "physics" })
    p.loss = nil
  end
  local taken, given = tree.merge(SHARED, kinds.get("neap.world_model.options", p.model).OPTIONS), { seed = p.seed }
  for _, name in ipairs(tree.keys(world_model.parameters())) do
    given[name] = taken[name] and p[name]
    if p[name] ~= nil and not taken[name] then
      progress.say("model=%s has no use for %s", p.model, name)
    end
  end
  return (read_options("options", given))
end

---Simulates a scene's sequences into a file, and opens it. It keeps what the same call has finished before.
---@param scene neap.Scene|string a scene, a bundled one's name, or a file
---@param path string
---@param settings { sequences: integer, params: table?, vary: table? }
---@return neap.Dataset
function world_model.make_dataset(scene, path, settings)
  local rules = { sequences = { "count", required = true }, params = { "table" }, vary = { "table" } }
  local o = options.read("neap.world_model.make_dataset", settings, rules)
  require("neap.record").dataset(scene, tree.merge(o, { out = path, resume = true }))
  return require("neap.dataset").open(path)
end

---Opens a dataset, or the one that a model was trained on.
---@param source string|neap.Model
---@param expected { cells: integer[]?, frames: integer? }? sizes that it must have
---@return neap.Dataset
function world_model.open_dataset(source, expected)
  local o = options.read("neap.world_model.open_dataset", expected, { cells = { "table" }, frames = { "count" } })
  options.expect_list("neap.world_model.open_dataset", "'cells'", o.cells or {}, "count")
  if type(source) ~= "string" then
    source = expect("open_dataset", "model", source).schema.facts.path
    errors.check(system.kind(source), "%s: the model's data has gone; say where it is with data=FILE", source)
  end
  local data = require("neap.dataset").open(source)
  survey.check_sizes(data, o.cells, o.frames)
  return data
end

---The model whose autoencoder is to be reused.
---@param data neap.Dataset
---@param o table
---@return neap.ModelParts
local function donor_of(data, o)
  local donor = file.read(o.autoencoder)
  survey.check_match(donor.schema, data)
  local difference = survey.difference(donor.schema, data)
  errors.check(not difference, "%s: not the data that the autoencoder was trained on: %s", data.path, difference)
  errors.check(data.sequences > donor.schema.facts.seen, "%s: has no sequence left to hold out", data.path)
  local format = "%s: was trained with no validation sequences, which 'patience' needs"
  errors.check(not o.patience or donor.schema.facts.validation > 0, format, o.autoencoder)
  donor.schema.facts.path = system.real_path(data.path)
  return donor
end

---An untrained model, and what it may learn from.
---@return neap.ModelParts
---@return neap.Corpus
local function prepare(kind, data, o)
  if kind.adapt then
    kind.adapt(data, o)
  end
  local donor, architecture = o.autoencoder and donor_of(data, o), {}
  for _, name in ipairs(kind.ARCHITECTURE) do
    architecture[name] = o[name]
  end
  local schema = donor and donor.schema or survey.take(data, o)
  seeding.restart(o.seed, "weights")
  local core = kind.new(schema, architecture)
  core.autoencoder = donor and donor.core.autoencoder or core.autoencoder
  return { kind = o.model, architecture = architecture, schema = schema, core = core }, corpora.new(schema, data, o)
end

---Trains a model, on all but the last tenth of the sequences unless the options say otherwise. They are the parameters
---of `neap world_model`. With a run, training shows its progress, logs its losses and can be resumed.
---@param data neap.Dataset
---@param settings table<string, any>?
---@param run neap.Run?
---@return neap.Model
function world_model.train(data, settings, run)
  local o, kind = read_options("train", settings)
  local parts, corpus = prepare(kind, expect("train", "dataset", data), o)
  run = run and expect("train", "run", run)
  if kind.plan then
    training.fit(kind.plan(parts.core, corpus, o), corpus, o, run)
  else
    kind.train(parts.core, corpus, o, run)
  end
  return models.new(parts)
end

---The step counts, by option, with which training, evaluating and reporting take about this long on this machine.
---@param data neap.Dataset
---@param seconds number
---@param settings table<string, any>? the options to train with
---@return table<string, integer>
function world_model.size_training(data, seconds, settings)
  options.expect("neap.world_model.size_training", "the seconds", seconds, "positive")
  local started, o, kind = host.clock(), read_options("size_training", settings)
  if not (kind.plan or kind.size) then
    return {}
  end
  local parts, corpus = prepare(kind, expect("size_training", "dataset", data), o)
  local plan, core, facts = kind.plan and kind.plan(parts.core, corpus, o), parts.core, parts.schema.facts
  local setup = host.clock() - started
  local conditions = corpus:conditions({ 1 }, { 1 })
  local seen = tree.merge(corpus:read({ 1 }, { 1 }), { conditions = conditions, age = 0 })
  local rollout = training.time(function()
    local latent = core:step(core:encode(seen), conditions)
    return seen.grid and core:decode(latent)
  end, seconds / 1000) * data.frames
  -- The real training surveys the data again, and the evaluation reads it once more. However short the budget, training
  -- gets a quarter of it.
  local left = math.max(seconds / 4, USABLE * (seconds - 3 * setup - 2 * rollout * (data.sequences - facts.seen + 1)))
  return plan and { steps = training.steps_within(plan, corpus, o, left) } or kind.size(core, corpus, o, left)
end

---Rolls out the sequences that the model never saw, and measures it beside simpler guesses.
---@param model neap.Model
---@param data neap.Dataset
---@param settings neap.EvaluationOptions?
---@return neap.Evaluation
function world_model.evaluate(model, data, settings)
  local evaluate = require("neap.world_model.evaluation").evaluate
  return evaluate(expect("evaluate", "model", model), expect("evaluate", "dataset", data), settings)
end

---Adds movies and errors to a run's report.
---@param run neap.Run
---@param evaluation neap.Evaluation
function world_model.report(run, evaluation)
  require("neap.world_model.report").add(expect("report", "run", run), expect("report", "evaluation", evaluation))
end

return world_model
