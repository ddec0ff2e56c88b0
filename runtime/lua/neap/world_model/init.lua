-- neap.world_model: the stages of learning a flow, from making its dataset to reporting on the model.

local autoencoders = require "neap.world_model.autoencoder"
local errors = require "neap.errors"
local file = require "neap.world_model.file"
local integrators = require "neap.world_model.integrator"
local options = require "neap.options"
local progress = require "neap.progress"
local survey = require "neap.world_model.survey"
local system = require "neap.native.system"
local training = require "neap.world_model.training"

local world_model = {}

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

local function autoencoder_options(settings)
  return options.read("neap.world_model.train_autoencoder", settings, autoencoders.OPTIONS)
end

local function integrator_options(settings)
  local who = "neap.world_model.train_integrator"
  local o = options.read(who, settings, integrators.OPTIONS)
  if type(o.loss) ~= "function" then
    options.choose(who, "'loss'", o.loss, { "delta", "rollout" })
  end
  errors.check(o.batch >= 2, "%s: 'batch' must be at least 2, for batch norm", who)
  return o
end

---The options that each network is trained with, where none is given.
---@return { autoencoder: neap.AutoencoderOptions, integrator: neap.IntegratorOptions }
function world_model.defaults()
  return { autoencoder = autoencoder_options(), integrator = integrator_options() }
end

---Simulates a scene's sequences into a file, and opens it. It keeps what the same call has finished before.
---@param scene neap.Scene|string a scene, a bundled one's name, or a file
---@param path string
---@param settings { sequences: integer, params: table? }
---@return neap.Dataset
function world_model.make_dataset(scene, path, settings)
  local o = options.read(
    "neap.world_model.make_dataset",
    settings,
    { sequences = { "count", required = true }, params = { "table" } }
  )
  require("neap.record").dataset(scene, { out = path, sequences = o.sequences, params = o.params, resume = true })
  return require("neap.dataset").open(path)
end

---Opens a dataset, or the one that an autoencoder was trained on.
---@param source string|neap.Autoencoder
---@param expected { cells: integer[]?, frames: integer? }? sizes that it must have
---@return neap.Dataset
function world_model.open_dataset(source, expected)
  local o = options.read("neap.world_model.open_dataset", expected, { cells = { "table" }, frames = { "count" } })
  if type(source) ~= "string" then
    source = expect("open_dataset", "autoencoder", source).facts.path
    errors.check(system.kind(source), "%s: the autoencoder's data has gone; say where it is with data=FILE", source)
  end
  local data = require("neap.dataset").open(source)
  survey.check_sizes(data, o.cells, o.frames)
  return data
end

---Trains an autoencoder on all but the last tenth of the sequences. With a run, training shows its progress, logs its
---loss and can be resumed.
---@param data neap.Dataset
---@param settings neap.AutoencoderOptions?
---@param run neap.Run?
---@return neap.Autoencoder
function world_model.train_autoencoder(data, settings, run)
  local autoencoder, plan =
    autoencoders.plan(expect("train_autoencoder", "dataset", data), autoencoder_options(settings))
  training.fit(plan, run and expect("train_autoencoder", "run", run))
  return autoencoder
end

---The autoencoder of a model file, with its normalisation and its split.
---@param path string
---@return neap.Autoencoder
function world_model.load_autoencoder(path)
  return (file.read(options.expect("neap.world_model.load_autoencoder", "the path", path, "string")))
end

---The integrator's loss of this name, or the `function(predicted, truth)` that a Lua file returns.
---@param name string
---@return string|function
function world_model.load_loss(name)
  if not options.expect("neap.world_model.load_loss", "the name", name, "string"):find "%.lua$" then
    local known = { "delta", "rollout", "FILE.lua" }
    if name ~= known[1] and name ~= known[2] then
      require("neap.failure").refuse("there is no loss '%s' %s", name, errors.suggestion(name, known))
    end
    return name
  end
  return options.expect(name, "what it returns", require("neap.script").load(name), "function")
end

---Trains an integrator on the codes of the autoencoder's training sequences.
---@param autoencoder neap.Autoencoder
---@param data neap.Dataset
---@param settings neap.IntegratorOptions?
---@param run neap.Run?
---@return neap.Integrator
function world_model.train_integrator(autoencoder, data, settings, run)
  local stage, o = "train_integrator", integrator_options(settings)
  survey.check_same(expect(stage, "autoencoder", autoencoder), expect(stage, "dataset", data))
  if o.window >= data.frames then
    progress.say("the window is cut from %d steps to the %d that a sequence has", o.window, data.frames - 1)
  end
  local integrator, plan = integrators.plan(autoencoder, data, integrators.training_codes(autoencoder, data), o)
  training.fit(plan, run and expect(stage, "run", run))
  return integrator
end

---The step counts with which training, evaluating and reporting take about this long on this machine.
---@param data neap.Dataset
---@param seconds number
---@param autoencoder neap.Autoencoder|neap.AutoencoderOptions|nil a trained one, or the options to train one with
---@param integrator neap.IntegratorOptions?
---@return { autoencoder: integer?, integrator: integer }
function world_model.size_training(data, seconds, autoencoder, integrator)
  expect("size_training", "dataset", data)
  options.expect("neap.world_model.size_training", "the seconds", seconds, "positive")
  local trained = getmetatable(autoencoder)
    and expect("size_training", "autoencoder", autoencoder --[[@as neap.Autoencoder]])
  if trained then
    survey.check_split(trained.facts, data)
  end
  local settings = {
    autoencoder = autoencoder_options(not trained and autoencoder or nil),
    integrator = integrator_options(integrator),
  }
  return require("neap.world_model.budget").steps(data, seconds, trained, settings)
end

---Writes a model file, and returns the world that it holds, read back.
---@param path string
---@param autoencoder neap.Autoencoder
---@param integrator neap.Integrator
---@return neap.Model
function world_model.save(path, autoencoder, integrator)
  file.write(path, expect("save", "autoencoder", autoencoder), expect("save", "integrator", integrator))
  return require("neap.world_model.model").load(path)
end

---Rolls out the held-out sequences, and measures the errors.
---@param model neap.Model
---@param data neap.Dataset
---@return neap.Evaluation
function world_model.evaluate(model, data)
  survey.check_split(expect("evaluate", "model", model).autoencoder.facts, expect("evaluate", "dataset", data))
  return require("neap.world_model.evaluation").evaluate(model, data)
end

---Adds movies and errors to a run's report.
---@param run neap.Run
---@param model neap.Model
---@param data neap.Dataset
---@param evaluation neap.Evaluation
function world_model.report(run, model, data, evaluation)
  survey.check_split(expect("report", "model", model).autoencoder.facts, expect("report", "dataset", data))
  require("neap.world_model.report").add(
    expect("report", "run", run),
    model,
    data,
    expect("report", "evaluation", evaluation)
  )
end

return world_model
