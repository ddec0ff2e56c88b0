-- Learns a flow: makes a dataset, trains an autoencoder and an integrator, and rolls out unseen sequences.
local neap = require "neap"

local stages = neap.world_model
local usual = stages.defaults()

local function count(default, help)
  return neap.param { default, type = "integer", min = 1, help = help }
end

return neap.experiment {
  params = {
    data = neap.param { type = "path", help = "a dataset to learn from, instead of simulating one" },
    scene = neap.param { "moving_source", help = "the scene to simulate, by name or file" },
    sequences = neap.param { 110, type = "integer", min = 2, help = "how many to simulate; a tenth is held out" },
    frames = neap.param { type = "integer", min = 2, help = "in each sequence, instead of the scene's own" },
    cells = neap.param { type = "vector", help = "the grid, such as 48x64, instead of the scene's own" },
    autoencoder = neap.param { type = "path", help = "a model whose autoencoder, data and split are reused" },
    code = count(usual.autoencoder.code, "the size of the code's free part"),
    filters = count(usual.autoencoder.filters, "the autoencoder's channels at its finest levels"),
    batch = count(usual.autoencoder.batch, "frames in each of the autoencoder's steps"),
    lr = neap.param { usual.autoencoder.lr, min = 1e-12, help = "the autoencoder's peak learning rate" },
    loss = neap.param {
      usual.integrator.loss,
      help = "delta, rollout, or a FILE.lua that returns function(predicted, truth)",
    },
    window = count(usual.integrator.window, "steps that the integrator takes on its own predictions in training"),
    hidden = count(usual.integrator.hidden, "the width of the integrator's first layer"),
    dropout = neap.param { usual.integrator.dropout, min = 0, max = 0.9, help = "the integrator's" },
    minutes = neap.param {
      type = "number",
      min = 1e-3,
      help = "chooses the step counts so that the job takes this long",
    },
    autoencoder_steps = count(nil, usual.autoencoder.steps .. ", unless minutes chooses"),
    integrator_steps = count(nil, usual.integrator.steps .. ", unless minutes chooses"),
  },

  run = function(p, run)
    local started = os.time()
    local first = { code = p.code, filters = p.filters, batch = p.batch, lr = p.lr, seed = p.seed }
    local second =
      { loss = stages.load_loss(p.loss), window = p.window, hidden = p.hidden, dropout = p.dropout, seed = p.seed }
    local autoencoder = p.autoencoder and stages.load_autoencoder(p.autoencoder)
    local simulation = { sequences = p.sequences, params = { frames = p.frames, cells = p.cells, seed = p.seed } }
    local source = p.data or autoencoder
    local data = source and stages.open_dataset(source, { frames = p.frames, cells = p.cells })
      or stages.make_dataset(p.scene, run:path "data.h5", simulation)

    local steps = not p.minutes and { autoencoder = usual.autoencoder.steps, integrator = usual.integrator.steps }
      or run:remember("steps", function()
        local seconds = math.max(60 * p.minutes - (os.time() - started), 15 * p.minutes)
        return stages.size_training(data, seconds, autoencoder or first, second)
      end)
    first.steps, second.steps = p.autoencoder_steps or steps.autoencoder, p.integrator_steps or steps.integrator
    run:set_param("integrator_steps", second.steps)
    if not autoencoder then
      run:set_param("autoencoder_steps", first.steps)
      autoencoder = stages.train_autoencoder(data, first, run)
    end
    local model = stages.save(run:path "model.h5", autoencoder, stages.train_integrator(autoencoder, data, second, run))

    local evaluation = stages.evaluate(model, data)
    stages.report(run, model, data, evaluation)
    return evaluation:summary()
  end,
}
