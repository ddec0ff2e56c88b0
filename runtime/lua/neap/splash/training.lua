-- Fitting a splash model to examples, and scoring it.
--
-- The classifier minimises the cross-entropy of its softmax, on batches with as many splashes as others. The mean first
-- minimises its squared error; then, with the mean fixed, the deviation σ minimises the Gaussian ½ (error / σ)² + ln σ.
-- Each batch is turned and mirrored at random, since the physics has no favourite axis.

local errors = require "neap.errors"
local models = require "neap.splash.model"
local optim = require "neap.optim"
local particles = require "neap.particles"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local training = {}

local BATCH, RATE, DECAY = 256, 1e-2, 0.02

---A random symmetry of the grid, as functions of features and of vectors.
local function symmetry(dim)
  local axes, signs, columns, factors = {}, {}, {}, {}
  for axis = 1, dim do
    table.insert(axes, math.random(axis), axis)
    signs[axis] = 2 * math.random(2) - 3
  end
  for point = 0, 3 ^ dim - 1 do
    local source = 0
    for axis = 1, dim do
      source = source + 3 ^ (axes[axis] - 1) * (1 + signs[axis] * (math.floor(point / 3 ^ (axis - 1)) % 3 - 1))
    end
    for channel = 1, dim + 1 do
      columns[#columns + 1], factors[#factors + 1] =
        source * (dim + 1) + (axes[channel] or channel), signs[channel] or 1
    end
  end
  return function(features)
    return features:take(2, columns) * tensor.tensor(factors)
  end, function(vectors)
    return vectors:take(2, axes) * tensor.tensor(signs)
  end
end

local function new_network(inputs, width, outputs)
  return {
    hidden = random.randn { inputs, width } / math.sqrt(inputs),
    hidden_bias = random.randn { width } * 0.5,
    output = random.randn { width, outputs } * 0.1,
    output_bias = tensor.zeros { outputs },
  }
end

---Rows of one class, each repeated in proportion to its weight, or at least once.
local function rows_of(examples, class)
  local rows, repeated = particles.rows(examples.label:equal(class)), {}
  errors.check(
    #rows > 0,
    "splash_model: the training runs have no %s",
    class == 1 and "splash: no particle leaves the liquid as a droplet" or "particle that stays in the liquid"
  )
  local weights = examples.weight:take(1, rows)
  for i, times in ipairs((weights * (4 / weights:mean():item()) + 0.5):maximum(1):totable()) do
    for _ = 1, times do
      repeated[#repeated + 1] = rows[i]
    end
  end
  return tensor.tensor(repeated, "int64")
end

local function draw(rows)
  return rows:take(1, random.randint({ BATCH }, 1, #rows))
end

local function fit(run, name, network, steps, loss)
  local optimizer =
    optim.adamw(network, { lr = optim.one_cycle { lr = RATE, steps = steps }, weight_decay = DECAY, clip = 1 })
  for step in run:steps(steps, { network = network, optimizer = optimizer }, { name = name }) do
    local value = optimizer:step(loss)
    if step % math.ceil(steps / 100) == 0 then
      run:log { step = step, [name] = value }
    end
  end
end

---@param examples neap.Examples
---@param settings { dim: integer, dx: number, interval: number }
---@param p { steps: integer, hidden: integer }
---@param run neap.Run
---@return neap.SplashModel
function training.train(examples, settings, p, run)
  local dim, others, splashes = settings.dim, rows_of(examples, 0), rows_of(examples, 1)
  -- The networks learn in units of a splash's typical velocities, which are then folded into their weights.
  local points = examples.features:take(1, splashes):reshape { -1, dim + 1 }
  local unit, scale =
    (points:slice(2, 1, dim) ^ 2):mean():sqrt():item(), (examples.change:take(1, splashes) ^ 2):mean():sqrt():item()
  local units =
    tensor.concatenate({ tensor.ones { 3 ^ dim, dim } / unit, tensor.ones { 3 ^ dim, 1 } * 2 }, 2):reshape { -1 }
  local features, changes, half = examples.features * units, examples.change / scale, math.ceil(p.hidden / 2)
  local classifier, mean, deviation =
    new_network(#units, p.hidden, 2), new_network(#units, half, dim), new_network(#units, half, dim)
  local signs = tensor.concatenate { tensor.ones { BATCH }, -tensor.ones { BATCH } }
  fit(run, "classifier", classifier, p.steps, function()
    local logits =
      models.apply(classifier, symmetry(dim)(features:take(1, tensor.concatenate { draw(others), draw(splashes) })))
    return ((logits:select(2, 2) - logits:select(2, 1)) * signs):softplus():mean()
  end)
  local function miss()
    local rows, turn, turn_vectors = draw(splashes), symmetry(dim)
    local batch = turn(features:take(1, rows))
    return models.apply(mean, batch) - turn_vectors(changes:take(1, rows)), batch
  end
  fit(run, "mean", mean, p.steps, function()
    return (miss() ^ 2):mean() / 2
  end)
  fit(run, "deviation", deviation, p.steps, function()
    local missed, batch = miss()
    local logarithm = models.apply(deviation, batch)
    return ((missed * (-logarithm):exp()) ^ 2 / 2 + logarithm):mean()
  end)
  local networks = { classifier = tree.merge(classifier), mean = tree.merge(mean), deviation = tree.merge(deviation) }
  for _, network in pairs(networks) do
    network.hidden = network.hidden * units:unsqueeze(2)
  end
  networks.mean.output, networks.mean.output_bias = mean.output * scale, mean.output_bias * scale
  networks.deviation.output_bias = deviation.output_bias + math.log(scale)
  return models.new("splash_model", tree.merge(settings, { threshold = 0 }), networks)
end

local function mean_over(weights, values)
  return (weights * values):sum():item() / math.max(weights:sum():item(), 1e-30)
end

local function balanced_accuracy(examples, guesses)
  local splashes = examples.weight * examples.label
  return (mean_over(splashes, guesses) + mean_over(examples.weight - splashes, 1 - guesses)) / 2
end

local function candidates(values)
  local sorted, limits = values:take(1, random.randint({ 4000 }, 1, #values)):totable(), { -1e30 }
  table.sort(sorted)
  for i = 1, 19 do
    limits[i + 1] = sorted[200 * i]
  end
  return limits
end

---The usual rule, "faster than this and more curved than that", with the limits that suit some examples best.
local function tune_rule(examples)
  local best, rule = 0, nil
  local curvatures = candidates(examples.curvature)
  for _, speed in ipairs(candidates(examples.speed)) do
    for _, curvature in ipairs(curvatures) do
      local function guess(others)
        return others.speed:greater(speed) * others.curvature:greater(curvature)
      end
      local accuracy = balanced_accuracy(examples, guess(examples))
      best, rule = math.max(best, accuracy), accuracy > best and guess or rule
    end
  end
  return rule
end

---@param model neap.SplashModel
---@param trained neap.Examples
---@param unseen neap.Examples
---@return table<string, any>
function training.score(model, trained, unseen)
  local splashes = unseen.weight * unseen.label
  errors.check(splashes:any(), "splash_model: the test runs have no splash to score the model on")
  local mean, deviation = model:change(unseen.features)
  local missed = (unseen.change - mean) ^ 2
  return {
    balanced_accuracy = balanced_accuracy(unseen, model:odds(unseen.features):greater(0)),
    rule_accuracy = balanced_accuracy(unseen, tune_rule(trained)(unseen)),
    calibration = math.sqrt(mean_over(splashes, (missed / deviation ^ 2):mean(2))),
    explained = 1 - mean_over(splashes, missed:mean(2)) / mean_over(splashes, (unseen.change ^ 2):mean(2)),
    splash_examples = trained.label:sum():item(),
  }
end

return training
