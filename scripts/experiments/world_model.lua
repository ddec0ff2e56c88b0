-- Learns a world: makes a dataset, trains a model on it, and rolls out unseen sequences.
local neap = require "neap"

local stages = neap.world_model

return neap.experiment {
  params = stages.parameters {
    data = neap.param { type = "path", help = "a dataset to learn from, instead of simulating one" },
    scene = neap.param { "moving_source", help = "the scene to simulate, by name or file" },
    sequences = neap.param { type = "integer", min = 2, help = "how many to simulate: 110, or 4 for loss=physics" },
    frames = neap.param { type = "integer", min = 2, help = "in each sequence, instead of the scene's own" },
    cells = neap.param { type = "vector", help = "the grid, such as 48x64, instead of the scene's own" },
    minutes = neap.param { type = "number", min = 1e-3, help = "chooses the steps so that the job takes this long" },
  },

  run = function(p, run)
    local started, options = os.time(), stages.options(p)
    run:set_param("sequences", p.sequences or options.model == "physics" and 4 or 110)
    local simulation = { sequences = p.sequences, params = { frames = p.frames, cells = p.cells, seed = p.seed } }
    local source = p.data or options.autoencoder and neap.model(options.autoencoder)
    local data = source and stages.open_dataset(source, { frames = p.frames, cells = p.cells })
      or stages.make_dataset(p.scene, run:path "data.h5", simulation)

    local counts = p.minutes
      and run:remember("steps", function()
        return stages.size_training(data, math.max(60 * p.minutes - (os.time() - started), 15 * p.minutes), options)
      end)
    for name, value in pairs(options) do
      options[name] = not p[name] and counts and counts[name] or value
      run:set_param(name, options[name])
    end
    stages.train(data, options, run):save(run:path "model.h5")

    local evaluation = stages.evaluate(neap.model(run:path "model.h5"), data)
    stages.report(run, evaluation)
    return evaluation:summary()
  end,
}
