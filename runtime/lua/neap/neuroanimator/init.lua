-- The stages of `neap emulators`, which repeats the experiments of NeuroAnimator for one model at a time.

local cases = require "neap.neuroanimator.cases"
local controllers = require "neap.neuroanimator.controllers"
local disk = require "neap.disk"
local drawing = require "neap.neuroanimator.drawing"
local emulate = require "neap.emulate"
local files = require "neap.files"
local host = require "neap.native.host"
local plot = require "neap.report.plot"
local random = require "neap.native.random"
local seeding = require "neap.seeding"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local timing = require "neap.neuroanimator.timing"
local tree = require "neap.tree"

local stages = { MODELS = cases.NAMES }

-- Each emulator of a study has this share of the usual samples and training.
local STUDIED = 0.25

local SUPER_STEPS, MOST_PLOTTED = { 25, 50, 100 }, 400

---A model and its emulator.
---@class neap.Subject
---@field name string
---@field case neap.Case
---@field world neap.System
---@field emulator neap.Emulator
---@field unseen neap.Unseen
---@field p table the experiment's parameters
---@field run neap.Run

---The options for a share of a model's usual samples and training.
local function scaled(world, share, given)
  local usual = emulate.options(world)
  local sizes = { samples = math.ceil(usual.samples * share), steps = math.ceil(usual.steps * share) }
  sizes.tests = math.ceil(usual.tests * math.min(2 * share, 1))
  return tree.merge(sizes, given)
end

local function percent(value)
  return value and text.rounded(100 * value, 2) .. "%" or ""
end

local function add_plot(subject, name, description)
  description.title = ("%s: %s"):format(subject.name, description.title)
  subject.run.report:plot(description)
  disk.write(subject.run:path(("%s_%s.svg"):format(subject.name, name)), plot.svg(description))
end

local function add_movie(subject, name, caption, ...)
  local file = ("%s_%s.png"):format(subject.name, name)
  drawing.side_by_side(subject.run:path(file), subject.emulator.simulator, ...)
  subject.run.report:image { file = file, title = ("%s: %s"):format(subject.name, name), caption = caption }
end

---Trains a model's emulator, times it, and draws an unseen rollout.
---@param name string
---@param p table
---@param run neap.Run
---@return neap.Subject
---@return table results
function stages.emulate(name, p, run)
  seeding.restart(p.seed, name)
  local case, started = cases.named[name], host.clock()
  local world = case.world { forces = p.forces }
  local emulator, lesson =
    emulate.world(world, scaled(world, p.effort, { super_step = p.super_step, run = run, name = name }))
  local seconds, unseen = host.clock() - started, lesson.unseen
  local subject = { name = name, case = case, world = world, emulator = emulator, unseen = unseen, p = p, run = run }
  emulator:save(run:path(name .. ".h5"))
  local predicted = unseen:predict(emulator.network)
  local score, shown = unseen:score(predicted), unseen.range:argmax():item()
  local truth = unseen.vectors:select(2, shown)
  add_movie(
    subject,
    "rollout",
    "The unseen rollout with the widest range of motion.",
    truth,
    tensor.concatenate { truth:slice(1, 1, 1), predicted:select(2, shown) }
  )
  local results =
    { error = score.error, horizon = score.horizon, error_to_the_end = score.whole, train_seconds = seconds }
  return subject, tree.merge(results, timing.measure(emulator, unseen), { paper_speedup = case.paper })
end

local function thinned(name, energies)
  local series = { name = name, x = {}, y = {} }
  for i = 1, #energies, math.ceil(#energies / MOST_PLOTTED) do
    series.x[#series.x + 1], series.y[#series.y + 1] = math.log(i, 10), energies[i]
  end
  return series
end

---Synthesises a controller in the emulator, and scores it on the true model.
---@param subject neap.Subject
---@return table results
function stages.control(subject)
  local case, p, world, emulator = subject.case, subject.p, subject.world, subject.emulator
  -- A controller sets no force from outside, and the cases' times are in super-steps of 50.
  if p.forces or p.super_step ~= 50 then
    return {}
  end
  local found = controllers.synthesise(case, emulator, p.controller, p.refine, p.effort)
  local path, is_policy = subject.run:path(subject.name .. "_controller.h5"), not tensor.is_tensor(found.controller)
  if is_policy then
    found.controller:save(path)
  else
    files.save(path, { [world.actions > 0 and "actions" or "rates"] = found.controller })
  end
  local goal = case.is_point and { position = world:initial().position + tensor.tensor(case.goal.position) }
    or case.goal
  add_movie(
    subject,
    "control",
    case.story,
    found.actual.vectors,
    found.believed.vectors,
    world:vector(world:initial(goal))
  )
  local results =
    { control_error = found.actual.error, objective = found.actual.energy, unrefined_error = found.unrefined }
  local series = { thinned("backpropagation", found.energies) }
  if p.studies and not is_policy then
    local race = controllers.race(case, emulator, found.energies)
    results.rollouts, results.annealing_rollouts, results.annealing_reached =
      race.gradient, race.annealing, race.is_reached
    series[2] = thinned("simulated annealing", race.energies)
  end
  add_plot(
    subject,
    "objective",
    { title = "J in the emulator", x_label = "log₁₀ of the rollouts", log = true, series = series }
  )
  return results
end

---Trains smaller emulators: at each super-step, without each transform, and with and without the hierarchy.
---@param subject neap.Subject
---@return table results
function stages.study(subject)
  local world, share, series, lessons = subject.world, STUDIED * subject.p.effort, {}, {}
  local results, usual = { by_super_step = {}, by_design = {} }, emulate.options(world)
  local function train(label, given)
    random.seed(random.hash(subject.p.seed, subject.name, "study"))
    local o = scaled(world, share, tree.merge(given, { name = ("%s, %s"):format(subject.name, label) }))
    local size = given.super_step or usual.super_step
    local emulator, lesson = emulate.world(world, o, lessons[size])
    lessons[size] = lesson
    return lesson.unseen:score(lesson.unseen:predict(emulator.network))
  end
  for i, size in ipairs(SUPER_STEPS) do
    local score = train("super-step " .. size, { super_step = size })
    series[i], results.by_super_step["n" .. size] = { name = size .. " steps", y = score.curve }, score.error
  end
  add_plot(subject, "error", {
    title = "error of unseen rollouts",
    x_label = "super-step",
    y_label = "over the range of motion",
    log = true,
    series = series,
  })
  local designs = results.by_design
  designs.usual = results.by_super_step["n" .. usual.super_step]
  for _, name in ipairs { "change", "frame", "normalize" } do
    designs["no_" .. name] = usual[name] and train("no " .. name, { [name] = false }).error or nil
  end
  if world.parts then
    local other = train(usual.parts and "one network" or "parts", { parts = not usual.parts }).error
    designs.parts, designs.whole = usual.parts and designs.usual or other, usual.parts and other or designs.usual
  end
  return results
end

local function times(value)
  return value and (value < 100 and text.rounded(value, value < 10 and 2 or 3) or ("%.0f"):format(value)) .. "x" or ""
end

---@type { title: string, header: string[], row: fun(found: table): string[]? }[]
local TABLES = {
  {
    title = "A super-step of one trajectory",
    header = { "ns", "simulator's ns", "speed-up", "the paper's", "at equal error", "error", "training" },
    row = function(found)
      local matched = ("%s (%s)"):format(times(found.matched_speedup), text.count(found.matched_substeps, "step"))
      local ours, theirs = ("%.0f"):format(found.step_ns), ("%.0f"):format(found.simulator_ns)
      return {
        ours,
        theirs,
        times(found.speedup),
        times(found.paper_speedup),
        matched,
        percent(found.error),
        text.duration(found.train_seconds),
      }
    end,
  },
  {
    title = "Controllers, scored on the true model",
    header = { "distance left", "before refining", "rollouts", "annealing's", "ratio" },
    row = function(found)
      local over, ratio =
        found.annealing_reached == false and "over " or "", found.rollouts and found.annealing_rollouts / found.rollouts
      local counts = { tostring(found.rollouts or ""), over .. (found.annealing_rollouts or ""), over .. times(ratio) }
      return found.control_error and { percent(found.control_error), percent(found.unrefined_error), unpack(counts) }
    end,
  },
  {
    title = "Error with a quarter of the samples and training",
    header = { "usual", "no change", "no frame", "no normalising", "one network", "parts", "25 steps", "100 steps" },
    row = function(found)
      local cells, all = {}, tree.merge(found.by_design, found.by_super_step)
      for i, name in ipairs { "usual", "no_change", "no_frame", "no_normalize", "whole", "parts", "n25", "n100" } do
        cells[i] = percent(all[name])
      end
      return found.by_design and cells
    end,
  },
}

---Prints the tables, and adds them to the report.
---@param run neap.Run
---@param results table<string, table> by model
function stages.tabulate(run, results)
  for _, shown in ipairs(TABLES) do
    local header, rows = { "model", unpack(shown.header) }, {}
    for _, name in ipairs(cases.NAMES) do
      local cells = results[name] and shown.row(results[name])
      rows[#rows + 1] = cells and { name, unpack(cells) } or nil
    end
    if rows[1] then
      run.report:table(shown.title, header, rows)
      print(("%s\n%s\n"):format(shown.title, text.columns({ header, unpack(rows) }, "  ")))
    end
  end
end

return stages
