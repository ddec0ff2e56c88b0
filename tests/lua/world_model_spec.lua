local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

local close, raises = support.close, support.raises

local TINY = "filters=4 code=4 hidden=16 window=4 autoencoder_steps=12 integrator_steps=12 --threads 1"

-- The weights in a model file, by path.
local function weights(path)
  return (require("neap.tree").flatten((neap.load(path))))
end

local function assert_same_weights(first, second, prefix)
  local others, count = weights(second), 0
  for name, values in pairs(weights(first)) do
    if name:find("^" .. (prefix or "")) then
      assert(values:equals(others[name]), name .. " differs")
      count = count + 1
    end
  end
  assert.is_true(count > 10)
end

-- Saves a dataset of smooth random frames that holds nothing but /velocity.
local function save_flow(path, grid, make)
  neap.seed(1)
  local dimensions = #grid
  local coarse, full = { 12, unpack(grid) }, { 3, 4, unpack(grid) }
  coarse[#coarse + 1], full[#full + 1] = make and dimensions == 2 and 1 or dimensions, dimensions
  local values = neap.randn(coarse)
  neap.save(path, { velocity = (make and make(values) or values):reshape(full) })
  return neap.dataset(path)
end

describe("the world model", function()
  local space, data, model

  lazy_setup(function()
    space = Workspace.new()
    local sizes = "sequences=20 frames=24 cells=18x21 autoencoder_steps=400 integrator_steps=150 window=8 hidden=64"
    space:run("neap world_model " .. sizes .. " --out main")
    data, model = neap.dataset(space:path "main/data.h5"), neap.model(space:path "main/model.h5")
  end)

  it("beats both baselines on sequences that it never saw, on a grid with odd sides", function()
    local result = space:json "main/result.json"
    assert.is_true(
      result.error < 0.7 * math.min(result.mean_error, result.persistence_error),
      space:read "main/result.json"
    )
    for _, part in ipairs {
      "Smoke",
      "the training mean at that frame",
      "nothing changes",
      "integrator_loss",
      "divergence-free on cell faces",
    } do
      support.contains(space:read "main/report.html", part)
    end
  end)

  it("reports the errors that its predictions have", function()
    space:run "neap predict main/model.h5 main/data.h5 --out predicted.h5"
    local truth, predicted = neap.load(data.path).velocity, neap.load(space:path "predicted.h5").velocity
    assert.same(truth:shape(), predicted:shape())
    local held_out, result = truth:slice(1, 19, 20):slice(2, 2, 24), space:json "main/result.json"
    local function relative(guess)
      return (((guess - held_out) ^ 2):sum() / (held_out ^ 2):sum()):sqrt()
    end
    close(relative(predicted:slice(1, 19, 20):slice(2, 2, 24)), result.error, 1e-5)
    close(relative(truth:slice(1, 1, 18):mean(1):slice(1, 2, 24)), result.mean_error, 1e-5)
    close(relative(truth:slice(1, 19, 20):slice(2, 1, 1)), result.persistence_error, 1e-5)
  end)

  it("predicts from its context alone, and the same bits in any process", function()
    local arrays = neap.load(data.path)
    for sequence = 1, 20 do
      for frame = 4, 24 do
        arrays.velocity[sequence][frame] = 0 / 0
      end
    end
    neap.save(space:path "blind.h5", { velocity = arrays.velocity, actions = arrays.actions })
    space:run "neap predict main/model.h5 blind.h5 --out seen.h5 --context 3"
    local predicted, actions = neap.load(space:path "seen.h5").velocity[20], arrays.actions[20]
    assert.is_true(predicted:slice(1, 1, 3):equals(data:read("velocity", 20, 1, 3)))
    local state = model:initial { velocity = predicted[3], action = actions[3] }
    for frame = 4, 24 do
      state = model:step(state, actions[frame])
      assert.is_true(state.velocity:tensor():equals(predicted[frame]))
    end
    close(state.time, 21 * data.dt)
  end)

  it("predicts after loading what it did before saving", function()
    local options = { autoencoder_steps = 5, filters = 4, integrator_steps = 5, window = 3, hidden = 8 }
    local trained = neap.world_model.train(data, options)
    trained:save(space:path "again.h5")
    space:run [[neap -e 'local m = neap.model "again.h5"
      neap.save("step.h5", { m:step(m:initial(), { 0.3 }).velocity })']]
    assert.is_true(
      neap.load(space:path "step.h5")[1]:equals(trained:step(trained:initial(), { 0.3 }).velocity:tensor())
    )
  end)

  it("is a world that a gradient passes through, and whose velocity can be replaced", function()
    neap.seed(1)
    support.check_gradient(function(actions)
      local state = model:initial()
      for i = 1, 3 do
        state = model:step(state, actions:slice(1, i, i))
      end
      return state.velocity:tensor()
    end, { neap.tensor { 0.4, 0.41, 0.42 } }, { step = 2e-4, tolerance = 2e-2 })
    local frame, moved = data:read("velocity", 1, 20, 20)[1], model:step(model:initial(), { 0.4 })
    local replaced = model:step(moved:with { velocity = frame }, { 0.4 }).velocity:tensor()
    assert.is_true(replaced:equals(model:step(model:initial { velocity = frame }, { 0.4 }).velocity:tensor()))
    assert.same(
      { "face", data.dx, data.dt, 1 },
      { moved.velocity.location, moved.velocity.dx, model.dt, model.actions }
    )
    raises("the velocity must be a tensor of shape 21x18x2", model.initial, model, { velocity = frame:transpose(1, 2) })
    raises("the action must be a list or tensor of 1 number", model.step, model, moved, { 1, 2 })
  end)

  it("refuses a file with a missing, mismatched, extra or NaN weight", function()
    local function refuses(message, change)
      local arrays, attributes = neap.load(space:path "main/model.h5")
      change(arrays.autoencoder.encoder[1], attributes)
      attributes.format_version = nil
      neap.save(space:path "broken.h5", arrays, attributes)
      support.contains(raises(message, neap.model, space:path "broken.h5"), "broken.h5")
    end
    refuses("'autoencoder/encoder/1/bias' is missing", function(layer)
      layer.bias = nil
    end)
    refuses("'autoencoder/encoder/1/bias' has shape 15, where 16 is needed", function(layer)
      layer.bias = neap.zeros { 15 }
    end)
    refuses("'autoencoder/encoder/1/spare' has no place to go", function(layer)
      layer.spare = neap.zeros { 1 }
    end)
    refuses("'autoencoder/encoder/1/bias' holds NaN", function(layer)
      layer.bias[3] = 0 / 0
    end)
    refuses("the architecture: the option 'data' is missing", function(_, attributes)
      attributes.architecture = "{}"
    end)
    raises("not a model", neap.model, data.path)
    space:write("cut.h5", space:read("main/model.h5"):sub(1, 50000))
    raises("cut.h5", neap.model, space:path "cut.h5")
  end)

  it("reuses an autoencoder with its split, under either loss or the user's", function()
    space:write("mine.lua", "return function(predicted, truth) return (predicted - truth):abs():mean() end")
    local seen = {}
    for _, loss in ipairs { "rollout", "delta", "mine.lua" } do
      space:run(("neap world_model autoencoder=main/model.h5 loss=%s %s --out by_%s"):format(loss, TINY, loss))
      assert_same_weights(space:path "main/model.h5", space:path("by_" .. loss .. "/model.h5"), "autoencoder")
      local found = space:json("by_" .. loss .. "/result.json").error
      assert.is_nil(seen[found])
      seen[found] = true
    end
  end)

  it("finds a reused autoencoder's data wherever its folder goes, and takes no other", function()
    local command = "neap world_model " .. TINY .. " autoencoder="
    space:run("cp -r main moved && mkdir far && cd far && " .. command .. "../moved/model.h5 --out first")
    support.contains(space:read "far/first/report.html", "moved/data.h5 has 20 sequences")
    space:run(command .. "far/first/model.h5 --out second")
    space:same("far/first", "second", { "result.json" })
    local arrays = neap.load(data.path)
    arrays.velocity[3] = arrays.velocity[20]
    neap.save(space:path "moved/data.h5", { velocity = arrays.velocity, actions = arrays.actions })
    space:fails(command .. "moved/model.h5", 1, "moved/data.h5: not the data that the autoencoder was trained on")
    space:fails("rm moved/data.h5; " .. command .. "moved/model.h5", 1, "say where it is with data=FILE")
    space:run(command .. "moved/model.h5 data=main/data.h5")
  end)

  it("ends with the same weights after kill -9 or Ctrl-C, and with data left on the disk", function()
    local loss =
      "local calls = 0\nreturn function(a, b) calls = calls + 1; signal_at(calls); return ((a - b) ^ 2):mean() end"
    space:write("fatal.lua", Workspace.SIGNALS .. loss)
    local command = "neap world_model data=main/data.h5 loss=fatal.lua " .. TINY
    space:run(command .. " --out whole")
    space:run("NEAP_CHECKPOINT_SECONDS=0 SIGNAL=9 AT=7 " .. command .. " --out killed", 137)
    space:run("SIGNAL=2 AT=3 " .. command .. " --out killed --resume", 130)
    support.contains(
      select(2, space:run("NEAP_CACHE_MB=0 " .. command .. " --out killed --resume")),
      "after step 9 of 12"
    )
    assert_same_weights(space:path "whole/model.h5", space:path "killed/model.h5")
    space:same("whole", "killed", { "metrics.csv", "result.json" })
  end)

  it("records the steps that a budget chose, which repeat the run", function()
    local command = "neap world_model data=main/data.h5 filters=4 hidden=16 window=4 --threads 1 "
    space:run(command .. "minutes=0.01 --out timed")
    local chosen = space:json "timed/params.json"
    space:run(
      command
        .. ("autoencoder_steps=%d integrator_steps=%d --out counted"):format(
          chosen.autoencoder_steps,
          chosen.integrator_steps
        )
    )
    assert_same_weights(space:path "timed/model.h5", space:path "counted/model.h5")
  end)

  it("gives the same relative error whatever the data's units", function()
    local arrays = neap.load(data.path)
    for name, factor in pairs { plain = 1, scaled = 128 } do
      neap.save(space:path(name .. ".h5"), { velocity = arrays.velocity * factor, actions = arrays.actions * factor })
      space:run(("neap world_model data=%s.h5 %s --out %s"):format(name, TINY, name))
    end
    close(space:json("scaled/result.json").error, space:json("plain/result.json").error, 1e-6)
  end)

  it("measures where a flow is divergence-free, whatever its border holds", function()
    local function walled(psi)
      local velocity = neap.nn.curl()(psi)
      return neap.concatenate({ velocity:slice(2, 1, 2) * 0, velocity:slice(2, 3, velocity:size(2)) }, 2)
    end
    local function curl_of(flow)
      return neap.world_model.train(flow, { model = "linear", modes = 1 }).schema.facts.curl
    end
    local path = space:path "flow.h5"
    assert.equal("face", curl_of(save_flow(path, { 13, 12 }, walled)))
    assert.equal("cell", curl_of(save_flow(path, { 13, 12 }, neap.nn.curl { location = "cell" })))
    assert.equal("face", curl_of(save_flow(path, { 5, 6, 7 }, neap.nn.curl())))
    assert.is_nil(curl_of(save_flow(path, { 13, 12 })))
  end)

  it("learns from a file with velocity alone, in 2D and 3D", function()
    for i, case in ipairs { { { 13, 10 } }, { { 1, 9 } }, { { 5, 6, 7 }, neap.nn.curl() } } do
      local flow = save_flow(space:path "bare.h5", case[1], case[2])
      space:run(("neap world_model data=bare.h5 %s --out bare%d"):format(TINY, i))
      local world = neap.model(space:path(("bare%d/model.h5"):format(i)))
      assert.same(flow:shape "velocity", world:step(world:initial()).velocity:tensor():shape())
    end
  end)

  it("names what is wrong with its data, its loss or its parameters", function()
    local velocity = neap.load(data.path).velocity
    local function fails(arguments, status, message)
      space:fails("neap world_model " .. TINY .. " " .. arguments, status, message)
    end
    neap.save(space:path "one.h5", { velocity = velocity:slice(1, 1, 1) })
    fails("data=one.h5", 1, "one.h5: a model needs two sequences or more")
    neap.save(space:path "still.h5", { velocity = velocity * 0 })
    fails("data=still.h5", 1, "the velocity is zero throughout")
    fails("data=still.h5 autoencoder=main/model.h5", 1, "an action has 0 numbers, but the model takes 1")
    velocity[20][7][3][3][1] = 0 / 0
    neap.save(space:path "nan.h5", { velocity = velocity })
    fails("data=nan.h5", 1, "NaN")
    space:write("nan.lua", "return function(a, b) return (a - b):mean() * (0 / 0) end")
    fails("data=main/data.h5 loss=nan.lua", 1, "the loss is NaN at step 1")
    fails("autoencoder=main/model.h5 cells=21x18", 1, "has cells=18x21, not 21x18")
    fails("data=main/data.h5 cells=18x21 frames=9", 1, "has frames=24, not 9")
    fails("loss=rolout", 2, "did you mean 'rollout'?")
    fails("windw=3", 2, "did you mean 'window'?")
    space:fails("neap predict main/model.h5 flow.h5 --out no.h5", 1, "but the model takes 21x18x2")
  end)
end)
