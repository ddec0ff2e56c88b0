-- What every kind of world model must do, and what each does of its own.
local Workspace = require "workspace"
local axes = require "neap.world_model.axes"
local incompressible = require "neap.world_model.incompressible"
local kinds = require "neap.world_model.kinds"
local neap = require "neap"
local support = require "support"
local tree = require "neap.tree"

local close, raises, stages = support.close, support.raises, neap.world_model

local SMALL = { filters = 4, code = 4, hidden = 8, channels = 8, modes = 4, window = 3, batch = 2 }
SMALL.steps, SMALL.autoencoder_steps, SMALL.integrator_steps, SMALL.integrator_batch = 6, 6, 6, 4

local AIDS = { noise = 0.01, pushforward = 2, curriculum = 0.5, patience = 3 }

-- Options for a kind, from any that it takes.
local function options(kind, ...)
  local taken, chosen = kinds.get("the test", kind).OPTIONS, { model = kind }
  for name, value in pairs(tree.merge(SMALL, ...)) do
    if taken[name] or not (SMALL[name] or AIDS[name]) then
      chosen[name] = value
    end
  end
  return chosen
end

local space, smoke

local function dataset(name, arrays)
  neap.save(space:path(name), arrays)
  return neap.dataset(space:path(name))
end

local function prepare()
  space = Workspace.new()
  neap.seed(1)
  local params = { cells = { 12, 15 }, frames = 30 }
  smoke = stages.make_dataset("moving_source", space:path "smoke.h5", { sequences = 20, params = params })
end

-- A compressible flow as PDEBench stores it.
local function pdebench(name, cells)
  local shape, arrays = { 3, 5, unpack(cells) }, { ["t-coordinate"] = axes.range(5) }
  for i, size in ipairs(cells) do
    local axis = ("xyz"):sub(i, i)
    arrays["V" .. axis], arrays[axis .. "-coordinate"] = neap.randn(shape), axes.range(size)
  end
  arrays.density, arrays.pressure = neap.rand(shape), neap.rand(shape) + 1e5
  return dataset(name, arrays)
end

for _, kind in ipairs { "latent", "recurrent", "generator", "grid", "linear" } do
  describe("model=" .. kind, function()
    lazy_setup(prepare)

    it("trains, saves and predicts several fields in 2D and 3D, in The Well's and PDEBench's layouts", function()
      local cube = neap.nn.curl()(neap.randn { 15, 5, 6, 7, 3 }):reshape { 3, 5, 5, 6, 7, 3 }
      dataset("cube.h5", { velocity = cube, density = neap.rand { 3, 5, 5, 6, 7 } })
      space:run "neap convert cube.h5 well3 --location cell"
      space:run "neap convert smoke.h5 well2 --sequences 1..3 --frames 1..5"
      local all = { pdebench("pde2.hdf5", { 9, 6 }), pdebench("pde3.hdf5", { 4, 6, 5 }) }
      for i, name in ipairs { "cube.h5", "well2", "well3" } do
        all[2 + i] = neap.dataset(space:path(name))
      end
      for _, data in ipairs(all) do
        local trained = stages.train(data, options(kind, { fields = "all" }))
        trained:save(space:path "model.h5")
        require("neap.predict").predict(space:path "model.h5", data.path, space:path "out.h5", { context = 1 })
        local predicted, advance =
          neap.load(space:path "out.h5"), require("neap.world_model.model").rollout(trained, data, 3, 1)
        advance()
        local state = advance()
        for _, name in ipairs { "velocity", "density", data:has "pressure" and "pressure" or nil } do
          assert(state[name]:tensor():equals(predicted[name][3][3]), data.path .. ": " .. name)
        end
      end
    end)

    it("resumes after kill -9 to the same weights, with every aid", function()
      local given = options(kind, AIDS, { mirror = "x", mirror_actions = { 0.4 }, patience = 9 })
      space:write("options.json", require("neap.json").encode(given))
      space:write("train.lua", Workspace.SIGNALS .. [[
        local neap = require "neap"
        return neap.experiment { run = function(_, run)
          local data, reads = neap.dataset "smoke.h5", 0
          local log, options = run.log, require("neap.json").decode(io.open("options.json"):read "*a")
          function run.log(...) reads = reads + 1; signal_at(reads); return log(...) end
          neap.world_model.train(data, options, run):save(run:path "model.h5")
          signal_at(4)
        end }]])
      space:run "neap train.lua --out whole --threads 1"
      space:run("NEAP_CHECKPOINT_SECONDS=0 SIGNAL=9 AT=4 neap train.lua --out killed --threads 1", 137)
      local said = select(2, space:run "neap train.lua --out killed --threads 1 --resume")
      support.contains(said, kind == "linear" and "" or "resuming after step 3 of 6")
      support.same_tensors(neap.load(space:path "whole/model.h5"), neap.load(space:path "killed/model.h5"))
      space:same("whole", "killed", { "metrics.csv" })
    end)

    it("gives the same relative error for data times 128, and learns nothing from the held-out sequences", function()
      local arrays, given = neap.load(smoke.path), options(kind, AIDS, { fields = "velocity+density" })
      local function trained(name, factor)
        local scaled = { velocity = arrays.velocity * factor, density = arrays.density * factor }
        local data = dataset(name, tree.merge(scaled, { actions = arrays.actions * factor }))
        local model = stages.train(data, given)
        model:save(space:path("model_" .. name))
        return stages.evaluate(model, data):summary(), (neap.load(space:path("model_" .. name)))
      end
      local plain, weights = trained("plain.h5", 1)
      local scaled = trained("scaled.h5", 128)
      close(scaled.error, plain.error, 1e-5 * plain.error)
      close(scaled.density_error, plain.density_error, 1e-5 * plain.density_error)
      for _, name in ipairs { "velocity", "density", "actions" } do
        arrays[name][19], arrays[name][20] = 7, neap.randn(arrays[name][20]:shape())
      end
      support.same_tensors(weights, select(2, trained("other.h5", 1)))
    end)

    it("gives the same gradient when a long rollout's steps are recomputed", function()
      local checkpoints, model = require "neap.checkpoints", stages.train(smoke, options(kind, { fields = "all" }))
      local budget = checkpoints.budget
      finally(function()
        checkpoints.budget = budget
      end)
      local step, taken = model.core.step, 0
      function model.core.step(...)
        taken = taken + 1
        return step(...)
      end
      local function gradient()
        return select(
          2,
          neap.grad(function(action)
            local state, total = model:initial(), 0
            for i = 1, 12 do
              state = model:step(i % 4 == 0 and state:with { density = state.density:tensor() / 2 } or state, action)
              total = i % 3 == 0 and (state.velocity:tensor() ^ 2):mean() + total or total
            end
            return total
          end, neap.tensor { 0.4 })
        )
      end
      local kept = gradient()
      checkpoints.budget, taken = 0, 0
      close(gradient() / kept, neap.ones { 1 }, 1e-4)
      assert.is_true(taken > 12)
    end)

    it("predicts a body's state, with or without fields, and passes a gradient from it to the actions", function()
      local arrays = neap.load(smoke.path)
      local ball =
        { position = neap.concatenate({ arrays.actions, arrays.actions ^ 2 }, 3), angle = arrays.actions:select(3, 1) }
      local data =
        dataset("ball.h5", { velocity = arrays.velocity, actions = arrays.actions, bodies = { ball = ball } })
      for _, fields in ipairs { "velocity+bodies", kind ~= "grid" and "bodies/ball" or nil } do
        local model = stages.train(data, options(kind, { fields = fields }))
        local start = model:initial { bodies = { ball = { position = { 0.4, 0.16 } } }, action = { 0.4 } }
        close(start.bodies.ball.position, neap.tensor { 0.4, 0.16 }, 0)
        local function position(actions)
          return model:step(model:step(start, actions:slice(1, 1, 1)), actions:slice(1, 2, 2)).bodies.ball.position
        end
        support.check_gradient(position, { neap.tensor { 0.401, 0.402 } }, { step = 5e-4, tolerance = 5e-2 })
        assert.is_number(stages.evaluate(model, data):summary().bodies_ball_position_error)
      end
    end)
  end)
end

describe("the kinds of model", function()
  lazy_setup(prepare)

  it("beat the training mean on sequences that they never saw", function()
    local common = { filters = 16, code = 8, batch = 4, hidden = 32, channels = 16, window = 8, integrator_batch = 16 }
    common.steps, common.autoencoder_steps, common.integrator_steps = 400, 400, 150
    -- The generator does not know where the source has been.
    for kind, share in pairs { recurrent = 0.7, generator = 1, grid = 0.7 } do
      local found = stages.evaluate(stages.train(smoke, options(kind, common)), smoke):summary()
      assert(found.error < share * found.mean_error, ("%s: %g against %g"):format(kind, found.error, found.mean_error))
      assert(found.divergence < 1e-5, kind)
    end
  end)

  it("include a linear one that is exact for a forced wave that a parameter also drives", function()
    local x, frames, actions, rates =
      axes.range(8):expand { 6, 8 } * (math.pi / 4), {}, neap.randn { 6, 20, 1 }, neap.rand { 6 }
    for sequence = 1, 6 do
      local a, b = math.random(), math.random()
      for frame = 1, 20 do
        if frame > 1 then
          a, b = 0.9 * a - 0.3 * b + actions[sequence][frame][1], 0.3 * a + 0.9 * b + rates[sequence]
        end
        frames[#frames + 1] = neap.stack({ x:sin() * a + 2, x:cos() * b }, 3)
      end
    end
    local wave = neap.stack(frames):reshape { 6, 20, 6, 8, 2 }
    local data = dataset("wave.h5", { velocity = wave, actions = actions, params = { rate = rates + 1 } })
    local model = stages.train(data, { model = "linear", modes = 5 })
    assert.is_true(stages.evaluate(model, data):error "model" < 1e-5)
    local function after(rate)
      return model:with({ rate = rate }):step(model:initial { velocity = wave[6][1] }, actions[6][2]).velocity:tensor()
    end
    close(after(rates[6] + 1), wave[6][2], 1e-4)
    support.check_gradient(after, { neap.tensor(1.5) })
    raises("unknown option 'rates' (did you mean 'rate'?)", model.with, model, { rates = 1 })
    raises(
      "the parameter 'rate' has 0 numbers",
      stages.evaluate,
      model,
      dataset("bare.h5", { velocity = wave, actions = actions })
    )
    assert.is_true(
      stages.evaluate(stages.train(data, { model = "linear", inputs = "actions" }), data):error "model" > 1e-2
    )
  end)

  it("include a latent one whose fused windows have the codes and gradients of its steps", function()
    local core = stages.train(smoke, options("latent", { integrator_steps = 40 })).core
    local z, p = neap.randn { 9, #core.scales.mean } * core.scales.code, neap.randn { 6, 9, #core.scales.p_change }
    local function stepped()
      local latent, codes = { z = z, p = p[1] }, { z }
      for i = 2, #p do
        latent = core:step(latent, p[i])
        codes[i] = latent.z
      end
      return neap.stack(codes)
    end
    local function fused()
      return core:unroll(z, nil, p)
    end
    assert.truthy(core.transition.fuse(core.network, 1, 1))
    close(fused(), stepped(), 1e-5 * support.largest(stepped()))
    local weights, parameters, found = neap.randn(stepped():shape()), core.network:parameters(), {}
    for i, way in ipairs { fused, stepped } do
      found[i] = select(
        2,
        neap.grad(function()
          return (way() * weights):sum()
        end, parameters)
      )
    end
    for i, expected in ipairs(found[2]) do
      close(found[1][i], expected, 1e-4 * support.largest(expected))
    end
    core.network[1][4]:train()
    assert.is_false(fused():equals(fused()))
  end)

  it("include a grid one that fades where it cannot foresee, unless it is told to keep the energy", function()
    neap.seed(1)
    local noise, energies = dataset("fading.h5", { velocity = neap.randn { 200, 8, 4, 4, 2 } }), { 0, 0 }
    -- Training on noise is chaotic, so rounding alone moves one model's energy by a tenth.
    for seed = 1, 3 do
      for i, weight in ipairs { 0, 4 } do
        local given = options("grid", { steps = 150, batch = 8, lr = 0.03, keep_energy = weight, seed = seed })
        local evaluation = stages.evaluate(stages.train(noise, given), noise)
        energies[i] = energies[i] + evaluation:measure("energy", "model", { first = 3 }) / 3
      end
    end
    assert(energies[1] < 0.3 and math.abs(energies[2] - 1) < 0.3, table.concat(energies, " and "))
  end)

  it("include a generator that learns a wave's speed by a curriculum", function()
    neap.seed(1)
    local speed, errors = neap.rand { 30 } * 0.5 + 0.3, {}
    local phase = speed:reshape { -1, 1, 1 } * axes.range(80):reshape { 1, -1, 1 } + neap.tensor { 0, math.pi / 2 }
    local still = neap.ones { 30, 80, 2, 2, 2 }
    local wave =
      dataset("speeds.h5", { velocity = still, bodies = { place = phase:sin() }, params = { speed = speed } })
    for i, curriculum in ipairs { 0, 0.7 } do
      local given = { model = "generator", steps = 600, batch = 32, hidden = 32, lr = 0.01, curriculum = curriculum }
      errors[i] = stages.evaluate(stages.train(wave, tree.merge(given, { fields = "bodies" })), wave):error "model"
    end
    assert(errors[2] < errors[1] / 2, table.concat(errors, " and "))
  end)

  it("stay bounded for 1,000 steps of wild actions, if they are recurrent or on a grid", function()
    for _, kind in ipairs { "recurrent", "grid" } do
      local model = stages.train(smoke, options(kind, { lr = 0.05 }))
      local state, peak = model:initial(), smoke:read("velocity", 1):abs():max():item()
      for step = 1, 1000 do
        state = model:step(state, { 0.4 + 0.3 * math.sin(step) })
      end
      assert.is_true(support.largest(state.velocity:tensor()) < 100 * peak)
    end
  end)

  it("train in bfloat16 where the processor has it", function()
    local noise, weights = dataset("rounded.h5", { velocity = neap.randn { 4, 4, 8, 8, 2 } }), {}
    for i, precision in ipairs { "float32", "bfloat16" } do
      local model = stages.train(noise, options("latent", { filters = 8, precision = precision }))
      weights[i] = model.core.autoencoder.encoder:parameters()[1]
    end
    assert.equal(support.has_bfloat16(), not weights[1]:equals(weights[2]))
  end)

  it("have the gradients of their files after training in bfloat16", function()
    local trained = stages.train(smoke, options("grid", { filters = 32, steps = 2, precision = "bfloat16" }))
    trained:save(space:path "rounded_model.h5")
    local function gradient(model)
      local _, by_action = neap.grad(function(action)
        return (model:step(model:initial(), action).velocity:tensor() ^ 2):sum()
      end, neap.tensor { 0.4 })
      return by_action
    end
    local stored = gradient(neap.model(space:path "rounded_model.h5"))
    assert.is_true(stored:any() and gradient(trained):equals(stored))
  end)

  it("stop early, with the weights of the best check", function()
    local noise = dataset("noise.h5", { velocity = neap.randn { 4, 4, 6, 6, 2 } })
    local command = "neap world_model data=noise.h5 model=generator filters=4 steps=400 lr=0.02 patience=2 --out early"
    local stopped, best = select(2, space:run(command)):match "stopping after step (%d+), and going back to step (%d+)"
    assert.equal(40, stopped - best)
    local model = neap.model(space:path "early/model.h5")
    local corpus = require("neap.world_model.corpus").new(model.schema, noise, {})
    local plan, total =
      kinds.get("the test", "generator").plan(model.core, corpus, { batch = 8, curriculum = 0, steps = 1 }), 0
    assert.same({ { 1, 2 }, { 3 } }, { corpus.training, corpus.validation })
    require("neap.seeding").restart(0, "validation")
    for _ = 1, 8 do
      total = total + plan.loss(1, corpus.validation):item() / 8
    end
    close(total, tonumber(space:read("early/metrics.csv"):match("\n" .. best .. ",[^,]*,([^,\n]*)")), 1e-6)
  end)

  it("mirror a sequence into what the solver makes of the mirrored actions", function()
    local function scene(sign)
      return neap.scene(tree.merge({ params = { cells = { 12, 16 }, frames = 8 } }, {
        world = require("neap.script").load("moving_source").make_world,
        action = function(_, t)
          return { 0.375 + sign * (0.11 + t) }
        end,
      }))
    end
    local corpora, found = require "neap.world_model.corpus", {}
    for i, sign in ipairs { 1, -1 } do
      found[i] = stages.make_dataset(scene(sign), space:path(i .. ".h5"), { sequences = 2 })
    end
    local schema = stages.train(found[1], { model = "linear", fields = "all" }).schema
    local mirrored = corpora.new(schema, found[1], { mirror = "x", mirror_actions = { 0.375 } })
    local other = corpora.new(schema, found[2], {})
    close(mirrored:read({ -1 }, { 8 }).grid, other:read({ 1 }, { 8 }).grid, 1e-3)
    close(mirrored:conditions({ -1 }, { 8 }), other:conditions({ 1 }, { 8 }), 1e-4)
  end)

  it("project onto the divergence-free flows that have the data's walls and outflow", function()
    local velocity = smoke:read("velocity", 1, 10, 30)
    local layers, projection = incompressible.layers(velocity, "face"), incompressible.projection { 15, 12 }
    assert.same({ 1, 0, 1, 1 }, { layers[1][1], layers[1][15], layers[2][1], layers[2][12] })
    incompressible.fit(projection, velocity, "face", layers, {})
    local pressure = neap.concatenate({ neap.randn { 21, 14, 12 }, neap.zeros { 21, 1, 12 } }, 2)
    local function slope(axis, size)
      return axes.along(pressure, axis, axes.diagonal(size, 0) - axes.diagonal(size, 1))
    end
    close(incompressible.project(projection, velocity + neap.stack({ slope(2, 12), slope(1, 15) }, 4)), velocity, 1e-4)
  end)

  it("join periodic sides: a shifted flow has the shifted future, with no divergence across them", function()
    local function rolled(x, axis, by)
      local size = x:size(axis)
      return neap.concatenate({ x:slice(axis, by + 1, size), x:slice(axis, 1, by) }, axis)
    end
    local stream = neap.randn { 3, 5, 8, 12 }
    local velocity = neap.stack({ rolled(stream, 3, 1) - stream, stream - rolled(stream, 4, 1) }, 5)
    local model = stages.train(dataset("torus.h5", { velocity = velocity }), options("grid", { periodic = "x+y" }))
    local maps = model.core.networks.from_maps.weight
    maps:copy(neap.zeros(maps:shape())) -- all that knows a cell's place
    local function future(frame)
      return model:step(model:step(model:initial { velocity = frame })).velocity:tensor()
    end
    local found = future(velocity[3][1])
    close(future(rolled(rolled(velocity[3][1], 1, 2), 2, 4)), rolled(rolled(found, 1, 2), 2, 4), 1e-3)
    local u, v = found:select(3, 1), found:select(3, 2)
    close(rolled(u, 2, 1) - u, v - rolled(v, 1, 1), 1e-3)
    model:save(space:path "torus_model.h5")
    model = neap.model(space:path "torus_model.h5")
    assert.is_true(future(velocity[3][1]):equals(found))
  end)

  it("name what is wrong with their options", function()
    local function fails(message, given)
      raises(message, stages.train, smoke, given)
    end
    fails("did you mean 'grid'?", { model = "gird" })
    fails("unknown option 'modes'", { model = "grid", modes = 3 })
    fails("there is no array 'densty' (did you mean 'density'?)", { fields = "velocity+densty" })
    fails("fields=none leaves nothing to predict", { fields = "none" })
    fails("there is no input 're'", { inputs = "re" })
    fails("too few to train on 19, validate on 0 and hold out 2", { training = 19 })
    fails("mirroring needs 'mirror_actions'", { mirror = "x" })
    fails("there is no axis z", { mirror = "z", inputs = "none" })
    fails("'channels' must be more than the fields' 2", { model = "grid", channels = 2 })
    fails("'periodic' must join axes of a 2D grid by +", { model = "grid", periodic = "x+z" })
    fails("the periodic axis y has 15 cells", { model = "grid", periodic = "y" })
    fails("'coarsen' is 99", { model = "grid", coarsen = 99 })
    local said = select(2, space:run "neap world_model data=smoke.h5 model=linear window=3 --out linear")
    support.contains(said, "model=linear has no use for window")
    fails("a linear model has no autoencoder", { autoencoder = space:path "linear/model.h5" })
  end)
end)
