-- Running a scene: one sequence in frames.h5, its measurements, and its movie.

local dataset = require "neap.dataset"
local errors = require "neap.errors"
local field = require "neap.field"
local movie = require "neap.report.movie"
local options = require "neap.options"
local record = require "neap.record"
local runs = require "neap.run.run"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local writer = require "neap.writer"

local scene_run = {}

local function measure(take, frame)
  local values = take.scene.measure and errors.call(take.scene.measure, take.state) or {}
  options.expect("neap.scene", "what 'measure' returns", values, "table")
  return tree.merge({ frame = frame - 1, time = take:time(frame) }, values)
end

---The frames of a scalar field, or of a vector field's length, as the movie shows them.
local function pictures(data, name, is_vector)
  local shape, frames = data:shape(name), {}
  local dimensions = #shape - (is_vector and 1 or 0)
  local stride = movie.stride(data.frames, shape[dimensions] * shape[dimensions - 1])
  for frame = 1, data.frames, stride do
    local values = data:read(name, 1, frame, frame)
    values = is_vector and (values * values):sum(-1):sqrt() or values
    frames[#frames + 1] = movie.project(values)
  end
  return tensor.concatenate(frames), stride
end

---The fields among a state's arrays. A world with plain tensors has them under a dataset's names.
local function fields_of(arrays)
  local found = {}
  for _, name in ipairs(tree.keys(arrays)) do
    local value = arrays[name]
    local is_vector = field.is_field(value) and value.vector or name == "velocity"
    local dimensions = (field.is_field(value) and value:tensor() or value):rank() - (is_vector and 1 or 0)
    if (field.is_field(value) or name == "velocity" or name == "density") and (dimensions == 2 or dimensions == 3) then
      found[#found + 1] = { name = name, is_vector = is_vector }
    end
  end
  return found
end

local function add_movie(run, layout)
  local data, panels, blank = dataset.open(run:path "frames.h5"), {}, {}
  local stride
  for _, shown in ipairs(fields_of(layout.arrays)) do
    local title = shown.name == "velocity" and "speed" or shown.name
    local panel = { title = title }
    panel.frames, stride = pictures(data, shown.name, shown.is_vector)
    table.insert(panel.frames:abs():max():item() > 0 and panels or blank, panel)
  end
  data:close()
  panels = #panels > 0 and { unpack(panels, 1, math.min(#panels, movie.MAX_PANELS)) } or { blank[1] }
  if #panels > 0 then
    run.report:movie { title = "Frames", panels = panels, stride = stride }
  end
end

---@param scene neap.Scene
---@param p table<string, any>
---@param run neap.Run
---@return table result the last measurements
function scene_run.run(scene, p, run)
  local take, path, metrics = record.take(scene, p), run:path "frames.h5", runs.metrics(run)
  local layout = take:layout(path, 1, record.describe(p))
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
  add_movie(run, layout)
  return tree.merge(metrics.last)
end

return scene_run
