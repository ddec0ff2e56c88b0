-- Smoke rises past a disc.
local neap = require "neap"

return neap.scene {
  -- Each can be given on the command line, as in lift=4 cells=128x192. Every scene has `seed` too.
  params = { lift = 2, cells = { 64, 96 }, frames = 100 },

  -- `neap help fluid` lists the options. Units are SI, and y is up.
  world = function(p)
    return neap.fluid {
      size = { 1, p.cells[2] / p.cells[1] },
      cells = p.cells,
      dt = 1 / 30,
      boundary = { top = "open" },
      buoyancy = { 0, p.lift },
      sources = { { shape = neap.shape.sphere { center = { 0.48, 0.15 }, radius = 0.07 } } },
      solids = { disc = { shape = neap.shape.sphere { center = { 0.5, 0.65 }, radius = 0.1 } } },
    }
  end,

  -- A row of metrics.csv for each frame, and curves in the report.
  measure = function(state)
    return { smoke = state.density:tensor():mean(), drag = state.bodies.disc.force[2] }
  end,
}
