-- Does a transitional parameter steady the latent model? It is the source's place, or the change in the mean speed.
local neap = require "neap"
local study = require "neap.study"

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    return study.on_both_scenes(p, run, { inputs = { "all", "none" } })
  end,
}
