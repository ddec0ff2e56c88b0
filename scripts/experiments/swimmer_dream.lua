-- A fish learns to reach targets in a world model alone. Each round records the solver under the policy so far, with
-- some noise, trains the model on all recordings, and trains the policy through the model. The solver scores it.
local dreams = require "neap.swimming.dream"
local neap = require "neap"
local swimming = require "neap.swimming"

---The policy, disturbed by a smooth noise of its own for each joint.
local function exploring(policy, size)
  local seed = math.random(1e9)
  return function(state, target)
    local noise = {}
    for joint = 1, swimming.JOINTS do
      noise[joint] = size * (neap.noise(5 * state.time, seed + joint) + neap.noise(state.time, seed - joint) / 2)
    end
    return (policy(swimming.observe(state, target)) + neap.tensor(noise)):minimum(2.5):maximum(-2.5)
  end
end

return neap.experiment {
  params = {
    resolution = neap.param { 24, type = "integer", min = 12, help = "cells along the fish" },
    viscosity = neap.param { 5e-4, min = 0, help = "in lengths² a second" },
    rounds = neap.param { 2, type = "integer", min = 1 },
    recordings = neap.param { 30, type = "integer", min = 1, help = "of the solver, in each round" },
    model_steps = neap.param { 1500, type = "integer", min = 1, help = "of training the model, in each round" },
    episodes = neap.param { 300, type = "integer", min = 4, help = "that the policy dreams, in each round" },
    targets = neap.param { 30, type = "integer", min = 1, help = "new ones, to score it on" },
    seconds = neap.param { 10, type = "number", min = 0.1, help = "that it has for each" },
  },

  run = function(p, run)
    local solver, policy = swimming.world { resolution = p.resolution, viscosity = p.viscosity }, swimming.policy()
    local task, dream, recordings = swimming.task(solver, 4.5), dreams.new(solver), {}
    for round = 1, p.rounds do
      local path = run:path(("recordings%d.h5"):format(round))
      run:remember("recordings " .. round, function()
        local fresh = {}
        for i in run:progress(p.recordings, "recording") do
          fresh[i] = dreams.record(task, exploring(policy, round == 1 and 1.5 or 0.7))
        end
        neap.save(path, { rows = neap.stack(fresh) })
        return true
      end)
      recordings[round] = neap.load(path).rows
      dreams.train(run, dream, neap.concatenate(recordings), p.model_steps, "model " .. round)
      task:with({ world = dream }):optimize {
        policy = policy,
        simulations = p.episodes,
        horizon = 30,
        batch = 4,
        lr = 0.01,
        clip = 0.1,
        run = run,
        name = "policy " .. round,
      }
    end
    neap.save(run:path "dream.safetensors", dream.networks)
    policy:save(run:path "policy.safetensors")

    local result = swimming.examine(run, policy, p)
    result.solver_steps = p.rounds * p.recordings * task.options.steps
    result.reached_in_dream = swimming.score(dream, policy, p.targets, p.seconds)
    return result
  end,
}
