-- A world model of a fish and the water around it, both as the fish sees them, so that it need not learn again what it
-- does at each place and heading. Its state is x = [z, what the fish feels], where z is the code of the velocity on a
-- patch of points that goes with the fish. A network gives the change of x in a step, and the pose follows from the
-- velocities as it does in the solver.

local grid = require "neap.grid"
local nn = require "neap.nn"
local optim = require "neap.optim"
local random = require "neap.native.random"
local swimming = require "neap.swimming"
local tensor = require "neap.native.tensor"

local dream = {}

local JOINTS, CODE, WIDTH, WINDOW, BATCH = swimming.JOINTS, 16, 96, 12, 48
local FEELINGS = 3 + 2 * JOINTS

---Points in the fish's frame: along it, and in its wake.
local PATCH = (function()
  local points = {}
  for i = 0, 11 do
    for j = 0, 7 do
      points[#points + 1] = { 0.6 - 0.13 * i, 0.12 * (j - 3.5) }
    end
  end
  return tensor.tensor(points)
end)()

---What a recording holds of a solver's state: the patch, and then the feelings.
---@param state neap.State
---@return neap.Tensor
local function seen_by_fish(state)
  local fish = state.bodies.fish
  local frame = swimming.frame(fish.orientation)
  local water = grid.sample(state.velocity, PATCH:matmul(frame:transpose()) + fish.position):matmul(frame)
  return tensor.concatenate { water:reshape { -1 } * 3, swimming.feeling(fish, frame) }
end

---Runs the solver, and gives a row for each state: the action that led to it, and what the fish saw.
---@param task neap.Task
---@param controller neap.Controller
---@return neap.Tensor
function dream.record(task, controller)
  local rows = {}
  task:rollout(controller, nil, function(state, action)
    rows[#rows + 1] = tensor.concatenate { action or tensor.zeros { JOINTS }, seen_by_fish(state) }
  end)
  return tensor.stack(rows)
end

---A world whose states have `time` and `bodies.fish`, as the solver's do.
---@class neap.Dream: neap.World
---@field networks table<"encoder"|"decoder"|"stepper", neap.Layer>
---@field first neap.State the solver's
local Dream = {}
Dream.__index = Dream

---@param solver neap.Fluid
---@return neap.Dream
function dream.new(solver)
  local function block()
    return nn.residual { nn.linear(WIDTH, WIDTH), nn.silu() }
  end
  local networks = {
    encoder = nn.sequential { nn.linear(2 * #PATCH, CODE) },
    decoder = nn.sequential { nn.linear(CODE, WIDTH), nn.silu(), nn.linear(WIDTH, 2 * #PATCH) },
    stepper = nn.sequential {
      nn.linear(CODE + FEELINGS + JOINTS, WIDTH),
      nn.silu(),
      block(),
      block(),
      nn.linear(WIDTH, CODE + FEELINGS, { gain = 0.1 }),
    },
  }
  return setmetatable({ dt = solver.dt, actions = JOINTS, networks = networks, first = solver:initial() }, Dream)
end

---@param self neap.Dream
---@param seen neap.Tensor
---@return neap.Tensor x
local function encode(self, seen)
  local water, feelings = seen:slice(-1, 1, 2 * #PATCH), seen:slice(-1, 2 * #PATCH + 1, seen:size(-1))
  return tensor.concatenate({ self.networks.encoder(water), feelings }, -1)
end

---@param self neap.Dream
---@param x neap.Tensor
---@param action neap.Tensor
---@return neap.Tensor
local function advance(self, x, action)
  return x + self.networks.stepper(tensor.concatenate({ x, action }, -1))
end

function Dream:initial()
  return { time = 0, bodies = self.first.bodies, x = encode(self, seen_by_fish(self.first)) }
end

function Dream:step(state, action)
  local before, x = state.bodies.fish, advance(self, state.x, action)
  local orientation = before.orientation + before.angular_velocity * self.dt
  local fish = swimming.felt(x:slice(1, CODE + 1, #x), swimming.frame(orientation))
  fish.position, fish.orientation = before.position + before.velocity * self.dt, orientation
  return { time = state.time + self.dt, bodies = { fish = fish }, x = x }
end

---The error of windows of predictions: of the feelings, and less so of the water.
---@param self neap.Dream
---@param recordings neap.Tensor [sequence, frame, row]
---@return neap.Tensor
function dream.loss(self, recordings)
  local frames, starts = recordings:size(2), {}
  local rows, window = recordings:reshape { -1, recordings:size(3) }, math.min(WINDOW, frames - 1)
  for i = 1, BATCH do
    starts[i] = math.random(0, #recordings - 1) * frames + math.random(frames - window)
  end
  local function read(step)
    local batch = rows:take(1, (tensor.tensor(starts) + step):to "int64")
    return batch:slice(2, JOINTS + 1, batch:size(2)), batch:slice(2, 1, JOINTS)
  end
  local x, loss = encode(self, (read(0))) + random.randn { BATCH, CODE + FEELINGS } * 0.01, tensor.tensor(0)
  for step = 1, window do
    local seen, action = read(step)
    x = advance(self, x, action)
    loss = loss + nn.l1(x:slice(2, CODE + 1, x:size(2)), seen:slice(2, 2 * #PATCH + 1, seen:size(2)))
    if step % 4 == 0 then
      loss = loss + nn.l1(self.networks.decoder(x:slice(2, 1, CODE)), seen:slice(2, 1, 2 * #PATCH))
    end
  end
  return loss / window
end

---@param run neap.Run
---@param self neap.Dream
---@param recordings neap.Tensor
---@param steps integer
---@param name string
function dream.train(run, self, recordings, steps, name)
  local optimizer = optim.adam(self.networks, { lr = optim.one_cycle { lr = 4e-3, steps = steps }, clip = 1 })
  for step in run:steps(steps, { networks = self.networks, optimizer = optimizer }, { name = name }) do
    local loss = optimizer:step(function()
      return dream.loss(self, recordings)
    end)
    if step % 50 == 0 then
      run:log { step = step, model_loss = loss }
    end
  end
end

return dream
