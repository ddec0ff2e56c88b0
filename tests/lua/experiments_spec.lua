-- The experiments on control, at small sizes, and the models that hold a solver.

local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

describe("the experiments on control", function()
  local space = Workspace.new()

  local function result_of(line, folder)
    space:run(("neap %s --out %s --threads 1"):format(line, folder))
    assert.equal("\137PNG", space:read(folder .. "/movie.png"):sub(1, 4))
    return space:json(folder .. "/result.json")
  end

  it("throw a plank to its target in fewer simulations than CMA-ES", function()
    local result = result_of("throw cells=40x25 targets=1 baseline=40 simulations=12", "throw")
    assert.is_true(result.loss < 1e-4 and result.times_fewer > 3)
  end)

  it("bring smoke to a key, the same whether it is dark on light or light on dark", function()
    local function write(name, ink, paper)
      local picture = neap.zeros { 40, 60 } + paper
      for row = 1, 14 do
        picture[22 + row] =
          neap.concatenate { neap.zeros { 16 } + paper, neap.zeros { 36 } + ink, neap.zeros { 8 } + paper }
      end
      neap.render(picture, { out = space:path(name), legend = false, colours = "smoke", range = { 0, 1 }, size = 60 })
    end
    write("dark.png", 0, 1)
    write("light.png", 1, 0)
    local dark = result_of("smoke_control keys=dark.png cells=32 steps=12 simulations=25", "dark")
    local light = result_of("smoke_control keys=light.png cells=32 steps=12 simulations=25", "light")
    assert.is_true(dark.energy < dark.uncontrolled / 10 and dark.overlap > 0.7)
    assert.near(dark.uncontrolled, light.uncontrolled, 0.05 * dark.uncontrolled)
    space:write("text.png", "no picture")
    space:fails("neap smoke_control keys=text.png --out none", 1, "text.png: cannot be read as a PNG picture")
  end)

  it("teach a fish a gait, and save a policy that loads", function()
    local result = result_of("swimmer resolution=14 sprints=5 sines=1 episodes=4 targets=1 seconds=0.5", "swimmer")
    assert.is_true(result.speed > 0.15 and result.sine_wave.speed > 0.15)
    assert.equal(3, #neap.control.load(space:path "swimmer/policy.safetensors")(neap.zeros { 14 }))
  end)

  it("teach a fish in 3D", function()
    assert.is_true(result_of("swimmer3d resolution=12 sprints=2", "swimmer3d").speed > 0)
  end)

  it("train a policy in a dream that predicts the solver", function()
    local line = "swimmer_dream resolution=14 rounds=1 recordings=4 model_steps=200 episodes=4 targets=1 seconds=0.5"
    assert.equal(360, result_of(line, "dream").solver_steps)
    local losses = {}
    for loss in space:read("dream/metrics.csv"):gmatch "\n%d+,([%d.]+)," do
      losses[#losses + 1] = tonumber(loss)
    end
    assert.is_true(losses[#losses] < losses[1] / 2)
  end)
end)

describe("neap.read_image", function()
  it("gives back what neap.render drew, and names a file that is cut short", function()
    local path = support.folder() .. "/picture.png"
    local drawn = neap.render(neap.rand { 12, 20 }, { out = path, legend = false, size = 40 })
    local read = neap.read_image(path)
    support.close(read:slice(3, 1, 3), drawn, 0.003)
    assert.equal(1, read:select(3, 4):min():item())
    support.write(path, support.read(path):sub(1, 200))
    support.raises("picture.png: the picture is damaged", neap.read_image, path)
  end)
end)

describe("a model that holds a solver", function()
  local SCENE = [[
    local neap = require "neap"
    return neap.scene {
      params = { cells = { 48, 32 }, frames = 30, viscosity = 0.01 },
      world = function(p)
        local disc = neap.shape.sphere { center = { 0.5, 0.45 + 0.1 * math.random() }, radius = 0.2 }
        return neap.fluid {
          size = { 1.5, 1 }, cells = p.cells, dt = 0.04, viscosity = p.viscosity, solids = { disc = { shape = disc } },
          boundary = { left = { inflow = { 1, 0 } }, right = "open" },
        }
      end,
    }
  ]]
  local space = Workspace.new { ["wake.lua"] = SCENE }

  local function train(line, folder)
    space:run(("neap world_model %s --out %s --threads 1"):format(line, folder))
    return space:json(folder .. "/result.json")
  end

  lazy_setup(function()
    space:run "neap dataset wake.lua viscosity=0.005,0.01,0.02,0.04,0.007,0.03,0.015 --sequences 7 --out wake.h5"
  end)

  it("corrects a coarse solver at a viscosity that it never saw, and runs no scene that it was not given", function()
    local plain = train("model=hybrid data=wake.h5 solver=wake.lua steps=1 lr=1e-9", "plain")
    local trained = train("model=hybrid data=wake.h5 solver=wake.lua steps=150 window=6", "hybrid")
    assert.is_true(trained.error < plain.error / 2, trained.error / plain.error)
    space:fails("neap predict hybrid/model.h5 wake.h5 --out again.h5", 1, "the model needs its scene, 'wake'")
    space:run "neap predict hybrid/model.h5 wake.h5 --scene wake.lua --out again.h5 --threads 1"
    space:fails("neap world_model model=hybrid data=wake.h5 --out none", 1, "name it with solver=FILE")
    space:fails("neap world_model model=hybrid data=wake.h5 solver=wake.lua coarsen=5 --out odd", 1, "does not divide")
  end)

  it("learns to step from the flow equations alone", function()
    local line = "loss=physics cells=18x24 frames=30 filters=16 depth=1 "
    local untrained, trained = train(line .. "steps=1 lr=1e-9", "untrained"), train(line .. "steps=800", "physics")
    assert.is_true(trained.error < untrained.error / 2, trained.error / untrained.error)
  end)
end)
