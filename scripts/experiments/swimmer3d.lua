-- A jointed fish learns a gait in 3D, on a coarse grid.
local neap = require "neap"
local swimming = require "neap.swimming"

return neap.experiment {
  params = {
    resolution = neap.param { 20, type = "integer", min = 12, help = "cells along the fish" },
    viscosity = neap.param { 5e-4, min = 0, help = "in lengths² a second" },
    sprints = neap.param { 12, type = "integer", min = 1, help = "to learn the gait from" },
  },

  run = function(p, run)
    local world, frames = swimming.world { resolution = p.resolution, viscosity = p.viscosity, dim = 3 }, {}
    local gait, speed = swimming.learn_gait(run, world, p.sprints)
    neap.save(run:path "gait.safetensors", gait)
    swimming.speed(world, gait, function(state)
      frames[#frames + 1] = state
    end)
    neap.render(frames, { out = run:path "movie.png", field = "vorticity", size = 400, fps = 20, elevation = 35 })
    run.report:image { file = "movie.png", title = "The fish and its wake" }
    return { speed = speed, frequency = gait.beat:exp():item() }
  end,
}
