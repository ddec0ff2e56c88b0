-- A jointed fish learns a gait through the solver's gradient, and then a policy that steers it to any target.
local neap = require "neap"
local swimming = require "neap.swimming"

return neap.experiment {
  params = {
    resolution = neap.param { 24, type = "integer", min = 12, help = "cells along the fish" },
    viscosity = neap.param { 5e-4, min = 0, help = "in lengths² a second" },
    sprints = neap.param { 40, type = "integer", min = 1, help = "to learn the gait from" },
    sines = neap.param {
      4,
      type = "integer",
      min = 1,
      help = "frequencies, and as many lags, of the sine waves to beat",
    },
    episodes = neap.param { 200, type = "integer", min = 4, help = "to learn the policy from" },
    targets = neap.param { 30, type = "integer", min = 1, help = "new ones, to score it on" },
    seconds = neap.param { 10, type = "number", min = 0.1, help = "that it has for each" },
  },

  run = function(p, run)
    local world = swimming.world { resolution = p.resolution, viscosity = p.viscosity }
    local gait, speed = swimming.learn_gait(run, world, p.sprints)
    neap.save(run:path "gait.safetensors", gait)
    local sine = run:remember("sine", function()
      local frequencies, lags = {}, {}
      for i = 1, p.sines do
        frequencies[i], lags[i] = 1 + 1.25 * (i - 0.5) / p.sines, 0.1 + (i - 0.5) / p.sines
      end
      return swimming.best_sine_wave(world, frequencies, lags)
    end)

    local policy = swimming.policy()
    swimming.imitate(policy, gait)
    swimming.task(world, 4.5):optimize {
      policy = policy,
      simulations = p.episodes,
      horizon = 12,
      batch = 4,
      lr = 0.01,
      clip = 0.1,
      run = run,
      name = "policy",
    }
    policy:save(run:path "policy.safetensors")

    local result = swimming.examine(run, policy, p)
    result.speed, result.frequency, result.sine_wave = speed, gait.beat:exp():item(), sine
    return result
  end,
}
