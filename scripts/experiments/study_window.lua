-- How many of its own steps should the latent model train on?
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    local settings = study.sweep(p, "moving_source", { window = { 5, 10, 15, 30 }, loss = { "delta" } })
    local results = study.compare(run, settings)
    run.report:text("Losses", "A longer window asks more, so its loss is higher even where its model is better.")
    study.plot_losses(run, settings, { "integrator_loss", "integrator_validation_loss" })
    return results
  end,
}
