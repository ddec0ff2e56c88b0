-- What the experiments on swimming share: the fish, its gaits, and the task of reaching a target. Lengths are in body
-- lengths, and the fish starts in the middle of a periodic tank, facing +x.

local control = require "neap.control"
local fluid = require "neap.fluid"
local nn = require "neap.nn"
local optim = require "neap.optim"
local random = require "neap.native.random"
local render = require "neap.render"
local seeding = require "neap.seeding"
local shape = require "neap.shape"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local swimming = { JOINTS = 3, DT = 0.05, LIMITS = { -2, 2 }, NEAR = 0.25 }

local JOINTS, TANK = swimming.JOINTS, 8 / 3
local ENDS, RADII = { 0.43, 0.2, 0, -0.2, -0.475 }, { 0.07, 0.06, 0.045, 0.025 }
local TORQUE, STIFFNESS, DAMPING = 0.12, 0.25, 0.02

-- Seconds in a sprint, and the beats a second of a policy's clock.
local SPRINT, CLOCK = 3, 1.5

-- Steps in the stretch of a sprint that gives one gradient, and of teaching a policy a gait.
local STRETCH, LESSONS = 15, 400

-- In 3D the links are plates: their height, which also scales their motors and springs, and their least half-width.
local HEIGHT, THINNEST = 0.3, 0.04

---A fish of four links, each of whose joints has a spring, and a motor that one number of the action drives.
---The resolution is in cells a length.
---@param given { resolution: integer, viscosity: number, dim: integer?, substeps: integer? }
---@return neap.Fluid
function swimming.world(given)
  local is_flat = given.dim ~= 3
  local size, links, scale = is_flat and { TANK, TANK } or { 2, 1, 1 }, {}, is_flat and 1 or HEIGHT
  local function point(x, y, z)
    return { size[1] / 2 + x, size[2] / 2 + (y or 0), not is_flat and size[3] / 2 + (z or 0) or nil }
  end
  for i, radius in ipairs(RADII) do
    local thickness = math.max(radius, THINNEST)
    local outline = is_flat and shape.public.capsule { from = point(ENDS[i]), to = point(ENDS[i + 1]), radius = radius }
      or shape.public.box {
        min = point(ENDS[i + 1], -thickness, -HEIGHT / 2),
        max = point(ENDS[i], thickness, HEIGHT / 2),
      }
    links[i] = { name = "link" .. i, shape = outline }
    if i > 1 then
      links[i].parent = "link" .. i - 1
      links[i].joint = {
        at = point(ENDS[i]),
        axis = not is_flat and { 0, 0, 1 } or nil,
        limits = { -1, 1 },
        stiffness = STIFFNESS * scale,
        damping = DAMPING * scale,
        torque = function(_, action)
          return action:select(1, i - 1) * (TORQUE * scale)
        end,
      }
    end
  end
  local cells = {}
  for axis, side in ipairs(size) do
    cells[axis] = math.floor(side * given.resolution + 0.5)
  end
  return fluid.new {
    size = size,
    cells = cells,
    dt = swimming.DT / (given.substeps or 1),
    cfl = math.huge,
    tolerance = 1e-4,
    viscosity = given.viscosity,
    boundary = "periodic",
    contact = false,
    actions = JOINTS,
    solids = { fish = { relative_density = 1, links = links } },
  }
end

---A periodic motion of the motors. Every gait has the same effort: over a period, a mean square action of 1.
---@class neap.Gait
---@field beat neap.Tensor the logarithm of its frequency
---@field waves neap.Tensor [joint, 2]: the amplitudes of a sine and a cosine, before they are scaled to that effort

---@param gait neap.Gait
---@param phase neap.Tensor
---@return neap.Tensor action
local function stroke(gait, phase)
  local size = ((gait.waves ^ 2):sum() / (2 * JOINTS)):sqrt()
  return gait.waves:matmul(tensor.stack { phase:sin(), phase:cos() }) / size
end

---@param world neap.Fluid
---@param gait neap.Gait
---@param state neap.State
---@param phase neap.Tensor
---@param steps integer
---@param visit fun(state: neap.State)?
---@return neap.Tensor speed the mean along x
---@return neap.State
---@return neap.Tensor phase
local function swim(world, gait, state, phase, steps, visit)
  local start, pace = state.bodies.fish.position, gait.beat:exp() * (2 * math.pi * world.dt)
  for _ = 1, steps do
    phase = phase + pace
    state = world:step(state, stroke(gait, phase))
    if visit then
      visit(state)
    end
  end
  return (state.bodies.fish.position - start):select(1, 1) / (steps * world.dt), state, phase
end

---A gait's mean speed over a sprint from rest.
---@param world neap.Fluid
---@param gait neap.Gait
---@param visit fun(state: neap.State)?
---@return number
function swimming.speed(world, gait, visit)
  return swim(world, gait, world:initial(), tensor.tensor(0), math.floor(SPRINT / world.dt + 0.5), visit):item()
end

---The fastest of a grid of sine waves that travel to the tail.
---@param world neap.Fluid
---@param frequencies number[]
---@param lags number[] radians from one joint to the next
---@return { speed: number, frequency: number, lag: number }
function swimming.best_sine_wave(world, frequencies, lags)
  local best = { speed = -math.huge }
  for _, frequency in ipairs(frequencies) do
    for _, lag in ipairs(lags) do
      local rows = {}
      for joint = 1, JOINTS do
        rows[joint] = { math.cos(joint * lag), -math.sin(joint * lag) }
      end
      local speed = swimming.speed(world, { beat = tensor.tensor(math.log(frequency)), waves = tensor.tensor(rows) })
      best = speed > best.speed and { speed = speed, frequency = frequency, lag = lag } or best
    end
  end
  return best
end

---Learns a gait, from one in which the joints move at random. Over a whole sprint the grid's ripples would
---drown the gradient, so each update comes from a short stretch of one.
---@param run neap.Run
---@param world neap.Fluid
---@param sprints integer
---@return neap.Gait gait the fastest that it met
---@return number speed
function swimming.learn_gait(run, world, sprints)
  local gait, stretches =
    { beat = tensor.tensor(0), waves = random.randn { JOINTS, 2 } * 0.3 }, SPRINT / world.dt / STRETCH
  local lr = optim.cosine { lr = 0.06, final = 0.006, steps = math.ceil(sprints * stretches) }
  local optimizer = optim.adam(gait, { lr = lr, clip = 0.3, betas = { 0.7, 0.95 } })
  local best = { speed = -1e9, gait = { beat = tensor.tensor(0), waves = tensor.ones { JOINTS, 2 } } }
  for sprint in run:steps(sprints, { gait = gait, optimizer = optimizer, best = best }, { name = "gait" }) do
    local state, phase = world:initial(), tensor.tensor(0)
    for _ = 1, stretches + 0.5 do
      optimizer:step(function()
        local speed
        speed, state, phase = swim(world, gait, states.detach(state), phase:detach(), STRETCH)
        return -speed
      end)
    end
    local speed = swimming.speed(world, gait)
    if speed > best.speed then
      best.speed = speed
      tree.assign(best.gait, gait, "the gait")
    end
    run:log { sprint = sprint, speed = speed }
  end
  return best.gait, best.speed
end

---The matrix that takes the rows of vectors from the tank's frame to that of a fish's head.
---@param orientation neap.Tensor
---@return neap.Tensor
function swimming.frame(orientation)
  local cos, sin = orientation:cos(), orientation:sin()
  return tensor.stack({ cos, -sin, sin, cos }):reshape { 2, 2 }
end

local SIZES = tensor.tensor { 0.33, 0.33, 2.5, 4, 4, 4, 0.5, 0.5, 0.5 }

---What a fish feels of itself, each of about unit size: its velocity in its own frame, its spin, and its joints.
---@param fish table
---@param frame neap.Tensor
---@return neap.Tensor
function swimming.feeling(fish, frame)
  local spin = fish.angular_velocity:reshape { 1 }
  return tensor.concatenate { fish.velocity:matmul(frame), spin, fish.rates, fish.angles } / SIZES
end

---The inverse.
---@param feeling neap.Tensor
---@param frame neap.Tensor
---@return table<string, neap.Tensor> fish
function swimming.felt(feeling, frame)
  local values = feeling * SIZES
  return {
    velocity = frame:matmul(values:slice(1, 1, 2)),
    angular_velocity = values:select(1, 3),
    rates = values:slice(1, 4, 3 + JOINTS),
    angles = values:slice(1, 4 + JOINTS, #values),
  }
end

---@param fish table
---@param target neap.Tensor
---@return neap.Tensor offset
---@return neap.Tensor distance
local function towards(fish, target)
  local offset = target - fish.position
  return offset, ((offset ^ 2):sum() + 0.01):sqrt()
end

---@param state neap.State
---@param target neap.Tensor
---@return neap.Tensor
function swimming.observe(state, target)
  local fish, phase = state.bodies.fish, 2 * math.pi * CLOCK * state.time
  local frame, offset, distance = swimming.frame(fish.orientation), towards(fish, target)
  local clock = tensor.tensor { math.sin(phase), math.cos(phase) }
  return tensor.concatenate {
    offset:matmul(frame) / distance,
    distance:tanh():reshape { 1 },
    clock,
    swimming.feeling(fish, frame),
  }
end

---The distance, less a little for facing the target and moving to it, which makes both pay within a short horizon.
local function cost(state, _, target)
  local fish = state.bodies.fish
  local offset, distance = towards(fish, target)
  local heading = swimming.frame(fish.orientation):select(2, 1)
  return distance - (offset * (heading * 0.3 + fish.velocity)):sum() / (distance + 0.3)
end

---From one to one and a half lengths away, in any direction.
---@return neap.Tensor
local function draw_target()
  local angle, distance = unpack(random.rand({ 2 }):totable())
  angle, distance = 2 * math.pi * angle, 1 + distance / 2
  return tensor.tensor { TANK / 2 + distance * math.cos(angle), TANK / 2 + distance * math.sin(angle) }
end

---@param world neap.World
---@param seconds number
---@return neap.Task
function swimming.task(world, seconds)
  return control.task {
    world = world,
    steps = math.floor(seconds / world.dt + 0.5),
    episode = draw_target,
    observe = swimming.observe,
    cost = cost,
    effort = 0.005,
  }
end

---An untrained policy for that task.
---@return neap.Policy
function swimming.policy()
  return control.policy {
    inputs = 8 + 2 * JOINTS,
    actions = JOINTS,
    hidden = { 32, 32 },
    limits = swimming.LIMITS,
    gain = 1,
  }
end

---Teaches a policy to swim straight on with a gait's strokes, whatever else it sees.
---@param policy neap.Policy
---@param gait neap.Gait
function swimming.imitate(policy, gait)
  local optimizer = optim.adam(policy, { lr = optim.cosine { lr = 0.01, steps = LESSONS } })
  for _ = 1, LESSONS do
    local phases, others = random.rand { 64 } * (2 * math.pi), random.randn { 64, 6 + 2 * JOINTS }
    local clock = tensor.stack({ phases:sin(), phases:cos() }, 2)
    local seen = tensor.concatenate({ others:slice(2, 1, 3), clock, others:slice(2, 4, others:size(2)) }, 2)
    optimizer:step(function()
      return nn.mse(policy.networks[1](seen):tanh() * swimming.LIMITS[2], stroke(gait, phases):transpose())
    end)
  end
end

---The share of new targets that the fish's centre comes near, and the mean seconds that those took.
---@param world neap.World
---@param policy neap.Policy
---@param targets integer
---@param seconds number allowed for each
---@return number share
---@return number? seconds
function swimming.score(world, policy, targets, seconds)
  local reached, total = 0, 0
  for _ = 1, targets do
    local state, target, is_near = world:initial(), draw_target(), false
    while not is_near and state.time < seconds do
      state = world:step(state, (policy(swimming.observe(state, target))))
      is_near = ((target - state.bodies.fish.position) ^ 2):sum():item() < swimming.NEAR ^ 2
    end
    reached, total = reached + (is_near and 1 or 0), total + (is_near and state.time or 0)
  end
  return reached / targets, reached > 0 and total / reached or nil
end

---Adds a movie of the fish chasing one target after another, which are drawn as dots.
---@param run neap.Run
---@param world neap.Fluid
---@param policy neap.Policy
---@param seconds number
local function film(run, world, policy, seconds)
  local state, target, frames = world:initial(), draw_target(), {}
  for step = 1, seconds / world.dt do
    state = world:step(state, (policy(swimming.observe(state, target))))
    if step % 2 == 0 then
      local dot = { dot = { shape = shape.public.sphere { center = target, radius = 0.05 } } }
      local solid = state.solid:tensor():maximum(world:with({ solids = dot }):initial().solid:tensor())
      frames[#frames + 1] = { velocity = state.velocity, solid = solid, time = state.time }
    end
    target = select(2, towards(state.bodies.fish, target)):item() < swimming.NEAR and draw_target() or target
  end
  render.render(frames, { out = run:path "movie.png", size = 384, fps = 10 })
  run.report:image { file = "movie.png", title = "Chasing targets, in the solver" }
end

local TRIALS = {
  { name = "reached", label = "as trained", thicker = 1, finer = 1 },
  { name = "reached_thicker", label = "four times the viscosity", thicker = 4, finer = 1 },
  { name = "reached_finer", label = "twice the cells, and half the step", thicker = 1, finer = 2 },
}

---Scores a policy on new targets in the solver, also with other settings than it was trained for, and films it.
---@param run neap.Run
---@param policy neap.Policy
---@param p { resolution: integer, viscosity: number, targets: integer, seconds: number, seed: integer }
---@return table<string, any> shares of the targets that it reached
function swimming.examine(run, policy, p)
  local shares, rows = {}, {}
  for i, trial in ipairs(TRIALS) do
    local world = swimming.world {
      resolution = trial.finer * p.resolution,
      viscosity = trial.thicker * p.viscosity,
      substeps = trial.finer,
    }
    seeding.restart(p.seed, "new targets")
    local share, seconds = swimming.score(world, policy, p.targets, p.seconds)
    shares[trial.name], rows[i] = share, { trial.label, share, seconds or "" }
    if i == 1 then
      film(run, world, policy, 1.5 * p.seconds)
    end
  end
  run.report:table("New targets", { "Solver", "Share reached", "Mean seconds" }, rows)
  return shares
end

return swimming
