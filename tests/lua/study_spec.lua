local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

describe("the studies", function()
  local space = Workspace.new()

  it("each run at a tiny size, and draw their figures", function()
    local figures = {
      ["study_sequences"] = "autoencoder validation p loss",
      ["study_window"] = "integrator validation loss",
      ["study_loss"] = "leapfrog: test latent error",
      ["study_transition"] = "The speed of an unseen sequence at frames 0, 2, 7.",
      ["study_supervision"] = "supervision=apart",
      ["study_datasets"] = "leapfrog3d: rollouts of unseen sequences",
    }
    for name, figure in pairs(figures) do
      space:run(("neap %s preset=tiny seeds=1 --out %s --threads 1"):format(name, name))
      support.contains(space:read(name .. "/report.html"), figure)
    end
    support.contains(space:read "study_loss/leapfrog_test_latent_error.svg", "loss=delta")
    -- Four windows, and one more setting for each of the four other studies of this scene.
    assert.equal(8, select(2, space:run("ls -d runs/studies/tiny/moving_source/trials/*/"):gsub("\n", "")))
  end)

  it("give the range over seeds, and share each seed's autoencoder", function()
    local p = { preset = "tiny", seeds = 2, seed = 1, store = space:path "store" }
    local study = require "neap.study"
    local settings = study.sweep(p, "leapfrog", { loss = { "delta", "rollout" } })
    local function weight(setting, seed)
      return neap.load(settings[setting].trials[seed].path .. "/model.h5").autoencoder.decoder[1].weight
    end
    assert.is_true(weight(1, 2):equals(weight(2, 2)) and not weight(1, 1):equals(weight(1, 2)))
    local a, b = settings[1].trials[1].results.error, settings[1].trials[2].results.error
    assert.same(
      { mean = a / 2 + b / 2, low = math.min(a, b), high = math.max(a, b) },
      study.spread(settings[1], "error")
    )
  end)
end)
