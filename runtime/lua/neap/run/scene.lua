-- Running a scene: one sequence in frames.h5, its measurements, and its movie.

local dataset = require "neap.dataset"
local errors = require "neap.errors"
local footage = require "neap.render.footage"
local options = require "neap.options"
local probe = require "neap.debug.probe"
local record = require "neap.record"
local render = require "neap.render"
local running = require "neap.debug.running"
local runs = require "neap.run.run"
local steppers = require "neap.debug.stepper"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local writer = require "neap.writer"

local scene_run = {}

-- The most in a movie, which keeps a report light enough for a browser.
local MOVIE_FRAMES = 150

local function measure(take, frame)
  local values = take.scene.measure and errors.call(take.scene.measure, take.state) or {}
  options.expect("neap.scene", "what 'measure' returns", values, "table")
  return tree.merge({ frame = frame - 1, time = take:time(frame) }, values)
end

local function add_movie(run, scene, world)
  local data = dataset.open(run:path "frames.h5")
  if footage.of(data).shape then
    local every = math.ceil(data.frames / MOVIE_FRAMES)
    render.render(data, tree.merge({ every = every }, world.render, scene.render, { out = run:path "movie.png" }))
    run.report:image { file = "movie.png", title = "Frames" }
  end
  data:close()
end

---@param scene neap.Scene
---@param p table<string, any>
---@param run neap.Run
---@return table result the last measurements
function scene_run.run(scene, p, run)
  local take, path, metrics = record.take(scene, p), run:path "frames.h5", runs.metrics(run)
  local layout = take:layout(path, 1, record.describe(p))
  render.check(
    scene.render,
    tree.merge(layout.arrays, layout.sets, { sky = take.state.sky, time = take.start }),
    p.frames
  )
  layout.params, layout.resume = { seed = tensor.tensor({ p.seed }, "int64") }, true
  -- Keeping frames to go back to costs memory, so it is only for a run that may meet a prompt.
  local stepper =
    steppers.follow(take, running.is_interactive or (scene.source and scene.source.text or ""):find "breakpoint" ~= nil)
  local first_by_hand
  running.stepper = stepper
  writer.write(path, layout, function(output)
    local objects = { state = take.state }
    local function before_saving()
      output:sync()
    end
    local function check_holds(frames)
      errors.check(output.frames_done >= frames, "%s: has lost frames that the checkpoint counts on", path)
    end
    local function take_from_hand(frame, state, action)
      if frame <= p.frames then
        local skipped = running.skips_breakpoints
        take.state, running.skips_breakpoints, first_by_hand = state, true, math.min(first_by_hand or frame, frame)
        runs.redo(run, frame)
        take:store(output, layout, 1, frame, action)
        metrics:log("measure", measure(take, frame))
        running.skips_breakpoints = skipped
      end
    end
    for frame in runs.loop(run, { count = p.frames, objects = objects, before_saving = before_saving }) do
      check_holds(frame - 1)
      take.state = objects.state
      steppers.note(stepper, math.max(1, frame - 1), take.state)
      local action = take:record(output, layout, 1, frame)
      steppers.note(stepper, frame, take.state, action)
      metrics:log("measure", measure(take, frame))
      steppers.hand_over(stepper, take, take_from_hand)
      objects.state = take.state
    end
    check_holds(p.frames)
  end)
  if first_by_hand then
    run.report:text(
      "Changed by hand",
      ("From frame %d on, the parameters alone do not give this run."):format(first_by_hand)
    )
  end
  probe.call("movie", add_movie, run, scene, take.world)
  return tree.merge(metrics.last)
end

return scene_run
