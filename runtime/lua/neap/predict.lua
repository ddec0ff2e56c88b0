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
  local facts = model.autoencoder.facts
  return {
    sequences = data.sequences,
    frames = data.frames,
    arrays = {
      velocity = tensor.zeros(facts.shape),
      actions = data.actions > 0 and tensor.zeros { data.actions } or nil,
    },
    locations = { velocity = data.location or facts.location },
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

---Writes each sequence's first `context` frames of velocity as they are, and the model's rollout from the last of
---those. No later frame is read.
---@param model_path string
---@param data_path string
---@param out_path string
---@param settings { context: integer }
function predict.predict(model_path, data_path, out_path, settings)
  local model, data, context = models.load(model_path), datasets.open(data_path), settings.context
  survey.check_match(model.autoencoder.facts, data)
  errors.check(
    context <= data.frames,
    "%s: has %d frames, fewer than the context of %d",
    data.path,
    data.frames,
    context
  )
  writer.write(out_path, layout_of(model, data, context), function(output)
    for sequence in progress.range(data.sequences, "predict") do
      local next_frame = models.rollout(model, data, sequence, context)
      for frame = 1, data.frames do
        output:write(
          "velocity",
          sequence,
          frame,
          frame <= context and data:read("velocity", sequence, frame, frame) or next_frame()
        )
      end
      if data.actions > 0 then
        output:write("actions", sequence, 1, data:read("actions", sequence))
      end
    end
  end)
  data:close()
end

return predict
