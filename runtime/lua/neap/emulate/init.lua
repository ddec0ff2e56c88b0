-- neap.emulate: a small network that takes many of a world's steps at once (Grzeszczuk, Terzopoulos and Hinton 1998).

local accuracy = require "neap.emulate.accuracy"
local datasets = require "neap.dataset"
local emulators = require "neap.emulate.emulator"
local errors = require "neap.errors"
local networks = require "neap.emulate.network"
local options = require "neap.options"
local recordings = require "neap.emulate.recordings"
local sampling = require "neap.emulate.sampling"
local system = require "neap.dynamics.system"
local training = require "neap.emulate.training"
local tree = require "neap.tree"

local emulate = {}

local WHO = "neap.emulate"

-- Rows are counted in float32.
local MAX_SAMPLES = 8e6

local SHARED = {
  hidden = { "table", default = { 32, 32 } },
  modes = {},
  change = { "boolean", default = true },
  normalize = { "boolean", default = true },
  frame = {},
  parts = {},
  steps = { "count", default = 4000 },
  batch = { "count", default = 512 },
  window = { "count", default = 16 },
  lr = { "positive", default = 4e-3 },
  run = { "run" },
  name = { "string", default = "emulator" },
}

local SIMULATED = tree.merge(SHARED, {
  super_step = { "count", default = 50 },
  samples = { "count", default = 100000 },
  length = { "count", default = accuracy.STEPS },
  tests = { "count", default = 64 },
  ranges = { "table" },
  initial = { "function" },
  limits = {},
  steer = { "function" },
})

local RECORDED = tree.merge(SHARED, recordings.OPTIONS)

-- For a world that Lua steps, one small step of one trajectory at a time.
local STEPPED = { samples = 4000, length = 20, tests = 4 }

---@class neap.EmulateOptions
---@field super_step integer? the world's steps in one of the emulator's; 50, if absent, or 1 for a recording
---@field hidden integer[]? the widths of each network's hidden layers
---@field modes (integer|false)? the networks work on so many linear combinations of a large state
---@field change boolean? whether it predicts the change, and not the next state; true, if absent
---@field frame (neap.FrameOptions|boolean)? the body's frame, in which it works; the model's own, if absent or true
---@field normalize boolean? whether inputs and outputs are scaled to a spread of 1; true, if absent
---@field parts (neap.PartOptions[]|boolean)? a network for each; true takes the model's own
---@field samples integer? super-steps to simulate
---@field length integer? of each simulation
---@field tests integer? unseen rollouts, on which `error` is measured
---@field ranges table<string, (number|number[])[]>? the least and largest values that entries start from
---@field initial (fun(world: neap.World): table)? instead draws a state, or what world:initial takes
---@field limits neap.ActionLimits? of the random actions
---@field steer neap.Steering? corrects them
---@field actions string[]? of a CSV file: the columns that are actions; those named action..., if absent
---@field dt number? of a recording that has no times: the seconds between its frames
---@field rates boolean? adds NAME_rate for each entry of a recording, from its differences
---@field steps integer? of training
---@field batch integer? super-steps in each
---@field window integer? super-steps that it is fed its own predictions, in the second half
---@field lr number? the highest rate
---@field run neap.Run? shows progress, logs the loss, and resumes
---@field name string? of that run's curve

---The options, over those that a model has for itself.
---@param given table?
---@param model table
---@param spec table
---@return table
local function read(given, model, spec)
  local merged = tree.merge(model.emulation, options.expect(WHO, "the options", given or {}, "table"))
  local own = { frame = (model.emulation or {}).frame, parts = model.parts }
  for _, name in ipairs { "frame", "parts" } do
    if merged[name] == true then
      merged[name] = errors.check(own[name], "%s: this world has no '%s' of its own, so give a table", WHO, name)
    end
  end
  return options.read(WHO, merged, spec)
end

---The options that a world's emulator would be trained with.
---@param world neap.World
---@param given neap.EmulateOptions?
---@return table
function emulate.options(world, given)
  return read(given, system.is_system(world) and world or { emulation = STEPPED }, SIMULATED)
end

---Untrained networks for what a sampler or a recording holds.
local function design(source, o, forces)
  local chosen = { entries = source.layout.entries, dt = source.dt, actions = source.actions, forces = forces or 0 }
  for _, name in ipairs { "hidden", "modes", "change", "normalize", "frame", "parts" } do
    chosen[name] = o[name]
  end
  return networks.new(WHO, chosen)
end

---The simulations that an emulator is trained and tested on.
---@class neap.Lesson
---@field sampler neap.Sampler
---@field data neap.Trajectories
---@field unseen neap.Unseen

---@param world neap.World
---@param given neap.EmulateOptions?
---@param lesson neap.Lesson? of an earlier emulator, to learn from again
---@return neap.Emulator
---@return neap.Lesson
function emulate.world(world, given, lesson)
  local model = system.is_system(world) and world or {} --[[@as table]]
  local o = emulate.options(world, given)
  errors.check(o.samples <= MAX_SAMPLES, "%s: 'samples' is at most %d", WHO, MAX_SAMPLES)
  local sampler = lesson and lesson.sampler or sampling.new(world, o)
  local network, simulator = design(sampler, o, model.forces), sampler.simulator
  if not lesson then
    local vectors, actions = sampler:simulate(o.tests, accuracy.STEPS)
    local points = model.points or accuracy.points(network, vectors)
    local unseen = accuracy.unseen(vectors, actions, points, model.is_chaotic and simulator or nil)
    lesson = { sampler = sampler, unseen = unseen, data = sampler:trajectories(o.samples) }
  end
  training.fit(network, lesson.data, o)
  local emulator = emulators.new(network, sampler.rest)
  emulator.error, emulator.simulator = lesson.unseen:score(lesson.unseen:predict(network)).error, simulator
  return emulator, lesson
end

---@param source string|neap.Dataset
---@param given neap.EmulateOptions?
---@return neap.Emulator
local function from_recording(source, given)
  local o = read(given, {}, RECORDED)
  local recording = recordings.read(source, o)
  local network = design(recording, o)
  training.fit(network, recording.data, o)
  local emulator = emulators.new(network, recording.data.vectors[1]:clone())
  local unseen = accuracy.unseen(recording.vectors, recording.inputs, accuracy.points(network, recording.data.vectors))
  emulator.error = unseen:score(unseen:predict(network)).error
  return emulator
end

---Trains a small network to take a super-step of a world, or of recorded trajectories, and returns it as a world.
---docs/emulators.md describes the options.
---@param source neap.World|neap.Dataset|string a world, a dataset, or the path of one or of a CSV file
---@param given neap.EmulateOptions?
---@return neap.Emulator
function emulate.emulate(source, given)
  if type(source) == "string" or datasets.is_dataset(source) then
    return from_recording(source --[[@as string]], given)
  end
  local is_world = type(source) == "table" and type(source.step) == "function" and type(source.initial) == "function"
  errors.check(is_world, "%s: needs a world, a dataset or a path, not %s", WHO, errors.describe(source))
  options.expect(WHO, "the world's 'dt'", source.dt, "positive")
  return (
    emulate.world(source --[[@as neap.World]], given)
  )
end

return emulate
