-- Should the code's free part z and its supervised part p be trained together, or apart?
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    local settings = study.sweep(p, "moving_source", { supervision = { "together", "apart" } })
    local results = study.compare(run, settings)
    study.plot_losses(run, settings, { "autoencoder_validation_loss", "autoencoder_validation_p_loss" })
    return results
  end,
}
