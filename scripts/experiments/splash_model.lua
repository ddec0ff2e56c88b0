-- Learns where a liquid sheds droplets from fine simulations, for a coarse one's option `splash`.
local neap = require "neap"
local study = require "neap.splash.study"

return neap.experiment {
  params = {
    scale = neap.param { 0.005, min = 1e-5, max = 1, help = "the coarse cells' size, in metres" },
    dim = neap.param { 3, type = "integer", min = 2, max = 3 },
    cells = neap.param { 40, type = "integer", min = 16, help = "coarse ones, along a side of the scene `drops`" },
    speed = neap.param { 2, min = 0.01, help = "of its fastest drops, in m/s" },
    runs = neap.param { 24, type = "integer", min = 2, help = "of that scene, with those for the test" },
    scene = neap.param { type = "string", help = "a fine liquid of your own, in place of `drops`" },
    data = neap.param { type = "path", help = "any dataset of particles, in place of a scene" },
    spacing = neap.param { type = "number", min = 1e-9, help = "of its particles, if it does not say" },
    gravity = neap.param { 9.81, help = "in that dataset, down y" },
    tests = neap.param { type = "integer", min = 1, help = "runs that are kept for the test; by default a third" },
    coarsen = neap.param { 2, type = "integer", min = 1, max = 8, help = "fine cells along a coarse one" },
    horizon = neap.param { 5, type = "integer", min = 1, help = "frames after which a particle is a droplet, or not" },
    steps = neap.param { 4000, type = "integer", min = 1, help = "for each network" },
    hidden = neap.param {
      32,
      type = "integer",
      min = 2,
      max = 1024,
      help = "the classifier's units; the others have half",
    },
  },

  run = function(p, run)
    local runs = p.data and study.stored(p.data, p)
      or study.simulated(p.scene or "drops", p.runs, function(index)
        local seed = 1000 * p.seed + index
        local cells, length = p.cells * p.coarsen, p.cells * p.scale
        return p.scene and { seed = seed }
          or {
            seed = seed,
            dim = p.dim,
            cells = cells,
            length = length,
            speed = p.speed,
            frames = math.floor(cells / 4),
          }
      end)
    run:set_param("tests", p.tests or math.ceil(runs.count / 3))
    return study.run(runs, p, run)
  end,
}
