-- Liquids. `neap validate` has the flows with published answers.

local Workspace = require "workspace"
local neap = require "neap"
local particles = require "neap.particles"
local support = require "support"
local tree = require "neap.tree"

local box, sphere, run = neap.shape.box, neap.shape.sphere, support.run

local function tank(changes)
  local fill = { box { min = { 0, 0 }, max = { 0.4, 0.5 } } }
  return neap.liquid(tree.merge({ size = { 1, 1 }, cells = { 32, 32 }, dt = 0.05, fill = fill }, changes))
end

describe("a liquid", function()
  it("seeds two particles to a cell's side, sorted by cell, and keeps their ids", function()
    local world = tank { fill = { box { min = { 0, 0 }, max = { 0.25, 0.5 } } } }
    local first = world:initial()
    assert.same({ 4 * 8 * 16, 2 }, first.particles.position:shape())
    support.close(first.volume, 0.125, 1e-4)
    local later = run(world, 3, first).particles
    local cells = (later.position * 32):totable()
    for i, place in ipairs(cells) do
      cells[i] = math.floor(place[1]) + 32 * math.floor(place[2])
      assert(i == 1 or cells[i] >= cells[i - 1])
    end
    local before, after = particles.pair(first.particles, later)
    assert.equal(512, #before)
    local moved = particles.lengths(later.position:take(1, after) - first.particles.position:take(1, before))
    assert(moved:max():item() < 0.25 and moved:mean():item() > 0.02)
  end)

  it("falls freely, and has the level set of its shape", function()
    for _, method in ipairs { "flip", "apic" } do
      local world =
        tank { method = method, fill = { sphere { center = { 0.5, 0.7 }, radius = 0.2 } }, velocity = { 0.5, 0 } }
      local first = world:initial()
      local distance = math.sqrt((20.5 / 32 - 0.5) ^ 2 + (26.5 / 32 - 0.7) ^ 2) - 0.2
      support.close(first.level_set:tensor()[27][21], distance, 0.15 / 32)
      support.close(run(world, 4, first).particles.velocity:mean(1), { 0.5, -9.81 * 0.2 }, 0.005)
    end
  end)

  it("keeps a spin by APIC, which PIC loses", function()
    local function kept(changes)
      local world = tank(tree.merge(changes, { gravity = { 0, 0 }, fill = { box { min = { 0, 0 }, max = { 1, 1 } } } }))
      local first = world:initial {
        velocity = function(x, y)
          return math.sin(math.pi * x) * math.cos(math.pi * y), -math.cos(math.pi * x) * math.sin(math.pi * y)
        end,
      }
      return (run(world, 20, first).particles.velocity ^ 2):sum():item() / (first.particles.velocity ^ 2):sum():item()
    end
    assert(math.min(kept { method = "apic" }, (kept {})) > kept { flip = 0 } + 0.15)
  end)

  it("rises by the volume of a piston that an action drives", function()
    local piston = box { min = { -1, -1 }, max = { 0.1, 2 } }:translate(function(_, action)
      return { action[1], 0 }
    end)
    local world = tank {
      fill = { box { min = { 0, 0 }, max = { 1, 0.25 } } },
      solids = { piston = { shape = piston } },
      actions = 1,
    }
    local state = world:initial()
    local volume = state.volume
    for step = 1, 80 do
      state = world:step(state, { 0.225 * (1 - math.cos(math.pi * step / 80)) })
      assert(
        piston
          :distance(state.particles.position, 0, neap.tensor { 0.225 * (1 - math.cos(math.pi * step / 80)) })
          :min()
          :item() > 0
      )
    end
    support.close(state.particles.position:mean(1), { 0.775, volume / 0.45 / 2 }, 0.008)
  end)

  it("takes from an inflow its area times its speed, and loses what meets a drain", function()
    local spout =
      { shape = box { min = { 0.125, 0.625 }, max = { 0.25, 0.75 } }, velocity = { 1.3, 0 }, during = { 0, 1 } }
    local world = tank { fill = {}, inflows = { spout } }
    local state = run(world, 22)
    support.close(#state.particles.id / 64 ^ 2 / (0.125 ^ 2 + 0.125 * 1.3), 1, 0.04)
    assert.equal(#state.particles.id, #particles.pair(state.particles, state.particles))
    local drained = run(world:with { drains = { box { min = { 0, 0 }, max = { 1, 0.1 } } } }, 30, state)
    assert.equal(0, #drained.particles.id)
    assert.equal(0, drained.volume)
  end)

  it("takes as much from an inflow that backs onto either wall, or a solid", function()
    local pipe = { pipe = { shape = box { min = { -1, 0.5 }, max = { 0.05, 1 } } } }
    for _, case in ipairs { { -1, 0.125, 1.3, 0.125 }, { 0.875, 2, -1.3, 0.125 }, { -1, 0.125, 1.3, 0.075, pipe } } do
      local from, to, speed, length, solids = unpack(case)
      local spout = { shape = box { min = { from, 0.625 }, max = { to, 0.75 } }, velocity = { speed, 0 } }
      local state = run(tank { fill = {}, inflows = { spout }, solids = solids }, 10)
      local expected = 0.125 * (length + 1.3 * state.time)
      support.close({ #state.particles.id / 64 ^ 2 / expected, state.volume / expected }, { 1, 1 }, 0.05)
    end
  end)

  it("gives the same bits at any thread count, and leaves a state as it was", function()
    local rock = { rock = { shape = sphere { center = { 0.6, 0.1, 0.5 }, radius = 0.15 } } }
    local world = neap.liquid {
      size = { 1, 1, 1 },
      cells = { 24, 24, 24 },
      dt = 0.1,
      solids = rock,
      fill = { box { min = { 0, 0, 0 }, max = { 0.4, 0.7, 1 } } },
    }
    local first = world:initial()
    local alone = support.on_threads(1, run, world, 3, first).particles
    local shared = support.on_threads(3, run, world, 3, first).particles
    assert(alone.position:equals(shared.position) and alone.id:equals(shared.id))
  end)

  it("refuses what it cannot do", function()
    support.raises("did you mean 'surface_tension'", tank, { surface_tention = 1 })
    support.raises("'flip' must be from 0 to 1", tank, { flip = 2 })
    support.raises("bare shape", tank, { solids = { rock = sphere { center = { 0, 0 }, radius = 1 } } })
    support.raises("'velocity' is missing", tank, { inflows = { sphere { center = { 0, 0 }, radius = 1 } } })
    support.raises("holds no particle", run, tank { fill = { sphere { center = { 5, 5 }, radius = 1 } } }, 0)
    support.raises("substeps", run, tank { velocity = { 0, 1e6 } }, 1)
    local world = tank()
    support.raises("outside the box", world.initial, world, { particles = { position = { { 2, 0.5 } } } })
    support.raises("cannot be differentiated", neap.grad, function(velocity)
      return world:initial({ velocity = velocity }).particles.velocity:sum()
    end, neap.tensor { 1, 0 })
  end)
end)

describe("a liquid's frames", function()
  local SCENE = [[
    local neap = require "neap"
    return neap.scene {
      params = { frames = 6 },
      world = function()
        local spout = { shape = neap.shape.sphere { center = { 0.3, 0.7 }, radius = 0.1 }, velocity = { 1, 0 } }
        return neap.liquid { size = { 1, 1 }, cells = { 24, 24 }, dt = 0.05, inflows = { spout } }
      end,
      measure = function(state)
        assert(not (os.getenv "FAILS" and state.time > 0.17), "stopped")
        return {}
      end,
    }]]

  it("hold particles whose number changes, in the layout of any dataset", function()
    local workspace = Workspace.new()
    workspace:write("spout.lua", SCENE)
    workspace:run "neap dataset spout.lua --sequences 2 --out two.h5"
    workspace:run "neap convert two.h5 part.h5 --sequences 2 --frames 3..4 --compress"
    local stored, data = neap.load(workspace:path "two.h5").particles, neap.dataset(workspace:path "two.h5")
    assert.same({ 13 }, stored.offsets:shape())
    assert.equal(#stored.id, stored.offsets[13])
    local set = data:particles(2, 4)
    assert(#set.id > #data:particles(2, 1).id)
    assert(set.position:equals(stored.position:slice(1, stored.offsets[10] + 1, stored.offsets[11])))
    assert(set.id:equals(neap.dataset(workspace:path "part.h5"):particles(1, 2).id))
  end)

  it("can be read after a failure, and resume to the same bits", function()
    local workspace = Workspace.new()
    workspace:write("spout.lua", SCENE)
    workspace:run "neap spout.lua --out whole"
    workspace:run "! FAILS=1 NEAP_CHECKPOINT_SECONDS=0 neap spout.lua --out broken"
    local whole, broken = neap.dataset(workspace:path "whole"), neap.dataset(workspace:path "broken")
    assert(not broken.finished and broken:particles(1, 3).position:equals(whole:particles(1, 3).position))
    broken:close()
    workspace:run "neap spout.lua --out broken --resume && test ! -e broken/frames.h5.particles"
    assert(neap.dataset(workspace:path "broken"):particles(1, 6).position:equals(whole:particles(1, 6).position))
  end)

  it("are drawn where the liquid is", function()
    local fill = { box { min = { 0, 0, 0 }, max = { 0.5, 1, 1 } } }
    local deep = neap.liquid { size = { 1, 1, 1 }, cells = { 12, 12, 12 }, dt = 1, fill = fill }
    for _, world in ipairs { tank { fill = { box { min = { 0, 0 }, max = { 0.5, 1 } } } }, deep } do
      local picture = neap.render(world:initial(), { size = 64, legend = false, azimuth = 0, elevation = 0 })
      assert(picture[32][16][3] > 2 * picture[32][16][1] and picture[32][48][3] < 1.5 * picture[32][48][1])
    end
    support.raises(
      "no column 'sped' (did you mean 'speed'?)",
      neap.render,
      deep:initial(),
      { field = "particles/sped" }
    )
  end)

  it("come from each bundled scene", function()
    local workspace = Workspace.new()
    for _, call in ipairs {
      "dam cells=16x12x5",
      "dam cells=32x24",
      "stairs resolution=24",
      "wave_tank resolution=24",
      "drops cells=24",
      "strip cells=200x20",
    } do
      workspace:run(("neap %s frames=3 --out %s"):format(call, call:gsub("%W", "")))
    end
  end)
end)
