-- The sections that a world model adds to its run's report.

local axes = require "neap.world_model.axes"
local evaluations = require "neap.world_model.evaluation"
local models = require "neap.world_model.model"
local movies = require "neap.report.movie"
local smoke = require "neap.world_model.smoke"
local tensor = require "neap.native.tensor"

local report = {}

local MOVIE_FRAMES = 200

---A frame as a picture: a scalar as it is, and anything else as its size. A 3D field is averaged along z at once, so
---that a movie of it fits in memory.
---@param grid integer[]
---@param frame neap.Tensor
---@return neap.Tensor
function report.picture(grid, frame)
  frame = frame:rank() > #grid and (frame:reshape(axes.extended(grid, -1)) ^ 2):sum(-1):sqrt() or frame
  return #grid == 3 and frame:mean(1) or frame
end

---Pictures of one sequence: for each field on the grid, and for any smoke, lists of truths, predictions and errors.
---@param model neap.Model
---@param data neap.Dataset
---@param sequence integer
---@param tracer neap.Tracer?
---@param stride integer
---@return table<string|boolean, neap.Tensor[][]>
local function film(model, data, sequence, tracer, stride)
  local reels, advance, grid = {}, models.rollout(model, data, sequence, 1), model.schema.facts.grid
  local function shoot(name, truth, prediction)
    reels[name] = reels[name] or { {}, {}, {} }
    for i, frame in ipairs { truth, prediction, prediction - truth } do
      table.insert(reels[name][i], report.picture(grid, frame))
    end
  end
  local first, truth, prediction = tracer and tracer:initial() or tensor.zeros {}, {}, {}
  local true_smoke, model_smoke = first, first
  for frame = 1, data.frames do
    if tracer and frame > 1 then
      local step = tracer:stepper(frame)
      true_smoke, model_smoke = step(true_smoke, truth.velocity[1]), step(model_smoke, prediction.velocity[1])
    end
    truth = model.schema:read(data, sequence, frame, frame)
    prediction = frame > 1 and models.frames_of(model, advance()) or truth
    for _, part in ipairs((frame - 1) % stride == 0 and model.schema.parts or {}) do
      if part.on_grid then
        shoot(part.name, truth[part.name]:select(1, 1), prediction[part.name]:select(1, 1))
      end
    end
    if tracer and (frame - 1) % stride == 0 then
      shoot(true, true_smoke, model_smoke)
    end
  end
  return reels
end

---@param page neap.Report
---@param evaluation neap.Evaluation
local function add_movies(page, evaluation)
  local model, data, sequence = evaluation.model, evaluation.data, evaluation.sequences[1]
  local schema, grid = model.schema, model.schema.facts.grid
  local stride =
    math.max(math.ceil(data.frames / MOVIE_FRAMES), movies.stride(data.frames, 3 * grid[#grid] * grid[#grid - 1]))
  local tracer = schema.has_velocity and smoke.tracer(data, sequence, schema) or nil
  local reels, count = film(model, data, sequence, tracer, stride), 0
  local function add(name, movie, is_size)
    movie.stride, movie.panels, count = stride, {}, count + 1
    for i, title in ipairs { "truth", "prediction", "error" } do
      movie.panels[i] =
        { title = title, frames = tensor.stack(reels[name][i]), scale = (i < 3 or is_size) and "all" or nil }
    end
    page:movie(movie)
  end
  local opening = ("Sequence %d, which the model never saw, from its first frame and its actions alone."):format(
    sequence
  )
  if tracer then
    local caption = "%s The same %s carried through the true velocity and through the predicted one."
    add(true, { title = "Smoke", caption = caption:format(opening, tracer.from_data and "smoke is" or "stripes are") })
  end
  for _, part in ipairs(schema.parts) do
    if part.name == "velocity" and part.on_grid then
      local caption = "The size of the true velocity, of the predicted one, and of their difference."
      add(part.name, { title = "Speed", caption = caption, file = "speed.png" }, true)
    elseif part.on_grid then
      add(part.name, { title = part.name, caption = count == 0 and opening or nil }, #part.shape > #grid)
    end
  end
end

---@param page neap.Report
---@param evaluation neap.Evaluation
local function add_errors(page, evaluation)
  local parts, series, spectra = evaluation.model.schema.parts, {}, {}
  for _, guess in ipairs(evaluation.guesses) do
    local x, y = {}, {}
    for frame = evaluation.first, evaluation.frames do
      local value = evaluation:error(guess.key, frame, frame)
      x[#y + 1], y[#y + 1] = value and frame, value
    end
    local is_baseline = guess.key ~= "model" and guess.key ~= "autoencoder"
    series[#series + 1] = #y > 0 and { name = guess.label, x = x, y = y, dashed = is_baseline } or nil
  end
  if #series > 0 then
    local label = "relative L2 error of " .. parts[1].name
    page:plot { title = "Error of the held-out sequences", x_label = "frame", y_label = label, series = series }
  end
  for _, part in ipairs(parts) do
    page:table("", evaluations.table(evaluation, part.name))
  end
  for _, key in ipairs { "model", "truth" } do
    local x, y = {}, {}
    for k, energy in ipairs(evaluation.scores[key][parts[1].name]:spectrum() or {}) do
      x[#y + 1], y[#y + 1] = energy > 0 and k - 1 or nil, energy > 0 and energy or nil
    end
    spectra[#spectra + 1] = #y > 0 and { name = "the " .. key, x = x, y = y } or nil
  end
  if #spectra > 0 then
    local label = "waves along the longest side"
    page:plot { title = "Energy spectrum", x_label = label, y_label = "energy", log = true, series = spectra }
  end
end

---@param run neap.Run
---@param evaluation neap.Evaluation
function report.add(run, evaluation)
  local schema, data = evaluation.model.schema, evaluation.data
  if schema.channels > 0 then
    add_movies(run.report, evaluation)
  end
  add_errors(run.report, evaluation)
  local facts, places = schema.facts, { face = "on cell faces", cell = "at cell centres" }
  local words = "%s has %d sequences of %d frames; the first %d were trained on.%s"
  local flow = facts.curl and (" Its velocity is divergence-free %s, and so is the model's."):format(places[facts.curl])
    or schema.has_velocity and " Its velocity is not divergence-free, so neither is the model's."
  run.report:text("Data", words:format(data.path, data.sequences, data.frames, facts.training, flow or ""))
end

return report
