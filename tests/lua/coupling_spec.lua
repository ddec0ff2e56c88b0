-- Bodies that the fluid moves, against closed forms and conservation laws.

local neap = require "neap"
local support = require "support"

local run, sphere, capsule = support.run, neap.shape.sphere, neap.shape.capsule

local TANK =
  neap.shape.box({ min = { -1, -1 }, max = { 4, 4 } }):difference(sphere { center = { 1.1, 1.1 }, radius = 1 })

local function fish(amplitude)
  local links = {}
  for i = 1, 3 do
    local from, to = { 1.3 - 0.2 * i, 0.5 }, { 1.1 - 0.2 * i, 0.5 }
    local function target(t)
      return amplitude * math.sin(2 * math.pi * t - 1.3 * i)
    end
    links[i] = { name = "link" .. i, shape = capsule { from = from, to = to, radius = 0.05 } }
    if i > 1 then
      links[i].parent, links[i].joint = "link" .. i - 1, { at = from, stiffness = 0.5, damping = 0.01, target = target }
    end
  end
  return { relative_density = 1, links = links }
end

describe("a free body", function()
  it("accelerates as its added mass says, however light, by every method", function()
    -- In a round tank a disc's added mass is (R² + r²) / (R² - r²) times what it displaces.
    for _, ratio in ipairs { 0.001, 0.1, 0.5, 2, 8 } do
      local disc = { shape = sphere { center = { 1.1, 1.1 }, radius = 0.3 }, relative_density = ratio }
      local given = { size = { 2.2, 2.2 }, cells = { 88, 88 }, dt = 0.005, gravity = { 0, -10 }, fluid_density = 1000 }
      given.solids = { disc = disc, tank = { shape = TANK } }
      local expected = 10 * (1 - ratio) / (ratio + 1.09 / 0.91)
      for _, changes in pairs(support.METHODS) do
        local body = run(neap.fluid(given):with(changes), 4).bodies.disc
        assert.near(1, body.velocity[2] / (0.02 * expected), 0.04)
        assert.near(ratio * (expected + 10), body.force[2] / (1000 * math.pi * 0.09), 0.25 + 0.25 * ratio)
      end
    end
  end)

  it("rises as a ball with half the mass that it displaces added", function()
    local ball = { shape = sphere { center = { 1, 1, 1 }, radius = 0.25 }, relative_density = 0.5 }
    local given = { size = { 2, 2, 2 }, cells = { 48, 48, 48 }, dt = 0.005, gravity = { 0, -10, 0 } }
    given.solids = { ball = ball }
    assert.near(1, run(neap.fluid(given), 3).bodies.ball.velocity[2] / (0.015 * 5), 0.05)
  end)

  it("stays calm as a bubble, in thin and thick fluids", function()
    for _, viscosity in ipairs { 0, 0.003, 0.02 } do
      for _, changes in pairs(support.METHODS) do
        local shape = capsule { from = { 0.4, 0.35 }, to = { 0.6, 0.45 }, radius = 0.08 }
        local given = { size = { 1, 2 }, cells = { 32, 64 }, dt = 0.04, gravity = { 0, -1 }, viscosity = viscosity }
        given.solids = { bubble = { shape = shape, relative_density = 0.01, angular_velocity = 1 } }
        local body = run(neap.fluid(given):with(changes), 40).bodies.bubble
        assert.is_true(body.position[2] > 0.4 and body.velocity:abs():max():item() < 1)
        assert.is_true(math.abs(body.angular_velocity:item()) < 5)
      end
    end
  end)

  it("spins down in a thick fluid as circular Couette flow brakes it", function()
    local rotor = { shape = sphere { center = { 1.1, 1.1 }, radius = 0.5 }, density = 400, angular_velocity = 1 }
    local solids = { rotor = rotor, tank = { shape = TANK } }
    local world =
      neap.fluid { size = { 2.2, 2.2 }, cells = { 44, 44 }, dt = 0.02, viscosity = 1, cfl = math.huge, solids = solids }
    local early = run(world, 15)
    local late = run(world, 25, early)
    local rate = math.log(early.bodies.rotor.angular_velocity:item() / late.bodies.rotor.angular_velocity:item()) / 0.5
    assert.near(1, rate / (4 * math.pi * 0.25 / 0.75 / (400 * math.pi * 0.5 ^ 4 / 2)), 0.03)
  end)

  it("sinks through honey as fast at a long step as at a short one, and stops in it without swinging back", function()
    local steel = { shape = sphere { center = { 0.02, 0.028 }, radius = 0.004 }, relative_density = 5.5 }
    local given = { size = { 0.04, 0.04 }, cells = { 32, 32 }, dt = 0.005, viscosity = 7e-3, boundary = "wall" }
    given.solids = { steel = steel }
    local world = neap.fluid(given):with { gravity = { 0, -9.81 } }
    local short = run(world:with { dt = 2e-5 }, 750).bodies.steel.velocity[2]
    assert.near(1, run(world, 3).bodies.steel.velocity[2] / short, 0.08)
    local state = neap.fluid(given):initial { bodies = { steel = { velocity = { 0, -0.1 }, angular_velocity = 1 } } }
    for _ = 1, 2 do
      state = neap.fluid(given):step(state)
      assert.is_true(state.bodies.steel.velocity[2] < 0.001 and state.bodies.steel.angular_velocity:item() > -0.01)
    end
  end)

  it("hits a fixed solid beyond a periodic side, and starts again from a state's bodies", function()
    local ball = { shape = sphere { center = { 0.85, 0.5 }, radius = 0.1 }, relative_density = 50, velocity = { 1, 0 } }
    local solids = { ball = ball, post = { shape = sphere { center = { 0.25, 0.5 }, radius = 0.1 } } }
    local world = neap.fluid { size = { 1, 1 }, cells = { 32, 32 }, dt = 0.02, boundary = "periodic", solids = solids }
    local state = run(world, 25)
    assert.is_true(state.bodies.ball.position[1] < 1.07)
    support.close(world:initial({ bodies = state.bodies }).bodies.ball.position, state.bodies.ball.position)
  end)

  it("keeps its momentum and the fluid's together in a periodic box, in 2D and 3D", function()
    for dim, cells in pairs { [2] = 48, [3] = 24 } do
      local function vector(x, y, z)
        return { x, y, dim == 3 and z or nil }
      end
      local volume = dim == 2 and math.pi * 0.25 ^ 2 or 4 / 3 * math.pi * 0.25 ^ 3
      for _, ratio in ipairs { 0.2, 4 } do
        local ball = { shape = sphere { center = vector(0.8, 0.5, 0.5), radius = 0.25 }, relative_density = ratio }
        ball.velocity = vector(1, 0.4, 0.2)
        local given = { size = vector(1, 1, 1), cells = vector(cells, cells, cells), dt = 0.05, viscosity = 0.003 }
        given.boundary, given.solids = "periodic", { ball = ball }
        local function momentum(state)
          return state.velocity:tensor():reshape({ -1, dim }):mean(1)
            + state.bodies.ball.velocity * (volume * (ratio - 1))
        end
        for _, changes in pairs(support.METHODS) do
          local world = neap.fluid(given):with(changes)
          local first = world:initial()
          local last = run(world, dim == 2 and 30 or 6, first)
          assert.is_true(last.bodies.ball.velocity[1] < 0.9)
          support.close(momentum(last) / momentum(first)[1], momentum(first) / momentum(first)[1], 0.01)
        end
      end
    end
  end)

  it("comes to rest on the floor, and on another body", function()
    local function box(low, high)
      return { shape = neap.shape.box { min = low, max = high }, relative_density = 3 }
    end
    local solids = { base = box({ 0.2, 0.05 }, { 0.8, 0.25 }), top = box({ 0.35, 0.35 }, { 0.65, 0.55 }) }
    local given = { size = { 1, 1 }, cells = { 40, 40 }, dt = 0.02, viscosity = 0.002, gravity = { 0, -10 } }
    given.solids = solids
    local rest = run(neap.fluid(given), 100).bodies
    support.close(rest.base.position, { 0.5, 0.1 }, 0.005)
    support.close(rest.top.position, { 0.5, 0.3 }, 0.01)
    assert.is_true(rest.top.velocity:abs():max():item() < 0.01)
  end)

  it("takes the fluid along when a state is given another velocity", function()
    local disc = { shape = sphere { center = { 0.5, 0.5 }, radius = 0.15 }, relative_density = 0.5 }
    local world = neap.fluid { size = { 1, 1 }, cells = { 40, 40 }, dt = 0.01, solids = { disc = disc } }
    local thrown = { bodies = { disc = { velocity = { 1, 0 } } } }
    support.close(
      run(world, 3, world:initial():with(thrown)).bodies.disc.velocity,
      run(world, 3, world:initial(thrown)).bodies.disc.velocity,
      0.01
    )
  end)
end)

describe("a jointed fish", function()
  local TANK_OPTIONS = { size = { 2, 1 }, cells = { 80, 40 }, dt = 0.025, viscosity = 2e-4, boundary = "periodic" }

  it("swims head first by every method", function()
    for _, changes in pairs(support.METHODS) do
      local world = neap.fluid(TANK_OPTIONS):with(changes):with { solids = { fish = fish(0.5) } }
      local state = run(world, 120)
      local body = state.bodies.fish
      assert.is_true(body.position[1] > 0.82, body.position[1])
    end
  end)

  it("leaves its own momentum and the fluid's at nothing together", function()
    local world = neap.fluid(TANK_OPTIONS):with { solids = { fish = fish(0.5) } }
    local state = run(world, 60)
    local body = state.bodies.fish
    -- The velocity covers the fish once, where its mass counts the disc around each joint twice.
    local joints = body.links.link2.velocity * 2 * math.pi * 0.05 ^ 2
    local whole = state.velocity:tensor():reshape({ -1, 2 }):mean(1) * 2 + joints
    local stirred = state.velocity:tensor():abs():mean() * 4
    assert.is_true((whole:abs():max() / stirred):item() < 0.01, tostring(whole / stirred))
  end)

  it("goes nowhere in no fluid", function()
    local state = run(neap.mechanism { dt = 0.025, solids = { fish = fish(0.5) } }, 120)
    assert.is_true(state.bodies.fish.angles:abs():max():item() > 0.1)
    support.close(state.bodies.fish.position, { 0.8, 0.5 }, 1e-4)
  end)
end)
