-- The studies' figures. A curve is the mean over seeds, and its band is their range.

local datasets = require "neap.dataset"
local disk = require "neap.disk"
local models = require "neap.world_model.model"
local page = require "neap.sweep.page"
local pictures = require "neap.world_model.report"
local plot = require "neap.report.plot"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local figures = {}

local SHOWN_FRAMES, MOST_SEQUENCES = { 0, 2, 10, 50, 200, 400 }, 5

---Adds a plot to the report, and leaves it in the run's folder as SCENE_NAME.svg.
---@param run neap.Run
---@param settings neap.Study
---@param name string
---@param description neap.Plot
local function add_plot(run, settings, name, description)
  description.title = ("%s: %s"):format(settings.scene, name:gsub("_", " "))
  run.report:plot(description)
  disk.write(run:path(("%s_%s.svg"):format(settings.scene, name)), plot.svg(description))
end

---Plots metrics that the trials logged against their steps, one plot for each.
---@param run neap.Run
---@param settings neap.Study
---@param names string[]
function figures.losses(run, settings, names)
  for _, name in ipairs(names) do
    local series = {}
    for _, setting in ipairs(settings) do
      local curves = {}
      for _, trial in ipairs(setting.trials) do
        for _, logged in ipairs(page.plots_of(trial)) do
          curves[#curves + 1] = logged.title == name and logged.series[1] or nil
        end
      end
      series[#series + 1] = #curves > 0 and page.summarise(curves, setting.label) or nil
    end
    if #series > 0 then
      add_plot(run, settings, name, { x_label = "step", log = true, series = series })
    end
  end
end

---At each step, the root mean square distance between predicted codes and those of the true frames, over the spread of
---the training set's codes.
---@param model neap.Model
---@param data neap.Dataset
---@param first integer sequence
---@param last integer
---@return neap.Series
local function latent_error(model, data, first, last)
  local schema, truths, conditions = model.schema, {}, {}
  local core = model.core --[[@as neap.CodeCore]]
  for sequence = first, math.min(last, first + MOST_SEQUENCES - 1) do
    local codes = {}
    for from, to in schema:blocks(1, data.frames) do
      codes[#codes + 1] = core.autoencoder:encode(schema:pack(schema:read(data, sequence, from, to)))
    end
    truths[#truths + 1] = tensor.concatenate(codes)
    conditions[#conditions + 1] = schema:condition(schema:inputs(data, sequence))
  end
  local truth, p, series = tensor.stack(truths, 2), tensor.stack(conditions, 2), { x = {}, y = {} }
  local latent = { z = truth[1], p = p[1] }
  for step = 1, data.frames - 1 do
    latent = core:step(latent, p[step + 1])
    series.x[step], series.y[step] = step, (((latent.z - truth[step + 1]) / core.scales.code) ^ 2):mean():sqrt():item()
  end
  return series
end

---Plots the error of the code against the step, for training sequences and for unseen ones. It returns its mean over
---the last tenth of the steps, by setting and set.
---@param run neap.Run
---@param settings neap.Study
---@return table<string, table<string, number>>
function figures.latent_error(run, settings)
  local data, late = datasets.open(settings.data), {}
  for _, set in ipairs { "training", "test" } do
    local series = {}
    for i, setting in ipairs(settings) do
      local curves = {}
      for j, trial in ipairs(setting.trials) do
        local model = models.load(trial.path .. "/model.h5")
        local facts = model.schema.facts
        curves[j] = set == "training" and latent_error(model, data, 1, facts.training)
          or latent_error(model, data, facts.seen + 1, data.sequences)
      end
      series[i] = page.summarise(curves, setting.label)
      local y = tensor.tensor(series[i].y)
      late[setting.label] =
        tree.merge(late[setting.label], { [set] = y:slice(1, math.ceil(0.9 * #y), #y):mean():item() })
    end
    local description = { x_label = "step", y_label = "over the codes' spread", series = series }
    add_plot(run, settings, set .. "_latent_error", description)
  end
  data:close()
  return late
end

---Frames side by side, as a movie of one picture. The lines between them have its largest value.
---@param frame_at fun(frame: integer): neap.Tensor
local function strip(grid, shown, frame_at)
  local parts, largest = {}, tensor.tensor(0)
  for i, frame in ipairs(shown) do
    parts[2 * i - 1] = pictures.picture(grid, frame_at(frame))
    largest = largest:maximum(parts[2 * i - 1]:max())
  end
  for i = 1, #shown - 1 do
    parts[2 * i] = largest:expand { #parts[1], 1 }
  end
  return tensor.concatenate(parts, 2):unsqueeze(1)
end

---Draws the true speed of an unseen sequence at a few frames, above that of each setting's first seed.
---@param run neap.Run
---@param settings neap.Study
function figures.frames(run, settings)
  local data, shown, panels = datasets.open(settings.data), {}, {}
  for _, frame in ipairs(SHOWN_FRAMES) do
    shown[#shown + 1] = shown[#shown] ~= data.frames - 1 and math.min(frame, data.frames - 1) or nil
  end
  for i, setting in ipairs(settings) do
    local model = models.load(setting.trials[1].path .. "/model.h5")
    local sequence, grid = model.schema.facts.seen + 1, model.schema.facts.grid
    local function truth(frame)
      return data:read("velocity", sequence, frame + 1, frame + 1):select(1, 1)
    end
    local advance, reached, state = models.rollout(model, data, sequence, 1), 0, nil
    local function prediction(frame)
      while reached < frame do
        state, reached = advance(), reached + 1
      end
      return state and state.velocity:tensor() or truth(0)
    end
    panels[1] = panels[1] or { title = "truth", frames = strip(grid, shown, truth), scale = "speed" }
    -- A rollout that blows up must not take the colours with it.
    local frames = strip(grid, shown, prediction):minimum(panels[1].frames:max())
    panels[i + 1] = { title = setting.label, frames = frames, scale = "speed" }
  end
  local caption = ("The speed of an unseen sequence at frames %s."):format(table.concat(shown, ", "))
  run.report:movie { title = settings.scene, caption = caption, file = settings.scene .. ".png", panels = panels }
  data:close()
end

return figures
