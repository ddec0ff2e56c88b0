-- Should the latent model's loss compare the codes' changes, or the codes themselves?
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    local results = {}
    for _, scene in ipairs { "moving_source", "leapfrog" } do
      local settings = study.sweep(p, scene, { loss = { "delta", "rollout" } })
      results[scene] = study.compare(run, settings)
      results[scene].latent_error = study.plot_latent_error(run, settings)
      study.draw_frames(run, settings)
    end
    return results
  end,
}
