-- Learned splashes, and secondary particles.

local Workspace = require "workspace"
local droplets = require "neap.splash.droplets"
local neap = require "neap"
local particles = require "neap.particles"
local support = require "support"
local tree = require "neap.tree"

local box, sphere, run = neap.shape.box, neap.shape.sphere, support.run

local function collision(changes)
  local fill = {
    { shape = sphere { center = { 0.05, 0.07, 0.07 }, radius = 0.018 }, velocity = { 1.5, 0, 0 } },
    { shape = sphere { center = { 0.09, 0.075, 0.07 }, radius = 0.018 }, velocity = { -1.5, 0, 0 } },
  }
  local given = { size = { 0.14, 0.14, 0.14 }, cells = { 28, 28, 28 }, dt = 0.001, gravity = { 0, 0, 0 }, fill = fill }
  return neap.liquid(tree.merge(given, changes))
end

local function count(world, state)
  return #droplets.find(state.particles, world.domain.cells, world.domain.dx).speeds
end

describe("splashes", function()
  it("add droplets and no mass, and as many at half the step", function()
    local counts = { 0, 0 }
    for seed = 1, 5 do
      for i = 1, 2 do
        neap.seed(seed)
        local world = collision { splash = true, dt = 0.001 / i }
        local first = world:initial()
        local last = run(world, 24 * i, first)
        assert.equal(1, last.substeps)
        assert.same(
          { #first.particles.id, #first.particles.id },
          { #last.particles.id, #particles.pair(first.particles, last.particles) }
        )
        counts[i] = counts[i] + count(world, last) / 5
      end
    end
    local plain = collision()
    assert(counts[1] > 2 * count(plain, run(plain, 24)) + 10)
    support.close(counts[2] / counts[1], 1, 0.2)
  end)

  it("bring the droplets' speeds nearer to those of a run on cells of half the size", function()
    local take = require("neap.splash.study")
      .simulated("drops", 1, function()
        return { seed = 1023 }
      end)
      .take(1)
    local function census(world)
      local state, speeds = world:initial(), {}
      for frame = 1, 19 do
        state = world:step(state)
        speeds[frame] = droplets.find(state.particles, world.domain.cells, world.domain.dx).speeds
      end
      return { droplets.census(speeds) }
    end
    local fine, coarse = census(take.world), take.world:with { cells = { 40, 40, 40 } }
    local plain = droplets.compare(census(coarse), fine).speed_error
    local splashed = droplets.compare(census(coarse:with { splash = true }), fine).speed_error
    assert(splashed < 2 / 3 * plain, splashed .. " against " .. plain)
  end)

  it("leave a still tank alone, with each bundled model", function()
    for _, dx in ipairs { 0.005, 0.0015 } do
      for dim = 2, 3 do
        local function point(x, y, z)
          return { x * dx, y * dx, dim == 3 and z * dx or nil }
        end
        local world = neap.liquid {
          size = point(16, 12, 10),
          cells = { 16, 12, dim == 3 and 10 or nil },
          dt = dx,
          splash = true,
          secondary = true,
          fill = { box { min = point(0, 0, 0), max = point(16, 6.2, 10) } },
          solids = { ball = { shape = sphere { center = point(7.3, 5, 5), radius = 3 * dx } } },
        }
        support.close(world.splashes.model.dx, dx, 1e-9)
        local state = run(world, 20)
        assert.same({ 0, 0 }, { state.splashed, #state.secondary.id })
      end
    end
  end)

  it("warn of a model far from its scale, and refuse what is none", function()
    local workspace = Workspace.new()
    local _, _, warning = support.neap(workspace:path "", { "dam", "cells=16x12", "frames=1", "--out", "far" })
    support.contains(warning, "the splash model is for cells of 5 mm, but these are 50 mm")
    neap.save(workspace:path "other.h5", { x = neap.ones { 2 } })
    support.raises("other.h5: not a splash model", collision, { splash = workspace:path "other.h5" })
    support.raises("is for 2D", collision, { splash = "models/splash_2d_5mm.json" })
    workspace:write("cut.json", (support.read("models/splash_3d_5mm.json"):gsub('"output_bias"', '"bias"')))
    support.raises("output_bias' is missing", collision, { splash = workspace:path "cut.json" })
  end)

  it("are learned from a scene or a dataset, and beat a threshold on unseen runs", function()
    local workspace = Workspace.new()
    workspace:run "neap splash_model dim=2 cells=32 horizon=3 runs=15 steps=300 --out learned"
    local result = workspace:json "learned/result.json"
    assert(result.balanced_accuracy > math.max(0.85, result.rule_accuracy))
    workspace:run "neap dataset drops dim=2 cells=64 length=0.16 frames=16 --sequences 4 --out drops.h5"
    workspace:run "neap splash_model data=drops.h5 gravity=0 steps=100 --out stored"
    assert(workspace:json("stored/result.json").balanced_accuracy > 0.7)
    local given = { size = { 0.1, 0.1 }, cells = { 20, 20 }, dt = 0.01, splash = workspace:path "stored/model.h5" }
    support.close(neap.liquid(given).splashes.model.dx, 0.005, 1e-9)
    workspace:run "neap plateau_rayleigh lengths=1 tests=1 cells=400x40 coarsen=2 steps=20 --out strip"
  end)
end)

describe("secondary particles", function()
  it("leave the liquid's bits as they are", function()
    local states = {}
    for i, secondary in ipairs { false, true } do
      neap.seed(1)
      states[i] = run(collision { secondary = secondary, dt = 0.004 }, 5)
    end
    assert(#states[2].secondary.id > 50 and states[1].particles.position:equals(states[2].particles.position))
  end)

  it("fall as spray, merge, float as foam, and rise as bubbles", function()
    local world = neap.liquid {
      size = { 0.1, 0.2 },
      cells = { 20, 40 },
      dt = 0.002,
      secondary = true,
      fill = { box { min = { 0, 0 }, max = { 0.1, 0.1 } } },
    }
    local given = {
      position = { { 0.03, 0.15 }, { 0.04, 0.15 }, { 0.07, 0.05 }, { 0.02, 0.102 } },
      velocity = { { 0.5, 0 }, { -0.5, 0 }, { 0, 0 }, { 0, -0.1 } },
      radius = { 0.001, 0.0005, 0.001, 0.001 },
      life = { 1, 1, 1, 0.1 },
    }
    given = particles.map(given, function(column)
      return neap.tensor(column)
    end)
    given.id, given.kind = neap.tensor({ 1, 2, 3, 4 }, "int64"), neap.zeros({ 4 }, "int64")
    local state = run(world, 25, world:initial():with { secondary = require("neap.state").new(given) })
    local set = state.secondary
    assert.same({ { 3, 4, 1 }, { 3, 2, 1 } }, { set.id:totable(), set.kind:totable() })
    support.close(set.velocity[1], { 0, math.sqrt(8 * 9.81 * 0.001 / 3) * (1 - math.exp(-2.5)) }, 0.002)
    support.close(set.position[2][2], 0.1, 0.001)
    support.close(set.velocity[3], { (0.5 * 4 - 0.5) / 5, -9.81 * 0.05 }, 1e-4)
    support.close(set.radius[3], 0.0005 * math.sqrt(5), 1e-7)
    assert.equal(0, #particles.pair({ id = neap.tensor({ 4 }, "int64") }, run(world, 30, state).secondary))
  end)
end)
