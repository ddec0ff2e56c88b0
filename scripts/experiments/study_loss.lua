-- Should the latent model's loss compare the codes' changes, or the codes themselves?
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    return study.on_both_scenes(p, run, { loss = { "delta", "rollout" } })
  end,
}
