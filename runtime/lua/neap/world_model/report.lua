-- The sections that a world model adds to its run's report.

local evaluations = require "neap.world_model.evaluation"
local models = require "neap.world_model.model"
local smoke = require "neap.world_model.smoke"
local tensor = require "neap.native.tensor"

local report = {}

local MOVIE_FRAMES = 200

---A 3D field is averaged along z at once, so that a movie of it fits in memory.
local function flat(values)
  return values:rank() == 3 and values:mean(1) or values
end

local function speed(velocity)
  return flat((velocity ^ 2):sum(-1):sqrt())
end

---Pictures of one sequence, as lists of frames by name.
---@param model neap.Model
---@param data neap.Dataset
---@param sequence integer
---@param tracer neap.Tracer
---@param stride integer
---@return table<string, neap.Tensor[]>
local function film(model, data, sequence, tracer, stride)
  local reels, predict = {}, models.rollout(model, data, sequence, 1)
  local true_smoke, model_smoke = tracer:initial(), tracer:initial()
  local truth, prediction
  for frame = 1, data.frames do
    if frame > 1 then
      local step = tracer:stepper(frame)
      true_smoke, model_smoke = step(true_smoke, truth), step(model_smoke, prediction)
    end
    truth = data:read("velocity", sequence, frame, frame):select(1, 1)
    prediction = frame > 1 and predict() or truth
    if (frame - 1) % stride == 0 then
      local pictures = {
        true_smoke = flat(true_smoke),
        model_smoke = flat(model_smoke),
        smoke_error = flat(model_smoke - true_smoke),
        true_speed = speed(truth),
        model_speed = speed(prediction),
        speed_error = speed(prediction - truth),
      }
      for name, picture in pairs(pictures) do
        reels[name] = reels[name] or {}
        table.insert(reels[name], picture)
      end
    end
  end
  return reels
end

local function add_movies(page, model, data)
  local sequence, stride = model.autoencoder.facts.training + 1, math.ceil(data.frames / MOVIE_FRAMES)
  local tracer = smoke.tracer(data, sequence, model.autoencoder)
  local reels = film(model, data, sequence, tracer, stride)
  local function panel(title, name, scale)
    return { title = title, frames = tensor.stack(reels[name]), scale = scale }
  end
  local caption = "Sequence %d, which the model never saw, from its first frame and its actions alone. The same %s "
    .. "carried through the true velocity and through the predicted one."
  page:movie {
    title = "Smoke",
    caption = caption:format(sequence, tracer.from_data and "smoke is" or "stripes are"),
    file = "movie.png",
    stride = stride,
    panels = {
      panel("truth", "true_smoke", "smoke"),
      panel("prediction", "model_smoke", "smoke"),
      panel("error", "smoke_error"),
    },
  }
  page:movie {
    title = "Speed",
    caption = "The size of the true velocity, of the predicted one, and of their difference.",
    file = "speed.png",
    stride = stride,
    panels = {
      panel("truth", "true_speed", "speed"),
      panel("prediction", "model_speed", "speed"),
      panel("error", "speed_error", "speed"),
    },
  }
end

---@param page neap.Report
---@param evaluation neap.Evaluation
local function add_errors(page, evaluation)
  local series, rows, early = {}, {}, math.min(evaluations.EARLY, evaluation.frames)
  for i, guess in ipairs(evaluations.GUESSES) do
    local x, y = {}, {}
    for frame = 1, evaluation.frames do
      local value = evaluation:error(guess.key, frame, frame)
      x[#y + 1], y[#y + 1] = value and frame, value
    end
    series[#series + 1] = #y > 0 and { name = guess.label, x = x, y = y, dashed = i > 2 } or nil
    rows[i] =
      { guess.label, evaluation:error(guess.key, 1, early) or "at rest", evaluation:error(guess.key) or "at rest" }
  end
  if #series > 0 then
    page:plot {
      title = "Error of the held-out sequences",
      x_label = "frame",
      y_label = "relative L2 error of velocity",
      series = series,
    }
  end
  page:table("", { "pooled error", ("frames 1–%d"):format(early), ("frames 1–%d"):format(evaluation.frames) }, rows)
end

---@param run neap.Run
---@param model neap.Model
---@param data neap.Dataset
---@param evaluation neap.Evaluation
function report.add(run, model, data, evaluation)
  add_movies(run.report, model, data)
  add_errors(run.report, evaluation)
  local facts = model.autoencoder.facts
  local places = { face = "on cell faces", cell = "at cell centres" }
  local decoder = facts.curl and ("is divergence-free %s, so the decoder ends in a curl"):format(places[facts.curl])
    or "is not divergence-free, so the decoder gives it directly"
  local words = "%s has %d sequences of %d frames; the first %d were trained on. Its velocity %s."
  run.report:text("Data", words:format(data.path, data.sequences, data.frames, facts.training, decoder))
end

return report
