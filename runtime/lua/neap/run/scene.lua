-- Running a scene: one sequence in frames.h5, its measurements, and its movie.

local dataset = require "neap.dataset"
local errors = require "neap.errors"
local footage = require "neap.render.footage"
local options = require "neap.options"
local record = require "neap.record"
local render = require "neap.render"
local runs = require "neap.run.run"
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

local function add_movie(run, scene)
  local data = dataset.open(run:path "frames.h5")
  if footage.of(data).shape then
    local every = math.ceil(data.frames / MOVIE_FRAMES)
    render.render(data, tree.merge({ every = every }, scene.render, { out = run:path "movie.png" }))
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
  render.check(scene.render, layout.arrays, p.frames)
  layout.params, layout.resume = { seed = tensor.tensor({ p.seed }, "int64") }, true
  writer.write(path, layout, function(output)
    local objects = { state = take.state }
    local function before_saving()
      output:sync()
    end
    local function check_holds(frames)
      errors.check(output.frames_done >= frames, "%s: has lost frames that the checkpoint counts on", path)
    end
    for frame in runs.loop(run, { count = p.frames, objects = objects, before_saving = before_saving }) do
      check_holds(frame - 1)
      take.state = objects.state
      take:record(output, layout, 1, frame)
      objects.state = take.state
      metrics:log("measure", measure(take, frame))
    end
    check_holds(p.frames)
  end)
  add_movie(run, scene)
  return tree.merge(metrics.last)
end

return scene_run
