local mechanism = require "neap.bodies.mechanism"
local neap = require "neap"
local support = require "support"

local S = neap.shape

local function run(world, steps, state, action)
  state = state or world:initial()
  for _ = 1, steps do
    state = world:step(state, action)
  end
  return state
end

local function near(expected, actual, tolerance)
  local error = (neap.tensor(actual) - neap.tensor(expected)):abs():max():item()
  assert(error <= tolerance, ("%s is %g from %s"):format(tostring(actual), error, tostring(neap.tensor(expected))))
end

local function point(dim, x, y, z)
  return { x, y, dim == 3 and (z or 0.5) or nil }
end

-- Four links, each joint driven by a wave. In 3D they bend out of the plane too.
local function swimmer(dim, changes)
  local links = {}
  for i = 1, 4 do
    local x, ball = 0.2 * i, dim == 3 and i ~= 3
    local joint = {
      kind = ball and "ball" or "hinge",
      at = point(dim, x, 0.5),
      axis = dim == 3 and not ball and { 0, 1, 1 } or nil,
      stiffness = 0.02 * (dim == 3 and 0.1 or 1),
      target = function(t, action)
        local wave = action:select(1, 1) * math.sin(6 * t - i)
        return ball and { 0.3 * math.cos(5 * t), wave / 2, wave } or wave
      end,
    }
    for key, value in pairs(changes or {}) do
      joint[key] = value
    end
    links[i] = {
      name = "part" .. i,
      parent = i > 1 and "part" .. i - 1 or nil,
      joint = i > 1 and joint or nil,
      shape = S.capsule { from = point(dim, x + 0.03, 0.5), to = point(dim, x + 0.17, 0.5), radius = 0.05 - 0.008 * i },
    }
  end
  return { density = 1, links = links }
end

describe("a body's bulk", function()
  it("has the volume, centre and inertia of the closed forms", function()
    local cases = {
      { S.sphere { center = { 1, 2 }, radius = 0.3 }, { 1, 2 }, math.pi * 0.09, { 0.045 } },
      { S.box { min = { 0, 0 }, max = { 2, 0.2 } }, { 1, 0.1 }, 0.4, { 4.04 / 12 } },
      { S.sphere { center = { 1, 2, 3 }, radius = 0.5 }, { 1, 2, 3 }, math.pi / 6, { 0.1, 0.1, 0.1 } },
      { S.box { min = { 0, 0, 0 }, max = { 1, 2, 3 } }, { 0.5, 1, 1.5 }, 6, { 13 / 12, 10 / 12, 5 / 12 } },
    }
    for _, case in ipairs(cases) do
      local shape, centre, volume, inertias = unpack(case)
      local m = mechanism.new("test", { a = { shape = shape, density = 2 } }, { dim = #centre, dt = 1 })
      local q, u = m:initial()
      local A = m:system(q, u, 0, neap.zeros { 0 }, 1)
      near(centre, m.links[1].centre, 1e-5)
      near(1, m.links[1].volume / volume, 2e-3)
      for i, inertia in ipairs(inertias) do
        near(1, A[#centre + i][#centre + i] / (2 * volume * inertia), 4e-3)
      end
    end
  end)
end)

describe("a mechanism's matrices", function()
  for dim = 2, 3 do
    local m = mechanism.new(
      "test",
      { fish = swimmer(dim, { stiffness = 0 }) },
      { dim = dim, dt = 0.01, contact = false }
    )
    local twist = 3 * dim - 3
    local function random_state()
      neap.seed(1)
      local q, u = m:initial()
      return m:advance(q, neap.randn { #u }, 0.5), neap.randn { #u }
    end

    it("give the links' velocities in " .. dim .. "D", function()
      local q, u = random_state()
      local twists = m:jacobian(q):matmul(u):reshape { 4, twist }
      local moved = (m:poses(m:advance(q, u, 1e-2)) - m:poses(m:advance(q, u, -1e-2))) / 2e-2
      near(moved:slice(2, 1, 3), twists:slice(2, 1, 3), 1e-3)
      local last = m:describe(q, u).fish.links.part4
      near(twists[4], neap.concatenate { last.velocity, last.angular_velocity:reshape { -1 } }, 1e-5)
    end)

    it("are symmetric, and solved in " .. dim .. "D", function()
      local q, u = random_state()
      local action = neap.ones { 1 }
      local A, b = m:system(q, u, 0, action, 1e-3)
      assert.is_true(A:equals(A:transpose()))
      near(select(2, m:step(q, u, 0, action, 1e-3, 1)), mechanism.solve(A, b), 1e-3)
    end)
  end
end)

describe("neap.mechanism", function()
  for dim = 2, 3 do
    it("lets a swimmer in no fluid go nowhere in " .. dim .. "D", function()
      local world = neap.mechanism { solids = { fish = swimmer(dim) }, dt = 0.02, actions = 1 }
      local start = world:initial()
      local fish = run(world, 300, start, { 0.6 }).bodies.fish
      assert.is_true(fish.rates:abs():max():item() > 0.5)
      local momentum, centre, mass = 0, 0, 0
      for _, link in ipairs(world.mechanics.links) do
        local own = fish.links[link.part]
        momentum, centre, mass =
          own.velocity * link.mass + momentum, own.position * link.mass + centre, link.mass + mass
      end
      near(start.bodies.fish.position, centre / mass, 1e-6)
      near(0, momentum / mass, 1e-6)
    end)

    it("keeps a loose chain's energy and angular momentum in " .. dim .. "D", function()
      local world = neap.mechanism {
        solids = { fish = swimmer(dim, { stiffness = 0 }) },
        dt = 0.05,
        substeps = 50,
        actions = 1,
        contact = false,
      }
      local m = world.mechanics
      local function measure(state)
        local q, u = m:coordinates(state.bodies)
        local momenta = m:system(q, u, 0, neap.zeros { 1 }, 0):matmul(u)
        return (momenta * u):sum(), momenta:slice(1, dim + 1, 3 * dim - 3)
      end
      neap.seed(2)
      local start = world:initial {
        bodies = { fish = { rates = neap.randn { m.bodies[1].joints }, angular_velocity = neap.ones { 2 * dim - 3 } } },
      }
      local energy, spin = measure(start)
      local later_energy, later_spin = measure(run(world, 20, start))
      near(1, later_energy / energy, 5e-3)
      near(0, (later_spin - spin) / spin:abs():max(), 2e-5)
    end)
  end

  it("swings a pinned rod at its period", function()
    local rod = {
      shape = S.box { min = { -0.02, -1 }, max = { 0.02, 0 } },
      density = 1,
      joint = { at = { 0, 0 } },
      angles = 0.02,
    }
    local period = 2 * math.pi * math.sqrt((1 / 3 + 0.04 ^ 2 / 12) / (9.81 / 2))
    local world = neap.mechanism { solids = { rod = rod }, gravity = { 0, -9.81 }, dt = period / 4, substeps = 1000 }
    near(0, run(world, 5).bodies.rod.angles, 2e-4)
    near(0.02, run(world, 8).bodies.rod.angles, 2e-5)
  end)

  it("holds a joint at its limit against a stiff motor", function()
    local fish = swimmer(2, { target = 1, limits = { -0.3, 0.3 }, stiffness = 100 })
    near(0.3, run(neap.mechanism { solids = { fish = fish }, dt = 0.02 }, 30).bodies.fish.angles, 0.02)
    local ball = {
      shape = S.sphere { center = { 1, 0, 0 }, radius = 0.1 },
      density = 1,
      joint = { kind = "ball", at = { 0, 0, 0 }, limits = 0.5 },
    }
    local state = run(neap.mechanism { solids = { ball = ball }, gravity = { 0, -9.81, 0 }, dt = 0.02 }, 100)
    near({ 0, 0, -0.5 }, state.bodies.ball.angles, 1e-3)
  end)

  it("rolls a disc down a slope at two thirds of a slider's acceleration", function()
    local disc = { shape = S.sphere { center = { 1, 0.1 }, radius = 0.1 }, density = 3 }
    local given = { solids = { disc = disc }, size = { 10, 1 }, gravity = { 1, -10 }, dt = 0.1, substeps = 20 }
    near(2 / 3, run(neap.mechanism(given), 10).bodies.disc.velocity[1], 0.01)
    near(1, run(neap.mechanism(given):with { contact = { friction = 0 } }, 10).bodies.disc.velocity[1], 1e-4)
  end)

  it("stops a sliding box where Coulomb's law does", function()
    local box = { shape = S.box { min = { 0.8, 0 }, max = { 1.2, 0.1 } }, density = 1, velocity = { 2, 0 } }
    local state = run(
      neap.mechanism { solids = { box = box }, size = { 10, 1 }, gravity = { 0, -10 }, dt = 0.1, substeps = 100 },
      10
    )
    near({ 1.4, 0.05 }, state.bodies.box.position, 0.015)
  end)

  for dim = 2, 3 do
    it("rests bodies on a fixed shape and on each other in " .. dim .. "D", function()
      local function ball(y)
        return { shape = S.sphere { center = point(dim, 0.5, y), radius = 0.1 }, density = 1 }
      end
      local table_top = { shape = S.box { min = point(dim, 0, 0, 0), max = point(dim, 1, 0.2, 1) } }
      local solids = { lower = ball(0.5), upper = ball(0.9), top = table_top }
      local bodies = run(neap.mechanism { solids = solids, gravity = point(dim, 0, -10, 0), dt = 0.02 }, 40).bodies
      near({ 0.3, 0.5 }, { bodies.lower.position[2], bodies.upper.position[2] }, 0.006)
    end)
  end

  it("keeps momentum in a collision across a periodic side", function()
    local solids = {
      a = { shape = S.sphere { center = { 0.8, 0.5 }, radius = 0.1 }, density = 1, velocity = { 1, 0 } },
      b = { shape = S.sphere { center = { 0.2, 0.5 }, radius = 0.1 }, density = 1 },
    }
    local given = {
      solids = solids,
      size = { 1, 1 },
      boundary = "periodic",
      dt = 0.1,
      substeps = 2000,
      contact = { time = 0.01, damping = 0 },
    }
    local bodies = run(neap.mechanism(given), 4).bodies
    near({ 1, 0 }, bodies.a.velocity + bodies.b.velocity, 1e-5)
    near({ 1, 0 }, bodies.b.velocity, 0.02)
  end)

  for dim = 2, 3 do
    it("has the gradients of finite differences in " .. dim .. "D", function()
      local function loss(x)
        local function at(i)
          return x:select(1, i)
        end
        local fish = swimmer(dim, { stiffness = at(1) * 0.01, damping = at(2) * 1e-3 })
        fish.density, fish.links[3].joint.at = at(3), point(dim, at(4) * 0.6, 0.5)
        local ball = { shape = S.sphere { center = point(dim, 0.5, 0.11), radius = 0.1 }, density = 1 }
        local bump = { shape = S.sphere { center = point(dim, 0.8, 0.05), radius = 0.15 } }
        local world = neap.mechanism {
          solids = { fish = fish, ball = ball, bump = bump },
          size = point(dim, 2, 1, 1),
          gravity = point(dim, 0, -at(5), 0),
          contact = { time = 0.03, friction = at(6) * 0.3 },
          dt = 0.02,
          substeps = 4,
          actions = 1,
        }
        local state = world:initial { bodies = { ball = { velocity = point(dim, at(7) * 0.5, -0.1, 0) } } }
        local bodies = run(world, 15, state, { at(8) * 0.5 }).bodies
        return bodies.fish.links.part4.position:sum() + bodies.fish.angles:sum() + bodies.ball.position:sum()
      end
      local x = neap.ones { 8 }
      local _, gradient = neap.grad(loss, x)
      for i = 1, #x do
        local step = neap.zeros { #x }
        step[i] = 3e-3
        local expected = (loss(x + step) - loss(x - step)):item() / 6e-3
        near(expected, gradient[i], 0.02 * math.abs(expected) + 3e-4)
      end
    end)
  end

  it("follows a tensor of its declaration that a gradient comes to watch", function()
    local density = neap.tensor(2)
    local ball = { shape = S.sphere { center = { 0, 0 }, radius = 1 }, density = density, force = { math.pi, 0 } }
    local world = neap.mechanism { solids = { ball = ball }, dt = 1 }
    for _ = 1, 2 do
      local speed, slope = neap.grad(function()
        return run(world, 1).bodies.ball.velocity:select(1, 1)
      end, density)
      near({ 1 / density:item(), -1 / density:item() ^ 2 }, { speed, slope }, 1e-4)
      density:copy(4)
    end
  end)

  it("names what is wrong with a declaration", function()
    local disc = S.sphere { center = { 0, 0 }, radius = 1 }
    local function links(second)
      second.name, second.shape = second.name or "b", disc
      return { density = 1, links = { { name = "a", shape = disc }, second } }
    end
    local cases = {
      ["needs a 'parent' and a 'joint'"] = links {},
      ["no earlier link is named 'c'"] = links { parent = "c", joint = { at = { 0, 0 } } },
      ["two links are named 'a'"] = links { name = "a" },
      ["link 'b': 'joint': the option 'at' is missing"] = links { parent = "a", joint = {} },
      ["needs a 'stiffness'"] = links { parent = "a", joint = { at = { 0, 0 }, target = 1 } },
      ["a ball joint needs 3 axes"] = links { parent = "a", joint = { at = { 0, 0 }, kind = "ball" } },
      ["the least and then the largest"] = links { parent = "a", joint = { at = { 0, 0 }, limits = { 1, 0 } } },
      ["'density' must be above 0"] = { shape = disc, density = 0 },
      ["has no bounds"] = { shape = S.half_space { point = { 0, 0 }, normal = { 0, 1 } }, density = 1 },
      ["nothing can move"] = { shape = disc },
    }
    for message, body in pairs(cases) do
      support.raises(message, neap.mechanism, { solids = { body = body }, dt = 1 })
    end
  end)
end)
