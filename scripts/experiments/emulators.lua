-- NeuroAnimator: emulates mechanical models with small networks, and finds controllers through them.
local neap = require "neap"
local stages = require "neap.neuroanimator"

return neap.experiment {
  params = {
    model = neap.param { "all", choices = { "all", unpack(stages.MODELS) }, help = "which to emulate" },
    controller = neap.param { "sequence", choices = { "sequence", "network", "parts" }, help = "what is synthesised" },
    refine = neap.param { 0, type = "integer", min = 0, help = "rollouts of the true model that then improve it" },
    super_step = neap.param { 50, type = "integer", min = 1, max = 1000, help = "only 50 has a controller" },
    forces = neap.param { false, help = "adds a force from outside to the inputs, and leaves out the controller" },
    studies = neap.param { true, help = "also compares super-steps, transforms, hierarchies and annealing" },
    effort = neap.param { 1, type = "number", min = 1e-3, max = 20, help = "scales the samples and the training" },
  },

  run = function(p, run)
    local results = {}
    for _, name in ipairs(p.model == "all" and stages.MODELS or { p.model }) do
      local subject, found = stages.emulate(name, p, run)
      for _, more in ipairs { stages.control(subject), p.studies and stages.study(subject) or {} } do
        for key, value in pairs(more) do
          found[key] = value
        end
      end
      results[name] = found
    end
    stages.tabulate(run, results)
    return results[p.model] or results
  end,
}
