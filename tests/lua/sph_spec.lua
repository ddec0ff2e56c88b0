-- SPH. `neap validate` has its dams, tanks and floating boxes, whose coarse forms run here.

local Workspace = require "workspace"
local cases = require("neap.validation.sph").cases
local gpu = require "neap.native.gpu"
local neap = require "neap"
local support = require "support"
local tree = require "neap.tree"
local validation = require "neap.validation"

local box, sphere, run, by_id = neap.shape.box, neap.shape.sphere, support.run, support.by_id
local on_gpu = support.on_gpu(it, pending)

local METHODS = { "iisph", "wcsph" }

-- A dam in 3D.
local function dam(...)
  local fill = { box { min = { 0, 0, 0 }, max = { 0.1, 0.14, 0.08 } } }
  return neap.sph(tree.merge({ size = { 0.25, 0.2, 0.08 }, spacing = 0.01, dt = 0.02, fill = fill }, ...))
end

-- A still tank in 2D, 0.15 m deep.
local function tank(...)
  local fill = { box { min = { 0, 0 }, max = { 9, 0.15 } } }
  return neap.sph(tree.merge({ size = { 0.4, 0.4 }, spacing = 0.01, dt = 0.02, fill = fill }, ...))
end

local function ball(relative_density, x, y)
  return { shape = sphere { center = { x, y }, radius = 0.04 }, relative_density = relative_density }
end

local function passes(case)
  for _, row in ipairs(case.run(true)) do
    local passed, wanted = validation.judge(row)
    assert(passed, ("%s: %g, but wanted %s"):format(row[1], row[2], wanted))
  end
end

describe("SPH", function()
  for name, case in pairs(cases "cpu") do
    it("passes " .. name, function()
      passes(case)
    end)
  end

  it("reports the density that the cubic spline gives over all pairs", function()
    local world = dam {
      size = { 1, 1, 1 },
      gravity = { 0, 0, 0 },
      velocity = function(x, y)
        return 20 * (y - 0.5), -5 * (x - 0.5), 0
      end,
      fill = { sphere { center = { 0.5, 0.5, 0.5 }, radius = 0.05 } },
    }
    local function weights(offsets) -- in spacings
      local q = (offsets ^ 2):sum(offsets:rank()):sqrt()
      return (2 - q):relu() ^ 3 - 4 * (1 - q):relu() ^ 3
    end
    local lattice = weights(neap.tensor { { 0, 0, 0 }, { 1, 0, 0 }, { 1, 1, 0 }, { 1, 1, 1 } })
      * neap.tensor { 1, 6, 12, 8 }
    local set = run(world, 3).particles
    local sums = weights((set.position:unsqueeze(1) - set.position:unsqueeze(2)) / 0.01):sum(2)
    support.close(set.density, 1000 * sums / lattice:sum(), 0.05)
    assert(set.density:min():item() < 800 and (set.density / 1000 - 1):relu():mean():item() < 1e-3)
  end)

  for _, method in ipairs(METHODS) do
    describe("by " .. method, function()
      it("falls freely, and keeps its momentum when two drops collide", function()
        local fill = {
          { shape = sphere { center = { 0.44, 0.8, 0.5 }, radius = 0.05 }, velocity = { 1, 0, 0 } },
          { shape = sphere { center = { 0.55, 0.82, 0.5 }, radius = 0.04 }, velocity = { -1, 0, 0 } },
        }
        local world = dam { size = { 1, 1, 1 }, fill = fill, method = method, surface_tension = 0 }
        local before, after = world:initial().particles.velocity, run(world, 4).particles.velocity
        support.close(after:mean(1) - before:mean(1), { 0, -9.81 * 0.08, 0 }, 1e-3)
        assert((after:select(2, 1) ^ 2):sum():item() < 0.7 * (before:select(2, 1) ^ 2):sum():item())
      end)

      it("gives the same bits from any state, on any number of threads", function()
        local world = dam { method = method, level_of_detail = true, regional_steps = method == "wcsph" }
        support.same_bits_from_any_state(world)
      end)

      it("is pushed by a piston, and keeps its volume", function()
        local piston = box({ min = { -1, -1 }, max = { 0, 1 } }):translate(function(t)
          return { 0.05 * (1 - math.cos(math.min(t, 1) * math.pi)), 0 }
        end)
        local last = run(tank { method = method, solids = { piston = { shape = piston } }, viscosity = 3e-3 }, 80)
        assert(last.particles.position:select(2, 1):min():item() > 0.1)
        support.close(2 * last.particles.position:mean(1)[2] / 0.2, 1, 0.02)
        support.close(last.bodies.piston.force[1] / (-1000 * 9.81 * 0.2 ^ 2 / 2), 1, 0.08)
      end)

      it("floats a very light ball, and lets a heavy one sink", function()
        local last =
          run(tank { method = method, solids = { cork = ball(0.05, 0.1, 0.07), stone = ball(3, 0.3, 0.25) } }, 75)
        assert(last.bodies.cork.position[2] > 0.16 and last.bodies.cork.position[2] < 0.25)
        assert(last.bodies.stone.position[2] < 0.06)
      end)

      it("lets a thin sheet of foam rise, and gains no more energy than that frees", function()
        local sheet = { shape = box { min = { 0.1, 0.05 }, max = { 0.2, 0.053 } }, relative_density = 0.3 }
        local state = run(tank { method = method, size = { 0.3, 0.3 }, solids = { sheet = sheet } }, 10)
        assert(state.bodies.sheet.position[2] > 0.052 and state.particles.velocity:abs():max():item() < 0.3)
      end)

      it("lets lone particles come to rest on the floor and on a solid", function()
        local ledge = { shape = box { min = { 0.2, -1 }, max = { 1, 0.1 } } }
        local world = tank { method = method, solids = { ledge = ledge } }
        local start = world:initial { particles = { position = neap.tensor { { 0.1, 0.3 }, { 0.3, 0.3 } } } }
        assert(run(world, 25, start).particles.velocity:abs():max():item() < 0.05)
      end)

      it("comes to rest in a full tank whose sides are just short of a multiple of the spacing", function()
        local fill = { box { min = { 0, 0 }, max = { 1, 1 } } }
        for _, width in ipairs { 0.2085, 0.2 } do
          local state = run(tank { method = method, size = { width, 0.2085 }, fill = fill }, 25)
          assert(#state.particles.id >= 400 and state.density_error < 0.005)
          assert(state.particles.velocity:abs():max():item() < 0.5)
        end
      end)

      it("starts at the level of its fill in a tank whose sides are no multiple of the spacing", function()
        for _, size in ipairs { { 0.063, 0.3, 0.047 }, { 0.0585, 0.3, 0.026 }, { 0.057, 0.3 } } do
          local fill = { box { min = { 0, 0, size[3] and 0 }, max = { size[1], 0.2, size[3] } } }
          local state = run(tank { method = method, size = size, fill = fill }, 15)
          support.close(2 * state.particles.position:mean(1)[2] / 0.2, 1, 0.03)
        end
      end)

      it("is fed through a wall or a solid, from and until a time within a step", function()
        for _, solids in ipairs { {}, { pipe = { shape = box { min = { -1, 0.2 }, max = { 0.025, 1 } } } } } do
          local mouth = box { min = { -1, 0.3 }, max = { 0.06, 0.35 } }
          local inflows = { { shape = mouth, velocity = { 1, 0 }, during = { 0.05, 0.25 } } }
          local state = run(tank { method = method, dt = 0.3, fill = {}, inflows = inflows, solids = solids }, 1)
          local length = 0.2 + (solids.pipe and 0.035 or 0.06)
          support.close(#state.particles.id, 0.05 * length / 0.01 ^ 2, 10)
        end
      end)

      it("sleeps when it is still, and wakes where a ball arrives", function()
        local world =
          tank { size = { 1.5, 1 }, method = method, level_of_detail = true, solids = { stone = ball(2, 0.2, 0.95) } }
        local asleep = run(world, 16)
        assert.equal(0, asleep.active)
        local stirred = run(world, 7, asleep)
        local x, activity = stirred.particles.position:select(2, 1), stirred.particles.activity
        assert((activity:equal(1) + (x - 0.2):abs():greater(0.1)):all() and (activity:equal(0) + x:less(1.2)):all())
        assert(stirred.particles.velocity:abs():max():item() > 1)
      end)

      on_gpu("steps on a device as on the processor", function()
        local solids = {
          rock = { shape = sphere { center = { 0.13, 0, 0.04 }, radius = 0.025 } },
          float = { shape = sphere { center = { 0.05, 0.14, 0.04 }, radius = 0.025 }, relative_density = 0.5 },
        }
        local world = dam { method = method, solids = solids }
        local state, brief = run(world, 4), world:with { dt = 0.001 }
        local here, there = brief:step(state), brief:with({ device = "gpu" }):step(state)
        for _, name in ipairs { "position", "velocity", "density" } do
          support.close(by_id(there, name), by_id(here, name), 1e-4 * support.largest(here.particles[name]))
        end
        support.close(there.bodies.float.velocity, here.bodies.float.velocity, 1e-4)
      end)
    end)
  end

  it("starts with the pressure that holds it, however deep", function()
    for _, depth in ipairs { 0.2, 1.5 } do
      local state = tank({ size = { 0.1, 2 }, fill = { box { min = { 0, 0 }, max = { 1, depth } } } }):initial()
      support.close(state.particles.pressure:mean() / (1000 * 9.81 * depth / 2), 1, 0.1)
    end
  end)

  it("is fed at its inflow's rate, and drained", function()
    local inflow =
      { shape = box { min = { 0.1, 0.3 }, max = { 0.2, 0.36 } }, velocity = { 0, -1 }, during = { 0, 0.3 } }
    local world = tank { fill = {}, inflows = { inflow } }
    local state = run(world, 10)
    support.close(#state.particles.id * 0.01 ^ 2 / (0.1 * (0.06 + 0.2)), 1, 0.05)
    assert.equal(0, #run(world:with { drains = { box { min = { 0, 0 }, max = { 1, 0.1 } } } }, 60, state).particles.id)
  end)

  it("is fed at the full rate by a slow inflow under the surface", function()
    local spring = { shape = box { min = { -1, -1 }, max = { 1, 0.04 } }, velocity = { 0, 0.1 } }
    local state = run(tank { size = { 0.2, 0.4 }, inflows = { spring } }, 25)
    support.close(#state.particles.id, 20 * (15 + 5), 10)
    assert(state.particles.velocity:abs():max():item() < 0.5)
  end)

  it("lets an inflow give way where it is blocked", function()
    local rock = { shape = sphere { center = { 0.26, 0.07 }, radius = 0.03 } }
    local right = { shape = box { min = { 0.1, 0.05 }, max = { 0.22, 0.1 } }, velocity = { 0.5, 0 } }
    local left = { shape = box { min = { 0.18, 0.05 }, max = { 0.3, 0.1 } }, velocity = { -0.5, 0 } }
    local set = run(tank { inflows = { right, left }, solids = { rock = rock } }, 25).particles
    assert(set.velocity:abs():max():item() < 2 and rock.shape:distance(set.position):min():item() > 0)
  end)

  it("gives a density and a stride to particles that have not moved yet", function()
    local tap = { shape = box { min = { 0.1, 0.3 }, max = { 0.2, 0.36 } }, velocity = { 0, -1 } }
    local world = tank { method = "wcsph", regional_steps = true, inflows = { tap }, dt = 0.001 }
    local state = world:initial()
    for _ = 1, 12 do
      assert(state.particles.stride:min():item() >= 1 and state.particles.density:min():item() > 300)
      state = world:step(state)
    end
  end)

  it("fills an odd tank once where two shapes overlap, and by the first", function()
    local drop = { shape = sphere { center = { 0.1, 0.07 }, radius = 0.04 }, velocity = { 1, 0 } }
    local plain = tank { size = { 0.207, 0.4 } }
    local set = plain:with({ fill = { drop, plain.options.fill[1] } }):initial().particles
    assert.equal(#plain:initial().particles.id, #set.id)
    support.close(set.velocity:sum(1)[1], math.pi * 4 ^ 2, 4)
  end)

  it("stays out of a mesh", function()
    local path = support.write(
      support.folder() .. "/wedge.obj",
      "v 0 0 -1\nv 2 0 -1\nv 2 2 1\nv 0 0 3\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"
    )
    local wedge = neap.shape.mesh(path, { scale = 0.04 }):translate { 0.12, 0, 0 }
    local position = run(dam { solids = { wedge = { shape = wedge } } }, 10).particles.position
    assert(wedge:distance(position):min():item() > 0 and position:select(2, 1):max():item() > 0.2)
  end)

  it("wakes what a script has set moving, and all under another gravity", function()
    local world = tank { level_of_detail = true }
    local asleep = run(world, 30)
    assert.equal(0, asleep.active)
    assert.equal(1, world:with({ gravity = { 3, -9 } }):step(asleep).active)
    assert.equal(1, world:step(asleep:with { particles = { velocity = asleep.particles.velocity + 0.2 } }).active)
  end)

  it("takes short strides where the pressure is high", function()
    local set = run(
      tank {
        method = "wcsph",
        regional_steps = true,
        size = { 0.4, 0.8 },
        fill = { box { min = { 0, 0 }, max = { 1, 0.6 } } },
      },
      5
    ).particles
    local is_deep = set.position:select(2, 2):less(0.1)
    assert.equal(3, set.stride:max():item())
    assert((set.stride * is_deep):max():item() < 3)
  end)

  it("lets a deep tank's ringing die away under regional steps", function()
    local fill = { box { min = { 0, 0 }, max = { 1, 0.6 } } }
    local world = tank { method = "wcsph", regional_steps = true, size = { 0.4, 0.8 }, fill = fill }
    local state, squares = world:initial(), { 0, 0, 0, 0 }
    for frame = 0, 199 do
      local second = math.floor(frame / 50) + 1
      state = world:step(state)
      squares[second] = squares[second] + state.particles.velocity:mean(1)[2] ^ 2
    end
    assert(squares[4] < 0.85 * squares[2])
  end)

  it("leaves a fast drop calm and at its speed while it crosses the grid of surface tension", function()
    for _, method in ipairs(METHODS) do
      local drop = { shape = sphere { center = { 0.02, 0.02 }, radius = 0.01 }, velocity = { 12, 0.05 } }
      local o = { method = method, size = { 0.8, 0.05 }, spacing = 0.001, gravity = { 0, 0 }, fill = { drop } }
      local set = run(tank(o), 3).particles
      local mean = set.velocity:mean(1)
      support.close(mean, neap.tensor { 12, 0.05 }, 1e-3)
      assert(((set.velocity - mean) ^ 2):sum(2):mean():item() < 0.01 ^ 2)
    end
  end)

  for _, name in ipairs { "sph_dam_break", "sph_tanks", "sph_floating" } do
    on_gpu("passes " .. name .. " on a device", function()
      passes(cases("gpu")[name])
    end)
  end

  on_gpu("leaves the particles on a device through the substeps", function()
    local world = dam { device = "gpu", dt = 0.1 }
    local state, before = world:initial(), gpu.use()
    state = world:step(state)
    local after, bytes = gpu.use(), 8 * 4 * #state.particles.id
    assert(state.substeps > 10)
    assert(after.written - before.written < 2 * bytes and after.read - before.read < 3 * bytes)
  end)

  it("refuses what makes no sense", function()
    support.raises("'method' cannot be 'dfsph'", dam, { method = "dfsph" })
    support.raises("needs method", dam, { regional_steps = true })
    support.raises("'spacing' is 0.1 m", dam, { spacing = 0.1 })
    support.raises("'tolerance' must be from", dam, { tolerance = 0.5 })
    support.raises("viscosity", dam, { viscosity = -1 })
    local world = dam()
    support.raises("holds no particle", world.initial, dam { fill = { sphere { center = { 2, 2, 2 }, radius = 0.1 } } })
    support.raises("must be a state", world.step, world, {})
    local own = { position = { { 0.1, 0.1, 0.04 } } }
    support.raises("as particles.velocity", world.initial, world, { particles = own, velocity = { 1, 0, 0 } })
    local state = world:initial()
    support.raises(
      "substeps",
      world.step,
      world,
      state:with { particles = { velocity = state.particles.velocity + 1e9 } }
    )
    support.raises(
      "NaN",
      world.step,
      world,
      state:with { particles = { velocity = state.particles.velocity * (0 / 0) } }
    )
    for _, speed in ipairs { 1, 0.2 } do
      local lid = box({ min = { -1, 0.15 }, max = { 1, 1 } }):translate(function(t)
        return { 0, -speed * t }
      end)
      support.raises("no way out", run, tank { size = { 0.403, 0.4 }, solids = { lid = { shape = lid } } }, 10)
    end
  end)
end)

describe("the scenes of SPH", function()
  local workspace = Workspace.new()

  it("run, and are drawn, meshed and retimed", function()
    workspace:run "neap sph_dam particles=2000 frames=3 method=wcsph regional_steps=true --out dam"
    workspace:run "neap sph_pool particles=4000 dim=2 frames=3 level_of_detail=true --out pool"
    workspace:run "neap floating particles=1000 frames=3 --out floating"
    workspace:run "neap render dam stride.png --field particles/stride --size 64"
    workspace:run "neap render pool activity.png --field particles/activity --size 64"
    workspace:run "neap convert floating 'mesh.####.obj'"
    support.contains(workspace:read "mesh.0001.obj", "\nf ")
    workspace:run "neap retime dam slow.h5 --speed 1/2"
    workspace:run "neap render slow.h5 slow.png --size 64"
  end)

  it("refuse a GPU that is not there", function()
    local line = "cd %s && OCL_ICD_VENDORS=$PWD %s sph_dam particles=200 device=gpu"
    local status, _, message = support.shell(line:format(support.folder(), support.quote(support.program)))
    assert(status ~= 0)
    support.contains(message, "OpenCL")
  end)
end)
