-- Making a splash model, from fine runs to the report: what `neap splash_model` and `neap plateau_rayleigh` do.

local datasets = require "neap.dataset"
local droplets = require "neap.splash.droplets"
local errors = require "neap.errors"
local examples = require "neap.splash.examples"
local files = require "neap.files"
local params = require "neap.params"
local particles = require "neap.particles"
local random = require "neap.native.random"
local record = require "neap.record"
local script = require "neap.script"
local seeding = require "neap.seeding"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local training = require "neap.splash.training"
local tree = require "neap.tree"

local study = {}

-- The threshold is sought between these log-odds, in so many halvings, on at most so many of the training scenes.
local LOWEST, HIGHEST, HALVINGS, CALIBRATED = -0.5, 6, 5, 6

-- A secondary particle's kind.
local SPRAY = 1

---Where fine runs come from.
---@class neap.FineRuns
---@field count integer
---@field run fun(index: integer): neap.FineRun
---@field take (fun(index: integer): neap.Take)? if they can be simulated again, on other cells

local function frames_of(world, state, count)
  local frame = 0
  return function()
    frame = frame + 1
    state = frame > 1 and frame <= count and world:step(state) or state
    return frame <= count and state.particles or nil, state
  end
end

---@param name string of a scene whose world is a liquid
---@param count integer
---@param values_of fun(index: integer): table its parameters
---@return neap.FineRuns
function study.simulated(name, count, values_of)
  local scene, runs = script.load(name), { count = count }
  errors.check(script.kind(scene) == "scene", "splash_model: '%s' is not a scene", name)
  function runs.take(index)
    local take = record.take(scene --[[@as neap.Scene]], params.resolve("splash_model", scene.params, values_of(index)))
    errors.check(
      (take.world --[[@as table]]).per_axis and take.p.frames >= 2,
      "splash_model: '%s' needs a neap.liquid and two frames",
      name
    )
    return take
  end
  function runs.run(index)
    local take = runs.take(index)
    local world = take.world --[[@as neap.Liquid]]
    local on, frames = world.domain, frames_of(world, take.state, take.p.frames)
    return {
      frames = frames,
      cells = on.cells,
      dx = on.dx,
      dt = world.dt,
      spacing = on.dx / world.per_axis,
      gravity = world.gravity,
    }
  end
  return runs
end

---The box around all of a sequence's particles.
local function bounds_of(data, sequence)
  local low, high
  for frame = 1, data.frames do
    local set = data:particles(sequence, frame)
    errors.check(set.velocity, "%s: the particles need a velocity", data.path)
    if #set.id > 0 then
      low = set.position:min(1):minimum(low or math.huge)
      high = set.position:max(1):maximum(high or -math.huge)
    end
  end
  errors.check(low, "%s: sequence %d has no particle", data.path, sequence)
  return low, high
end

---@param path string any dataset of particles
---@param given { spacing: number?, gravity: number }
---@return neap.FineRuns
function study.stored(path, given)
  local data = datasets.open(path)
  local spacing = given.spacing or tonumber(data.attributes.particle_spacing)
  errors.check(spacing, "%s: does not say how far apart its particles are; give spacing=METRES", path)
  errors.check(data.dt and data.frames >= 2, "%s: needs two frames, and their times or the attribute dt", path)
  local function run(sequence)
    local frame, cells, low, high = 0, {}, bounds_of(data, sequence)
    for axis, extent in ipairs((high - low):totable()) do
      cells[axis] = math.floor(extent / (2 * spacing)) + 1
    end
    local function frames()
      frame = frame + 1
      local set = frame <= data.frames and data:particles(sequence, frame)
      return set and tree.merge(set, { position = set.position - low }) or nil
    end
    return {
      frames = frames,
      cells = cells,
      dx = 2 * spacing,
      dt = data.dt,
      spacing = spacing,
      gravity = { 0, -given.gravity, cells[3] and 0 },
    }
  end
  return { count = data.sequences, run = run }
end

---One run's examples and droplets. They are kept, so that a resumed study need not simulate again.
local function gather(runs, index, p, run)
  local path = run:path(("examples/%d.h5"):format(index))
  if not system.kind(path) then
    local fine = runs.run(index)
    local found, census = examples.gather(fine, p.coarsen, p.horizon)
    files.save(
      path,
      { examples = found, census = census },
      { dim = #fine.cells, dx = fine.dx * p.coarsen, interval = fine.dt }
    )
  end
  return files.load(path)
end

---The droplets of some scenes on coarse cells, with some options changed. Spray counts too.
local function coarse_censuses(runs, first, last, coarsen, changes)
  local censuses = {}
  for index = first, last do
    local take, cells, speeds = runs.take(index), {}, {}
    local fine = take.world --[[@as neap.Liquid]]
    for axis, count in ipairs(fine.domain.cells) do
      cells[axis] = count / coarsen
    end
    local world = fine:with(tree.merge({ cells = cells, splash = false, secondary = false }, changes))
    for set, state in frames_of(world, world:initial(), take.p.frames) do
      local own, more = droplets.find(set, cells, world.domain.dx).speeds, state.secondary
      local spray = more and more.velocity:take(1, particles.rows(more.kind:to("float32"):equal(SPRAY)))
      speeds[#speeds + 1] = spray and tensor.concatenate { own, particles.lengths(spray) } or own
    end
    censuses[#censuses + 1] = droplets.census(speeds)
  end
  return censuses
end

---The classifier learns as if splashes were as common as the rest, and a coarse particle stands for several fine ones.
---So the odds at which one leaves are raised, if need be, until the training scenes get as many droplets as fine ones.
local function calibrate(model, runs, fine, coarsen, run)
  local low, high, wanted = LOWEST, HIGHEST, droplets.compare(fine, fine).count
  for trial in run:progress(HALVINGS + 1, "threshold") do
    model.threshold = trial == 1 and low or (low + high) / 2
    local is_more = droplets.compare(coarse_censuses(runs, 1, #fine, coarsen, { splash = model }), fine).count > wanted
    low, high = is_more and model.threshold or low, is_more and high or model.threshold
    if low == high then
      break
    end
  end
  return (low + high) / 2
end

local function report_droplets(run, kinds)
  local figures, rows, counts, speeds = {}, {}, {}, {}
  for i, name in ipairs { "fine", "plain", "splash", "secondary" } do
    local sums = { counts = 0, speeds = 0 }
    for _, census in ipairs(kinds[name]) do
      sums.counts, sums.speeds = sums.counts + census.counts / #kinds[name], sums.speeds + census.speeds / #kinds[name]
    end
    local own = droplets.compare(kinds[name], kinds.fine)
    figures[name], rows[i] =
      name == "fine" and { count = own.count, speed = own.speed } or own,
      { name, own.count, own.count_error, own.speed, own.speed_error }
    counts[i], speeds[i] = { name = name, y = sums.counts }, { name = name, y = sums.speeds }
  end
  run.report:table("Droplets in unseen scenes", { "run", "in a frame", "error", "mean speed (m/s)", "error" }, rows)
  run.report:plot { title = "Droplets", x_label = "frame", series = counts }
  run.report:plot { title = "Their speeds", x_label = "percentile", y_label = "m/s", series = speeds }
  return figures
end

---Trains on all runs but the last `p.tests`, and scores on those.
---@param runs neap.FineRuns
---@param p { tests: integer, coarsen: integer, horizon: integer, steps: integer, hidden: integer, seed: integer }
---@param run neap.Run
---@return table result
function study.run(runs, p, run)
  local trained, parts, fine, settings = runs.count - p.tests, {}, {}, nil
  errors.check(trained >= 1, "splash_model: %d runs leave none to train on, after %d for the test", runs.count, p.tests)
  for index in run:progress(runs.count, "fine runs") do
    seeding.restart(p.seed, index)
    local found
    found, settings = gather(runs, index, p, run)
    parts[index], fine[index] = found.examples, found.census
    tensor.release_temporaries()
  end
  random.seed(p.seed)
  local known = examples.join { unpack(parts, 1, trained) }
  local model = training.train(known, settings --[[@as table]], p, run)
  local result = training.score(model, known, examples.join { unpack(parts, trained + 1) })
  run.report:table("Balanced accuracy in unseen scenes", { "guess", "accuracy" }, {
    { "the classifier", result.balanced_accuracy },
    { "the best limits on speed and curvature", result.rule_accuracy },
  })
  if runs.take then
    model.threshold = run:remember("threshold", function()
      return calibrate(model, runs, { unpack(fine, 1, math.min(trained, CALIBRATED)) }, p.coarsen, run)
    end)
    result.droplets = report_droplets(run, {
      fine = { unpack(fine, trained + 1) },
      plain = coarse_censuses(runs, trained + 1, runs.count, p.coarsen),
      splash = coarse_censuses(runs, trained + 1, runs.count, p.coarsen, { splash = model }),
      secondary = coarse_censuses(runs, trained + 1, runs.count, p.coarsen, { secondary = model }),
    })
  end
  result.threshold = model.threshold
  model:save(run:path "model.h5")
  model:save(run:path "model.json")
  return result
end

return study
