-- The mechanical models, against closed forms and what they conserve.
local neap = require "neap"
local support = require "support"

local close, raises, dynamics = support.close, support.raises, neap.dynamics

local function held(action, steps)
  return neap.tensor(action):expand { steps, #action }
end

local function last(world, start, actions)
  local vectors = world:rollout(start, actions)
  return world:state(vectors[#vectors])
end

describe("the pendulum", function()
  -- Of unit rods, from the motion of each one's centre and about it, and counted from rest.
  local function energy(vector)
    local total, vx, vy, height = 0, 0, 0, 0
    for i = 1, 3 do
      local c, s, rate = math.cos(vector[i]), math.sin(vector[i]), vector[3 + i]
      total = total + ((vx + c * rate / 2) ^ 2 + (vy + s * rate / 2) ^ 2) / 2 + rate ^ 2 / 24
      total = total + 9.81 * (height + (1 - c) / 2)
      vx, vy, height = vx + c * rate, vy + s * rate, height + 1 - c
    end
    return total
  end

  it("keeps its energy within 1e-4 over a minute, of gentle motion and of chaos", function()
    local world = dynamics.pendulum()
    for _, angles in ipairs { { 0.3, -0.2, 0.5 }, { 2, 1.5, -1 } } do
      local start = world:initial { angles = angles }
      local vectors, first = world:rollout(start, 60 / world.dt), energy(world:vector(start))
      for step = 500, #vectors, 500 do
        close(energy(vectors[step]) / first, 1, 1e-4)
      end
    end
  end)

  it("swings in each of its three modes with the analytic period", function()
    -- M θ̈ + K θ = 0, with K diagonal. The modes are the singular vectors of K^-1/2 M K^-1/2, at 1 / ω².
    local mass = neap.tensor { { 7 / 3, 3 / 2, 1 / 2 }, { 3 / 2, 4 / 3, 1 / 2 }, { 1 / 2, 1 / 2, 1 / 3 } }
    local root = (neap.tensor { 2.5, 1.5, 0.5 } * 9.81):sqrt()
    local shapes, values = (mass / root / root:unsqueeze(2)):svd()
    local world = dynamics.pendulum()
    for mode = 1, 3 do
      local angles = world:rollout(world:initial { angles = shapes:select(2, mode) / root * 0.003 }, 8000):select(2, 1)
      local crossings = {}
      for step = 2, #angles do
        local before, after = angles[step - 1], angles[step]
        crossings[#crossings + 1] = before < 0 and after >= 0 and step - after / (after - before) or nil
      end
      local period = (crossings[#crossings] - crossings[1]) / (#crossings - 1) * world.dt
      close(period / (2 * math.pi * math.sqrt(values[mode])), 1, 1e-4)
    end
  end)

  it("comes to rest where its motors and a force on its tip balance gravity", function()
    local world = dynamics.pendulum { active = true, forces = true, damping = 3, dt = 0.5, substeps = 100 }
    assert.equal(5, world.actions)
    local motors = last(world, world:initial(), held({ 0.5, 0.2, -0.4, 0, 0 }, 300)).angles
    close(motors:sin() * neap.tensor { 2.5, 1.5, 0.5 } * 9.81, { 7.5 - 1.2, 1.2 + 0.6, -0.6 }, 1e-3)
    local pushed = last(world, world:initial(), held({ 0, 0, 0, 2, -1 }, 300)).angles
    close(pushed:sin() / pushed:cos(), 2 / (neap.tensor { 2.5, 1.5, 0.5 } * 9.81 + 1), 1e-4)
  end)
end)

describe("the truck", function()
  it("settles on the circle, the speed and the hitch angle of the closed forms", function()
    local world = dynamics.truck { dt = 0.5, substeps = 20 }
    local vectors = world:rollout(world:initial(), held({ 0.8, 0.5 }, 300))
    local state, radius = world:state(vectors[300]), 3.5 / (0.7 * 0.5)
    close(state.speed, 0.8 * 10000 / 4000, 1e-5)
    close(state.hitch, -math.asin(7 / radius), 1e-4)
    local path = vectors:slice(1, 100, 300):slice(2, 1, 2)
    close(path:max(1) - path:min(1), { 2 * radius, 2 * radius }, 0.02)
  end)
end)

describe("the lander", function()
  it("falls freely, and hovers on the thrust that bears its weight", function()
    local world = dynamics.lander { dt = 0.1, substeps = 5 }
    close(last(world, world:initial { velocity = { 1, 0, 0 } }, 20).position, { 2, -1.62 * 2, 0 }, 1e-5)
    local share = 1620 / (4 * 850 * math.cos(0.15))
    close(world:vector(last(world, world:initial(), held({ share, share, share, share }, 20))), world.rest, 1e-5)
  end)

  it("keeps its angular momentum as it tumbles", function()
    local world = dynamics.lander { dt = 0.1, substeps = 10 }
    local function momentum(state)
      local own = state.angular_velocity * neap.tensor { 1.1, 1.4, 1 }
      return require("neap.dynamics.rotation").apply(state.orientation, own)
    end
    local start = world:initial { angular_velocity = { 1, 0.3, -0.7 } }
    local later = last(world, start, 100)
    close(momentum(later), momentum(start), 1e-5)
    assert.is_true(support.largest(later.angular_velocity - start.angular_velocity) > 0.1)
  end)
end)

describe("the dolphin", function()
  local function wave(sense)
    local actions = {}
    for step = 1, 60 do
      local phase = 2 * math.pi * step / 7
      actions[step] = { math.sin(phase), 0, math.sin(phase - sense * 1.3), 0, math.sin(phase - sense * 2.6), 0 }
    end
    return neap.tensor(actions)
  end

  local function travel(options, actions)
    local world = dynamics.dolphin { dt = 0.1, substeps = 50 }:with(options)
    return last(world, world:initial(), actions).position:mean(1) - world:initial().position:mean(1)
  end

  it("swims against the wave on its body, and not at all without water", function()
    assert.is_true(travel({}, wave(1))[1] > 2)
    assert.is_true(travel({}, wave(-1))[1] < 0)
    close(travel({ drag = 0 }, wave(1)), { 0, 0, 0 }, 1e-3)
  end)

  it("drifts at the speed that a force and its friction give", function()
    local moved = travel({ active = false, forces = true, drag = 0 }, held({ 0, 0, 10 }, 50))
    close(moved, { 0, 0, 5 - (1 - math.exp(-0.5)) / 0.1 }, 2e-3)
  end)
end)

describe("the human", function()
  it("takes the pose that its controls give, where there is no gravity", function()
    local world = dynamics.human { gravity = 0, dt = 0.5, substeps = 25 }
    local pose = neap.rand { 22 } * 0.4
    close(
      last(world, world:initial(), held(pose:totable(), 8)).angles,
      neap.concatenate { neap.zeros { 3 }, pose },
      2e-3
    )
  end)

  it("swings the right arm at a force, and hardly the left", function()
    local world = dynamics.human { active = false, forces = true, dt = 0.5, substeps = 25 }
    local angles = last(world, world:initial(), held({ 10, 0, 0 }, 4)).angles
    assert.is_true(angles[24] > 0.08 and math.abs(angles[20]) < 0.02)
  end)
end)

describe("every model", function()
  for _, name in ipairs { "pendulum", "truck", "lander", "dolphin", "human" } do
    it("has the gradients of differences, and a rollout with the bits of its steps: " .. name, function()
      neap.seed(3)
      local world = dynamics[name] { active = true, forces = true, dt = 0.02, substeps = 10 }
      local start, reach = world.sample(2), neap.tensor(world.limits[2])
      local actions = neap.rand { 3, 2, world.actions }
      support.check_gradient(function(moved, given)
        return world:rollout(start + moved * 0.1, given * reach) - start
      end, { start * 0, actions }, { step = 0.03, tolerance = 1e-2 })
      local state = world:state(start[2])
      for step = 1, 3 do
        state = world:step(state, actions[step][2])
      end
      assert.is_true(world:vector(state):equals(world:rollout(start, actions)[3][2]))
      close(state.time, 0.06)
    end)
  end

  it("passes gradients to its parameters", function()
    local lengths = neap.tensor { 1, 0.8, 0.6 }
    local world = dynamics.pendulum { lengths = lengths, dt = 0.1, substeps = 10 }
    local function swing(moved)
      return world:rollout(world:initial { angles = { 0.5, 0, 0 } }, 5):sum() + moved:sum() * 0
    end
    local function remade(given)
      return world:with({ lengths = given }):rollout(world:initial { angles = { 0.5, 0, 0 } }, 5)
    end
    support.check_gradient(remade, { lengths:clone() }, { tolerance = 1e-2 })
    close(
      select(2, neap.grad(swing, lengths)),
      select(
        2,
        neap.grad(function(given)
          return remade(given):sum()
        end, lengths:clone())
      )
    )
  end)

  it("names what is wrong", function()
    local world = dynamics.truck()
    raises("did you mean 'wheelbase'", dynamics.truck, { wheelbse = 3 })
    raises("'masses' must be a number above 0", dynamics.pendulum, { masses = { 1, 0, 1 } })
    raises("did you mean 'heading'", world.initial, world, { haeding = 1 })
    raises("'position' must have 2 numbers", world.initial, world, { position = { 1, 2, 3 } })
    raises("NaN or infinity", world.initial, world, { speed = 0 / 0 })
    raises("2 numbers", world.step, world, world:initial(), { 1 })
    raises("the actions must be [steps, 2]", world.rollout, world, world:initial(), neap.zeros { 4, 3 })
    raises("call it with a colon", world.step, world:initial())
    local stiff = dynamics.dolphin { dt = 1, substeps = 20 }
    raises("blown up", stiff.rollout, stiff, stiff:initial(), held({ 1, 0, 0, 0, 0, 0 }, 9))
  end)
end)

describe("a model from a derivative", function()
  local function ball(derivative)
    local state = { position = { 0, 0 }, velocity = { 3, 4 }, spin = 0 }
    return dynamics.new { state = state, derivative = derivative, dt = 0.1, substeps = 2, actions = 1 }
  end

  it("follows the closed form, alone and in a batch", function()
    local world = ball(function(state, action)
      return { position = state.velocity, velocity = { -state.velocity[1] * action[1], -10 }, spin = 2 }
    end)
    local state = world:initial()
    for _ = 1, 10 do
      state = world:step(state, { 1 })
    end
    close(world:vector(state), { 3 * (1 - math.exp(-1)), -1, 2, 3 * math.exp(-1), -6 }, 1e-5)
    local both = world:rollout(world.rest:expand { 2, 5 }, neap.tensor({ { 0 }, { 1 } }):expand { 10, 2, 1 })[10]
    close(both, { { 3, -1, 2, 3, -6 }, world:vector(state) }, 1e-5)
  end)

  it("names a rate that is missing or misshapen", function()
    local world = ball(function(state)
      return { position = state.velocity, velocity = state.spin, spin = 0 }
    end)
    raises("the rate of 'velocity'", world.step, world, world:initial())
    world = ball(function(state)
      return { position = state.velocity, velocity = 0 }
    end)
    raises("the rate of 'spin'", world.step, world, world:initial())
  end)
end)
