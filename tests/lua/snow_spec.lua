-- Snow. `neap validate` has its heaps, blows and presses, whose coarse forms run here.

local Workspace = require "workspace"
local heap = require "neap.snow.heap"
local neap = require "neap"
local particles = require "neap.particles"
local support = require "support"
local tree = require "neap.tree"
local validation = require "neap.validation"

local box, sphere, run, by_id = neap.shape.box, neap.shape.sphere, support.run, support.by_id

local function snow(changes)
  local fill = { sphere { center = { 0.25, 0.12, 0.25 }, radius = 0.09 } }
  return neap.snow(tree.merge({ size = { 0.5, 0.4, 0.5 }, spacing = 0.02, dt = 0.02, fill = fill }, changes))
end

local PADDLE = {
  shape = box({ min = { 0.1, -1, 0 }, max = { 0.15, 0.2, 0.5 } }):translate(function(t)
    return { 2 * t, 0, 0 }
  end),
}

-- The step is one batch of substeps, and a bad shear spoils a velocity only within it.
local function refuses_nan(device)
  local world = snow { dt = 0.003, device = device }
  local state = world:initial()
  for _, name in ipairs { "position", "velocity", "_shear" } do
    for _, bad in ipairs { 0 / 0, math.huge } do
      local rows = state.particles[name]:totable()
      rows[1][1] = bad
      support.raises("no longer finite", world.step, world, state:with { particles = { [name] = neap.tensor(rows) } })
    end
  end
end

describe("snow", function()
  it("is seeded at its density, in 2D and 3D", function()
    local state = snow({ spacing = 0.006 }):initial()
    support.close(state.mass / (300 * 4 / 3 * math.pi * 0.09 ^ 3), 1, 0.005)
    local disc = sphere { center = { 0.5, 0.5 }, radius = 0.3 }
    state = snow({ size = { 1, 1 }, spacing = 0.01, preset = "ice", fill = { disc, disc } }):initial()
    support.close(state.mass / (900 * math.pi * 0.3 ^ 2), 1, 0.005)
  end)

  it("falls freely", function()
    local world = snow { size = { 0.5, 6, 0.5 }, fill = sphere { center = { 0.25, 5.5, 0.25 }, radius = 0.06 } }
    local first = world:initial()
    local last = run(world, 50, first)
    support.close(last.particles.velocity:mean(1), { 0, -9.81, 0 }, 1e-3)
    support.close(last.particles.position:mean(1) - first.particles.position:mean(1), { 0, -9.81 / 2, 0 }, 1e-3)
    assert(last.particles.bond:greater(0):all() and last.particles.density:equal(300):all())
  end)

  it("keeps its momentum and loses energy when two balls collide", function()
    local fill = {
      { shape = sphere { center = { 0.4, 0.5, 0.5 }, radius = 0.08 }, velocity = { 4, 0, 0 } },
      { shape = sphere { center = { 0.56, 0.53, 0.5 }, radius = 0.06 }, velocity = { -4, 0, 0 } },
    }
    local world = snow { size = { 1, 1, 1 }, spacing = 0.015, gravity = { 0, 0, 0 }, fill = fill }
    local before, after = world:initial().particles.velocity, run(world, 2).particles.velocity
    support.close(after:mean(1), before:mean(1), 1e-4)
    assert((after * after):sum():item() < 0.7 * (before * before):sum():item())
  end)

  it("bonds two particles up to the pull 4 σ r²", function()
    local function parts(share)
      local world = snow { gravity = { 0, 0, 0 }, stiffness = 5e4, strength = 2500, bond_threshold = 0, cfl = 0.2 }
      local radius, mass = world.diameter / 2, world.particle_mass
      -- An undamped bond would hold until each had this speed.
      local speed = share * 4 * 2500 * radius ^ 2 / math.sqrt(2 * 5e4 * radius * mass)
      local position = { { 0.25 - radius, 0.2, 0.25 }, { 0.25 + radius, 0.2, 0.25 } }
      local state =
        world:initial { particles = { position = position, velocity = { { -speed, 0, 0 }, { speed, 0, 0 } } } }
      return run(world, 2, state).particles.velocity:abs():max():item() > 0.01 * speed
    end
    assert(not parts(1) and parts(1.6))
  end)

  it("stays out of a paddle and in the box, with its mass", function()
    local world = snow { size = { 0.71, 0.4, 0.5 }, solids = { paddle = PADDLE } }
    local first = world:initial()
    local last = run(world, 8, first)
    assert.equal(first.mass, last.mass)
    assert.equal(#first.particles.id, #particles.pair(first.particles, last.particles))
    assert(PADDLE.shape:distance(last.particles.position, last.time):min():item() > 0)
    assert(last.particles.position:mean(1)[1] > 0.5 and last.particles.position:min():item() > 0)
    support.close(last.bodies.paddle.velocity, { 2, 0, 0 }, 1e-3)
  end)

  it("leaves a mark on a wall, if it is sticky", function()
    local function stuck(adhesion)
      local wall = { shape = neap.shape.half_space { point = { 0.05, 0, 0 }, normal = { 1, 0, 0 } } }
      local fill = sphere { center = { 0.15, 0.3, 0.25 }, radius = 0.08 }
      local world = snow { fill = fill, velocity = { -5, 0, 0 }, solids = { wall = wall }, adhesion = adhesion }
      return run(world, 40).particles.position:select(2, 2):greater(0.2):sum():item()
    end
    assert(stuck(1) > 10 and stuck(0) == 0)
  end)

  it("gives the same bits from any state, on any number of threads", function()
    local world = snow { spacing = 0.012, density = 300.3, solids = { paddle = PADDLE }, temperature = -3 }
    support.same_bits_from_any_state(world)
  end)

  it("is fed loose, and drained", function()
    local world = snow {
      fill = {},
      inflows = {
        {
          shape = box { min = { 0.2, 0.3, 0.2 }, max = { 0.3, 0.4, 0.3 } },
          velocity = { 0, -1, 0 },
          during = { 0, 0.1 },
        },
      },
      drains = { box { min = { 0, 0, 0 }, max = { 1, 0.1, 1 } } },
    }
    local state = run(world, 5)
    assert(#state.particles.id > #world:initial().particles.id)
    assert(state.particles.bond:equal(0):all() and state.particles.temperature:equal(-10):all())
    assert.equal(0, run(world, 15, state).mass)
  end)

  it("takes the heat that the air gives, melts and runs off", function()
    local disc = sphere { center = { 0.5, 0.5 }, radius = 0.2 }
    local world =
      snow { size = { 1, 1 }, spacing = 0.01, gravity = { 0, 0 }, fill = disc, temperature = 20, time_lapse = 100 }
    local state = run(world, 5)
    local melted = state.particles.water:sum():item() * world.particle_mass
    -- The steps of a lattice make a round surface a tenth longer.
    support.close(melted / (25 * 20 * 2 * math.pi * 0.2 * 10 / 334e3), 1.1, 0.03)
    local last = run(world:with { time_lapse = 1e4 }, 20, state)
    assert(last.meltwater > 0.1 * state.mass)
    support.close(last.mass + last.meltwater, state.mass, 1e-12)
    local frozen = run(world:with { temperature = -20, time_lapse = 1e4 }, 10, state).particles
    assert(frozen.water:equal(0):all() and frozen.temperature:min():item() < -10)
  end)

  it("sags twice as far when it is about to melt", function()
    local function sag(temperature)
      local fill = box { min = { 0, 0 }, max = { 1, 0.2 } }
      local world = snow { size = { 1, 0.4 }, fill = fill, temperature = temperature, hardness = 1e5, strength = 1e4 }
      local state, sum = world:initial(), 0
      local start = state.particles.position:mean(1)[2]
      for _ = 1, 60 do -- it rings
        state = world:step(state)
        sum = sum + start - state.particles.position:mean(1)[2]
      end
      return sum
    end
    support.close(sag(0) / sag(-10), 2, 0.1)
  end)

  it("measures the slope of a cone and of a triangle, under a spike", function()
    for _, size in ipairs { { 1, 0.5, 1 }, { 1, 0.5 } } do
      local world = snow {
        size = size,
        spacing = #size == 3 and 0.015 or 0.005,
        fill = box { min = { 0, 0, size[3] and 0 }, max = size },
      }
      local set = particles.public(world:initial().particles)
      local level = neap.tensor { 1, 0, size[3] }
      local distance, height = particles.lengths((set.position - 0.5) * level), set.position:select(2, 2)
      for _, degrees in ipairs { 25, 40 } do
        local is_kept = (height - (0.45 - distance) * math.tan(math.rad(degrees))):less(0):maximum(distance:less(0.02))
        support.close(heap.angle(particles.take(set, particles.rows(is_kept))), degrees, 0.5)
      end
    end
  end)

  for name, case in pairs(require "neap.validation.snow") do
    it("passes " .. name, function()
      neap.seed(1)
      for _, row in ipairs(case.run(true)) do
        local passed, wanted = validation.judge(row)
        assert(passed, ("%s: %g, but wanted %s"):format(row[1], row[2], wanted))
      end
    end)
  end

  support.on_gpu(it, pending)("steps on a device as on the processor", function()
    local world = snow { solids = { paddle = PADDLE }, temperature = 2, snow_temperature = -1 }
    local state = run(world, 2)
    assert(state.particles.density:max():item() > 301)
    local brief = world:with { dt = 0.003 }
    local here, there = brief:step(state), brief:with({ device = "gpu" }):step(state)
    assert(here.substeps > 3)
    for _, name in ipairs { "position", "velocity", "density", "bond", "temperature" } do
      support.close(by_id(there, name), by_id(here, name), 1e-4 * support.largest(here.particles[name]))
    end
  end)

  it("hides no NaN", function()
    refuses_nan "cpu"
  end)

  support.on_gpu(it, pending)("hides no NaN on a device", function()
    refuses_nan "gpu"
  end)

  it("refuses what makes no sense", function()
    support.raises("'preset' cannot be 'slush'", snow, { preset = "slush" })
    support.raises("'density' must be from 100 to 900, but is 950", snow, { density = 950 })
    support.raises("'repose' must be from", snow, { repose = 70 })
    support.raises("'strength' must be a number, or two", snow, { strength = { 1, 2, 3 } })
    support.raises("within a factor of 1000", snow, { stiffness = { 1e4, 1e8 } })
    support.raises("the box must be at least", snow, { spacing = 0.3 })
    local world = snow()
    support.raises("holds no particle", world.initial, snow { fill = sphere { center = { 2, 2, 2 }, radius = 0.1 } })
    support.raises("must be a state of neap.snow", world.step, world, {})
    support.raises("but is another world's", world.step, world, neap.clouds():initial())
    local state = world:initial()
    support.raises("'dt' must be at most 333.333 s", world.step, snow { dt = 1e6 }, state)
    support.raises(
      "one density each",
      world.step,
      world,
      state:with { particles = { density = state.particles.density * 4 } }
    )
    support.raises(
      "substeps",
      world.step,
      world,
      state:with { particles = { velocity = state.particles.velocity + 1e9 } }
    )
  end)
end)

describe("the scenes of snow", function()
  local workspace = Workspace.new()

  it("run, and are drawn, meshed and retimed", function()
    for _, name in ipairs { "snowball", "snow_pile", "snow_plough", "footprints" } do
      workspace:run(("neap %s spacing=0.04 frames=2 --out %s"):format(name, name))
    end
    assert.is_number(workspace:json("snow_pile/result.json").angle)
    workspace:run "neap convert snowball 'mesh.####.obj'"
    support.contains(workspace:read "mesh.0001.obj", "\nf ")
    workspace:run "neap retime snowball slow.h5 --speed 1/2"
    workspace:run "neap render slow.h5 slow.png --field particles/density --size 64"
  end)

  it("show white snow, which shades the floor", function()
    local function grey(given)
      local world = snow { fill = sphere { center = { 0.25, 0.25, 0.25 }, radius = 0.1 } }
      return neap.render(world:initial(), tree.merge({ legend = false, size = 100, elevation = 90 }, given)):mean(3)
    end
    local low, high = grey { sun = { 0, 45 } }, grey { sun = { 180, 45 } }
    assert(low:max():item() > 0.9)
    assert((low - high):abs():mean():item() > 0.002)
  end)
end)
