-- Every method, with every kind of side, against closed forms.

local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

local run, largest = support.run, support.largest

local function energy(state)
  return (state.velocity:tensor() ^ 2):mean():item()
end

for name, method in pairs(support.METHODS) do
  local function fluid(given)
    return neap.fluid(given):with(method)
  end

  describe("the method " .. name, function()
    it("takes every kind of side, with and without a solid, in 2D and 3D", function()
      for dim = 2, 3 do
        local function vector(x, y, z)
          return { x, y, dim == 3 and z or nil }
        end
        local function parabola(_, y)
          return unpack(vector(y * (0.9 - y), 0, 0))
        end
        local ball = { shape = neap.shape.sphere { center = vector(0.6, 0.5, 0.33), radius = 0.22 } }
        for _, boundary in ipairs {
          "slip",
          "wall",
          "open",
          "periodic",
          { inflow = vector(0.5, 0.2, 0) },
          { top = { wall = vector(1, 0, 0.5) }, bottom = "wall", left = "periodic" },
          { left = { inflow = vector(1, 0, 0) }, right = "open", top = "periodic" },
          { left = { profile = parabola }, top = "open", bottom = "wall" },
        } do
          for _, solids in ipairs { {}, { ball = ball } } do
            local state = run(
              fluid {
                size = vector(1.3, 0.9, 0.7),
                cells = vector(13, 9, 7),
                dt = 0.1,
                viscosity = (next(solids) == nil) == (dim == 2) and 0 or 0.003,
                boundary = boundary,
                solids = solids,
                buoyancy = vector(0.3, 1, 0),
                sources = { { shape = neap.shape.sphere { center = vector(0.25, 0.2, 0.3), radius = 0.15 } } },
              },
              12
            )
            local speed = neap.grid.largest(state.velocity)
            assert.is_true(speed > 0.01 and speed < 3, speed)
            assert.is_true(neap.grid.largest(neap.grid.divergence(state.velocity)) * 0.1 < 2e-5 * speed)
          end
        end
      end
    end)

    it("leaves a still fluid still, in a box of 97x61x43 with a sealed pocket", function()
      local function ball(radius)
        return neap.shape.sphere { center = { 40, 30, 20 }, radius = radius }
      end
      local shell = { shape = ball(12):difference(ball(8)) }
      local given =
        { size = { 97, 61, 43 }, cells = { 97, 61, 43 }, dt = 1, viscosity = 0.1, solids = { shell = shell } }
      local state = run(fluid(given), 1)
      assert.same({ 0, 0 }, { largest(state.velocity:tensor()), largest(state.bodies.shell.force) })
    end)

    it("keeps a sealed pocket out of the stream around it", function()
      local ring = neap.shape.torus { center = { 1, 0.5 }, radius = 0.25, tube_radius = 0.08 }
      local world = fluid {
        size = { 2, 1 },
        cells = { 64, 32 },
        dt = 0.02,
        boundary = { left = { inflow = { 1, 0 } }, right = "open" },
        solids = { ring = { shape = ring } },
        density = function(x, y)
          return (x - 1) ^ 2 + (y - 0.5) ^ 2 < 0.01 and 1 or 0
        end,
      }
      local state = run(world, 20)
      assert.is_true(largest(neap.grid.sample(state.velocity, { { 1, 0.5 }, { 1.05, 0.55 } })) < 0.02)
      assert.near(1, state.density:tensor():sum():item() / world:initial().density:tensor():sum():item(), 0.02)
    end)

    it("settles to Couette's and Poiseuille's flows at any dt", function()
      for _, dt in ipairs { 0.05, 1000 } do
        local state = run(
          fluid {
            size = { 0.25, 1 },
            cells = { 5, 20 },
            dt = dt,
            cfl = math.huge,
            viscosity = 1,
            force = { 4, 0 },
            boundary = { left = "periodic", bottom = "wall", top = { wall = { 0.3, 0 } } },
          },
          40
        )
        for _, y in ipairs { 0.025, 0.475, 0.875 } do
          support.close(neap.grid.sample(state.velocity, { 0.1, y }), { 0.3 * y + 2 * y * (1 - y), 0 }, 2e-3)
        end
      end
    end)

    it("finds the pressure drop along a channel", function()
      local function parabola(_, y)
        return 4 * y * (1 - y), 0
      end
      local boundary = { left = { profile = parabola }, right = "open", bottom = "wall", top = "wall" }
      local given =
        { size = { 3, 1 }, cells = { 48, 16 }, dt = 0.02, viscosity = 0.1, fluid_density = 2, boundary = boundary }
      local state = run(fluid(given):with { velocity = parabola }, 60)
      local pressure = neap.grid.sample(state.pressure, { { 1, 0.5 }, { 2, 0.5 } })
      assert.near(8 * 0.1 * 2, pressure[1] - pressure[2], 0.03)
      assert.near(1, neap.grid.sample(state.velocity, { 2.8, 0.5 })[1], 0.015)
    end)

    it("finds the creeping flow of a thick fluid in a few steps", function()
      local boundary = { left = "wall", right = "wall", bottom = "wall", top = { wall = { 1, 0 } } }
      local state =
        run(fluid { size = { 1, 1 }, cells = { 32, 32 }, dt = 0.01, viscosity = 5e5, boundary = boundary }, 25)
      assert.near(-0.2052, neap.grid.sample(state.velocity, { 0.5, 0.5 })[1], 0.003)
    end)

    it("decays like the Arnold-Beltrami-Childress flow in 3D", function()
      local world = fluid {
        size = { 2 * math.pi, 2 * math.pi, 2 * math.pi },
        cells = { 24, 24, 24 },
        dt = 0.025,
        viscosity = 0.1,
        boundary = "periodic",
        velocity = function(x, y, z)
          return math.sin(z) + 0.5 * math.cos(y), 0.8 * math.sin(x) + math.cos(z), 0.5 * math.sin(y) + 0.8 * math.cos(x)
        end,
      }
      local start = world:initial().velocity:tensor()
      local difference = run(world, 20).velocity:tensor() - start * math.exp(-0.1 * 0.5)
      assert.is_true(math.sqrt(((difference ^ 2):sum() / (start ^ 2):sum()):item()) < 0.01)
    end)

    it("drains an inviscid turbulence that the grid cannot hold", function()
      local world = fluid {
        size = { 2 * math.pi, 2 * math.pi, 2 * math.pi },
        cells = { 16, 16, 16 },
        dt = 8,
        boundary = "periodic",
        velocity = function(x, y, z)
          return math.sin(x) * math.cos(y) * math.cos(z) + 0.05 * math.sin(2 * y + z),
            -math.cos(x) * math.sin(y) * math.cos(z),
            0
        end,
      }
      assert.is_true(energy(run(world, 4)) < energy(world:initial()) / 2)
    end)

    it("lets no jet feed itself through an open side", function()
      local function jet(x, y)
        return 0, x < 0.25 and -y or y / 3
      end
      local world = fluid { size = { 1, 1 }, cells = { 24, 24 }, dt = 1, boundary = { top = "open" }, velocity = jet }
      local early = run(world, 2)
      assert.is_true(energy(early) < energy(world:initial()) and energy(run(world, 4, early)) < energy(early))
    end)

    it("resumes a scene with the same bits, whatever it remembers", function()
      local scene = [[local neap = require "neap"
        return neap.scene {
          params = { frames = 8 },
          world = function()
            local paddle = neap.shape.sphere { center = function(_, a) return { a[1], 0.5 } end, radius = 0.15 }
            return neap.fluid { size = { 1, 1 }, cells = { 24, 24 }, dt = 0.05, actions = 1, viscosity = 1e-3,
              solids = { paddle = { shape = paddle } }, %s }
          end,
          action = function(_, t)
            signal_at(t > 0.19 and "midway")
            return { 0.3 + t }
          end,
        }]]
      local key, value = next(method)
      local space = Workspace.new()
      space:write("s.lua", Workspace.SIGNALS .. scene:format(key and ("%s = %q"):format(key, value) or ""))
      space:run "neap s.lua --out whole"
      space:run("AT=midway SIGNAL=2 neap s.lua --out parts", 130)
      support.contains(select(2, space:run "neap s.lua --out parts --resume"), "resuming after step")
      local whole, parts = neap.load(space:path "whole/frames.h5"), neap.load(space:path "parts/frames.h5")
      assert.is_true(whole.velocity:equals(parts.velocity) and whole.solid:equals(parts.solid))
    end)
  end)
end

describe("the methods", function()
  local function vortices(changes)
    return neap
      .fluid({
        size = { 1, 1 },
        cells = { 64, 64 },
        dt = 0.05,
        vorticity = function(x, y)
          return 20
            * (math.exp(-((x - 0.4) ^ 2 + (y - 0.5) ^ 2) / 0.003) + math.exp(-((x - 0.65) ^ 2 + (y - 0.5) ^ 2) / 0.003))
        end,
      })
      :with(changes)
  end

  it("lose energy in the order that they promise", function()
    local function loss(changes)
      local world = vortices(changes)
      return math.abs(1 - energy(run(world, 60)) / energy(world:initial()))
    end
    local plain = loss {}
    assert.is_true(loss { advection = "semi_lagrangian" } > plain)
    assert.is_true(loss { advection = "reflection" } < plain / 2)
    assert.is_true(loss { method = "flow_map" } < plain / 10)
  end)

  it("wrap no vorticity of the other sign around a thin ring, by flow_map", function()
    -- A quarter of the ring, between two mirrors. Its core has a radius of two cells.
    local world = neap.fluid {
      size = { 32, 24, 24 },
      cells = { 32, 24, 24 },
      dt = 60,
      method = "flow_map",
      vorticity = function(x, y, z)
        local r = math.sqrt(y ^ 2 + z ^ 2)
        local strength = math.exp(-((x - 12) ^ 2 + (r - 13) ^ 2) / 4) / math.max(r, 1)
        return 0, -z * strength, y * strength
      end,
    }
    local section = run(world, 1).vorticity:tensor():select(1, 2):select(3, 3)
    assert.is_true(section:max():item() > 0.85)
    assert.is_true((-section):relu():sum():item() < 0.01 * section:sum():item())
  end)

  it("start from a vorticity with the velocity of Lamb and Oseen", function()
    local state = vortices({ size = { 8, 8 }, cells = { 256, 256 } }):initial {
      vorticity = function(x, y)
        return math.exp(-((x - 4) ^ 2 + (y - 4) ^ 2) / 0.04)
      end,
    }
    support.close(
      neap.grid.sample(state.velocity, { 4.25, 4 }),
      { 0, 0.02 / 0.25 * (1 - math.exp(-0.25 ^ 2 / 0.04)) },
      5e-4
    )
    assert.near(1, neap.grid.sample(state.vorticity, { 4, 4 }):item(), 1e-4)
  end)

  it("follow a state whose velocity or vorticity was changed", function()
    local world = vortices { method = "flow_map" }
    local state = run(world, 2)
    local reversed = world:step(state:with { velocity = -state.velocity }).velocity:tensor()
    support.close(world:step(state:with { vorticity = -state.vorticity:tensor() }).velocity:tensor(), reversed, 1e-4)
    support.close(reversed, -run(world, 1).velocity:tensor(), 0.01)
  end)

  it("take over each other's states", function()
    local state = vortices({}):initial()
    for _, method in ipairs { "flow_map", "finite_volume", "flow_map", "vorticity", "velocity" } do
      state = vortices({ method = method }):step(state)
    end
    support.close(state.velocity:tensor(), run(vortices { method = "flow_map" }, 5).velocity:tensor(), 0.03)
  end)

  it("follow an inflow that an action drives", function()
    local function inflow(t, action)
      return { action[1] * t, 0 }
    end
    local world =
      vortices { vorticity = 0, actions = 1, dt = 0.5, boundary = { left = { inflow = inflow }, right = "open" } }
    local state = world:step(world:initial(), { 3 })
    support.close(neap.grid.sample(state.velocity, { 0.7, 0.3 }), { 1.5, 0 }, 1e-3)
    assert.is_true(state.substeps > 10)
  end)
end)

describe("neap validate", function()
  it("passes every case on coarse grids", function()
    local status, output, problems = support.neap(".", { "validate", "--all", "--coarse" })
    assert.equal(0, status, output .. problems)
    assert.truthy(output:find "5.5795 ± 2%%")
  end)

  it("fails a figure that misses, or is not a number", function()
    local judge = require("neap.validation").judge
    for _, row in ipairs { { "", 1.03, 1, share = 0.02 }, { "", 0 / 0, least = 1 }, { "", 2, most = 1 } } do
      assert.is_false((judge(row)))
    end
  end)

  it("suggests a case for a wrong name", function()
    local status, _, problem = support.neap(".", { "validate", "--only", "cavty" })
    assert.same({ 2, "neap: there is no case 'cavty' (did you mean 'cavity'?)\n" }, { status, problem })
  end)
end)
