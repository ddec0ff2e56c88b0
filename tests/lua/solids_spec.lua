-- Solids in a fluid: their motion, and the forces on them, against closed forms.

local neap = require "neap"
local support = require "support"

local run, largest, sphere = support.run, support.largest, neap.shape.sphere

local SQUARE = neap.shape.box { min = { -1, -1 }, max = { 4, 4 } }
local TANK = SQUARE:difference(sphere { center = { 1.1, 1.1 }, radius = 1 })

local function disc(center, radius)
  return { disc = { shape = sphere { center = center, radius = radius } } }
end

describe("a solid", function()
  it("feels the added mass of a disc in a round tank as it accelerates", function()
    local function center(t)
      return { 1.1 + t ^ 2, 1.1 }
    end
    local solids = { disc = disc(center, 0.3).disc, tank = { shape = TANK } }
    for _, changes in pairs(support.METHODS) do
      local world =
        neap.fluid { size = { 2.2, 2.2 }, cells = { 88, 88 }, dt = 0.01, fluid_density = 3, solids = solids }
      local body = run(world:with(changes), 4).bodies.disc
      assert.near(1, body.force[1] / (-2 * 3 * math.pi * 0.09 * 1.09 / 0.91), 0.03)
      support.close(body.velocity, { 0.08, 0 }, 1e-4)
      support.close(body.position, { 1.1016, 1.1 })
    end
  end)

  it("feels half the mass that it displaces, as a ball", function()
    local function center(t)
      return { 1, 1 - t ^ 2, 1 }
    end
    local world = neap.fluid { size = { 2, 2, 2 }, cells = { 48, 48, 48 }, dt = 0.01, solids = disc(center, 0.25) }
    assert.near(1, run(world, 3).bodies.disc.force[2] / (2 * 2 / 3 * math.pi * 0.25 ^ 3), 0.05)
  end)

  it("feels the torque of circular Couette flow", function()
    local rotor = sphere({ center = { 1.1, 1.1 }, radius = 0.5 }):rotate {
      angle = function(t)
        return 0.2 * t
      end,
      about = { 1.1, 1.1 },
    }
    for _, method in ipairs { "velocity", "finite_volume" } do
      local solids = { rotor = { shape = rotor }, tank = { shape = TANK } }
      local world = neap.fluid { size = { 2.2, 2.2 }, cells = { 44, 44 }, dt = 0.01, viscosity = 1, solids = solids }
      local state = run(world:with { method = method }, 25)
      local torque = 4 * math.pi * 0.2 * 0.25 / (1 - 0.25)
      assert.near(-1, state.bodies.rotor.torque:item() / torque, 0.015)
      assert.near(1, state.bodies.tank.torque:item() / torque, 0.015)
      assert.near(0.2 / 3 * (1 / 0.75 - 0.75), neap.grid.sample(state.velocity, { 1.85, 1.1 })[2], 1e-3)
      assert.near(0.2, state.bodies.rotor.angular_velocity:item(), 1e-4)
    end
  end)

  it("feels the same drag whether it or the fluid moves, across periodic sides too", function()
    local function drag(speed)
      local function center(t)
        return { 0.3 - speed * t, 0.95 }
      end
      local world = neap.fluid {
        size = { 2, 1 },
        cells = { 96, 48 },
        dt = 0.2,
        method = "finite_volume",
        viscosity = 0.01,
        boundary = "periodic",
        velocity = { 1 - speed, 0 },
        solids = disc(center, 0.15),
      }
      return run(world, 3).bodies.disc.force[1]
    end
    assert.near(1, drag(1) / drag(0), 0.03)
  end)

  it("takes from a periodic fluid the momentum that it reports", function()
    local world = neap.fluid {
      size = { 1, 1, 1 },
      cells = { 20, 20, 20 },
      dt = 0.1,
      method = "finite_volume",
      viscosity = 0.02,
      boundary = "periodic",
      velocity = { 1, 0.3, 0 },
      solids = { box = { shape = neap.shape.box { min = { 0.31, 0.3, 0.2 }, max = { 0.6, 0.58, 0.7 } } } },
    }
    local before = run(world, 1)
    local after = world:step(before)
    local lost = (before.velocity:tensor() - after.velocity:tensor()):reshape({ 8000, 3 }):mean(1)
    support.close(after.bodies.box.force * 0.1, lost, 1e-5)
  end)

  it("is buoyed by gravity, and stirs no fluid that a force presses on", function()
    local world = neap.fluid {
      size = { 1, 1 },
      cells = { 40, 40 },
      dt = 0.01,
      fluid_density = 1000,
      gravity = { 0, -10 },
      force = { 0, -2 },
      solids = disc({ 0.47, 0.52 }, 0.25),
    }
    for _, changes in pairs(support.METHODS) do
      local state = run(world:with(changes), 5)
      support.close(state.bodies.disc.force / (1000 * 12 * math.pi / 16), { 0, 1 }, 0.005)
      assert.is_true(largest(state.velocity:tensor()) < 1e-4)
      assert.near(math.pi / 16, state.solid:tensor():mean():item(), 1e-3)
    end
  end)

  it("feels a force that follows its place within a cell smoothly", function()
    local forces = {}
    for i = 0, 4 do
      local given = { size = { 2, 1 }, cells = { 48, 24 }, dt = 1, method = "finite_volume", viscosity = 0.02 }
      given.boundary, given.solids =
        { left = { inflow = { 1, 0 } }, right = "open" }, disc({ 0.8 + i / 120, 0.5 + i / 150 }, 0.17)
      forces[i + 1] = run(neap.fluid(given), 2).bodies.disc.force[1]
    end
    assert.is_true(math.max(unpack(forces)) / math.min(unpack(forces)) < 1.02)
  end)

  it("goes where an action puts it, at an even pace, and keeps smoke out", function()
    local function center(_, action)
      return { action[1], 0.5 }
    end
    local world =
      neap.fluid { size = { 2, 1 }, cells = { 64, 32 }, dt = 0.5, actions = 1, density = 1, solids = disc(center, 0.2) }
    local state = world:step(world:step(world:initial(), { 0.5 }), { 1 })
    support.close(state.bodies.disc.velocity, { 1, 0 }, 1e-4)
    support.close(neap.grid.sample(state.velocity, { 1, 0.5 }), { 1, 0 }, 1e-4)
    assert.same(
      { 0, 1 },
      { neap.grid.sample(state.density, { 1, 0.5 }):item(), neap.grid.sample(state.solid, { 1, 0.5 }):item() }
    )
    assert.is_true(state.substeps >= 8 and state.bodies.disc.force[1] < 0)
  end)

  it("may leave through a side, collide and squeeze a pocket", function()
    local function piston(t)
      return neap.shape.box { min = { -1, -1 }, max = { 0.1 + t, 2 } }
    end
    local function center(t)
      return { 0.6, 0.5 + t }
    end
    local solids = { piston = { shape = piston }, disc = disc(center, 0.2).disc }
    for _, method in ipairs { "velocity", "vorticity", "flow_map", "finite_volume" } do
      local state =
        run(neap.fluid { size = { 1, 1 }, cells = { 24, 24 }, dt = 0.1, method = method, solids = solids }, 12)
      assert.is_true(largest(state.velocity:tensor()) < 10)
    end
  end)

  it("leaves a steady wake that goes quietly through an open side, at any viscosity", function()
    for _, viscosity in ipairs { 0.03, 0.3, 30 } do
      for _, changes in pairs(support.METHODS) do
        local given = { size = { 1.2, 0.8 }, cells = { 36, 24 }, dt = 0.03, viscosity = viscosity, velocity = { 1, 0 } }
        given.boundary, given.solids = { left = { inflow = { 1, 0 } }, right = "open" }, disc({ 0.3, 0.41 }, 0.1)
        local world = neap.fluid(given):with(changes)
        local state = run(world, 100)
        support.close(world:step(state).velocity:tensor(), state.velocity:tensor(), 0.01)
      end
    end
  end)

  it("holds fluid back if it is a cell and a half thick, wherever it lies", function()
    for i = 0, 7 do
      local wall =
        neap.shape.box({ min = { 0, -1 }, max = { 1.5 / 16, 2 } }):rotate(i / 20):translate { 0.6 + i / 128, 0 }
      local given =
        { size = { 1, 1 }, cells = { 16, 16 }, dt = 0.1, force = { 1, 0 }, solids = { wall = { shape = wall } } }
      given.boundary = { left = "open", right = "open" }
      assert.is_true(largest(run(neap.fluid(given), 2).velocity:tensor()) < 1e-3)
    end
  end)

  it("may be a leaky mesh", function()
    local path = support.folder() .. "/open_box.obj"
    local corners = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1\n"
    support.write(path, corners .. "f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 4 1 5 8\nf 3 4 8\n")
    local function drag(shape)
      local given = { size = { 4, 3, 3 }, cells = { 24, 18, 18 }, dt = 0.5, viscosity = 0.05 }
      given.boundary, given.solids =
        { left = { inflow = { 1, 0, 0 } }, right = "open" }, { box = { shape = shape:translate { 1.05, 1.05, 1.05 } } }
      return run(neap.fluid(given), 2).bodies.box.force[1]
    end
    assert.near(1, drag(neap.shape.mesh(path)) / drag(neap.shape.box { min = { 0, 0, 0 }, max = { 1, 1, 1 } }), 0.1)
  end)

  it("names what is wrong", function()
    local wall, inflow = neap.shape.box { min = { 0.4, -1 }, max = { 0.6, 2 } }, { inflow = { 1, 0 } }
    for message, changes in pairs {
      ["the inflow has no way out: a net 1 m²/s enters"] = { boundary = { left = inflow } },
      ["the inflow has no way in"] = { boundary = { right = inflow } },
      ["does a solid block it?"] = {
        boundary = { left = inflow, right = "open" },
        solids = { wall = { shape = wall } },
      },
      ["'left' is periodic, so 'right' must be too"] = { boundary = { left = "periodic", right = "wall" } },
      ["a wall moves only along itself"] = { boundary = { left = { wall = { 1, 0 } } } },
      ["'left' needs a velocity"] = { boundary = { left = "inflow" } },
      ["'profile' must return 2 numbers"] = { boundary = { left = { profile = math.sin } } },
      ["must name each solid"] = { solids = { { shape = wall } } },
      ["solid 'wall' must be { shape = ... }"] = { solids = { wall = wall } },
      ["the shape has 3 axes, but the world has 2"] = { solids = disc({ 0, 0, 0 }, 1) },
      ["'disc' spans 0.52 to 0.54 by 0.52 to 0.54, in a box of 1 by 1 m with cells of 0.0625 m"] = {
        solids = disc({ 0.53, 0.53 }, 0.01),
      },
      ["the direct solver takes no solids"] = { solids = { wall = { shape = wall } }, pressure_solver = "direct" },
    } do
      local text = support.raises(message, function()
        local _ = neap.fluid({ size = { 1, 1 }, cells = { 16, 16 }, dt = 0.1 }):with(changes)
      end)
      assert.truthy(text:find "^[^:]*solids_spec.lua:%d+: ", text)
    end
  end)
end)
