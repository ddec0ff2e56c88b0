-- A model's predictions for a dataset, as a dataset.

local datasets = require "neap.dataset"
local errors = require "neap.errors"
local models = require "neap.world_model.model"
local progress = require "neap.progress"
local survey = require "neap.world_model.survey"
local tensor = require "neap.native.tensor"
local writer = require "neap.writer"

local predict = {}

---@param model neap.Model
---@param data neap.Dataset
---@param context integer
---@return neap.Layout
local function layout_of(model, data, context)
  local facts, arrays = model.schema.facts, { actions = data.actions > 0 and tensor.zeros { data.actions } or nil }
  for _, part in ipairs(model.schema.parts) do
    arrays[part.name] = tensor.zeros(part.shape)
  end
  return {
    sequences = data.sequences,
    frames = data.frames,
    arrays = arrays,
    locations = { velocity = model.schema.has_velocity and (data.location or facts.location) or nil },
    time = data:time(),
    params = data:params(),
    attributes = {
      context = context,
      dx = data.dx or facts.dx,
      dt = data.dt or facts.dt,
      scene = data.attributes.scene,
      params = data.attributes.params,
    },
  }
end

---Writes each sequence's first `context` frames of the model's fields as they are, and its rollout from the last of
---those. No later frame is read.
---@param model_path string
---@param data_path string
---@param out_path string
---@param settings { context: integer, scene: string? }
function predict.predict(model_path, data_path, out_path, settings)
  local model, data, context =
    models.load(model_path, { scene = settings.scene }), datasets.open(data_path), settings.context
  survey.check_match(model.schema, data)
  errors.check(
    context <= data.frames,
    "%s: has %d frames, fewer than the context of %d",
    data.path,
    data.frames,
    context
  )
  writer.write(out_path, layout_of(model, data, context), function(output)
    for sequence in progress.range(data.sequences, "predict") do
      local advance = models.rollout(model, data, sequence, context)
      for frame = 1, data.frames do
        local frames = frame <= context and model.schema:read(data, sequence, frame, frame)
          or models.frames_of(model, advance())
        for name, values in pairs(frames) do
          output:write(name, sequence, frame, values)
        end
      end
      if data.actions > 0 then
        output:write("actions", sequence, 1, data:read("actions", sequence))
      end
    end
  end)
  data:close()
end

return predict
