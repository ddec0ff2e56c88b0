-- `neap evaluate`. tests/outside checks its measures against NumPy's.
local Workspace = require "workspace"
local axes = require "neap.world_model.axes"
local neap = require "neap"
local support = require "support"

local close, stages = support.close, neap.world_model

describe("neap evaluate", function()
  local space

  lazy_setup(function()
    space = Workspace.new()
    space:run "neap world_model model=linear fields=all sequences=10 frames=12 cells=32x48 --out main"
  end)

  it("measures a turning wave as the closed forms say", function()
    local x, frames = (axes.range(16):expand { 8, 16 } + 0.5) * (math.pi / 16), {}
    for frame = 0, 19 do
      local turn = frame % 10 * 0.2
      frames[frame + 1] = neap.stack({ (x * 4):cos() * math.cos(turn), (x * 4):cos() * math.sin(turn) }, 3)
    end
    neap.save(space:path "wave.h5", { velocity = neap.stack(frames):reshape { 2, 10, 8, 16, 2 } })
    local data = neap.dataset(space:path "wave.h5")
    local found = stages.evaluate(stages.train(data, { model = "linear" }), data)
    local at = { first = 3, last = 3 }
    close(found:measure("error", "persistence", at), 2 * math.sin(0.3), 1e-6)
    close(found:measure("correlation", "persistence", at), math.cos(0.6), 1e-6)
    close(found:measure("vrmse", "persistence", at), (1 / math.cos(0.6) - 1 + 1) / 2, 1e-5)
    close(found:measure("energy", "persistence"), 1, 1e-6)
    local figures = found:figures "persistence"
    assert.equal(3, figures.correlated_frames)
    close(figures.divergence, 1, 1e-6)
    close(neap.tensor(found.scores.truth.velocity:spectrum()), neap.tensor { 0, 0, 0.25, 0, 0, 0, 0, 0, 0 }, 1e-6)
    assert.same({ 0, 0, 9 }, { found:error "mean", found:error "nearest", found:figures("model").correlated_frames })
  end)

  it("does not end the correlation time at a frame that is nearly still", function()
    local pattern = neap.randn { 8, 8, 2 }
    local function sequence(faint)
      return neap.stack { pattern * 0, pattern * faint, pattern, pattern, pattern * (faint * 1000), pattern }
    end
    neap.save(space:path "rest.h5", { velocity = neap.stack { sequence(1e-3), sequence(-1e-3) } })
    local data = neap.dataset(space:path "rest.h5")
    assert.equal(2, stages.evaluate(stages.train(data, { model = "linear" }), data):figures("mean").correlated_frames)
  end)

  it("scores the held-out sequences as the run did, beside a solver that is exact at the data's own cells", function()
    local said = space:run "neap evaluate main/model.h5 main/data.h5 --out all.json"
    for _, part in ipairs {
      "1 unseen sequence, frames 1 to 11",
      "the nearest training sequence",
      "the solver at",
      "ms a step",
    } do
      support.contains(said, part)
    end
    local fields, result = space:json("all.json").fields, space:json "main/result.json"
    assert.same(
      { result.error, result.density_mass_error },
      { fields.velocity.model.error, fields.density.model.mass_error }
    )
    assert.equal(1, fields.density.persistence.mass_error)
    local model, data, rival =
      neap.model(space:path "main/model.h5"), neap.dataset(space:path "main/data.h5"), require "neap.world_model.rival"
    local truth = data:read("velocity", 10, 2, 12)
    assert.is_true(rival.guess(model, data, nil, 100).start(10)(2, 12).velocity:equals(truth))
    assert.equal("the solver at 4x6", rival.guess(model, data, nil, 0).label)
  end)

  it("interpolates a coarser solver's faces to the data's", function()
    space:run "neap world_model model=linear scene=taylor_vortices sequences=2 frames=3 cells=64x64 --out smooth"
    local model, data = neap.model(space:path "smooth/model.h5"), neap.dataset(space:path "smooth/data.h5")
    local rival, timings = require "neap.world_model.rival", { 2, 0 }
    local real = rival.seconds_per_step
    function rival.seconds_per_step()
      return table.remove(timings, 1)
    end
    local guess = rival.guess(model, data, nil, 1)
    rival.seconds_per_step = real
    local truth = data:read("velocity", 2, 2, 3)
    assert.equal("the solver at 32x32", guess.label)
    assert.is_true(((guess.start(2)(2, 3).velocity - truth) ^ 2):sum():item() < 0.2 ^ 2 * (truth ^ 2):sum():item())
  end)

  it("scores only predicted frames, and of another dataset only what the model has not seen", function()
    local arrays, attributes = neap.load(space:path "main/data.h5")
    local mixed = { params = { seed = arrays.params.seed:take(1, { 10, 3, 10 }) } }
    for _, name in ipairs { "velocity", "density", "actions" } do
      mixed[name] = arrays[name]:take(1, { 10, 3, 10 })
    end
    local script = 'io.open("ran", "w"):close()\n' .. attributes.script
    neap.save(space:path "mixed.h5", mixed, { scene = "moving_source", script = script, params = attributes.params })
    local said = space:run "neap evaluate main/model.h5 mixed.h5 --context 5 --out mixed.json"
    local found = space:json "mixed.json"
    assert.same(
      { { 1, 3 }, 5, 7 },
      { found.sequences, found.fields.velocity.model.by_frame[1].frame, #found.fields.velocity.mean.by_frame }
    )
    assert.is_nil(said:find "the solver")
    assert.is_nil(io.open(space:path "ran"))
    support.contains(space:run "neap evaluate main/model.h5 mixed.h5 --scene moving_source", "the solver")
    space:run "mkdir alone && cp main/model.h5 alone"
    support.contains(
      select(2, space:run "neap evaluate alone/model.h5 mixed.h5"),
      "has gone, so there is no training mean"
    )
  end)

  it("names what is wrong", function()
    space:fails("neap evaluate main/model.h5 main/data.h5 --context 12", 1, "leaves none to predict")
    space:fails("neap evaluate main/model.h5 main/data.h5 --out a.h5", 2, "ends in .json")
    space:fails("neap evaluate main/data.h5 main/data.h5", 1, "not a model")
    space:fails("neap evaluate main/model.h5 main/data.h5 --scene world_model", 1, "is no scene")
    space:run "neap convert main/data.h5 seen.h5 --sequences 1..9"
    space:fails("neap evaluate main/model.h5 seen.h5", 1, "trained on all of its sequences")
  end)
end)
