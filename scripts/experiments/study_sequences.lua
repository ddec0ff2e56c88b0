-- Does the latent model need 100 sequences, or do 10 serve?
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    local settings = study.sweep(p, "moving_source", function(usual)
      return { training = { usual.training / 10, usual.training } }
    end)
    local results = study.compare(run, settings)
    study.plot_losses(
      run,
      settings,
      { "autoencoder_loss", "autoencoder_validation_loss", "autoencoder_validation_p_loss" }
    )
    study.plot_losses(run, settings, { "integrator_loss", "integrator_validation_loss" })
    results.latent_error = study.plot_latent_error(run, settings)
    return results
  end,
}
