-- Does a transitional parameter steady the latent model? It is the source's place, or the change in the mean speed.
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    local results = {}
    for _, scene in ipairs { "moving_source", "leapfrog" } do
      local settings = study.sweep(p, scene, { inputs = { "all", "none" } })
      results[scene] = study.compare(run, settings)
      results[scene].latent_error = study.plot_latent_error(run, settings)
      study.draw_frames(run, settings)
    end
    return results
  end,
}
