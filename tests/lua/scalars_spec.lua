-- What a fluid carries, what drives it, and the public stages.

local neap = require "neap"
local support = require "support"

local grid, run, largest = neap.grid, support.run, support.largest

local function box(changes)
  return neap.fluid({ size = { 1, 1 }, cells = { 32, 32 }, dt = 0.05 }):with(changes)
end

local function total(scalar)
  return scalar:tensor():mean():item()
end

local BALL = neap.shape.sphere { center = { 0.5, 0.3 }, radius = 0.15 }

describe("a fluid's scalars", function()
  it("are carried as smoke is, whatever their names", function()
    local world = box {
      scalars = { "dye", "salt" },
      buoyancy = { 0, 1 },
      sources = { { shape = BALL, density = 1, dye = 1, salt = -2 } },
    }
    local state = run(world, 8)
    assert.is_true(state.dye:tensor():equals(state.density:tensor()))
    support.close(state.salt:tensor(), state.dye:tensor() * -2)
  end)

  it("diffuse and decay at their own rates, and not into solids", function()
    local function wave(x)
      return math.cos(math.pi * x)
    end
    local world = box {
      dt = 0.01,
      scalars = { a = { initial = wave, diffusivity = 0.1 }, b = { initial = 2, decay = 3 }, c = wave },
    }
    local start, state = world:initial(), run(world, 50)
    support.close(state.a:tensor(), start.a:tensor() * math.exp(-0.05 * math.pi ^ 2), 2e-3)
    assert.near(2 * math.exp(-1.5), total(state.b), 1e-5)
    assert.is_true(state.c:tensor():equals(start.c:tensor()))
    local wall = { wall = { shape = neap.shape.box { min = { 0.4375, -1 }, max = { 0.55, 2 } } } }
    local parted = run(world:with { solids = wall, dt = 10 }, 3)
    assert.near(math.sin(0.4375 * math.pi) / (0.4375 * math.pi), grid.sample(parted.a, { 0.2, 0.5 }):item(), 1e-3)
  end)

  it("burn where it is hot, to heat and smoke", function()
    local function hot(x)
      return x < 0.5 and 400 or 0
    end
    local state = run(box { fuel = 1, temperature = hot, combustion = { rate = 2, heat = 100, smoke = 0.25 } }, 10)
    local function at(x)
      local point = { x, 0.5 }
      return neap.stack {
        grid.sample(state.fuel, point),
        grid.sample(state.flame, point),
        grid.sample(state.temperature, point),
        grid.sample(state.density, point),
      }
    end
    local left = math.exp(-1)
    support.close(at(0.2), { left, left, 400 + 100 * (1 - left), 0.25 * (1 - left) }, 1e-5)
    support.close(at(0.8), { 1, 0, 0, 0 }, 0)
  end)

  it("lift the fluid by their heat", function()
    local heated = run(box { thermal_buoyancy = { 0, 0.01 }, sources = { { shape = BALL, temperature = 200 } } }, 6)
    local smoked = run(box { buoyancy = { 0, 2 }, sources = { { shape = BALL } } }, 6)
    support.close(heated.velocity:tensor(), smoked.velocity:tensor(), 1e-4)
    assert.equal(0, total(heated.density))
  end)

  it("name what is wrong", function()
    for message, changes in pairs {
      ["cannot be called 'velocity'"] = { scalars = { "velocity" } },
      ["'a/b' cannot name a scalar"] = { scalars = { "a/b" } },
      ["scalar 'dye': 'decay' must be a number of at least 0"] = { scalars = { dye = { decay = -1 } } },
      ["source 1: unknown option 'die' (did you mean 'dye'?)"] = {
        scalars = { "dye" },
        sources = { { shape = BALL, die = 1 } },
      },
      ["'combustion': unknown option 'heet'"] = { combustion = { heet = 1 } },
      ["'force' must be a list or tensor of 2 numbers"] = { force = 3 },
      ["'viscosity' must be a number of at least 0"] = { viscosity = -1 },
      ["the temperature has blown up in step 1"] = { fuel = 1e30, temperature = 1e3, combustion = { heat = 1e30 } },
    } do
      support.raises(message, function()
        run(box(changes), 1)
      end)
    end
  end)
end)

describe("a fluid's forces", function()
  it("may follow the state, to second order with finite volumes", function()
    local function drag(t, _, state)
      return state.velocity:tensor() * -(1 + t)
    end
    local state = run(box { boundary = "periodic", velocity = { 0.1, 0 }, force = drag, method = "finite_volume" }, 20)
    assert.near(0.1 * math.exp(-1.5), state.velocity:tensor()[5][5][1], 5e-5)
  end)

  it("may keep the states that they are shown", function()
    local seen = {}
    local function spy(_, _, state)
      seen[#seen + 1] = { state, grid.curl(state.velocity) }
      return state.velocity * 0
    end
    run(box { force = spy, dt = 0.5, buoyancy = { 0, 1 }, sources = { { shape = BALL } } }, 2)
    assert.is_true(#seen > 2 and total(seen[2][1].density) > 0 and grid.largest(seen[2][2]) > 0)
  end)

  it("include jets, and confinement that feeds vortices", function()
    local world = box { sources = { { shape = BALL, velocity = { 0, 1 } } } }
    local state = run(world, 10)
    assert.near(1, grid.sample(state.velocity, { 0.5, 0.3 })[2], 0.15)
    local function enstrophy(strength)
      return (run(box { confinement = strength }, 10, state).vorticity:tensor() ^ 2):sum():item()
    end
    assert.is_true(enstrophy(1) > 1.2 * enstrophy(0))
  end)

  it("stop a blow-up with its step, and leave the frames before it", function()
    local folder = support.folder()
    support.write(
      folder .. "/s.lua",
      [[local neap = require "neap"
      return neap.scene { params = { frames = 100 }, world = function()
        return neap.fluid { size = { 1, 1 }, cells = { 16, 16 }, dt = 1, cfl = math.huge, method = "finite_volume",
          velocity = neap.randn { 16, 16, 2 } }
      end }]]
    )
    local status, _, problem = support.neap(folder, { "s.lua", "--out", "run" })
    local step = tonumber(problem:match "the velocity has blown up in step (%d+).*'dt' is too long")
    assert.is_true(status == 1 and step > 1, problem)
    assert.is_true(neap.load(folder .. "/run/frames.h5").velocity[1]:slice(1, 1, step):abs():max():item() > 1)
  end)
end)

describe("the stages", function()
  local state = box({ boundary = "periodic", cells = { 64, 64 } }):initial()
  local k = 2 * math.pi
  local wave = grid.field(state.density, function(x, y)
    return math.sin(k * x) * math.cos(k * y)
  end)

  it("differentiate", function()
    local gradient = grid.gradient(wave)
    local expected = grid.field(state.velocity, function(x, y)
      return k * math.cos(k * x) * math.cos(k * y), -k * math.sin(k * x) * math.sin(k * y)
    end)
    support.close(gradient:tensor() / k, expected:tensor() / k, 1e-3)
    support.close(grid.divergence(gradient):tensor() / (-2 * k ^ 2), wave:tensor(), 1e-3)
    assert.is_true(grid.largest(grid.curl(gradient)) < 1e-3)
    local rest, report = grid.project(gradient, { dt = 0.5 })
    assert.is_true(grid.largest(rest) < 1e-5)
    support.close(report.pressure:tensor() - total(report.pressure), wave:tensor() * 2, 1e-4)
  end)

  it("resample and sample", function()
    support.close(grid.resample(grid.resample(wave, { 100, 100 }), { 64, 64 }):tensor(), wave:tensor(), 6e-3)
    assert.same({ 16, 16 }, grid.resample(wave, { 16, 16 }):tensor():shape())
    support.close(grid.sample(wave, { { 0.25, 0 }, { -0.25, 1.5 } }), { 1, 1 }, 3e-3)
    local lid = box({ boundary = { top = { wall = { 2, 0 } } } }):initial().velocity
    support.close(grid.sample(grid.resample(lid, { 48, 48 }), { 0.5, 1 }), { 2, 0 })
  end)

  it("make a step that matches the solver's", function()
    local solid = neap.shape.sphere { center = { 0.45, 0.7 }, radius = 0.1 }
    local world = box {
      buoyancy = { 0, 1 },
      sources = { { shape = BALL } },
      cfl = math.huge,
      solids = { ball = { shape = solid } },
    }
    local start = world:initial()
    local density = grid.emit(start.density, BALL, 1)
    local velocity =
      grid.project(grid.add_buoyancy(start.velocity, density, { 0, 1 }, 0.05), { solids = grid.solids(density, solid) })
    support.close(velocity:tensor(), world:step(start).velocity:tensor(), 1e-6)
  end)

  it("name what is wrong", function()
    support.raises("curl: it needs a vector on faces, but got a scalar", grid.curl, wave)
    support.raises("cells must be square", grid.resample, wave, { 16, 32 })
    support.raises("a point has 2 numbers", grid.sample, wave, { 1, 2, 3 })
    support.raises("'diffusivity' must be a number of at least 0", grid.diffuse, wave, -1, 1)
    support.raises(
      "different sides",
      grid.project,
      state.velocity,
      { solids = grid.solids(box({ cells = { 64, 64 } }):initial().density) }
    )
    assert.equal(0, largest(grid.diffuse(state.velocity, 1, 1):tensor()))
  end)
end)
