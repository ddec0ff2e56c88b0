-- Teaches a splash model to break up a 2D strip on a grid four times as coarse. Surface tension alone leaves a plane
-- strip whole, so this one is torn by its own motion; `neap validate` has the true instability, on a 3D thread.
local neap = require "neap"
local study = require "neap.splash.study"

return neap.experiment {
  params = {
    lengths = neap.param { 40, type = "integer", min = 1, help = "of the strip, to train on" },
    tests = neap.param { 10, type = "integer", min = 1, help = "other lengths, to test on" },
    cells = neap.param { { 1000, 100 }, length = 2, help = "of the fine runs" },
    coarsen = neap.param { 4, type = "integer", min = 1, max = 8 },
    horizon = neap.param { 5, type = "integer", min = 1 },
    steps = neap.param { 3000, type = "integer", min = 1, help = "for each network" },
    hidden = neap.param { 32, type = "integer", min = 2, max = 1024 },
  },

  run = function(p, run)
    local runs = study.simulated("strip", p.lengths + p.tests, function(index)
      local share = 0.6180339887 * index % 1 -- spreads any run of indices evenly
      return { seed = 1000 * p.seed + index, cells = p.cells, length = 0.3 + 0.8 * share }
    end)
    return study.run(runs, p, run)
  end,
}
